"""Stores, adds and removes schedules.

They are all one record, so that racing requests cannot exceed the limit on their number.
"""

from collections.abc import Collection

from pydantic import BaseModel

from ringback_runtime import audit
from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.access.origin import Origin, Place
from ringback_runtime.access.trust import Caller
from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.recurrence import Recurrence
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction

MOST_SCHEDULES, LONGEST_DESCRIPTION = 20, 2000

_KEY = "all"
_RECONSIDER_SECONDS = 15 * 60  # So that a change of `time_zone` moves the next run too.


class Order(BaseModel):
    """What a schedule was asked to do, when, and how to report. It can do this and nothing else."""

    recurrence: Recurrence
    project: str
    description: Prose
    agent: str | None
    model: Prose | None
    texts: bool
    rings: bool


class Schedule(BaseModel):
    """One scheduled task: what was asked for, by whom, and how its latest run went."""

    id: int
    order: Order
    origin: Origin | None
    """The chat message that made the schedule, if one did."""
    number: str | None
    """The phone number that made the schedule, if it was made on a call."""
    is_from_practice: bool = False
    """Whether it was made on a practice call, which has no number."""
    made_at: float
    served_until: float
    """Every run up to this time has been started or skipped."""
    task: int | None = None
    """The id of the latest task that the schedule started."""
    skipped_because: Prose = ""
    """Why the latest run did not start. The owner is not told the same reason twice in a row."""

    @property
    def place(self) -> Place | None:
        """The chat in which the schedule was made, if any."""
        return self.origin.place if self.origin else None

    def next_run(self, tx: Transaction) -> float | None:
        """Returns the time of the first run not yet started or skipped, which may be past.

        It returns None if there is no more.
        """
        zone = zone_of(tx.settings.time_zone)
        return self.order.recurrence.next_after(self.served_until, zone)


class Timetable(Record):
    """All the schedules by id, and the last id given out."""

    kind = "timetable"

    key: str = _KEY
    last_id: int = 0
    schedules: dict[int, Schedule] = {}


def timetable_of(tx: Transaction) -> Timetable:
    """Returns the stored schedules, without those that a lockdown has made void."""
    timetable = tx.get(Timetable, _KEY) or Timetable()
    every = timetable.schedules.values()
    timetable.schedules = {each.id: each for each in every if not is_void(tx, each.made_at)}
    return timetable


def add(tx: Transaction, maker: Caller, order: Order) -> Schedule:
    """Adds a schedule and sets its timer.

    If the maker already has the same one, it returns that.
    """
    timetable = timetable_of(tx)
    origin = maker.origin or maker.browser
    for each in timetable.schedules.values():
        if (each.order, each.place, each.number) == (order, origin and origin.place, maker.number):
            return each  # A model that was talked over may well ask twice.
    if len(timetable.schedules) >= MOST_SCHEDULES:
        raise RingbackError(f"there can be {MOST_SCHEDULES} schedules; remove one first")
    timetable.last_id += 1
    schedule = timetable.schedules[timetable.last_id] = Schedule(
        id=timetable.last_id,
        order=order,
        origin=origin,
        number=maker.number,
        is_from_practice=maker.browser is not None,
        made_at=tx.now,
        served_until=tx.now,
    )
    tx.put(timetable)
    wait_for_next_run(tx, schedule)
    made = f"schedule {schedule.id} made: {order.recurrence.words}, in {order.project}"
    audit.record(tx, "switched", maker.name, made)
    return schedule


def remove(tx: Transaction, schedule_id: int, *, by: str) -> Schedule:
    """Removes a schedule and its timer and returns it, or raises if there is no such schedule."""
    timetable = timetable_of(tx)
    if (schedule := timetable.schedules.pop(schedule_id, None)) is None:
        raise RingbackError(f"there is no schedule {schedule_id}")
    tx.put(timetable)
    clear_timer(tx, Due.SCHEDULE, str(schedule_id))
    audit.record(tx, "switched", by, f"schedule {schedule_id} removed")
    return schedule


def remove_those_of(tx: Transaction, bots: Collection[str], sender: str, *, by: str) -> list[int]:
    """Removes the schedules that one chat sender made through these bots, and returns their ids.

    It is for a sender who is being revoked, so that pairing them again revives nothing.
    """
    theirs = [
        each.id
        for each in timetable_of(tx).schedules.values()
        if each.origin
        and each.origin.place.bot in bots
        and each.origin.sender.casefold() == sender.casefold()
    ]
    return [remove(tx, each, by=by).id for each in theirs]


def wait_for_next_run(tx: Transaction, schedule: Schedule) -> None:
    """Sets a schedule's timer for its next run, or sooner so as to notice a change of time zone."""
    at = min(schedule.next_run(tx) or tx.now, tx.now + _RECONSIDER_SECONDS)
    set_timer(tx, Due.SCHEDULE, str(schedule.id), at)
