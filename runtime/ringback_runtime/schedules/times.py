"""Reads and words times of day, as in "half past eight" or "from 9 to 5"."""

import re
from dataclasses import dataclass
from datetime import time

from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.dates import A_MONTH
from ringback_runtime.schedules.phrase import (
    A_SMALL_NUMBER,
    FIRST_TO_NINTH,
    SOME_MINUTES,
    SOME_TENS,
    Phrase,
    number_in,
)

DAY_MINUTES = 24 * 60
_NOON = 12 * 60
_EARLIEST_USUAL_HOUR = 7
# In minutes from the start of the day that is named, so a night runs on into the next.
_PARTS = {
    "morning": range(_NOON),
    "afternoon": range(_NOON, 19 * 60),
    "evening": range(16 * 60, DAY_MINUTES + 1),
    "night": range(18 * 60, DAY_MINUTES + _EARLIEST_USUAL_HOUR * 60),
}
A_PART = "|".join(_PARTS)

_HALF = r" ?[ap]\.?m\.?"
_OCLOCK = r" o['\u2019]?clock"
_NAMED = r"(?:12 |twelve )?(?:noon|midday|midnight)"
_AMOUNT = rf"(?:[1-5]?\d|{SOME_TENS}|{A_SMALL_NUMBER})"
_OFFSET = (
    rf"(?:(?:half|{_AMOUNT})[ -]past"
    rf"|(?:(?:a )?quarter|{_AMOUNT} min(?:ute)?s?)[ -](?:past|after|to|till|before)) "
)
# "Ten to five" is as often a range of hours, so it counts only in words and after "at".
_ANY_OFFSET = rf"(?:{_OFFSET}|(?:five|ten|twenty(?:[ -]five)?) (?:to|after) )"
_HOUR = rf"(?:\d\d?|{A_SMALL_NUMBER})"
_SPELT_MINUTES = rf"[ -](?:{SOME_MINUTES})(?!-(?:{FIRST_TO_NINTH}))"
_MINUTES = rf"(?:[:.h ]?[0-5]\d(?! (?:of )?(?:{A_MONTH})\b)|{_SPELT_MINUTES})"
_ON_THE_CLOCK = rf"(?:{_NAMED}|{_HOUR}{_MINUTES}?(?:{_OCLOCK})?(?:{_HALF})?)(?![:./]\d)"
_ANY = rf"(?:{_OFFSET})?{_ON_THE_CLOCK}"
# With no "at" before it, only its form tells a time from a date.
_PLAIN = (
    rf"(?<![:./])(?:(?:{_OFFSET})?{_NAMED}|{_OFFSET}{_HOUR}(?:{_HALF})?"
    rf"|(?:\d\d?:[0-5]\d|(?<!on )\d\d?\.[0-5]\d|{_HOUR}{_OCLOCK})(?:{_HALF})?"
    rf"|{_HOUR}(?:{_SPELT_MINUTES})?{_HALF})(?![:./]\d)"
)
A_TIME_OR_DATE = rf"at {_HOUR} (?:twenty|thirty) (?:{FIRST_TO_NINTH})"
"""Matches "at eight thirty first", which is 8:30 on the 1st, or 8 on the 31st."""
A_TIME = rf"(?:at |@ ?){_ANY_OFFSET}?{_ON_THE_CLOCK}|{_PLAIN}"
SOME_HOURS = (
    rf"(?:(?:from|between) )?(?<![-\d])({_ANY}) ?(?:to|until|till|and|-) ?({_ANY})"
    rf"(?!-| (?:of )?(?:{A_MONTH})\b)"
)


@dataclass(frozen=True)
class Clock:
    """A time of day as it was said, with each minute of the day that it could be."""

    said: str
    readings: tuple[int, ...]

    @classmethod
    def read(cls, said: str) -> "Clock":
        """Parses words that match `A_TIME`, or raises if they are not on the clock."""
        said = said.removeprefix("at ").lstrip("@ ")
        hour_said = rf"({_NAMED})|({_HOUR})({_MINUTES})?(?:{_OCLOCK})?({_HALF})?"
        found = re.fullmatch(rf"({_ANY_OFFSET})?(?:{hour_said})", said)
        assert found
        offset, named, figures, minutes, half = found.groups("")
        minute = _minutes_in(offset) if offset else number_in(minutes.lstrip(":.h -") or "0")
        if named:
            return cls(said, ((minute + _NOON * ("midnight" not in named)) % DAY_MINUTES,))
        hour = number_in(figures)
        if hour > (12 if half else 23) or (offset and minutes):
            raise RingbackError(f'"{said}" is not on the clock')
        if half:
            hours = [hour % 12 + (12 if "p" in half else 0)]
        elif hour > 12 or figures.startswith("0"):
            hours = [hour]
        else:
            hours = [hour, (hour + 12) % 24]
        return cls(said, tuple((each * 60 + minute) % DAY_MINUTES for each in hours))

    def minute(self, part: str | None = None) -> int:
        """Returns the minutes from the start of the named day, which a night takes past 24 hours.

        `part` is a part of the day, such as "evening", which can stand in for am or pm. With
        neither, 7 to 11 are in the morning, 12 is noon, and the rest are refused as ambiguous.
        """
        if part is None:
            if self.readings[0] < _EARLIEST_USUAL_HOUR * 60:
                self.require_half()
            return self.readings[0]
        both_days = (each + days for days in (0, DAY_MINUTES) for each in self.readings)
        if (fitting := next((each for each in both_days if each in _PARTS[part]), None)) is None:
            raise RingbackError(f'"{self.said}" is not in the {part}')
        return fitting

    def require_half(self) -> None:
        """Raises if the time could be in either half of the day."""
        if len(self.readings) > 1:
            early, late = map(minute_in_words, sorted(self.readings))
            raise RingbackError(f"say whether that is {early} or {late}")


def _minutes_in(offset: str) -> int:
    """Returns the minutes that "ten past" adds to an hour, which for "ten to" are negative."""
    *amount, direction = re.sub(r"^a | min\w*", "", offset).replace("-", " ").split()
    return number_in(" ".join(amount)) * (1 if direction in ("past", "after") else -1)


def part_in(phrase: Phrase) -> str | None:
    """Returns the part of the day that a phrase names first, and leaves it in place."""
    found = phrase.find(rf"(?:to|week)?({A_PART})(?:s|ly)?")
    return found[1] if found else None


def hours_in(found: re.Match[str]) -> tuple[int, int]:
    """Returns the first minute of a match of `SOME_HOURS`, and the last, which is never smaller.

    An end with no am or pm is the next time that the clock shows it, as in "9 to 5".
    """
    first, last = Clock.read(found[1]), Clock.read(found[2])
    start = first.minute()
    length = min((each - start) % DAY_MINUTES or DAY_MINUTES for each in last.readings)
    if length > _NOON:  # "10 to 6 am" hardly starts in the morning.
        first.require_half()
    return start, start + length


def minute_in_words(minute: int) -> str:
    """Formats the minutes since a midnight as a time of day."""
    return time_in_words(time(*divmod(minute % DAY_MINUTES, 60)))


def time_in_words(at: time) -> str:
    """Formats a time of day as "8 am" or "5:30 pm"."""
    minutes = f":{at:%M}" if at.minute else ""
    return f"{at.hour % 12 or 12}{minutes} {'am' if at.hour < 12 else 'pm'}"
