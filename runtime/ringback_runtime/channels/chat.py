"""What the chat core and a provider's adapter say to each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from pydantic import BaseModel

from ringback_runtime.access.origin import Enclosure, Place
from ringback_runtime.store.records import Prose
from ringback_runtime.text.spans import Span

LONGEST_ID = 200
LONGEST_SAYS = 64
VOICE_FILE = "reply.ogg"


class Attachment(BaseModel):
    name: Prose
    size: int | None
    source: str
    """Whatever the adapter's `download` needs."""
    voice: Literal["own", "forwarded"] | None = None
    """Set for a voice note, which is heard and never kept. Any other audio is just a file."""
    seconds: float | None = None
    """How long a voice note is, by its sender's word."""


@dataclass(frozen=True)
class Incoming:
    """A message or a tap, already proved to come from the provider."""

    id: str
    """The same each time that the provider delivers it, and unique within the bot."""
    place: Place
    sender: str
    """Their stable id."""
    at: float
    sender_name: str = ""
    message: str | None = None
    """The message's id. For a tap, that of the message with the button."""
    text: str = field(default="", repr=False)
    """The sender's own words, less any mention of the bot. For a tap, the button's `says`."""
    is_tap: bool = False
    is_spoken: bool = False
    """Its text was heard in a voice note."""
    is_addressed: bool = False
    """It mentions the bot, replies to it, or is one of its commands or buttons."""
    reply_to: str | None = None
    enclosures: Sequence[Enclosure] = field(default=(), repr=False)
    """All that was forwarded or quoted, the message replied to included."""
    attachments: Sequence[Attachment] = ()
    receipt: str | None = None
    """Whatever the adapter's `acknowledge` needs."""

    @property
    def has_forward(self) -> bool:
        return any(each.kind == "forwarded" for each in self.enclosures)


class Button(BaseModel):
    label: Prose
    """At most 40 characters."""
    says: str
    """A tap is the same as typing this. At most `LONGEST_SAYS` bytes."""


@dataclass(frozen=True)
class Part:
    """One message."""

    key: str
    """The same on each attempt to send it."""
    spans: Sequence[Span]
    buttons: Sequence[Button] = ()


@dataclass(frozen=True)
class Traits:
    buttons: Literal["native", "numbered", "none"] = "native"
    most_edits: int | None = None
    burst: int = 4
    """How many messages may go to a quiet chat at once. Edits leave one of these spare."""
    seconds_between: float = 1
    """The steady pace of messages in one chat."""
    seconds_between_in_groups: float = 1


class ChatClient(Protocol):
    """Each method may raise ServiceFailure. Nothing that it sends may ping anyone or unfurl."""

    traits: Traits

    def check(self) -> str:
        """Tries the credential, and returns the name by which the owner finds the bot."""

    def fits(self, spans: Sequence[Span]) -> bool: ...

    def send(self, place: Place, part: Part) -> str:
        """Returns the message's id, in the form that a reply to it will give."""

    def edit(self, place: Place, message: str, part: Part) -> str:
        """Replaces the text and the buttons. Returns the id that the message now has."""

    def acknowledge(self, place: Place, receipt: str) -> None:
        """Shows that a message or tap was received."""

    def upload(self, place: Place, name: str, content: bytes) -> None: ...

    def send_voice(self, place: Place, audio: bytes) -> str | None:
        """Takes Opus, in Ogg. Returns the message's id, if the provider gives one."""

    def download(self, attachment: Attachment) -> bytes: ...
