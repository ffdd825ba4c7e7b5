"""Lets a caller choose the first PIN only during the hour after Ringback starts."""

from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

_OPEN_SECONDS = 3600
_KEY = "window"


class Enrolment(Record):
    """When the hour for choosing the first PIN by phone began."""

    kind = "enrolment"

    opened_at: float


def open_enrolment(tx: Transaction) -> None:
    """Starts the hour in which a caller may choose the first PIN."""
    tx.put(Enrolment(key=_KEY, opened_at=tx.now))


def is_enrolment_open(tx: Transaction) -> bool:
    """Returns whether the hour for choosing the first PIN by phone is running."""
    window = tx.get(Enrolment, _KEY)
    return window is not None and window.opened_at <= tx.now < window.opened_at + _OPEN_SECONDS
