"""Stores what was said on calls and in tasks. `recall` searches it, and forgetting removes it."""

import secrets
import time
from typing import Literal

from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction

Speaker = Literal["caller", "group", "api", "ringback", "agent"]

FORGOTTEN = "(forgotten)"


class Utterance(Record):
    """One thing that someone said, on a call or in a task."""

    kind = "utterance"

    conversation: str
    """A call's key, or `task-` and a task's number."""
    position: float
    task: int | None = None
    at: float
    speaker: Speaker
    text: Prose
    approval: str | None = None
    """The code of the approval that this answered, which holds a copy of the words."""
    is_recallable: bool = False
    """Whether `recall` can find it. On a call, this is set when an authorised call ends."""

    def listings(self) -> dict[str, float]:
        return {self.conversation: self.position, "in_tasks" if self.task else "on_calls": self.at}

    def searchable(self) -> str:
        return self.text if self.is_recallable else ""


def conversation_of(task: int) -> str:
    """Returns the conversation key under which a task's utterances are stored."""
    return f"task-{task}"


def said_in_task(
    tx: Transaction, task: int, speaker: Speaker, text: str, *, approval: str | None = None
) -> str:
    """Stores an utterance in a task's conversation, and returns the utterance's key."""
    conversation = conversation_of(task)
    said = Utterance(
        key=f"{conversation}:{time.time_ns()}-{secrets.token_hex(2)}",
        conversation=conversation,
        position=tx.now,
        task=task,
        at=tx.now,
        speaker=speaker,
        text=text,
        approval=approval,
        is_recallable=True,
    )
    tx.add(said)
    return said.key
