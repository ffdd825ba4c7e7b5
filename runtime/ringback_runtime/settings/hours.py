"""Parses quiet hours and time zones, as people write them."""

import re
from datetime import time
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ValidationInfo

from ringback_runtime.settings.values import CANONICAL

_EXAMPLE = "such as 22:00-07:00 or 10pm-7am"
_TIME = r"([0-9]{1,2})(?:[:.]?([0-5][0-9]))? ?(?:([ap])\.?m\.?)?"
_SPAN = re.compile(rf"{_TIME} ?(?:[-\u2010-\u2015]|to) ?{_TIME}")


def _to_span(typed: str) -> str:
    """Converts hours such as "10pm-7am" to "22:00-07:00", or raises if they are unclear."""
    if not (found := _SPAN.fullmatch(" ".join(typed.lower().split()))):
        raise ValueError(f"needs a start and an end, {_EXAMPLE}")
    start, end = _to_time(*found.group(1, 2, 3)), _to_time(*found.group(4, 5, 6))
    # The canonical form, with two digits for each hour, is on the 24-hour clock.
    is_canonical = found[0] == f"{start:%H:%M}-{end:%H:%M}"
    could_be_evening = not (found[3] or is_canonical) and 1 <= int(found[1]) <= 12
    if could_be_evening and (start > end or found[6]):
        raise ValueError(f"does not say whether it starts in the morning; write it {_EXAMPLE}")
    if start == end:
        raise ValueError("starts and ends at the same time")
    return f"{start:%H:%M}-{end:%H:%M}"


def _to_time(hours: str, minutes: str | None, half: str | None) -> time:
    """Builds a time of day from its matched parts. `half` is "a", "p" or None for 24-hour time."""
    if int(hours) > (12 if half else 24):
        raise ValueError(f"has an hour that is not on the clock; write it {_EXAMPLE}")
    hour = int(hours) % (12 if half else 24)
    if half == "p":
        hour += 12
    return time(hour, int(minutes or 0))


def _to_zone(typed: str, info: ValidationInfo) -> str:
    """Returns the exact name of the time zone that was typed in any case, or raises."""
    if info.context is CANONICAL:
        return typed
    from zoneinfo import available_timezones

    wanted = "_".join(typed.casefold().split())
    # A bare name such as EST would keep no summer time.
    names = (name for name in available_timezones() if "/" in name or name == "UTC")
    if (name := next((name for name in names if name.casefold() == wanted), None)) is None:
        raise ValueError("needs a zone's name, such as Europe/London or America/New_York")
    return name


def ends_of(span: str) -> tuple[time, time]:
    """Returns the start and end times of a span such as "22:00-07:00"."""
    start, _, end = span.partition("-")
    return time.fromisoformat(start), time.fromisoformat(end)


def machines_zone() -> str:
    """Returns the name of this machine's time zone, or "UTC" if it has none."""
    from tzlocal import get_localzone_name

    return get_localzone_name() or "UTC"


Span = Annotated[str, AfterValidator(_to_span)]
TimeZone = Annotated[str, AfterValidator(_to_zone)]


def zone_of(time_zone: str | None) -> ZoneInfo:
    """Returns the named time zone, or this machine's if none is named."""
    return ZoneInfo(time_zone or machines_zone())
