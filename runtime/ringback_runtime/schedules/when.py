"""Reads from the owner's words when a schedule runs, or says which part it cannot read.

The words that it says back are made from what it has read, and read again they mean the same.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules import dates
from ringback_runtime.schedules.dates import A_DATE, A_DAY, AN_ORDINAL, SOME_DAYS, TO, WEEK
from ringback_runtime.schedules.phrase import A_COUNT, Phrase, not_understood, number_in
from ringback_runtime.schedules.recurrence import Recurrence, Span
from ringback_runtime.schedules.times import (
    A_PART,
    A_TIME,
    A_TIME_OR_DATE,
    DAY_MINUTES,
    SOME_HOURS,
    Clock,
    hours_in,
    minute_in_words,
    part_in,
)

EXCEPT = (
    r"except(?: for)?|excluding|but not|but never|(?:but )?skip(?:ping)?|apart from|other than"
    r"|unless it(?:['\u2019]?s| is)(?: an?)?|not|never"
)
TOMORROW = r"tomm?orr?ow|tmrw?"
STARTING = r"(?:starting|beginning)(?: from)?"
UNTIL = r"until|till|up to and including|ending"
A_DELAY = (
    rf"(?:in|after) (?:(half an hour)|(?=\w)(?:({A_COUNT}) ?(?:hours?|hrs?|h))?( and a half)?"
    rf"(?:(?: and)? ?({A_COUNT}) ?min(?:ute)?s?)?(?<! ))"
)

_LAST_DATE = 28
_EVERY = r"every|each|once (?:an?|per)"
_DAILY = rf"daily|everyday|nightly|days?|(?:{A_PART})s?"
_RECURS = (
    rf"{_EVERY}|everyday|(?:dai|night|week|month)ly|(?:\w+day|week ?(?:night|end)|{A_PART})s"
    rf"|(?:week|work(?:ing)?) ?day|{A_DAY}{TO}{A_DAY}"
)
_AN_INTERVAL = rf"hourly|(?:{_EVERY}) (?:({A_COUNT}) ?)?(hour|hr|min(?:ute)?|half(?: an)? hour)s?"
_AN_ODD_PERIOD = (
    rf"(?:every|each) (?:other|second|third|(?!first (?:{A_DAY})){AN_ORDINAL}(?! day of)|{A_COUNT})"
    rf" (?:{A_DAY}|(?:day|night|week|month)s?)"
    rf"|(?:first|second|third|fourth|fifth|last|[1-5](?:st|nd|rd|th)) (?:{A_DAY}|{SOME_DAYS})"
)
_ASIDE = rf"\b(?:{EXCEPT}|{UNTIL})\b.*?(?=$| (?:in the|at|every) (?:{A_PART}))"
_A_CLAUSE = (
    rf"\b(?:(?P<except>{EXCEPT})|(?P<until>{UNTIL})"
    rf"|(?P<starting>{STARTING}|from(?! {A_DAY}{TO}{A_DAY}))"
    r"|(?P<main>(?=(?:every|each|daily)\b)))\b"
)


@dataclass
class _Limits:
    """What narrows a recurring schedule: its exceptions, and its first and last days."""

    days_off: frozenset[int] = frozenset()
    skipped: list[Span] = field(default_factory=list)
    first_day: date | None = None
    last_day: date | None = None

    @property
    def has_dates(self) -> bool:
        return bool(self.skipped or self.first_day or self.last_day)

    def recurrence(self, cron: str, words: str, *, is_after_midnight: bool = False) -> Recurrence:
        """Returns the recurrence with these limits, and with words for them after its own."""
        exceptions = [dates.span_in_words(span) for span in self.skipped]
        if self.days_off:
            exceptions.append(dates.days_in_words(self.days_off).replace("weekday", "weekdays"))
        words += f", except {' and '.join(exceptions)}" if exceptions else ""
        for opening, day in (("starting", self.first_day), ("up to and including", self.last_day)):
            words += f", {opening} {dates.date_in_words(day)}" if day else ""
        return Recurrence(
            cron=cron,
            words=words,
            first_day=self.first_day,
            last_day=self.last_day,
            skipped=self.skipped,
            is_after_midnight=is_after_midnight,
        )


def read_recurrence(typed: str, now: float, zone: ZoneInfo) -> Recurrence:
    """Parses words such as "every weekday at 8:30" or "tomorrow at 7", as said at `now`.

    It raises unless every word is understood and there will be a run.
    """
    phrase = Phrase(_in_plain_form(typed))
    phrase.take_all(rf"(?:my|local|{re.escape(city_of(zone).casefold())}) time|sharp|only|please")
    if odd := phrase.find(f"{_AN_ODD_PERIOD}|{A_TIME_OR_DATE}"):
        raise not_understood(odd[0])
    local = datetime.fromtimestamp(now, zone)
    if interval := phrase.take(_AN_INTERVAL):
        recurrence = _hourly(phrase, interval, local.date())
    elif phrase.find(_RECURS):
        recurrence = _on_days(phrase, local.date())
    elif delay := phrase.take(A_DELAY):
        phrase.finish("once|time|from now")
        recurrence = _after(delay, now)
    else:
        recurrence = _once(phrase, local)
    if recurrence.next_after(now, zone) is None:
        why = "has passed" if recurrence.is_once else "leaves no time to run"
        raise RingbackError(f'"{recurrence.words.removeprefix("once, on ")}" {why}')
    return recurrence


def city_of(zone: ZoneInfo) -> str:
    """Returns the name by which a zone is said, such as "New York"."""
    return zone.key.rpartition("/")[2].replace("_", " ")


def _in_plain_form(typed: str) -> str:
    """Returns words in lower case, with ASCII digits and dashes, single spaces and no commas."""
    text = re.sub("[\u2010-\u2015]", "-", unicodedata.normalize("NFKC", typed).casefold())
    text = re.sub(rf"\b(?:{TOMORROW})\b", "tomorrow", text)
    text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    text = re.sub(rf"&|\b({dates.A_MONTH}),(?! ?\d{{4}})", r"\1 and ", text)
    text = " ".join(re.sub(r"[,;()]|:(?!\d)", " ", text).split()).rstrip(".!")
    return re.sub(r"(night.*) in the morning", r"\1 am", text)


def _after(delay: re.Match[str], now: float) -> Recurrence:
    """Returns the one run that a match of `A_DELAY` asks for, to the nearest minute."""
    half, hours, and_a_half, minutes = delay.groups("")
    total = 60 * number_in(hours or "0") + number_in(minutes or "0") + 30 * bool(half or and_a_half)
    if not total:
        raise not_understood(delay[0])
    amounts = zip(divmod(total, 60), ("hour", "minute"), strict=True)
    words = dates.listed([f"{n} {unit}{'s' * (n > 1)}" for n, unit in amounts if n])
    instant = 60 * round(now / 60 + total)
    return Recurrence(cron="", words=f"once, after {words}", is_once=True, instant=instant)


def _once(phrase: Phrase, now: datetime) -> Recurrence:
    """Reads a one-off time. With no day, it is the next time that the clock shows it."""
    part, clock, today = part_in(phrase), _take_clock(phrase), now.date()
    said = found[0] if (found := phrase.take(A_DATE)) else ""
    if said and (another := phrase.find(A_DATE)):
        raise RingbackError(
            f'"{said}" and "{another[0]}" are two days; name one, or begin with "every"'
        )
    phrase.finish("once", part or "")
    if clock is None:
        raise _no_time("tomorrow at 8 am") if said or part else not_understood("")
    day, minute_now = dates.date_of(said or "today", today), now.hour * 60 + now.minute
    ahead = [each for each in clock.readings if each > minute_now]
    if said == "today" and not part and len(ahead) == 1:
        clock = Clock(clock.said, (*ahead,))
    if not (said or part):
        clock.require_half()
    minute = _minute_of(clock, part, is_on_any_day=not said)
    if said in ("", "tonight") and minute - DAY_MINUTES > minute_now:  # It is that night still.
        minute -= DAY_MINUTES
    if day == today and minute <= minute_now:
        day = dates.date_of(said or "tomorrow", today, today + timedelta(1))
    day += timedelta(minute // DAY_MINUTES)
    words = f"once, on {dates.date_in_words(day, today)} at {minute_in_words(minute)}"
    cron = f"{_in_cron(minute)} * * *"
    return Recurrence(cron=cron, words=words, is_once=True, first_day=day, last_day=day)


def _on_days(phrase: Phrase, today: date) -> Recurrence:
    """Reads one time of day, on some days of the week or on one day of the month."""
    # "Except Sunday evening" does not put the other days' runs in the evening.
    part = part_in(Phrase(re.sub(_ASIDE, "", phrase.text)))
    clock = _take_clock(phrase)
    harmless = rf"{part}s?" if part else ""
    main, limits = _take_limits(phrase, today, harmless)
    monthly = main.take_all("month(?:ly)?")
    nth = main.take(rf"({AN_ORDINAL})(?: day)?") if monthly else None
    days = WEEK if monthly else dates.take_days(main) or (WEEK if main.find(_DAILY) else None)
    main.finish(harmless, _EVERY, "" if monthly else "week(?:ly)?|daily|everyday|nightly|days?")
    if not days or (monthly and not nth):
        example = "month on the 1st" if monthly else "Monday"
        raise RingbackError(f'say on which day too, as in "every {example} at 8 am"')
    if clock is None:
        raise _no_time("every weekday at 8 am")
    is_on_any_day = days == WEEK and not nth and limits == _Limits()
    minute = _minute_of(clock, part, is_on_any_day=is_on_any_day)
    lag = minute // DAY_MINUTES
    date_number = dates.day_of_month(nth[1]) if nth else 0
    if nth and not 1 <= date_number <= _LAST_DATE - lag:
        raise RingbackError(f"not every month has that day; choose the 1st to the {_LAST_DATE}th")
    if nth and limits.days_off:
        raise RingbackError(
            f"a monthly schedule cannot leave out {dates.days_in_words(limits.days_off)}"
        )
    running = dates.days_in_cron(_shifted(_without(days, limits), lag))
    cron = f"{_in_cron(minute)} {date_number + lag if nth else '*'} * {running}"
    # Dates are said back as they were given, so then the night must be too.
    is_said_as_night = bool(lag) and limits.has_dates
    shift = 0 if is_said_as_night else lag
    limits.days_off = _shifted(limits.days_off, shift)
    every = dates.days_in_words(_shifted(days, shift))
    every = f"month on the {dates.ordinal(date_number + shift)}" if nth else every
    words = f"every {every} at {minute_in_words(minute)}{' in the night' * is_said_as_night}"
    return limits.recurrence(cron, words, is_after_midnight=is_said_as_night)


def _hourly(phrase: Phrase, interval: re.Match[str], today: date) -> Recurrence:
    """Reads runs that are whole hours apart, all day or for some of it."""
    step = _hours_between(interval)
    outside = phrase.take(rf"(?:{EXCEPT}) {SOME_HOURS}")
    minutes = range(0, DAY_MINUTES, step * 60)
    words = f"every {step} hours" if step > 1 else "every hour"
    if hours := outside or phrase.take(SOME_HOURS):
        start, end = hours_in(hours)
        if outside:
            start, end = end % DAY_MINUTES, end % DAY_MINUTES + DAY_MINUTES - (end - start) - 1
        minutes = range(start, min(end + 1, start + DAY_MINUTES), step * 60)
        if len(minutes) < 2:
            raise RingbackError(f'"{hours[0]}" has no room for runs {words}')
        words += f" from {minute_in_words(minutes[0])} to {minute_in_words(minutes[-1])}"
    main, limits = _take_limits(phrase, today, "")
    days = dates.take_days(main) or WEEK
    main.finish("day|daily")
    if minutes[-1] >= DAY_MINUTES and (days != WEEK or limits != _Limits()):
        raise RingbackError(
            f'"{words}" passes midnight, so its days are unclear; make a schedule for each side'
        )
    words += f" of every {dates.days_in_words(days)}" if days != WEEK else ""
    on_the_clock = ",".join(str(each // 60 % 24) for each in minutes)
    # cronsim keeps an even interval across a clock change only where the field starts with a star.
    fields = f"{minutes[0] % 60} {on_the_clock if hours else f'*/{step}'}"
    return limits.recurrence(f"{fields} * * {dates.days_in_cron(_without(days, limits))}", words)


def _hours_between(interval: re.Match[str]) -> int:
    """Returns the hours in a matched interval, or raises unless whole hours divide a day by it."""
    count, unit = interval.groups("")
    minutes = number_in(count or "1") * {"min": 1, "hal": 30}.get(unit[:3], 60)
    if minutes < 60:
        raise RingbackError("a schedule runs at most once an hour")
    if minutes % 60 or DAY_MINUTES % minutes:
        raise RingbackError("runs can be 1, 2, 3, 4, 6, 8, 12 or 24 hours apart")
    return minutes // 60


def _take_clock(phrase: Phrase) -> Clock | None:
    """Removes the time of day from a phrase and returns it, or raises if there are several."""
    several = rf"(?:{A_TIME}) (?:and|or) (?:{A_TIME}|\d\d?(?! \w))"
    if found := phrase.find(several):
        raise RingbackError(f'a schedule has one time of day, so make one for each in "{found[0]}"')
    return Clock.read(found[0]) if (found := phrase.take(A_TIME)) else None


def _minute_of(clock: Clock, part: str | None, *, is_on_any_day: bool) -> int:
    """Returns a time as `Clock.minute` does, or raises if it is a midnight with two meanings."""
    is_midnight = clock.said.endswith("midnight") and clock.readings[0] < 60
    if is_midnight and not (part or is_on_any_day):
        raise RingbackError(
            '"midnight" could start that day or end it;'
            ' say "at 12 am" for its start, or "at 12 at night" for its end'
        )
    return clock.minute(part)


def _take_limits(phrase: Phrase, today: date, harmless: str) -> tuple[Phrase, _Limits]:
    """Reads a phrase's exceptions and its first and last days. Returns the rest of it, and them."""
    clauses, limits = _clauses(phrase.text), _Limits()
    for said, clause in clauses["except"]:
        spans, days = dates.take_spans(clause, today), dates.take_days(clause)
        clause.finish(harmless, "or|nor")
        if not (spans or days):
            raise not_understood(said)
        limits.skipped = sorted([*limits.skipped, *spans], key=lambda span: -len(span[0]))
        limits.days_off |= days
    for kind in ("starting", "until"):
        for count, (said, clause) in enumerate(clauses[kind]):
            if count or (kind != "starting" and limits.last_day):
                raise not_understood(said)
            _read_bound(kind, said, clause, today, limits)
            clause.finish(harmless, "inclusive|onwards?")
    return Phrase("\n".join(clause.text for _, clause in clauses["main"])), limits


