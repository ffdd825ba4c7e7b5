"""One decision's view of the store: its reads, and the writes to commit if they still hold."""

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
    """A stored record cannot be read. It can still be replaced or deleted."""


@dataclass
class _Slot:
    version: str | None
    record: Record | None
    damaged: bool = False
    relied_on: bool = False
    changed: bool = False


class Transaction:
    def __init__(self, store: Store, settings: Settings, redact: Redactor, now: float) -> None:
        self.settings = settings
        self.redact = redact
        self.now = now
        self._store = store
        self._slots: dict[tuple[type[Record], str], _Slot] = {}

    def get(self, record_type: type[R], key: str) -> R | None:
        """The commit fails if this record, or its absence, has changed by then."""
        slot = self._slot(record_type, key)
        slot.relied_on = True
        if slot.damaged:
            raise DamagedRecord(f"the stored {record_type.kind} {key} is damaged")
        return cast(R | None, slot.record)

    def require(self, record_type: type[R], key: str) -> R:
        record = self.get(record_type, key)
        if record is None:
            raise RingbackError(f"there is no {record_type.kind} {key}")
        return record

    def scan(self, record_type: type[R], listing: str, *, descending: bool = False) -> Iterator[R]:
        """Stored records in order. Unlike `get`, this guards only those that are then written."""
        for key in self._keys_in(record_type, listing, descending):
            record = self._slot(record_type, key).record
            if record and listing in record.listings():
                yield cast(R, record)

    def skim(self, record_type: type[R], listing: str) -> Iterator[R]:
        """Like `scan`, for a long listing that is only read: it holds on to no record."""
        for key in self._keys_in(record_type, listing, descending=False):
            record = self._load(record_type, key).record
            if record and listing in record.listings():
                yield cast(R, record)

    def search(self, record_type: type[R], terms: Sequence[str], *, limit: int) -> Iterator[R]:
        """The best matches first. Like `scan`, it guards nothing."""
        for key in self._store.search(record_type.kind, terms, limit=limit):
            record = self._slot(record_type, key).record
            if record and record.searchable():
                yield cast(R, record)

    def put(self, record: Record) -> None:
        slot = self._slot(type(record), record.key)
        slot.record, slot.damaged, slot.changed = record, False, True

    def add(self, record: Record) -> None:
        """`put` for a key that is surely new, which spares a read."""
        self._slots[type(record), record.key] = _Slot(None, record, changed=True)

    def delete(self, record_type: type[Record], key: str) -> None:
        slot = self._slot(record_type, key)
        slot.record, slot.damaged, slot.changed = None, False, slot.version is not None

    def commit(self) -> set[Topic]:
        """Returns who should be woken."""
        changed = [record_type for (record_type, _), slot in self._slots.items() if slot.changed]
        if changed:
            self._store.commit(list(self._writes()))
        return {topic for record_type in changed for topic in record_type.wakes}

    def _writes(self) -> Iterator[Write]:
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
        cursor = None
        while True:
            page = self._store.page(
                record_type.kind, listing, limit=_PAGE_SIZE, after=cursor, descending=descending
            )
            yield from page.keys
            if (cursor := page.cursor) is None:
                return

    def _slot(self, record_type: type[Record], key: str) -> _Slot:
        if (record_type, key) not in self._slots:
            self._slots[record_type, key] = self._load(record_type, key)
        return self._slots[record_type, key]

    def _load(self, record_type: type[Record], key: str) -> _Slot:
        item = self._store.get(record_type.kind, key)
        if item is None:
            return _Slot(None, None)
        try:
            record = record_type.model_validate_json(item.body, context=self.redact)
        except ValidationError:
            return _Slot(item.version, None, damaged=True)
        return _Slot(item.version, record)
