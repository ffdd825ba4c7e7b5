"""Queues the conversations that the memory has yet to be updated from.

Only a call with the PIN, or a paired chat, is queued. An entry points to the owner's own words, and
never to an agent's, a tool's or a forwarded message's.
"""

from itertools import islice

from ringback_runtime.access.origin import Origin
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call
from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.utterances import Utterance

_CHAT_IS_OVER_SECONDS = 60
_MOST_UTTERANCES = 200
_INDEXED_AT_ONCE = 50


class PendingUpdate(Record):
    """A pending memory update: the keys of the owner's utterances that a model has yet to read."""

    kind = "lesson"
    wakes = (Topic.MEMORY,)

    utterances: list[str] = []
    origin: Origin | None = None
    begun_at: float
    due_at: float = 0
    attempts: int = 0

    def listings(self) -> dict[str, float]:
        return {"pending": self.due_at}


def note_from_chat(tx: Transaction, origin: Origin, utterance: str) -> None:
    """Adds an utterance from a paired chat to its sender's pending memory update.

    The update is put off until the chat has gone quiet.
    """
    if _is_learning(tx):
        key = f"{origin.place.chat_key}/{origin.sender}"
        sender = Origin(place=origin.place, sender=origin.sender, at=origin.at)
        pending = tx.get(PendingUpdate, key) or PendingUpdate(
            key=key, origin=sender, begun_at=origin.at
        )
        pending.utterances = [*pending.utterances, utterance][-_MOST_UTTERANCES:]
        pending.due_at, pending.attempts = tx.now + _CHAT_IS_OVER_SECONDS, 0
        tx.put(pending)


def after_call(tx: Transaction, key: str) -> None:
    """Makes an ended, authorised call searchable, and queues a memory update if it had the PIN.

    A long call does not fit one commit, so a timer runs this again for the rest.
    """
    call, said = tx.require(Call, key), list(tx.scan(Utterance, key))
    unindexed = [each for each in said if not each.is_recallable]
    for utterance in islice(unindexed, _INDEXED_AT_ONCE):
        utterance.is_recallable = True
        tx.put(utterance)
    owners = [each.key for each in said if each.speaker == "caller"][-_MOST_UTTERANCES:]
    if len(unindexed) > _INDEXED_AT_ONCE:
        set_timer(tx, Due.AFTER_CALL, key, tx.now)
    elif owners and call.trust is Trust.PIN and _is_learning(tx):
        tx.put(PendingUpdate(key=key, utterances=owners, begun_at=call.started_at, due_at=tx.now))


def _is_learning(tx: Transaction) -> bool:
    """Returns whether memory updates are switched on, and there is an API key for their model."""
    return tx.settings.learns_from_conversations and tx.settings.anthropic_api_key is not None
