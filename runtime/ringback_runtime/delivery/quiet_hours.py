"""Works out when the owner's quiet hours end, in their local time."""

from datetime import datetime
from itertools import count

from ringback_runtime.settings.hours import ends_of, zone_of
from ringback_runtime.settings.schema import Settings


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
