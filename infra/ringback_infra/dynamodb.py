"""Implements the store on DynamoDB.

Each kind of record is a partition. An item's listings use the table's two local indexes, since only
those can be read consistently: a courier that is woken must see the post that woke it.
"""

import logging
import math
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import Any, ClassVar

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
"""The suffix on the version of an item whose body is in S3, with that version as its key."""
# `_WITHIN` ends a listing's name in an index, and `_BEYOND` is the next character up.
_WITHIN, _BEYOND = "\x1f", "\x20"
_WORTH_ANOTHER_TRY = {
    *("None", "ConditionalCheckFailed", "TransactionConflict"),
    *("ThrottlingError", "ProvisionedThroughputExceeded"),
}

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75


@dataclass(frozen=True)
class DynamoStore:
    """The store, on one DynamoDB table. Bodies that are too large for it are kept in `bodies`."""

    is_read_at_once: ClassVar[bool] = False

    aws: Aws
    table: str
    bodies: Files

    def get(self, kind: str, key: str) -> Item | None:
        row = self._row(kind, key)
        return self._item(row) if row else None

    def page(
        self, kind: str, listing: str, *, limit: int, after: str | None, descending: bool
    ) -> Page:
        """Returns up to `limit` keys from a listing, starting after the cursor `after`."""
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

    def keys(self, kind: str, *, limit: int, after: str | None) -> list[str]:
        """Returns up to `limit` of a kind's keys, from the table itself."""
        pages = self._pages(
            "Query",
            KeyConditionExpression="kind = :kind AND id > :after",
            ExpressionAttributeValues=_strings(
                {":kind": kind, ":after": "!" if after is None else f"#{after}"}
            ),
            ProjectionExpression="id",
            Limit=limit,
        )
        return list(islice((_key_of(row) for page in pages for row in page["Items"]), limit))

    def commit(self, writes: Sequence[Write]) -> None:
        """Applies the writes in one transaction. Raises `Conflict` if it is worth trying again."""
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
        """Returns the keys of the items that have any of `terms`, the best match first.

        DynamoDB has no text index, so this filters the kind's whole partition.
        """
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
        return _ranked(matches, set(terms), total)[:limit]

    def scrub(self) -> None:
        """Does nothing, because a commit here leaves no deleted data behind to erase."""

    def everything(self) -> Iterator[Write]:
        """Yields every item in the table as a write that would restore it, for an export."""
        for page in self._pages("Scan"):
            for row in page["Items"]:
                if item := self._item(row):
                    address = (row["kind"]["S"], _key_of(row), item.version)
                    yield Write("put", *address, item.body, _listings_of(row), _terms_of(row))

    def _pages(self, operation: str, **parameters: Any) -> Iterator[Json]:
        """Yields each page of a consistent Query or Scan."""
        resuming: Json = {}
        while True:
            page = self._call(operation, ConsistentRead=True, **parameters, **resuming)
            yield page
            if "LastEvaluatedKey" not in page:
                return
            resuming = {"ExclusiveStartKey": page["LastEvaluatedKey"]}

    def _row(self, kind: str, key: str) -> Json | None:
        """Reads an item in DynamoDB's raw form, or returns None if there is none."""
        if not _can_exist(key):
            return None
        return self._call("GetItem", Key=_address(kind, key), ConsistentRead=True).get("Item")

    def _item(self, row: Json) -> Item | None:
        """Converts a raw row to an `Item`, fetching its body from S3 if it was too large.

        If that body has gone, the row is read again, since a commit may just have replaced or
        deleted it.
        """
        # The format is on each item, since one shared marker would make all commits contend.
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
        """Returns a random version for a write, first uploading its body to S3 if it is large."""
        version, body = secrets.token_hex(8), write.body.encode()
        if len(body) > _LARGEST_INLINE:
            version += _SPILLED
            self.bodies.put(version, body)
        return version

    def _action(self, write: Write, version: str) -> Json:
        """Returns the Put, Delete or ConditionCheck that carries out a write in a transaction."""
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
        """Deletes the S3 body of each of these versions that has one. Failure is only logged."""
        for version in versions:
            if version and version.endswith(_SPILLED):
                try:
                    self.bodies.delete(version)
                except Unavailable as error:
                    log.warning("an old record was left in the bucket: %s", error)

    def _call(self, operation: str, **parameters: Any) -> Json:
        """Calls a DynamoDB operation on this table."""
        return self.aws.call("dynamodb", operation, TableName=self.table, **parameters)


def _address(kind: str, key: str) -> Json:
    """Returns the DynamoDB primary key of a record."""
    return _strings({"kind": kind, "id": f"#{key}"})  # DynamoDB refuses an empty key.


def _index_of(listing: str) -> str:
    """Returns the name of the local index that holds a listing."""
    return _SIDE if listing in SIDE_LISTINGS else _MAIN


def _key_of(row: Json) -> str:
    """Returns the record's key from a raw DynamoDB row."""
    return str(row["id"]["S"]).removeprefix("#")


def _can_exist(key: str) -> bool:
    """Whether a key is short enough for DynamoDB to store."""
    return len(key.encode()) < _LONGEST_KEY


def _listings_of(row: Json) -> dict[str, str]:
    """Returns the listings that a raw row is in, each with the row's sort value there."""
    entries = (row[index]["S"].partition(_WITHIN) for index in _INDEXES if index in row)
    return {listing: at.removesuffix(f" {_key_of(row)}") for listing, _, at in entries}


def _terms_of(row: Json) -> str:
    """Returns a raw row's search terms, separated by spaces."""
    return str(row["terms"]["S"]).strip() if "terms" in row else ""


def _strings(values: dict[str, str]) -> Json:
    """Wraps each value as a DynamoDB string attribute."""
    return {name: {"S": value} for name, value in values.items()}


def _ranked(matches: Mapping[str, list[str]], wanted: Set[str], total: int) -> list[str]:
    """Returns the keys of a search's matches, best first by BM25, as SQLite's index orders them.

    `matches` gives each key's terms, and `total` also counts the items that did not match.
    """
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