def _read_bound(kind: str, said: str, clause: Phrase, today: date, limits: _Limits) -> None:
    """Sets the first or last day from a clause such as "starting tomorrow" or "until Friday"."""
    if kind == "until" and (found := clause.take(A_DATE)):
        limits.last_day = dates.date_of(found[0], today, limits.first_day)
    elif kind == "starting" and (found := clause.take(rf"({A_DATE})(?:{TO}({A_DATE}))?")):
        limits.first_day = dates.date_of(found[1], today)
        limits.last_day = dates.date_of(found[2], today, limits.first_day) if found[2] else None
    else:
        raise not_understood(said)


def _clauses(text: str) -> dict[str, list[tuple[str, Phrase]]]:
    """Splits text at words such as "except". Lists the clauses by kind, with and without it."""
    clauses: dict[str, list[tuple[str, Phrase]]] = defaultdict(list)
    kind, opens, start = "main", 0, 0
    for found in re.finditer(_A_CLAUSE, text):
        so_far = text[start : found.start()]
        if kind == "except" and (
            (found[0] == "from" and re.fullmatch(r"\s*|.* and ", so_far))
            or (found["until"] and "from" in so_far)
            or (found.lastgroup == "main" and not so_far.strip())
        ):
            continue  # As in "except from 24 December until 2 January" and "except every Sunday".
        clauses[kind].append((text[opens : found.start()], Phrase(so_far)))
        kind, (opens, start) = str(found.lastgroup), found.span()
    clauses[kind].append((text[opens:], Phrase(text[start:])))
    return clauses


def _without(days: frozenset[int], limits: _Limits) -> frozenset[int]:
    """Returns the days that the exceptions leave, or raises if there are none."""
    if not (left := days - limits.days_off):
        raise RingbackError("its exceptions leave no day to run on")
    return left


def _shifted(days: frozenset[int], by: int) -> frozenset[int]:
    return frozenset((day + by) % 7 for day in days)


def _in_cron(minute: int) -> str:
    """Formats a time of day as cron's first two fields."""
    return f"{minute % 60} {minute // 60 % 24}"


def _no_time(example: str) -> RingbackError:
    return RingbackError(f'say at what time too, as in "{example}"')
