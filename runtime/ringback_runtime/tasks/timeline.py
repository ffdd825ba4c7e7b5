"""Records a task's events, numbered so that a reader can carry on from where it stopped.

A task's timeline is one record, so its numbers are in the order of their commits, on any host.
"""

from typing import Literal

from pydantic import BaseModel

from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import State, Task

MOST_KEPT = 200

Kind = Literal["state", "followup", "activity"]


class Event(BaseModel):
    """One entry in a task's timeline: a change of state, a follow-up, or the agent's activity."""

    id: int
    at: float
    kind: Kind
    state: State
    activity: Prose | None = None


class Timeline(Record):
    """The latest events of one task, oldest first."""

    kind = "timeline"

    events: list[Event] = []


def events_of(tx: Transaction, task: Task) -> list[Event]:
    timeline = tx.get(Timeline, task.key)
    return timeline.events if timeline else []


def note_state(tx: Transaction, task: Task) -> None:
    """Adds an event for the task's state, unless that is the state last recorded."""
    states = [event.state for event in events_of(tx, task) if event.kind == "state"]
    if states[-1:] != [task.state]:
        _append(tx, task, "state")


def note_followup(tx: Transaction, task: Task) -> None:
    _append(tx, task, "followup")


def note_activity(tx: Transaction, task: Task, activity: str) -> None:
    _append(tx, task, "activity", activity)


def _append(tx: Transaction, task: Task, kind: Kind, activity: str | None = None) -> None:
    """Adds the next numbered event to a task's timeline, and drops any earlier activity.

    An activity lasts only until the next event, so an ended task leaves no text here.
    """
    events = events_of(tx, task)
    number = events[-1].id + 1 if events else 1
    event = Event(id=number, at=tx.now, kind=kind, state=task.state, activity=activity)
    lasting = [each for each in events if each.kind != "activity"]
    tx.put(Timeline(key=task.key, events=[*lasting, event][-MOST_KEPT:]))
