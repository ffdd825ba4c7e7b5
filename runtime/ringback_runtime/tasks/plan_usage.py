"""Keeps each agent's latest reading of how much of the owner's subscription plan is used."""

from datetime import datetime

from pydantic import BaseModel

from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.progress import Window

_KEY = "all"
_KEPT_SECONDS = 7 * 24 * 3600
_UNITS = (("day", 24 * 60), ("hour", 60), ("minute", 1))


class Reading(BaseModel):
    """What one agent on one machine last reported."""

    agent: str
    machine: str | None
    at: float
    windows: list[Window]


class PlanUsage(Record):
    """The latest reading for each agent and machine, since each has a sign-in of its own."""

    kind = "plan_usage"

    readings: list[Reading] = []


def record_usage(tx: Transaction, agent: str, machine: str | None, windows: list[Window]) -> None:
    """Replaces an agent's reading with one that was taken now."""
    others = [each for each in _recent(tx) if each.agent != agent or each.machine != machine]
    reading = Reading(agent=agent, machine=machine, at=tx.now, windows=windows)
    tx.put(PlanUsage(key=_KEY, readings=[reading, *others]))


def usage_in_words(tx: Transaction) -> list[str]:
    """Returns a sentence for each agent that has reported on its plan in the last week."""
    said = []
    for reading in _recent(tx):
        minutes = int((tx.now - reading.at) / 60)
        age = f"{_length(minutes, 's')} ago" if minutes > 0 else "just now"
        where = f" on {reading.machine}" if reading.machine else ""
        windows = "; ".join(_window_in_words(tx, each) for each in reading.windows)
        said.append(f"Your plan for {reading.agent}{where}, as read {age}: {windows}.")
    return said


def _recent(tx: Transaction) -> list[Reading]:
    usage = tx.get(PlanUsage, _KEY)
    return [each for each in usage.readings if each.at > tx.now - _KEPT_SECONDS] if usage else []


def _window_in_words(tx: Transaction, window: Window) -> str:
    limit = f"{_length(window.minutes).replace(' ', '-')} limit" if window.minutes else "limit"
    used = f"{window.percent}% of the {limit} used"
    if window.resets_at is None:
        return used
    if window.resets_at <= tx.now:
        return f"{used}, which has since reset"
    when = datetime.fromtimestamp(window.resets_at, zone_of(tx.settings.time_zone))
    return f"{used}, which resets at {when:%H:%M} on {when:%A}"


def _length(minutes: int, plural: str = "") -> str:
    """Returns a length of time in its largest whole unit, such as "5 hour" and then `plural`."""
    unit, count = next((unit, minutes // size) for unit, size in _UNITS if minutes >= size)
    return f"{count} {unit}{plural if count > 1 else ''}"
