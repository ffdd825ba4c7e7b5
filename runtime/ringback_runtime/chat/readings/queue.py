"""Holds a sender's messages while the voice model reads them, and never for long.

They go on to the agent, in order, if a timer runs out or the sender writes something else for an
agent. So nothing depends on the model answering, and plain work never waits behind it.
"""

from ringback_runtime.access.origin import Origin
from ringback_runtime.access.senders import caller_for
from ringback_runtime.actions.scope import tasks_for
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat.batches.collect import add_to_batch
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.readings.candidates import is_candidate
from ringback_runtime.chat.voice_notes.backlog import Waiting
from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction

PATIENCE_SECONDS = 15

_MOST_HELD = 5


class Reading(Record):
    """One sender's messages in one chat that wait for the voice model, oldest first."""

    kind = "reading"
    wakes = (Topic.READINGS,)

    messages: list[Waiting] = []
    is_taken: bool = False
    """Whether the model is being asked about the first message."""

    def listings(self) -> dict[str, float]:
        return {} if self.is_taken else {"unread": self.messages[0].origin.at}


def hold_for_model(dialogue: Dialogue, incoming: Incoming) -> bool:
    """Queues a message for the voice model if it is one for that, and returns whether it did."""
    tx, key = dialogue.tx, _key(dialogue.origin)

    def has_tasks() -> bool:
        return next(tasks_for(tx, dialogue.caller, "all", descending=True), None) is not None

    if not tx.settings.anthropic_api_key:
        return False
    if not is_candidate(incoming.text, tx.settings.language, has_tasks):
        return False
    if (reading := tx.get(Reading, key)) is None:
        reading = Reading(key=key)
        set_timer(tx, Due.SLOW_READING, key, tx.now + PATIENCE_SECONDS)
    elif len(reading.messages) == _MOST_HELD:
        return False
    reading.messages.append(Waiting.of(dialogue.origin, incoming))
    tx.put(reading)
    return True


def release(dialogue: Dialogue) -> None:
    """Sends the sender's held messages on to the agent, without waiting for the model."""
    for message in drop(dialogue.tx, dialogue.origin):
        pass_on(dialogue, message)


def give_up(tx: Transaction, key: str) -> None:
    """Releases messages that the model has not read in time. A timer calls this."""
    if reading := tx.get(Reading, key):
        origin = reading.messages[0].origin
        if dialogue := dialogue_with(tx, origin):
            release(dialogue)
        else:
            drop(tx, origin)


def drop(tx: Transaction, origin: Origin) -> list[Waiting]:
    """Takes all of a sender's messages off the queue, and returns them."""
    if (reading := tx.get(Reading, _key(origin))) is None:
        return []
    tx.delete(Reading, reading.key)
    clear_timer(tx, Due.SLOW_READING, reading.key)
    return reading.messages


def remove_first(tx: Transaction, reading: Reading) -> None:
    """Takes a message that has been read off the queue, and gives the next its own time."""
    if len(reading.messages) == 1:
        drop(tx, reading.messages[0].origin)
    else:
        tx.put(Reading(key=reading.key, messages=reading.messages[1:]))
        set_timer(tx, Due.SLOW_READING, reading.key, tx.now + PATIENCE_SECONDS)


def pass_on(dialogue: Dialogue, message: Waiting) -> None:
    """Sends a held message where it would have gone had it never been held."""
    dialogue.mention(None)
    add_to_batch(dialogue, message.incoming, replied_task(dialogue, message))


def replied_task(dialogue: Dialogue, message: Waiting) -> int | None:
    return link.task if (link := dialogue.link(message.reply_to)) else None


def dialogue_with(tx: Transaction, origin: Origin) -> Dialogue | None:
    """Returns a dialogue with the sender of a held message, or None if they are now shut out."""
    caller = caller_for(tx, origin) if origin.place.bot in tx.settings.chats else None
    return Dialogue(tx, caller, origin) if caller else None


def _key(origin: Origin) -> str:
    return f"{origin.place.key}/{origin.sender}"
