"""Reads Discord's plain messages, whether they came over the Gateway or from a chat's history."""

import re
from pathlib import PurePosixPath
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from ringback_runtime.access.origin import Enclosure, Place
from ringback_runtime.channels.chat import Attachment, Incoming, Replied
from ringback_runtime.channels.discord.objects import Snowflake, User, time_of

_PLAIN, _REPLY = 0, 19
_VOICE_NOTE = 1 << 13
_QUOTATION = re.compile(
    r"""
      \\. | ```.+?```  # Passed over, since no quotation starts in them.
    | ^[ ]*>>>[ ](?P<rest>.*)
    | (?P<lines>(?:^[ ]*>[ ][^\n]*\n?)+)
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


class File(BaseModel):
    """A file attached to a Discord message."""

    filename: str
    url: str
    size: int | None = None
    title: str | None = None
    duration_secs: float | None = None

    @property
    def name(self) -> str:
        """The name that its sender gave. Discord strips that down to ASCII, and keeps a title."""
        ending = PurePosixPath(f"file{self.filename}").suffix
        return self.title.removesuffix(ending) + ending if self.title else self.filename


class EmbedField(BaseModel):
    """A labelled value in a rich card."""

    name: str = ""
    value: str = ""


class Component(BaseModel):
    """A part of a card that is built from components. Its words are in `content`."""

    content: str = ""
    components: "list[Component]" = []

    @property
    def lines(self) -> list[str]:
        return [self.content, *(line for each in self.components for line in each.lines)]


class Byline(BaseModel):
    """The author above a rich card, or the footer under it."""

    name: str = ""
    text: str = ""


class Embed(BaseModel):
    """The text of a rich card in a Discord message."""

    title: str = ""
    url: str = ""
    description: str = ""
    fields: list[EmbedField] = []
    author: Byline = Byline()
    footer: Byline = Byline()

    @property
    def lines(self) -> list[str]:
        title = f"{self.title} ({self.url})" if self.title and self.url else self.title
        fields = (f"{each.name}: {each.value}" for each in self.fields)
        return [self.author.name, title, self.description, *fields, self.footer.text]


class Body(BaseModel):
    """The text and files of a Discord message."""

    content: str = ""
    attachments: list[File] = []
    embeds: list[Embed] = []
    components: list[Component] = []
    flags: int = 0

    @property
    def all_text(self) -> str:
        """The message's text together with that of its cards.

        An alert from another bot often has its words in one.
        """
        cards: list[Embed | Component] = [*self.embeds, *self.components]
        embedded = (text for card in cards for text in card.lines)
        return "\n".join(filter(None, (self.content, *embedded)))

    def files(self, whose: Literal["own", "forwarded"]) -> list[Attachment]:
        """Returns the attachments. If this is a voice note, they are marked with `whose` it is."""
        voice = whose if self.flags & _VOICE_NOTE else None
        return [
            Attachment(name=f.name, size=f.size, source=f.url, voice=voice, seconds=f.duration_secs)
            for f in self.attachments
        ]


class Snapshot(BaseModel):
    """The copy of a message that a forward carries."""

    message: Body


class Original(Body):
    """The message that a reply answers."""

    author: User
    message_snapshots: list[Snapshot] = []

    @property
    def replied(self) -> Replied:
        """Its text and files, with those of anything that it forwards."""
        bodies = [self, *(snapshot.message for snapshot in self.message_snapshots)]
        text = "\n".join(each.all_text for each in bodies if each.all_text)
        return Replied(text, [file for each in bodies for file in each.files("forwarded")])


class Reference(BaseModel):
    """The pointer from a reply or a forward to the original message."""

    message_id: Snowflake | None = None


class Message(Body):
    """A Discord message, with the fields that Ringback reads."""

    id: Snowflake
    type: int = _PLAIN
    channel_id: Snowflake
    channel_type: int | None = None
    guild_id: Snowflake | None = None
    author: User
    edited_timestamp: AwareDatetime | None = None
    webhook_id: Snowflake | None = None
    message_reference: Reference | None = None
    referenced_message: Original | None = None
    message_snapshots: list[Snapshot] = []

    @property
    def edited_at(self) -> int:
        """When it was last edited, or 0. It is in whole seconds, since the last digits can vary."""
        return int(self.edited_timestamp.timestamp()) if self.edited_timestamp else 0

    @property
    def is_from_a_person(self) -> bool:
        """Whether a person wrote this as an ordinary message or a reply.

        The author is not enough: notices of a pin or a new thread have a person as their author
        too.
        """
        is_program = self.author.bot or self.author.system or self.webhook_id
        return self.type in (_PLAIN, _REPLY) and not is_program


def read_message(message: Message, place: Place, own_id: str) -> Incoming:
    """Converts a Discord message to an `Incoming`. `own_id` is the bot's user id."""
    written, enclosures = _words(message.content)
    text = re.sub(rf"<@!?{own_id}>[,:]?", "", written)
    forwards = [snapshot.message for snapshot in message.message_snapshots]
    enclosures += [Enclosure(kind="forwarded", text=e.all_text) for e in forwards if e.all_text]
    # A forward has a reference too, but answers nothing.
    reference = message.message_reference if message.type == _REPLY else None
    original = message.referenced_message if reference else None
    replied = original.replied if original else Replied()
    return Incoming(
        id=message.id,
        place=place,
        sender=message.author.id,
        sender_name=f"@{message.author.username}",
        at=time_of(message.id),
        message=message.id,
        text=text.strip(),
        wording=repr((message.content, [each.filename for each in message.attachments])),
        is_addressed=text != written or bool(original and original.author.id == own_id),
        reply_to=reference.message_id if reference else None,
        enclosures=enclosures + replied.enclosures,
        has_quotation=any(each.kind == "quoted" for each in enclosures),
        attachments=message.files("own") + [f for e in forwards for f in e.files("forwarded")],
        replied_files=replied.files,
        receipt=message.id,
    )


def _words(content: str) -> tuple[str, list[Enclosure]]:
    """Splits a message's text into the sender's own words and the passages that they quoted."""
    own, enclosures, read = "", [], 0
    for match in _QUOTATION.finditer(content):
        if match.lastgroup:
            quoted = match["rest"] or re.sub(r"(?m)^ *> ", "", match["lines"] or "")
            enclosures.append(Enclosure(kind="quoted", text=quoted.strip("\n")))
            own, read = own + content[read : match.start()], match.end()
    return own + content[read:], enclosures
