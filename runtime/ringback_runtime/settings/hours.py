"""Parses quiet hours and time zones, as people write them."""

import re
from datetime import time
from typing import Annotated, NamedTuple
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from ringback_runtime.settings.values import CANONICAL, TYPED

_EXAMPLE = "such as 22:00-07:00 or 10pm-7am"
_TIME = r"([0-9]{1,2})(?:[:.h]?([0-5][0-9]))?h? ?(?:([ap])\.?(?:m\.?)?)?"
_JOINT = r"[-~\u2010-\u2015\u2212]+|to|till?|until|and"
_SPAN = re.compile(rf"(?:from |between )?{_TIME} ?(?:{_JOINT}) ?{_TIME}")
_SAVED_FORM = re.compile(r"\d\d:\d\d-\d\d:\d\d")
_NAMED_TIMES = {r"(?:12(?::00)? ?)?midnight": "12am", r"(?:12(?::00)? ?)?(?:noon|midday)": "12pm"}
_OFF = ("off", "none", "never", "no", "false", "disable", "disabled")
_NOON, _DAY = 12 * 60, 24 * 60
_AFTERNOON_ENDS, _BEDTIME_HOURS = 17 * 60, range(7, 13)


class _Written(NamedTuple):
    """A time of day as it was written. `half` is "a", "p", or None if neither was given."""

    hours: str
    minutes: str | None
    half: str | None

    @property
    def minute(self) -> int:
        """The minute of the day. With no am or pm, it is read on the 24-hour clock."""
        if int(self.hours) > (12 if self.half else 24):
            raise ValueError(f"has an hour that is not on the clock; write it {_EXAMPLE}")
        hour = int(self.hours) % (12 if self.half else 24) + (12 if self.half == "p" else 0)
        return hour * 60 + int(self.minutes or 0)

    @property
    def is_open(self) -> bool:
        """Whether it could be in either half of the day."""
        return not self.half and 1 <= int(self.hours) <= 12


def _to_span(value: object, info: ValidationInfo) -> object:
    """Converts hours such as "10pm-7am" to "22:00-07:00" and "off" to None, or raises.

    Hours with two likely meanings are refused as they are typed. Where they are already saved, the
    likelier is taken, so that Ringback still starts.
    """
    if value is None:
        return None
    text = " ".join(str(value).lower().split()).strip("\"'.")
    for name, figures in _NAMED_TIMES.items():
        text = re.sub(name, figures, text)
    if text in _OFF:
        return None
    if not (found := _SPAN.fullmatch(text)):
        raise ValueError(f"needs a start and an end, {_EXAMPLE}, or off")
    first, last = _Written(*found.group(1, 2, 3)), _Written(*found.group(4, 5, 6))
    is_typed = info.context is TYPED
    start = _start(first, last, is_typed=is_typed, is_in_full=bool(_SAVED_FORM.fullmatch(text)))
    end = _end(first, last, is_typed=is_typed)
    if start == end:
        raise ValueError("starts and ends at the same time")
    opens, closes = time(*divmod(start, 60)), time(*divmod(end, 60))
    if 1 <= closes.hour <= opens.hour <= 12 and start > end:  # In figures, it would read as night.
        return f"{opens:%H:%M}{_half(start)}-{closes:%H:%M}{_half(end)}"
    return f"{opens:%H:%M}-{closes:%H:%M}"


def _start(first: _Written, last: _Written, *, is_typed: bool, is_in_full: bool) -> int:
    """Returns the minute at which the hours start, or raises if that is unclear."""
    start = first.minute
    if not first.is_open or not (last.is_open or last.half):
        return start
    is_bedtime, is_overnight = int(first.hours) in _BEDTIME_HOURS, start > last.minute
    is_padded = is_in_full or first.hours.startswith("0")
    if is_overnight and is_in_full and not is_typed:
        return (start + _NOON) % _DAY if is_bedtime else start
    if is_overnight or (not is_padded and (last.half or (is_typed and is_bedtime))):
        raise ValueError(
            "does not say whether it starts in the morning or the evening;"
            " add am or pm to both times, as in 10:30pm-6:30am"
        )
    return start


def _end(first: _Written, last: _Written, *, is_typed: bool) -> int:
    """Returns the minute at which the hours end, or raises if that is unclear.

    After a start with am or pm, an end with neither is the next time that the clock shows it.
    """
    start, end = first.minute, last.minute
    if not (first.half and last.is_open):
        return end
    soonest = (start + ((end - start) % _NOON or _NOON)) % _DAY
    if _AFTERNOON_ENDS <= start < soonest:  # As in 8pm-9.
        if is_typed and not last.hours.startswith("0"):
            raise ValueError(
                "does not say whether it ends that evening or the next morning; add am or pm"
            )
        return end
    return soonest


def _half(minute: int) -> str:
    return "am" if minute < _NOON else "pm"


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
    start, _, end = re.sub("[ap]m", "", span).partition("-")
    return time.fromisoformat(start), time.fromisoformat(end)


def machines_zone() -> str:
    """Returns the name of this machine's time zone, or "UTC" if it has none."""
    from tzlocal import get_localzone_name

    return get_localzone_name() or "UTC"


Span = Annotated[str | None, BeforeValidator(_to_span)]
TimeZone = Annotated[str, AfterValidator(_to_zone)]


def zone_of(time_zone: str | None) -> ZoneInfo:
    """Returns the named time zone, or this machine's if none is named."""
    return ZoneInfo(time_zone or machines_zone())
