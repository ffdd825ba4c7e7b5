"""Records what is said on a call, in the lasting transcript and in the model's history."""

from pydantic import BaseModel

from ringback_runtime.calls.call import Call
from ringback_runtime.store.records import Prose, Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.utterances import Speaker, Utterance

# Dropping a batch at a time keeps the start of the prompt, and so its cache, stable in between.
_MOST_MEMORIES = 48
_MOST_MEMORY_BYTES = 100_000


class Said(BaseModel):
    """Something that the caller or Ringback said, as kept in the model's history."""

    turn: int
    speaker: Speaker
    text: Prose


class Acted(BaseModel):
    """An action that the model called, with its arguments and result, as kept in its history."""

    turn: int
    id: str
    action: Prose
    arguments: Prose
    result: Prose


class Earlier(BaseModel):
    """A task, note or earlier call that led up to this call, for the model's briefing."""

    task_id: int | None = None
    request: Prose = ""
    owners_note: Prose = ""
    call_ended_with: list[Prose] = []


class History(Record):
    """What the model is given of one call. It is deleted when the call ends."""

    kind = "history"

    earlier: list[Earlier] = []
    last_call_ended_with: list[Prose] = []
    memories: list[Said | Acted] = []
    tools_numbers: list[str] = []
    """Keyed digests of the numbers in tools' answers, whose words are never kept."""


def history_of(tx: Transaction, call: Call) -> History:
    """Loads the model's history for a call, or an empty one."""
    return tx.get(History, call.key) or History(key=call.key)


def transcribe(tx: Transaction, call: Call, speaker: Speaker, text: str) -> None:
    """Appends one utterance to the call's lasting transcript."""
    call.utterances += 1
    key = f"{call.key}:{call.utterances}"
    tx.add(
        Utterance(
            key=key,
            conversation=call.key,
            position=call.utterances,
            at=tx.now,
            speaker=speaker,
            text=text,
        )
    )


def remember(tx: Transaction, call: Call, memory: Said | Acted) -> None:
    """Redacts an item and adds it to the model's history, dropping the older half when full."""
    prose = ("text",) if isinstance(memory, Said) else ("action", "arguments", "result")
    memory = memory.model_copy(update={name: tx.redact(getattr(memory, name)) for name in prose})
    history = history_of(tx, call)
    # A turn that was talked over reports after the turn that replaced it has begun.
    memories = sorted([*history.memories, memory], key=lambda each: each.turn)
    while len(memories) > _MOST_MEMORIES or _size(memories) > _MOST_MEMORY_BYTES:
        memories = memories[(len(memories) + 1) // 2 :]
    history.memories = memories
    tx.put(history)


def _size(memories: list[Said | Acted]) -> int:
    """Returns how many bytes of text the history's items hold."""
    texts = (m.text if isinstance(m, Said) else m.arguments + m.result for m in memories)
    return sum(len(text.encode()) for text in texts)
