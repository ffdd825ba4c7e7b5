"""Reads from the owner's words when a schedule runs, and finds its next run in their time zone."""

import re
import unicodedata
from datetime import datetime, time
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from ringback_runtime.errors import RingbackError

FORMS = (
    '"every weekday at 8:30", "every Monday and Friday at 5 pm", "every 2 hours"'
    ' or "every month on the 1st at noon"'
)

_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEK = frozenset(range(7))
_SPANS = {"day": _WEEK, "weekday": frozenset(range(5))}
_LAST_DATE = 28
_HOURS = "one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {
    "fifteen": "15",
    "thirty": "30",
    "forty[ -]five": "45",
    **{word: str(number) for number, word in enumerate(_HOURS.split(), start=1)},
    "first": "1st",
    "(?:12 )?(?:noon|midday)": "12 pm",
    "(?:12 )?midnight": "12 am",
}
# Applied in order, these leave fewer ways of saying the same thing.
_SYNONYMS = {
    **_NUMBERS,
    r"([ap])\.m": r"\1m",
    r"half past (\d+)": r"\1:30",
    "o['\u2019]?clock": "",
    "daily|everyday": "day",
    "nightly": "night",
    "hourly": "hour",
    "monthly": "month",
    "week ?days?|work(?:ing)? ?days?": "weekday",
    "weekends?": "saturday sunday",
}
_A_DAY = r"(?:mon|tues?|wed(?:nes|s)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?"
_A_PART = "morning|afternoon|evening|night"
_INTERVAL = r"(?:(\d{1,4}) )?(hour|min(?:ute)?)s?"
_TIME = r"(?:at |(?=\d+(?:[:.]\d| ?[ap]m)))(\d{1,2})(?:[:. -]?([0-5]\d))? ?([ap]m)?"
_FILLERS = {"every", "each", "on", "and", "in", "the", "of", "at", "week", "weekly"}

A_PERIOD = (
    rf"{_A_DAY}|(?:{_A_PART}|(?:every|week ?|work(?:ing)? ?)?day|week(?:end)?|month|hour"
    r"|min(?:ute)?)s?|(?:dai|night|hour|week|month)ly"
)
_A_LAST_WORD = "|".join(
    [
        *(A_PERIOD, *_NUMBERS, "twenty|forty|fifty", "utc|gmt|bst|ces?t|[ecmp][sd]?t"),
        r"\d{1,4}(?:[:.]\d\d)?(?:[ap]\.?m|st|nd|rd|th)?|[ap]\.?m|o['\u2019]?clock",
    ]
)
_A_WORD = "|".join([_A_LAST_WORD, *sorted(_FILLERS), "to|through|half|past|quarter|other|last"])
WORDS_OF_TIME = rf"(?:(?:{_A_WORD})\b[\s,&.-]{{0,4}}){{0,20}}(?:{_A_LAST_WORD})\b"
"""A pattern for a phrase about recurring times.

It is wider than what is understood, so that a near miss gets an explanation and does not go to the
agent as a task.
"""


class Recurrence(BaseModel):
    """When a schedule runs, as a cron expression and in words for the owner."""

    cron: str
    words: str

    def next_after(self, moment: float, zone: ZoneInfo) -> float:
        """Returns the Unix time of the first run after `moment`.

        A time that a clock change skips comes when the gap ends. One that it repeats comes only
        once.
        """
        from cronsim import CronSim  # Imported late, to keep cold starts short.

        coming = CronSim(self.cron, datetime.fromtimestamp(moment, zone))
        # In the second pass of a repeated hour, cronsim offers the time in the first.
        return next(at for each in coming if (at := each.timestamp()) > moment)


