"""Holds the queue while a model is unavailable, so that one task finds that out for them all."""

from collections.abc import Iterable

from ringback_runtime.delivery.notices import Notice, notice_key
from ringback_runtime.settings.agents import DEFAULT_MODEL
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import State, Task

_FORGOTTEN_AFTER_SECONDS = 3600


class Outage(Record):
    """A time in which one agent cannot use its model on one machine, whose sign-in is its own."""

    kind = "outage"
    wakes = (Topic.WORKER,)

    cause: Prose
    """A sentence for the owner, such as "Claude's service is down or overloaded."."""
    since: float
    retry_at: float
    trying: str | None = None
    """The key of the task that was last let through, to see whether the model is back."""
    other_agents: list[str] = []
    """At a usage limit, the agents on that machine that could take its tasks on."""
    told: dict[str, str] = {}
    """For each kind of cause that the owner has been told of, the task that the news named."""

    def listings(self) -> dict[str, float]:
        return {"all": self.since}


def outage_key(task: Task, machine: str | None) -> str:
    """Returns the key of the outage that would hold a task up on this machine."""
    model = "" if task.model in (None, DEFAULT_MODEL) else task.model
    return f"{machine or ''}/{task.agent}/{model}"


def hold(tx: Transaction, task: Task, cause: str, retry_at: float) -> Outage:
    """Holds the tasks that need this task's model until `retry_at`, and returns the outage."""
    key = outage_key(task, task.machine)
    outage = tx.get(Outage, key) or Outage(key=key, cause=cause, since=tx.now, retry_at=retry_at)
    outage.cause, outage.retry_at, outage.trying = cause, retry_at, None
    tx.put(outage)
    set_timer(tx, Due.OUTAGE, key, retry_at + _FORGOTTEN_AFTER_SECONDS)
    return outage


def take_back_news(tx: Transaction, task: Task) -> None:
    """Stops the owner being told that a task waits for its model, now that it has ended."""
    outage = tx.get(Outage, key := outage_key(task, task.machine))
    if outage and task.key in outage.told.values() and tx.get(Notice, notice_key("skipped", key)):
        tx.delete(Notice, notice_key("skipped", key))
        outage.told = {}
        tx.put(outage)


def let_through(tx: Transaction, task: Task, machine: str | None) -> bool:
    """Returns whether a queued task may start. In an outage one may, when a try is due."""
    if (outage := tx.get(Outage, outage_key(task, machine))) is None:
        return True
    tried = tx.require(Task, outage.trying) if outage.trying else None
    is_running = tried and tried.state is State.RUNNING
    is_being_tried = tried and is_running and outage_key(tried, machine) == outage.key
    if tx.now < outage.retry_at or is_being_tried:
        return False
    outage.trying = task.key
    tx.put(outage)
    return True


def end(tx: Transaction, key: str) -> None:
    """Releases the queue, and drops any news of the outage that has yet to reach the owner."""
    if tx.get(Outage, key):
        tx.delete(Outage, key)
        tx.delete(Notice, notice_key("skipped", key))
        clear_timer(tx, Due.OUTAGE, key)


def holding(tx: Transaction, task: Task, machines: Iterable[str]) -> list[Outage]:
    """Returns the outages that hold a task up, or none if one of `machines` is free to run it."""
    found = [tx.get(Outage, outage_key(task, each)) for each in list(machines) or [""]]
    return [each for each in found if each] if all(found) else []
