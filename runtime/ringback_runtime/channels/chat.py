"""Defines the types that pass between the shared chat logic and each provider's adapter."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, runtime_checkable

from pydantic import BaseModel

from ringback_runtime.access.origin import Enclosure, Place
from ringback_runtime.store.records import Prose
from ringback_runtime.text.literal import encodable
from ringback_runtime.text.spans import Span

LONGEST_ID = 200
LONGEST_SAYS = 64
VOICE_FILE = "reply.ogg"

Reaction = Literal["eyes", "thumbs_up"]
EMOJI: dict[Reaction, str] = {"eyes": "\N{EYES}", "thumbs_up": "\N{THUMBS UP SIGN}"}


class Attachment(BaseModel):
    """A file that came with a message, and has yet to be downloaded."""

    name: Prose
    size: int | None
    source: str
    """The provider's reference to the file, in the form that the adapter's `download` needs."""
    voice: Literal["own", "forwarded"] | None = None
    """Whose voice note this is, or None for any other file, other audio included.

    A voice note is transcribed, and never kept.
    """
    seconds: float | None = None
    """The length of a voice note, as its sender claims it."""
    is_head: bool = False
    """Whether this is no file, but stands for the message at the head of the sender's thread.

    Slack sends a reply without what it answers, so a `ThreadReader` looks that up.
    """

    @property
    def storable(self) -> "Attachment":
        """The same attachment, with text that UTF-8 can encode."""
        texts = {"name": encodable(self.name), "source": encodable(self.source)}
        return self.model_copy(update=texts)


@dataclass(frozen=True)
class Replied:
    """The text and files of the message that a reply answers, none of it the sender's own words."""

    text: str = ""
    attachments: Sequence[Attachment] = ()

    @property
    def files(self) -> list[Attachment]:
        """The attachments to fetch. A voice note is never kept, nor heard a second time."""
        return [each for each in self.attachments if not each.voice]

    @property
    def enclosures(self) -> list[Enclosure]:
        """The message as a quotation that names its files, unless it is empty."""
        names = ["a voice note" if each.voice else each.name for each in self.attachments]
        lines = [self.text, f"(Attached: {', '.join(names)})" if names else ""]
        text = "\n".join(filter(None, lines))
        return [Enclosure(kind="quoted", text=text)] if text else []


@dataclass(frozen=True)
class Incoming:
    """A message or a tap on a button, already proved to come from the provider."""

    id: str
    """The event's id, which is unique within the bot and the same on each redelivery."""
    place: Place
    sender: str
    """The sender's stable id at the provider."""
    at: float
    sender_name: str = ""
    message: str | None = None
    """The message's id. For a tap, the id of the message with the button."""
    text: str = field(default="", repr=False)
    """The sender's own words in Markdown, less any mention of the bot, or a button's `says`."""
    is_tap: bool = False
    is_edit: bool = False
    """Whether it is a new version of `message`. Its id and time are then those of the edit."""
    wording: str | None = field(default=None, repr=False)
    """All that an edit can change, from a provider that also reports other changes as edits."""
    is_spoken: bool = False
    """Whether the text was transcribed from a voice note."""
    is_addressed: bool = False
    """Whether it mentions the bot, replies to it, or is one of its commands or buttons."""
    reply_to: str | None = None
    enclosures: Sequence[Enclosure] = field(default=(), repr=False)
    """All the text that was forwarded or quoted, including the message replied to."""
    has_quotation: bool = False
    """Whether the sender put a quotation among their own words."""
    attachments: Sequence[Attachment] = ()
    replied_files: Sequence[Attachment] = ()
    """The files of the message replied to. They go with work, and hinder no command or verdict."""
    expects_more: bool = False
    """Whether it is one of several that were sent as one, such as a photo in an album."""
    receipt: str | None = None
    """The value that the adapter's `acknowledge` needs to show that this was received."""

    @property
    def has_forward(self) -> bool:
        return any(each.kind == "forwarded" for each in self.enclosures)

    def as_edit(self, at: float) -> "Incoming":
        """Returns the event for an edit, made at this time, that left the message as it is here."""
        return replace(self, id=f"{self.id}:edit:{int(at)}", at=at, is_edit=True)


class Button(BaseModel):
    """A button under a chat message."""

    label: Prose
    """The text on the button, of at most 40 characters."""
    says: str
    """The text that a tap sends, just as if it were typed. At most `LONGEST_SAYS` bytes."""


@dataclass(frozen=True)
class Part:
    """One outgoing message: a whole post, or one piece of a post that had to be split."""

    key: str
    """An id for the message, which is the same on each attempt to send it."""
    spans: Sequence[Span]
    buttons: Sequence[Button] = ()


@dataclass(frozen=True)
class Traits:
    """What a provider supports, and how fast it may be sent messages."""

    buttons: Literal["native", "numbered", "none"] = "native"
    most_edits: int | None = None
    burst: int = 4
    """How many messages may go to a quiet chat at once. Edits and progress leave some unused."""
    seconds_between: float = 1
    """The steady interval between messages in one chat, once the burst is used up."""
    seconds_between_in_groups: float = 1


class ChatClient(Protocol):
    """The interface through which Ringback sends to, and downloads from, one chat provider.

    Each method may raise `ServiceFailure`. Nothing that a client sends may ping anyone or expand
    into a link preview.
    """

    traits: Traits

    def check(self) -> str:
        """Tries the credential, and returns the name by which the owner finds the bot."""

    def fits(self, spans: Sequence[Span]) -> bool:
        """Returns whether the styled text fits in one message."""

    def send(self, place: Place, part: Part) -> str:
        """Sends a message, and returns its id in the form that a reply to it will give."""

    def edit(self, place: Place, message: str, part: Part) -> str:
        """Replaces a message's text and buttons, and returns the id that the message now has."""

    def acknowledge(self, place: Place, receipt: str, reaction: Reaction) -> None:
        """Shows the sender that their message or tap was received."""

    def upload(self, place: Place, name: str, content: bytes) -> str | None:
        """Sends a file, as a picture if it is one, and returns the message's id if given one."""

    def send_voice(self, place: Place, audio: bytes) -> str | None:
        """Sends Ogg Opus audio, and returns the message's id if the provider gives one."""

    def download(self, attachment: Attachment) -> bytes: ...


@runtime_checkable
class ThreadReader(Protocol):
    """A client whose provider sends a reply without the message that it answers."""

    def read_head(self, place: Place) -> Replied:
        """Returns the message at the head of a thread, or raises `ServiceFailure`."""