def read_recurrence(typed: str) -> Recurrence:
    """Parses words such as "every weekday at 8:30", or raises an error that says how to put it."""
    rest = " ".join(re.sub("[,&]", " ", unicodedata.normalize("NFKC", typed)).casefold().split())
    for said, meant in _SYNONYMS.items():
        rest = re.sub(rf"(?<![a-z])(?:{said})(?![a-z])\.?", meant, rest)
    rest = rest.rstrip(".")

    def take(pattern: str) -> re.Match[str] | None:
        """Finds the pattern in the words that are left, removes it, and returns the match."""
        nonlocal rest
        if found := re.search(rf"\b(?:{pattern})(?!\w)", rest):
            rest = f"{rest[: found.start()]} {rest[found.end() :]}"
        return found

    if interval := take(_INTERVAL):
        hours, days = _hours_between(interval), _days_in(rest) or _WEEK
        words = f"every {hours} hours" if hours > 1 else "every hour"
        if days != _WEEK:
            words += f" of every {_days_in_words(days)}"
        return Recurrence(cron=f"0 */{hours} * * {_days_in_cron(days)}", words=words)
    month, date = take("month"), take(r"(\d{1,2})(?:st|nd|rd|th)")
    part, clock = take(f"({_A_PART})s?"), take(_TIME)
    days = _days_in(rest) or (_WEEK if part and not date else frozenset())
    if bool(days) == bool(date) or bool(month) != bool(date):
        raise _not_understood()
    if clock is None:
        raise RingbackError('say at what time too, as in "every weekday at 8 am"')
    at = _time_of(clock, part[1] if part else None)
    if date and not 1 <= int(date[1]) <= _LAST_DATE:
        raise RingbackError(f"not every month has that day; choose the 1st to the {_LAST_DATE}th")
    which = f"month on the {date[0]}" if date else _days_in_words(days)
    cron = f"{at.minute} {at.hour} {int(date[1]) if date else '*'} * {_days_in_cron(days or _WEEK)}"
    return Recurrence(cron=cron, words=f"every {which} at {time_in_words(at)}")


def time_in_words(at: time) -> str:
    """Formats a time of day as "8 am" or "5:30 pm"."""
    minutes = f":{at:%M}" if at.minute else ""
    return f"{at.hour % 12 or 12}{minutes} {'am' if at.hour < 12 else 'pm'}"


def _hours_between(interval: re.Match[str]) -> int:
    """Returns the hours in a matched interval, or raises unless whole hours divide a day by it."""
    minutes = int(interval[1] or 1) * (60 if interval[2] == "hour" else 1)
    if minutes < 60:
        raise RingbackError("a schedule runs at most once an hour")
    if minutes % 60 or 24 * 60 % minutes:
        raise RingbackError("runs can be 1, 2, 3, 4, 6, 8, 12 or 24 hours apart")
    return minutes // 60


def _time_of(clock: re.Match[str], part: str | None) -> time:
    """Returns the time of day in a matched clock time, or raises if it is invalid.

    `part` is a part of the day, such as "evening", which can stand in for am or pm. With neither,
    hours 1 to 6 are refused as ambiguous, and the rest are read on the 24-hour clock.
    """
    hour, minute, half = int(clock[1]), int(clock[2] or 0), clock[3]
    if hour > (12 if half else 23):
        raise RingbackError("that hour is not on the clock")
    if not half and (hour > 12 or clock[1].startswith("0")):
        return time(hour, minute)
    if not (half or part) and hour < 7:
        raise RingbackError(f"say whether that is {hour} am or {hour} pm")
    is_after_noon = {
        None: hour == 12,
        "am": False,
        "morning": False,
        "night": 6 <= hour < 12,
    }.get(half or part, True)
    return time(hour % 12 + (12 if is_after_noon else 0), minute)


def _days_in(text: str) -> frozenset[int]:
    """Returns the days of the week that the text names, with Monday as 0.

    Any other word that is left over might have changed the meaning, so it raises an error.
    """
    days: set[int] = set()
    spans = re.findall(rf"\b({_A_DAY}) ?(?:to|through|-) ?({_A_DAY})\b|(\S+)", text)
    for first, last, word in spans:
        if first or re.fullmatch(_A_DAY, word):
            start, end = _day_number(first or word), _day_number(last or word)
            days |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
        elif word == "weekday":
            days |= _SPANS[word]
        elif word not in ("day", *_FILLERS):
            raise _not_understood()
    return frozenset(days or (_WEEK if "day" in text.split() else ()))


def _day_number(name: str) -> int:
    """Returns the number of a day of the week from its name, with Monday as 0."""
    return [day[:3].lower() for day in _DAYS].index(name[:3])


def _days_in_cron(days: frozenset[int]) -> str:
    """Formats days of the week as a cron field, such as "Mon,Fri" or "*"."""
    return "*" if days == _WEEK else ",".join(_DAYS[day][:3] for day in sorted(days))


def _days_in_words(days: frozenset[int]) -> str:
    """Formats days of the week to follow "every": "day", "weekday" or "Monday and Friday"."""
    *others, last = (_DAYS[day] for day in sorted(days))
    listed = f"{', '.join(others)} and {last}" if others else last
    return next((name for name, span in _SPANS.items() if span == days), listed)


def _not_understood() -> RingbackError:
    """Returns the error for a recurrence that cannot be read, with examples of ones that can."""
    return RingbackError(f"I could not tell when that is; say it like {FORMS}")
