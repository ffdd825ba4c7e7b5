"""Timers: things that must happen later, committed with the change that calls for them.

A lease is a timer that its holder keeps pushing back. If the holder dies the timer fires, and its
handler takes the work away.
"""

from enum import StrEnum

from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.transaction import Transaction


class Due(StrEnum):
    """The kinds of timer. Each has a handler, which is run when such a timer fires."""

    RING = "ring"
    CLIMB = "climb"
    LOCKDOWN = "lockdown"
    DESK_LEASE = "desk_lease"
    APPROVAL_EXPIRY = "approval_expiry"
    LINE_LEASE = "line_lease"
    SEND_LEASE = "send_lease"
    TASK_LEASE = "task_lease"
    POST_LEASE = "post_lease"
    JOB_LEASE = "job_lease"
    RESUME = "resume"
    OUTAGE = "outage"
    PICKUP = "pickup"
    SLOW_FETCH = "slow_fetch"
    SLOW_NOTE = "slow_note"
    SLOW_READING = "slow_reading"
    OFFER = "offer"
    AFTER_CALL = "after_call"
    SCHEDULE = "schedule"
    MESSAGE = "message"
    TEXT = "text"
    PULL_REQUEST = "pull_request"
    PULL_REQUEST_ANSWER = "pull_request_answer"


class Timer(Record):
    """A stored request to run the handler for `due` on `subject`, at the time `at`."""

    kind = "timer"
    wakes = (Topic.TIMERS,)

    due: Due
    subject: str
    at: float

    def listings(self) -> dict[str, float]:
        return {"pending": self.at}


def set_timer(tx: Transaction, due: Due, subject: str, at: float) -> None:
    """Sets a timer to fire at `at`, replacing any of this kind for the same subject."""
    tx.put(Timer(key=_key(due, subject), due=due, subject=subject, at=at))


def clear_timer(tx: Transaction, due: Due, subject: str) -> None:
    tx.delete(Timer, _key(due, subject))


def has_timer(tx: Transaction, due: Due, subject: str) -> bool:
    return tx.get(Timer, _key(due, subject)) is not None


def _key(due: Due, subject: str) -> str:
    """Returns the key of the timer of this kind for this subject."""
    return f"{due}:{subject}"
