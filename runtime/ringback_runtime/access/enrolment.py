"""Limits how often a caller can have the owner rung to choose the first PIN.

The caller's number may be forged, and these calls come out of the hourly limit that results need.
"""

from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

_DAY_SECONDS = 24 * 3600
_KEY = "window"


class Enrolment(Record):
    """How many calls for choosing the first PIN were asked for in the day from `opened_at`."""

    kind = "enrolment"

    opened_at: float
    calls: int = 0


def count_enrolment_call(tx: Transaction) -> bool:
    """Counts one such call, or returns False if the day has had `callback_attempts` of them."""
    day = tx.get(Enrolment, _KEY)
    if day is None or day.opened_at + _DAY_SECONDS <= tx.now:
        day = Enrolment(key=_KEY, opened_at=tx.now)
    if day.calls >= tx.settings.callback_attempts:
        return False
    day.calls += 1
    tx.put(day)
    return True
