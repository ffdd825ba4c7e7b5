"""Holds when a schedule runs, and finds its next run in the owner's time zone."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from pydantic import BaseModel

_DAY = timedelta(days=1)
_SEARCHED = timedelta(days=4 * 366)

Span = tuple[str, str]
"""A first and a last day, as 2027-12-25 for one year, 12-25 for each year or 25 for each month."""


class Recurrence(BaseModel):
    """When a schedule runs, as a cron expression with limits, and in words for the owner."""

    cron: str
    words: str
    is_once: bool = False
    first_day: date | None = None
    last_day: date | None = None
    skipped: list[Span] = []
    is_after_midnight: bool = False
    """Whether those dates name the evening before a run, as in "the night of 24 December"."""
    instant: float | None = None
    """In place of all that, the one run of a delay such as "in 2 hours", which no zone moves."""

    def next_after(self, moment: float, zone: ZoneInfo) -> float | None:
        """Returns the Unix time of the first run after `moment`, or None if there is no more.

        A time that a clock change skips comes when the gap ends. One that it repeats comes only
        once.
        """
        if self.instant is not None:
            return self.instant if self.instant > moment else None
        lag = _DAY * self.is_after_midnight
        last_day = self.last_day or datetime.fromtimestamp(moment, zone).date() + _SEARCHED
        if self.first_day:
            moment = max(moment, _just_before(self.first_day + lag, zone))
        while True:
            run = self._next_by_cron(moment, zone)
            if (day := run.date() - lag) > last_day:
                return None
            if not any(_covers(span, day) for span in self.skipped):
                return run.timestamp()
            moment = _just_before(run.date() + _DAY, zone)

    def _next_by_cron(self, moment: float, zone: ZoneInfo) -> datetime:
        """Returns the first time after `moment` that fits the cron expression."""
        from cronsim import CronSim  # Imported late, to keep cold starts short.

        coming = CronSim(self.cron, datetime.fromtimestamp(moment, zone))
        # In the second pass of a repeated hour, cronsim offers the time in the first.
        return next(each for each in coming if each.timestamp() > moment)


def _just_before(day: date, zone: ZoneInfo) -> float:
    return datetime.combine(day, time(), zone).timestamp() - 1


def _covers(span: Span, day: date) -> bool:
    """Returns whether a day is in a span, which may run over the end of a month or a year."""
    first, last = span
    written = day.isoformat()[-len(first) :]
    return first <= written <= last if first <= last else not last < written < first
