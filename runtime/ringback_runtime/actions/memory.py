"""Declares the action that searches earlier calls, chats and task reports."""

from dataclasses import asdict

from pydantic import Field

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result, action
from ringback_runtime.memory.recall import recollect
from ringback_runtime.store.transaction import Transaction


class Words(Arguments):
    query: str = Field(
        min_length=1, max_length=1000, description="A few words that were likely used at the time."
    )


@action(Words, while_waiting="Let me think back.", needs_key=False)
def recall(tx: Transaction, _caller: Caller, arguments: Words) -> Result:
    """Searches earlier calls, chats and task reports. The best matches come first."""
    found = recollect(tx, tx.redact(arguments.query))
    words = "\n\n".join(f"{each.heading}:\n{each.text}" for each in found)
    return Result({"found": list(map(asdict, found))}, words or "I found nothing about that.")
