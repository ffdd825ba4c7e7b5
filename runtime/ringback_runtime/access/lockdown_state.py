"""Says whether Ringback is locked down.

Every entry point reads this in its own commit, so none can race a lockdown.
"""

import math

from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.transaction import Transaction

WAS_LOCKED_DOWN = "Ringback was locked down"
_KEY = "latest"


class LockedDown(RingbackError):
    """Raised to refuse something because Ringback is locked down."""


class Lockdown(Record):
    """The latest lockdown. It is in force until `lifted_at` is set."""

    kind = "lockdown"
    wakes = (Topic.WORKER, Topic.CALLS)

    key: str = _KEY
    lifted_at: float | None = None


def is_locked_down(tx: Transaction) -> bool:
    return is_void(tx, math.inf)


def is_void(tx: Transaction, begun_at: float) -> bool:
    """Returns whether a lockdown invalidates something that began at `begun_at`.

    Everything is void during a lockdown, and what began before it was lifted stays void afterwards.
    """
    if (lockdown := tx.get(Lockdown, _KEY)) is None:
        return False
    # Providers give a message's time in whole seconds.
    return lockdown.lifted_at is None or begun_at < math.floor(lockdown.lifted_at)


def require_open(tx: Transaction) -> None:
    """Raises `LockedDown` if Ringback is locked down."""
    if is_locked_down(tx):
        raise LockedDown("Ringback is locked down; to lift that, run: ringback lockdown --lift")
