"""The store on DynamoDB.

A kind of record is a partition. An item's listings take its two local indexes, since only those
can be read consistently: a courier that is woken must see the post that woke it.

Orders a search's matches by BM25, as SQLite's index does for itself.
"""

import logging
import math
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ringback_infra.aws import Aws, AwsFailure, Json
from ringback_runtime.store.files import Files
from ringback_runtime.store.format import FORMAT, require_known
from ringback_runtime.store.interface import (
    SIDE_LISTINGS,
    Conflict,
    Item,
    Page,
    Unavailable,
    Write,
    check_limits,
)

log = logging.getLogger(__name__)

_INDEXES = _MAIN, _SIDE = "main", "side"
_LARGEST_INLINE = 32_000  # So that a commit of the most writes is within 4 MB.
_LONGEST_KEY = 1024
_SPILLED = "-spilled"
"""Ends the version of an item whose body is in S3, under that version."""
# The one ends a listing's name in an index, and the other is the next character up.
_WITHIN, _BEYOND = "\x1f", "\x20"
_WORTH_ANOTHER_TRY = {
    *("None", "ConditionalCheckFailed", "TransactionConflict"),
    *("ThrottlingError", "ProvisionedThroughputExceeded"),
}

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75


@dataclass(frozen=True)
class DynamoStore:
    aws: Aws
    table: str
    bodies: Files

    def get(self, kind: str, key: str) -> Item | None:
        row = self._row(kind, key)
        return self._item(row) if row else None

    def page(
        self, kind: str, listing: str, *, limit: int, after: str | None, descending: bool
    ) -> Page:
        start = listing + _WITHIN
        low, high = start, listing + _BEYOND
        if after:
            low, high = (low, start + after) if descending else (start + after, high)
        index = _index_of(listing)
        rows = self._call(
            "Query",
            IndexName=index,
            KeyConditionExpression="kind = :kind AND #at BETWEEN :low AND :high",
            ExpressionAttributeNames={"#at": index},
            ExpressionAttributeValues=_strings({":kind": kind, ":low": low, ":high": high}),
            ScanIndexForward=not descending,
            Limit=limit + 1,  # The range takes in the item at the cursor.
            ConsistentRead=True,
        )["Items"]
        places = {row[index]["S"].removeprefix(start): _key_of(row) for row in rows}
        hits = [at for at in places if at != after][:limit]
        return Page([places[at] for at in hits], hits[-1] if len(hits) == limit else None)

    def commit(self, writes: Sequence[Write]) -> None:
        check_limits(writes)
        versions = [self._new_version(write) for write in writes]
        # What is too long to be a key is surely still absent.
        actions = [
            self._action(write, version)
            for write, version in zip(writes, versions, strict=True)
            if write.action == "put" or _can_exist(write.key)
        ]
        try:
            # botocore gives its retries one token, so a lost answer cannot commit twice.
            self.aws.call("dynamodb", "TransactWriteItems", TransactItems=actions)
        except AwsFailure as failure:
            reasons = {each["Code"] for each in failure.response.get("CancellationReasons", ())}
            if not reasons or not reasons <= _WORTH_ANOTHER_TRY:
                raise
            self._discard(versions)
            raise Conflict(", ".join(sorted(reasons - {"None"}))) from None
        self._discard([write.expected for write in writes if write.action != "check"])

    def search(self, kind: str, terms: Sequence[str], *, limit: int) -> list[str]:
        """DynamoDB has no text index, so it filters the kind's partition."""
        if not (wanted := {f":t{n}": f" {term} " for n, term in enumerate(set(terms))}):
            return []
        matches: dict[str, list[str]] = {}
        total = 0
        for page in self._pages(
            "Query",
            KeyConditionExpression="kind = :kind",
            FilterExpression=" OR ".join(f"contains(#terms, {name})" for name in wanted),
            ProjectionExpression="id, #terms",
            ExpressionAttributeNames={"#terms": "terms"},
            ExpressionAttributeValues=_strings({":kind": kind} | wanted),
        ):
            matches |= {_key_of(row): _terms_of(row).split() for row in page["Items"]}
            total += page["ScannedCount"]
        return ranked(matches, set(terms), total)[:limit]

    def scrub(self) -> None:
        """A commit leaves nothing behind here."""

    def everything(self) -> Iterator[Write]:
        for page in self._pages("Scan"):
            for row in page["Items"]:
                if item := self._item(row):
                    address = (row["kind"]["S"], _key_of(row), item.version)
                    yield Write("put", *address, item.body, _listings_of(row), _terms_of(row))

    def _pages(self, operation: str, **parameters: Any) -> Iterator[Json]:
        resuming: Json = {}
        while True:
            yield (page := self._call(operation, ConsistentRead=True, **parameters, **resuming))
            if "LastEvaluatedKey" not in page:
                return
            resuming = {"ExclusiveStartKey": page["LastEvaluatedKey"]}

    def _row(self, kind: str, key: str) -> Json | None:
        if not _can_exist(key):
            return None
        return self._call("GetItem", Key=_address(kind, key), ConsistentRead=True).get("Item")

    def _item(self, row: Json) -> Item | None:
        # On each item, since a check in every commit would have them all contend for one.
        require_known("the deployment's data", int(row.get("format", {}).get("N", 1)))
        version = row["version"]["S"]
        if not version.endswith(_SPILLED):
            return Item(version, row["body"]["S"])
        if (body := self.bodies.get(version)) is not None:
            return Item(version, body.decode())
        newer = self._row(row["kind"]["S"], _key_of(row))
        if newer == row:
            return Item(version, "")  # It reads as damaged, and can still be replaced.
        return self._item(newer) if newer else None

    def _new_version(self, write: Write) -> str:
        version, body = secrets.token_hex(8), write.body.encode()
        if len(body) > _LARGEST_INLINE:
            self.bodies.put(version := version + _SPILLED, body)
        return version

    def _action(self, write: Write, version: str) -> Json:
        address = _address(write.kind, write.key)
        terms: Json = {"TableName": self.table, "ConditionExpression": "attribute_not_exists(kind)"}
        if write.expected:
            terms["ConditionExpression"] = "version = :expected"
            terms["ExpressionAttributeValues"] = _strings({":expected": write.expected})
        if write.action != "put":
            return {
                "Delete" if write.action == "delete" else "ConditionCheck": terms | {"Key": address}
            }
        fields = {"version": version, "body": "" if version.endswith(_SPILLED) else write.body}
        if write.terms:
            fields["terms"] = f" {write.terms} "
        for listing, order in write.listings.items():
            fields[_index_of(listing)] = f"{listing}{_WITHIN}{order} {write.key}"
        stamp = {"format": {"N": str(FORMAT)}}
        return {"Put": terms | {"Item": address | _strings(fields) | stamp}}

    def _discard(self, versions: Sequence[str | None]) -> None:
        for version in versions:
            if version and version.endswith(_SPILLED):
                try:
                    self.bodies.delete(version)
                except Unavailable as error:
                    log.warning("an old record was left in the bucket: %s", error)

    def _call(self, operation: str, **parameters: Any) -> Json:
        return self.aws.call("dynamodb", operation, TableName=self.table, **parameters)


