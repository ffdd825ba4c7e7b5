"""Records which parts of `serve` have stopped making progress, for the page to show.

It is written only when that changes. A deployment's machines announce theirs instead.
"""

from collections.abc import Collection

from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.transaction import Transaction

WATCHED = (Topic.WORKER, Topic.TIMERS, Topic.POSTS, Topic.BATCHES)
"""The loops that work cannot do without. Each of their rounds is brief."""

_KEY = "serve"


class Stall(Record):
    """The background loops that are stuck now."""

    kind = "stall"
    wakes = (Topic.NEWS,)

    key: str = _KEY
    loops: list[str]


def stuck_loops(tx: Transaction) -> list[str]:
    """Returns the topics of the loops in `serve` that are stuck."""
    stall = None if tx.settings.deployment else tx.get(Stall, _KEY)
    return stall.loops if stall else []


def note_stuck(tx: Transaction, loops: Collection[Topic]) -> None:
    """Records that exactly these loops are stuck."""
    if not loops:
        tx.delete(Stall, _KEY)
    elif stuck_loops(tx) != list(loops):
        tx.put(Stall(loops=list(loops)))
