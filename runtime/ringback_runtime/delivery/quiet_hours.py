"""Holds calls and messages back during the owner's quiet hours, in their local time."""

from datetime import datetime
from itertools import count

from ringback_runtime.delivery.notices import Notice
from ringback_runtime.settings.hours import ends_of, zone_of
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction


def ring_time(settings: Settings, notice: Notice, at: float) -> float:
    """Returns when a call that is due `at` may be placed. Only an urgent one ignores the hours."""
    return at if notice.is_urgent else after_quiet_hours(settings, at)


def after_quiet_hours(settings: Settings, at: float) -> float:
    """Returns the time `at` itself or, if that is in quiet hours, the time at which they end."""
    if not settings.quiet_hours:
        return at
    zone, (start, end) = zone_of(settings.time_zone), ends_of(settings.quiet_hours)

    def is_quiet(moment: float) -> bool:
        shown = datetime.fromtimestamp(moment, zone).time()
        return start <= shown < end if start < end else not end <= shown < start

    # Minute by minute, since a clock change can skip their end or repeat it.
    minutes = count(at // 60 * 60, 60)
    return max(at, next(minute for minute in minutes if not is_quiet(minute)))


def wait_out_quiet_hours(tx: Transaction, notice: Notice) -> None:
    """Postpones a notice's remaining steps until quiet hours end, if they are in force.

    The steps keep their spacing, so that the morning does not bring them all at once.
    """
    if (ends_at := after_quiet_hours(tx.settings, tx.now)) == tx.now:
        return
    notice.rungs = {rung: ends_at + max(at - tx.now, 0) for rung, at in notice.rungs.items()}
    if notice.ring_at and not notice.is_urgent:
        notice.ring_at = ends_at + max(notice.ring_at - tx.now, 0)
