"""Reads typed records for one decision, and commits its writes only if those reads still hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from pydantic import ValidationError

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.interface import Store, Write
from ringback_runtime.store.records import Record, Topic
from ringback_runtime.text.redactor import Redactor
from ringback_runtime.text.terms import terms_in

R = TypeVar("R", bound=Record)

_PAGE_SIZE = 50


class DamagedRecord(RingbackError):
    """Raised when a stored record cannot be parsed. It can still be replaced or deleted."""


@dataclass
class _Slot:
    """A transaction's copy of one record, with the version read and whether it has been changed."""

    version: str | None
    record: Record | None
    damaged: bool = False
    relied_on: bool = False
    """Whether the commit must fail if the stored record has changed since it was read."""
    changed: bool = False


class Transaction:
    """An optimistic transaction: it caches the records read, and holds writes until `commit`."""

    def __init__(self, store: Store, settings: Settings, redact: Redactor, now: float) -> None:
        self.settings = settings
        self.redact = redact
        self.now = now
        self._store = store
        self._slots: dict[tuple[type[Record], str], _Slot] = {}

    def get(self, record_type: type[R], key: str) -> R | None:
        """Returns a record, or None. The commit fails if it, or its absence, has since changed."""
        slot = self._slot(record_type, key)
        slot.relied_on = True
        if slot.damaged:
            raise DamagedRecord(f"the stored {record_type.kind} {key} is damaged")
        return cast(R | None, slot.record)

    def require(self, record_type: type[R], key: str) -> R:
        """Returns a record as `get` does, but raises if there is none."""
        record = self.get(record_type, key)
        if record is None:
            raise RingbackError(f"there is no {record_type.kind} {key}")
        return record

    def scan(self, record_type: type[R], listing: str, *, descending: bool = False) -> Iterator[R]:
        """Yields the stored records of a listing, in order.

        Unlike with `get`, a change to one fails the commit only if this transaction writes it too.
        """
        for key in self._keys_in(record_type, listing, descending):
            record = self._slot(record_type, key).record
            if record and listing in record.listings():
                yield cast(R, record)

    def skim(self, record_type: type[R], listing: str) -> Iterator[R]:
        """Yields a listing's records without caching them, for a long listing that is only read."""
        for key in self._keys_in(record_type, listing, descending=False):
            record = self._load(record_type, key).record
            if record and listing in record.listings():
                yield cast(R, record)

    def keys(self, record_type: type[Record], *, limit: int, after: str | None) -> list[str]:
        """Returns the next keys of a kind, in order, whether or not they are in any listing."""
        return self._store.keys(record_type.kind, limit=limit, after=after)

    def search(self, record_type: type[R], terms: Sequence[str], *, limit: int) -> Iterator[R]:
        """Yields the records that have any of the terms, best first.

        As with `scan`, merely finding a record does not make it a condition of the commit.
        """
        for key in self._store.search(record_type.kind, terms, limit=limit):
            record = self._slot(record_type, key).record
            if record and record.searchable():
                yield cast(R, record)

    def put(self, record: Record) -> None:
        """Has the commit store this record, in place of any with its key."""
        slot = self._slot(type(record), record.key)
        slot.record, slot.damaged, slot.changed = record, False, True

    def add(self, record: Record) -> None:
        """Does as `put` does for a key that is surely new, which saves a read."""
        self._slots[type(record), record.key] = _Slot(None, record, changed=True)

    def delete(self, record_type: type[Record], key: str) -> None:
        """Has the commit delete this record, if it exists."""
        slot = self._slot(record_type, key)
        slot.record, slot.damaged, slot.changed = None, False, slot.version is not None

    def rehearsal(self) -> "Transaction":
        """Returns a separate transaction, not to be committed, in which to try a change out."""
        return Transaction(self._store, self.settings, self.redact, self.now)

    def commit(self) -> set[Topic]:
        """Writes all of the changes or raises `Conflict`, and returns the topics to wake."""
        changed = [record_type for (record_type, _), slot in self._slots.items() if slot.changed]
        if changed:
            self._store.commit(list(self._writes()))
        return {topic for record_type in changed for topic in record_type.wakes}

    def _writes(self) -> Iterator[Write]:
        """Yields a write for each changed record, and a version check for each other relied on."""
        for (record_type, key), slot in self._slots.items():
            if slot.changed and slot.record:
                body = slot.record.model_dump_json(context=self.redact)
                order = {name: f"{at:020.6f}" for name, at in slot.record.listings().items()}
                terms = " ".join(terms_in(self.redact(slot.record.searchable())))
                yield Write("put", record_type.kind, key, slot.version, body, order, terms)
            elif slot.changed or slot.relied_on:
                yield Write(
                    "delete" if slot.changed else "check", record_type.kind, key, slot.version
                )

    def _keys_in(self, record_type: type[Record], listing: str, descending: bool) -> Iterator[str]:
        """Yields every key in a listing, fetching a page at a time."""
        cursor = None
        while True:
            page = self._store.page(
                record_type.kind, listing, limit=_PAGE_SIZE, after=cursor, descending=descending
            )
            yield from page.keys
            if (cursor := page.cursor) is None:
                return

    def _slot(self, record_type: type[Record], key: str) -> _Slot:
        """Returns this transaction's cached copy of a record, and loads it the first time."""
        if (record_type, key) not in self._slots:
            self._slots[record_type, key] = self._load(record_type, key)
        return self._slots[record_type, key]

    def _load(self, record_type: type[Record], key: str) -> _Slot:
        """Reads and parses a record from the store. One that is invalid is marked as damaged."""
        item = self._store.get(record_type.kind, key)
        if item is None:
            return _Slot(None, None)
        try:
            record = record_type.model_validate_json(item.body, context=self.redact)
        except ValidationError:
            return _Slot(item.version, None, damaged=True)
        return _Slot(item.version, record)
