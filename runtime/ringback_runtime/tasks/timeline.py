"""Records a task's events, numbered so that a reader can carry on from where it stopped.

A task's timeline is one record, so its numbers are in the order of their commits, on any host.
"""

from typing import Literal

from pydantic import BaseModel

from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.progress import Progress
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
    wakes = (Topic.NEWS,)

    events: list[Event] = []
    progress: Progress | None = None
    """How far the present run has got. It goes when the run ends."""


def events_of(tx: Transaction, task: Task) -> list[Event]:
    return _timeline_of(tx, task).events


def progress_of(tx: Transaction, task: Task) -> Progress:
    return _timeline_of(tx, task).progress or Progress()


def note_state(tx: Transaction, task: Task) -> None:
    """Adds an event for the task's state, unless that is the state last recorded."""
    states = [event.state for event in events_of(tx, task) if event.kind == "state"]
    if states[-1:] != [task.state]:
        _append(tx, task, "state")


def note_followup(tx: Transaction, task: Task) -> None:
    _append(tx, task, "followup")


def note_progress(tx: Transaction, task: Task, progress: Progress) -> None:
    """Saves how far a run has got, if that has changed, and adds an event for a new step."""
    if progress == (before := progress_of(tx, task)):
        return
    if (step := progress.step) and step != before.step:
        _append(tx, task, "activity", f"{step.verb} {step.subject}")
    tx.put(_timeline_of(tx, task).model_copy(update={"progress": progress}))


def _timeline_of(tx: Transaction, task: Task) -> Timeline:
    return tx.get(Timeline, task.key) or Timeline(key=task.key)


def _append(tx: Transaction, task: Task, kind: Kind, activity: str | None = None) -> None:
    """Adds the next numbered event to a task's timeline, and drops any earlier activity.

    An activity lasts only until the next event, and progress until the run ends, so an ended task
    leaves no text here.
    """
    timeline = _timeline_of(tx, task)
    events, progress = timeline.events, timeline.progress
    if task.state not in (State.RUNNING, State.WAITING):
        progress = None
    elif progress and kind == "state":
        progress.step = None
    number = events[-1].id + 1 if events else 1
    event = Event(id=number, at=tx.now, kind=kind, state=task.state, activity=activity)
    lasting = [each for each in events if each.kind != "activity"]
    tx.put(Timeline(key=task.key, events=[*lasting, event][-MOST_KEPT:], progress=progress))