def _address(kind: str, key: str) -> Json:
    return _strings({"kind": kind, "id": f"#{key}"})  # DynamoDB refuses an empty key.


def _index_of(listing: str) -> str:
    return _SIDE if listing in SIDE_LISTINGS else _MAIN


def _key_of(row: Json) -> str:
    return str(row["id"]["S"]).removeprefix("#")


def _can_exist(key: str) -> bool:
    return len(key.encode()) < _LONGEST_KEY


def _listings_of(row: Json) -> dict[str, str]:
    entries = (row[index]["S"].partition(_WITHIN) for index in _INDEXES if index in row)
    return {listing: at.removesuffix(f" {_key_of(row)}") for listing, _, at in entries}


def _terms_of(row: Json) -> str:
    return str(row["terms"]["S"]).strip() if "terms" in row else ""


def _strings(values: dict[str, str]) -> Json:
    return {name: {"S": value} for name, value in values.items()}


def ranked(matches: Mapping[str, list[str]], wanted: Set[str], total: int) -> list[str]:
    """`matches` gives each key's terms, and `total` counts the items that did not match too."""
    holders = Counter(term for terms in matches.values() for term in wanted & set(terms))
    usual_length = fmean(map(len, matches.values())) if matches else 1

    def score(key: str) -> float:
        terms = matches[key]
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(terms) / usual_length)
        counts = Counter(term for term in terms if term in wanted)
        return sum(
            math.log(1 + total / holders[term]) * n / (n + damping) for term, n in counts.items()
        )

    return sorted(matches, key=score, reverse=True)
