"""Reads and words days of the week and dates, as in "Mon to Fri" or "the 3rd of May"."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, timedelta

from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.phrase import (
    A_COUNT,
    AN_ORDINAL_WORD,
    Phrase,
    not_understood,
    number_in,
)
from ringback_runtime.schedules.recurrence import Span

WEEK = frozenset(range(7))

_WEEKDAYS = frozenset(range(5))
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_FURTHEST = timedelta(days=2 * 366)
_LEAP_YEAR = 2000

A_DAY = r"(?:mon|tues?|wed(?:nes|s)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?"
A_MONTH = "|".join(["sept", *(f"{each[:3]}(?:{each[3:]})?".lower() for each in _MONTHS)])
SOME_DAYS = r"(?:week|work(?:ing)?|business) ?days?|week ?nights?|week ?ends?"
TO = r" ?(?:to|through|thru|-) ?"
AN_ORDINAL = rf"(?:\d\d?(?:st|nd|rd|th)|{AN_ORDINAL_WORD})"

_A_DATE_NUMBER = rf"(?:{AN_ORDINAL}|\d\d?)"
_IN_A_YEAR = (
    rf"(?:(?:the )?{_A_DATE_NUMBER} (?:of )?(?:{A_MONTH})|(?:{A_MONTH})\.? (?:the )?"
    rf"{_A_DATE_NUMBER})(?: \d{{4}})?"
)
_RELATIVE = (
    r"(?:the )?day after tomorrow|tomorrow|today|tonight|this (?:morning|afternoon|evening)"
    rf"|in (?:{A_COUNT}) (?:day|week)s?"
)
_ON_THE_CALENDAR = rf"\d{{4}}-\d\d-\d\d|{_IN_A_YEAR}|(?:the )?{AN_ORDINAL}"
_ONE_DATE = (
    rf"{_RELATIVE}|(?:{A_DAY} )?(?:{_ON_THE_CALENDAR})|(?:this coming|this|coming|next) {A_DAY}"
)
A_DATE = rf"{_ONE_DATE}|{A_DAY}"


def take_days(phrase: Phrase) -> frozenset[int]:
    """Removes the days of the week from a phrase and returns them, with Monday as 0."""
    days: set[int] = set()
    for found in phrase.take_all(SOME_DAYS):
        days |= WEEK - _WEEKDAYS if "end" in found[0] else _WEEKDAYS
    for found in phrase.take_all(rf"(?:from )?({A_DAY})(?:{TO}({A_DAY}))?"):
        start, end = _index(_DAYS, found[1]), _index(_DAYS, found[2] or found[1])
        days |= {(start + step) % 7 for step in range((end - start) % 7 + 1)}
    return frozenset(days)


def date_of(said: str, today: date, earliest: date | None = None) -> date:
    """Returns the date in words that match `A_DATE`, or raises if it is unclear or far away.

    Words that fit many dates, such as "Friday", mean the first from `earliest`, or else from today.
    """
    earliest, weekday = earliest or today, Phrase(said).find(A_DAY)
    if re.fullmatch(_RELATIVE, said):
        day = today + timedelta(_days_ahead(said))
    elif on_the_calendar := Phrase(said).find(_ON_THE_CALENDAR):
        day = _next_written_as(_written(on_the_calendar[0]), earliest, said)
    else:
        assert weekday
        day = _next_weekday(said, _index(_DAYS, weekday[0]), today, earliest)
    if weekday and day.weekday() != _index(_DAYS, weekday[0]):
        raise RingbackError(f'"{said}" does not fit the calendar, which has {date_in_words(day)}')
    if day < today:
        raise RingbackError(f'"{said}" has passed')
    if day > today + _FURTHEST:
        raise RingbackError(f'"{said}" is more than two years away')
    return day


def take_spans(phrase: Phrase, today: date) -> list[Span]:
    """Removes the dates, ranges of dates and months from a phrase, and returns them.

    One with no year stands for each year, and one with no month for each month.
    """
    phrase.text = _with_shared_months(phrase.text)
    to, dated = rf"(?:{TO}| until | till )", f"({_ONE_DATE})"
    ranges = phrase.take_all(rf"between {dated} and {dated}")
    ranges += phrase.take_all(rf"(?:from )?{dated}(?:{to}{dated})?")
    spans = [_span(each[1], each[2] or each[1], today) for each in ranges]
    for found in phrase.take_all(rf"(?:during |from )?({A_MONTH})(?:{to}({A_MONTH}))?"):
        first, last = (_index(_MONTHS, each) + 1 for each in (found[1], found[2] or found[1]))
        spans.append((f"{first:02}-01", f"{last:02}-31"))
    return spans


def days_in_cron(days: Collection[int]) -> str:
    """Formats days of the week as a cron field, such as "Mon,Fri" or "*"."""
    return "*" if days == WEEK else ",".join(_DAYS[day][:3] for day in sorted(days))


def days_in_words(days: Collection[int]) -> str:
    """Formats days of the week to follow "every": "day", "weekday" or "Monday and Friday"."""
    if days in (WEEK, _WEEKDAYS):
        return "day" if days == WEEK else "weekday"
    return listed([_DAYS[day] for day in sorted(days)])


def date_in_words(day: date, today: date | None = None) -> str:
    """Formats a date as "Monday 4 May", with its year unless that is the year of `today`."""
    year = "" if today and today.year == day.year else f" {day.year}"
    return f"{_DAYS[day.weekday()]} {day.day} {_MONTHS[day.month - 1]}{year}"


def span_in_words(span: Span) -> str:
    """Formats a span as "the 1st", "24 December to 2 January" or "August"."""
    first, last = span
    is_months = len(first) == len("MM-DD") and (first[3:], last[3:]) == ("01", "31")
    ends = (_MONTHS[int(each[:2]) - 1] if is_months else _written_in_words(each) for each in span)
    return " to ".join(dict.fromkeys(ends))


def ordinal(number: int) -> str:
    """Formats a day of the month as "1st" or "22nd"."""
    endings = {} if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"


def day_of_month(said: str) -> int:
    """Returns the number in "3", "3rd" or "twenty-third"."""
    return number_in(re.sub(r"(?<=\d)[a-z]+", "", said))


def listed(items: Sequence[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _index(names: Sequence[str], said: str) -> int:
    """Returns the place of a day's or month's name, which may be cut short."""
    return [name[:3].lower() for name in names].index(said[:3])


def _days_ahead(said: str) -> int:
    """Returns how many days from today a match of `_RELATIVE` is."""
    if found := re.fullmatch(r"in (.+) (day|week)s?", said):
        return number_in(found[1]) * (7 if found[2] == "week" else 1)
    return ("tomorrow" in said) + ("after " in said)


def _next_weekday(said: str, weekday: int, today: date, earliest: date) -> date:
    """Returns the coming date with this weekday, or raises where people differ over "next"."""
    is_next = said.startswith("next")
    earliest = today + timedelta(1) if is_next else earliest
    day = earliest + timedelta((weekday - earliest.weekday()) % 7)
    if is_next and (weekday > today.weekday() or day == earliest):
        sooner, later = (date_in_words(day + timedelta(days), today) for days in (0, 7))
        raise RingbackError(f'say whether "{said}" is {sooner} or {later}')
    return day


def _written(said: str) -> str:
    """Returns a match of `_ON_THE_CALENDAR` as one end of a `Span`, or raises if it is no date."""
    phrase, written = Phrase(said), said
    if not re.fullmatch(r"[\d-]+", said):
        year, month, day = map(phrase.take, (r"\d{4}", A_MONTH, _A_DATE_NUMBER))
        assert day
        written = f"{day_of_month(day[0]):02}"
        written = f"{_index(_MONTHS, month[0]) + 1:02}-{written}" if month else written
        written = f"{year[0]}-{written}" if year else written
    try:
        date.fromisoformat(f"{_LEAP_YEAR}-01-01"[: -len(written)] + written)
    except ValueError:
        raise RingbackError(f'there is no such date as "{said}"') from None
    return written


def _written_in_words(written: str) -> str:
    """Formats one end of a `Span`."""
    match [int(each) for each in written.split("-")]:
        case [day]:
            return f"the {ordinal(day)}"
        case [month, day]:
            return f"{day} {_MONTHS[month - 1]}"
    return date_in_words(date.fromisoformat(written))


def _next_written_as(written: str, earliest: date, said: str) -> date:
    """Returns the date that is written so, which is the first from `earliest` if several are."""
    with suppress(ValueError):
        return date.fromisoformat(written)
    for day in (earliest + timedelta(ahead) for ahead in range(_FURTHEST.days)):
        if day.isoformat().endswith(written):
            return day
    raise RingbackError(f'"{said}" is more than two years away')


def _span(first: str, last: str, today: date) -> Span:
    """Returns the span between two dates. It recurs only if both ends do, and equally often."""
    if all(re.fullmatch(_ON_THE_CALENDAR, each) for each in (first, last)):
        opens, closes = _written(first), _written(last)
        if len(opens) == len(closes) < len("YYYY-MM-DD"):
            return opens, closes
    start = date_of(first, today)
    if (end := date_of(last, today, start)) < start:
        raise not_understood(f"{first} to {last}")
    return start.isoformat(), end.isoformat()


def _with_shared_months(text: str) -> str:
    """Gives each date its own month in "24 to 26 December" and "December 24th and 25th"."""
    day, month = rf"(?:the )?{_A_DATE_NUMBER}", rf"(?:{A_MONTH})\b"
    more = rf"(?:(?:{TO}| and | until | till | ){day}\b(?! (?:of )?{month}))"

    def spread(found: re.Match[str]) -> str:
        return re.sub(rf"\b{_A_DATE_NUMBER}\b", rf"\g<0> {found['month']}", found["days"])

    pattern = (
        rf"\b(?P<days>{day}\b{more}*(?:{TO}| and | until | till ){day}) (?:of )?(?P<month>{month})"
    )
    if re.match(rf"\D*\b{month}\.? {day}\b", text):  # The month comes first in this owner's dates.
        pattern = rf"\b(?P<month>{month})\.? (?P<days>{day}\b(?:(?:{TO}| and | ){day}\b)+)"
    return re.sub(pattern, spread, text)
