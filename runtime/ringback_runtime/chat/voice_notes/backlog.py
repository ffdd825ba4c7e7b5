"""Queues a sender's voice notes for transcription, with the messages that they send afterwards.

A note may turn out to say "new", or to name a project, so nothing sent after it can be routed until
it has been transcribed. A note with an `Aim` can say neither, so it waits in a queue of its own.
"""

from pydantic import BaseModel

from ringback_runtime.access.origin import Enclosure, Origin
from ringback_runtime.channels.chat import Attachment, Incoming
from ringback_runtime.chat.aims import Aim
from ringback_runtime.chat.batches import collect
from ringback_runtime.chat.batches.batch import Batch
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.delivery.posts import post
from ringback_runtime.errors import RingbackError
from ringback_runtime.page.uploads import discard_notes
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction

_SLOW_SECONDS = 60
_MOST_AIMED = 5


class Waiting(BaseModel):
    """One message in a backlog. For a voice note, only the provider's reference is kept."""

    id: str
    origin: Origin
    message: str | None
    reply_to: str | None
    text: Prose
    enclosures: list[Enclosure]
    attachments: list[Attachment]
    replied_files: list[Attachment] = []
    is_spoken: bool = False
    fetch_failures: int = 0
    lost_notes: int = 0
    aim: Aim | None = None
    is_being_heard: bool = False

    @classmethod
    def of(cls, origin: Origin, incoming: Incoming) -> "Waiting":
        """Returns a message in the form in which it is stored while it waits."""
        same = cls.model_fields.keys() & vars(incoming).keys()
        return cls(origin=origin, **{name: getattr(incoming, name) for name in same})

    @property
    def next_note(self) -> Attachment | None:
        """The first of its voice notes that has yet to be transcribed, if any."""
        return next((each for each in self.attachments if each.voice), None)

    @property
    def incoming(self) -> Incoming:
        """The message rebuilt as an `Incoming`, with whatever has been transcribed so far."""
        return Incoming(
            id=self.id,
            place=self.origin.place,
            sender=self.origin.sender,
            at=self.origin.at,
            message=self.message,
            text=self.text,
            is_spoken=self.is_spoken,
            reply_to=self.reply_to,
            enclosures=self.enclosures,
            attachments=self.attachments,
            replied_files=self.replied_files,
        )


class Backlog(Record):
    """One sender's queue of voice notes and later messages in one chat.

    It is deleted when it is empty.
    """

    kind = "backlog"
    wakes = (Topic.VOICE,)

    messages: list[Waiting] = []
    due_at: float
    quiet_at: float = 0
    held_batches: list[str] = []

    def listings(self) -> dict[str, float]:
        return {"all": self.due_at}


def backlog_of(tx: Transaction, origin: Origin) -> Backlog | None:
    return tx.get(Backlog, _key(origin))


def is_mid_burst(dialogue: Dialogue) -> bool:
    """Returns whether the sender wrote so recently that their next message continues a burst."""
    if (backlog := backlog_of(dialogue.tx, dialogue.origin)) is None:
        return collect.is_mid_burst(dialogue)
    is_close = collect.follows_closely(dialogue, backlog.messages[-1].origin.at)
    return is_close and backlog.quiet_at > dialogue.tx.now


def join(dialogue: Dialogue, incoming: Incoming) -> None:
    """Adds a message to the sender's backlog, or refuses the whole burst if it grows too large."""
    tx, origin = dialogue.tx, dialogue.origin
    if (batch := collect.open_batch(dialogue)) and batch.is_refused:
        # The message is refused along with the rest of its burst.
        collect.add_to_batch(dialogue, incoming, batch.task)
        return
    backlog = _opened(tx, _key(origin))
    backlog.messages.append(Waiting.of(origin, incoming))
    backlog.quiet_at = tx.now + tx.settings.chat_batch_seconds
    tx.put(backlog)
    texts = [each.text for each in backlog.messages]
    texts += [part.text for each in backlog.messages for part in each.enclosures]
    files = sum(len(each.attachments) for each in backlog.messages)
    if collect.is_too_much(sum(map(len, texts)), len(backlog.messages), files):
        drop(tx, origin)
        collect.refuse_burst(dialogue)


def join_aimed(dialogue: Dialogue, incoming: Incoming, aim: Aim) -> None:
    """Queues a message with a voice note, whose box on the page has settled where it goes."""
    backlog = _opened(dialogue.tx, _aimed_key(dialogue.origin))
    if len(backlog.messages) == _MOST_AIMED:
        raise RingbackError(f"I have {_MOST_AIMED} voice notes still to hear; send that one later")
    backlog.messages.append(Waiting.of(dialogue.origin, incoming).model_copy(update={"aim": aim}))
    dialogue.tx.put(backlog)


def is_waiting(tx: Transaction, origin: Origin, message: str) -> bool:
    """Returns whether the sender's aimed message with this id has yet to be acted on."""
    backlog = tx.get(Backlog, _aimed_key(origin))
    return backlog is not None and any(each.id == message for each in backlog.messages)


def remove_first(tx: Transaction, backlog: Backlog) -> None:
    """Removes the backlog's first message, and deletes the backlog if that empties it."""
    first = backlog.messages.pop(0)
    discard_notes(tx, first.attachments)
    backlog.due_at = tx.now  # Behind other senders' notes.
    tx.put(backlog)
    if not backlog.messages:
        _delete(tx, backlog)


def drop(tx: Transaction, origin: Origin) -> bool:
    """Deletes a sender's backlog and releases its held batches. Returns whether there was one."""
    if backlog := backlog_of(tx, origin):
        _delete(tx, backlog)
    return backlog is not None


def _opened(tx: Transaction, key: str) -> Backlog:
    """Returns the backlog with this key, or a new one whose delay will be explained."""
    if (backlog := tx.get(Backlog, key)) is None:
        backlog = Backlog(key=key, due_at=tx.now)
        set_timer(tx, Due.SLOW_NOTE, key, tx.now + _SLOW_SECONDS)
    return backlog


def _delete(tx: Transaction, backlog: Backlog) -> None:
    """Deletes a backlog with any audio that it holds, and releases its held batches."""
    for waiting in backlog.messages:
        discard_notes(tx, waiting.attachments)
    for key in backlog.held_batches:
        if batch := tx.get(Batch, key):
            batch.is_held = False
            tx.put(batch)
    tx.delete(Backlog, backlog.key)
    clear_timer(tx, Due.SLOW_NOTE, backlog.key)


def hold_for_voice_note(tx: Transaction, batch: Batch) -> bool:
    """Holds a batch back while its sender has a backlog, and returns whether it did.

    What was typed just before a voice note may mean nothing without it.
    """
    if backlog := backlog_of(tx, batch.origin):
        batch.is_held = True
        backlog.held_batches = list(dict.fromkeys([*backlog.held_batches, batch.key]))
        tx.put(batch)
        tx.put(backlog)
    return backlog is not None


def explain_slow_note(tx: Transaction, key: str) -> None:
    """Tells the sender that their request is still waiting for a voice note to be transcribed."""
    if backlog := tx.get(Backlog, key):
        words = "I have not started yet, because I have your voice note to hear."
        post(tx, backlog.messages[0].origin.place, words)


def _key(origin: Origin) -> str:
    """Returns the key of the backlog for one sender in one chat."""
    return f"{origin.place.key}/{origin.sender}"


def _aimed_key(origin: Origin) -> str:
    return f"{_key(origin)}/aimed"
