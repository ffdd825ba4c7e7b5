"""When a schedule runs: read from the owner's words, and kept by the clock on their wall."""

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
"""Wider than what is understood, so that a near miss gets an answer and not the agent."""


class Recurrence(BaseModel):
    cron: str
    words: str

    def next_after(self, moment: float, zone: ZoneInfo) -> float:
        """A time that a clock change skips comes when the gap ends. One that it repeats, once."""
        from cronsim import CronSim  # Not for a function's cold start.

        coming = CronSim(self.cron, datetime.fromtimestamp(moment, zone))
        # In the second pass of a repeated hour, cronsim offers the time in the first.
        return next(at for each in coming if (at := each.timestamp()) > moment)


def read_recurrence(typed: str) -> Recurrence:
    rest = " ".join(re.sub("[,&]", " ", unicodedata.normalize("NFKC", typed)).casefold().split())
    for said, meant in _SYNONYMS.items():
        rest = re.sub(rf"(?<![a-z])(?:{said})(?![a-z])\.?", meant, rest)
    rest = rest.rstrip(".")

    def take(pattern: str) -> re.Match[str] | None:
        nonlocal rest
        if found := re.search(rf"\b(?:{pattern})(?!\w)", rest):
            rest = f"{rest[: found.start()]} {rest[found.end() :]}"
        return found

    if interval := take(_INTERVAL):
        hours, days = _hours_between(interval), _days_in(rest) or _WEEK
        words = f"every {hours} hours" if hours > 1 else "every hour"
        words += "" if days == _WEEK else f" of every {_days_in_words(days)}"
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
    minutes = f":{at:%M}" if at.minute else ""
    return f"{at.hour % 12 or 12}{minutes} {'am' if at.hour < 12 else 'pm'}"


def _hours_between(interval: re.Match[str]) -> int:
    minutes = int(interval[1] or 1) * (60 if interval[2] == "hour" else 1)
    if minutes < 60:
        raise RingbackError("a schedule runs at most once an hour")
    if minutes % 60 or 24 * 60 % minutes:
        raise RingbackError("runs can be 1, 2, 3, 4, 6, 8, 12 or 24 hours apart")
    return minutes // 60


def _time_of(clock: re.Match[str], part: str | None) -> time:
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
    return time(hour % 12 + 12 * is_after_noon, minute)


def _days_in(text: str) -> frozenset[int]:
    """Any word that is left over might have changed the meaning, so it is refused."""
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
    return [day[:3].lower() for day in _DAYS].index(name[:3])


def _days_in_cron(days: frozenset[int]) -> str:
    return "*" if days == _WEEK else ",".join(_DAYS[day][:3] for day in sorted(days))


def _days_in_words(days: frozenset[int]) -> str:
    *others, last = (_DAYS[day] for day in sorted(days))
    listed = f"{', '.join(others)} and {last}" if others else last
    return next((name for name, span in _SPANS.items() if span == days), listed)


def _not_understood() -> RingbackError:
    return RingbackError(f"I could not tell when that is; say it like {FORMS}")
