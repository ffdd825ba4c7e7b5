"""Schedules a wake-up of the courier for work that is due too soon to leave to the next sweep."""

from ringback_infra.queues import COURIER, Queues
from ringback_runtime.context import Context
from ringback_runtime.store.records import Record, Topic

_SWEEP_SECONDS = 75  # It comes each minute, but not on the dot.


class Alarm(Record):
    """A record of when the courier's next delayed wake-up for a topic is due.

    Without it, every wake-up would start a chain of delayed messages of its own.
    """

    kind = "alarm"

    at: float


def wake_at(context: Context, queues: Queues, topic: Topic, at: float | None) -> None:
    """Queues a delayed message that wakes the courier for `topic` at the time `at`.

    It does nothing if the sweep, or a wake-up that is already queued, will come first.
    """
    if at is None or at > context.clock.time() + _SWEEP_SECONDS:
        return
    alarm, now = context.read().get(Alarm, topic), context.clock.time()
    if alarm and now < alarm.at <= at:
        return
    # SQS delays by whole seconds, and the courier sleeps through the rest.
    queues.send(COURIER, {"topic": topic, "at": at}, delay=max(int(at - now), 0))
    context.transact(lambda tx: tx.put(Alarm(key=topic, at=at)))
