"""The interface that Ringback needs of a database. SQLite and DynamoDB each implement it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol, TypeVar

T = TypeVar("T")

# DynamoDB's limits, enforced everywhere so that no code comes to depend on exceeding them.
MOST_WRITES = 100
APPEND_ONLY = "audit"
"""The kind of record that can be added, and never changed or deleted."""
LARGEST_BODY = 380_000
SIDE_LISTINGS = ("all", "ringing", "on_calls", "in_tasks")
"""The listings that have the second of the two indexes.

An item may be in one of these and in one other listing, so a name says which index to read.
"""


class Unavailable(Exception):
    """Raised when the store cannot do something now, but may later. The request is not at fault."""


class Conflict(Unavailable):
    """Raised when an item was not at the version expected, so that nothing was written."""


@dataclass(frozen=True)
class Item:
    """A stored record's JSON, and its version, which changes with each write."""

    version: str
    body: str


@dataclass(frozen=True)
class Write:
    """One change, on condition that the item is at `expected` (None: that it is absent)."""

    action: Literal["put", "delete", "check"]
    kind: str
    key: str
    expected: str | None
    body: str = ""
    listings: Mapping[str, str] = field(default_factory=dict)
    """The listings that the item appears in, each with the text that it sorts by there."""
    terms: str = ""
    """The words that a search finds the item by, separated by spaces. They are deleted with it."""


@dataclass(frozen=True)
class Page:
    """Some of a listing's keys, and the cursor for the next page, or None at the end."""

    keys: list[str]
    cursor: str | None


class Store(Protocol):
    """A database of versioned items, found by kind and key, with atomic conditional writes."""

    is_read_at_once: ClassVar[bool]
    """Whether `everything` gives the items as they all were at one moment."""

    def get(self, kind: str, key: str) -> Item | None: ...

    def page(
        self, kind: str, listing: str, *, limit: int, after: str | None, descending: bool
    ) -> Page:
        """Returns up to `limit` of a listing's keys in order, from the cursor `after`.

        A listing may lag, so read an item again before acting on it.
        """

    def keys(self, kind: str, *, limit: int, after: str | None) -> list[str]:
        """Returns, in order, up to `limit` of a kind's keys that come after `after`."""

    def commit(self, writes: Sequence[Write]) -> None:
        """Makes all of the writes durably, or raises Conflict and makes none."""

    def search(self, kind: str, terms: Sequence[str], *, limit: int) -> list[str]:
        """Returns the keys of items with any of the terms. Rarer terms, and more, rank first."""

    def scrub(self) -> None:
        """Erases what deleted and replaced items have left behind."""

    def everything(self) -> Iterator[Write]:
        """Yields, for each item, the write that made it, with its version as `expected`."""


def check_limits(writes: Sequence[Write]) -> None:
    """Raises `ValueError` if a commit would exceed DynamoDB's limits, or alter the audit trail."""
    if any(each.kind == APPEND_ONLY and each.expected is not None for each in writes):
        raise ValueError("the audit trail can only be added to")
    if len(writes) > MOST_WRITES:
        raise ValueError(f"a commit of {len(writes)} writes is over the limit of {MOST_WRITES}")
    for write in writes:
        indexes = {name in SIDE_LISTINGS for name in write.listings}
        if len(indexes) < len(write.listings) or len(write.body.encode()) > LARGEST_BODY:
            raise ValueError(f"{write.kind} {write.key} is too large or in too many listings")


def in_batches(
    items: Iterable[T], weigh: Callable[[T], int], *, most: int, heaviest: int
) -> Iterator[list[T]]:
    """Yields the items in order, in batches of limited count and weight. A heavy one goes alone."""
    batch: list[T] = []
    weight = 0
    for item in items:
        own = weigh(item)
        if batch and (len(batch) == most or weight + own > heaviest):
            yield batch
            batch, weight = [], 0
        batch.append(item)
        weight += own
    if batch:
        yield batch
