"""Converts signal-cli's events into incoming messages.

Only a message to the account, or an edit of one, is read. The models have no field for sync
messages, receipts, typing or stories, so none of those can become an instruction. A sender is known
by their UUID, since a number can be hidden or pass to someone else.
"""

import logging
import re
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError
from pydantic.alias_generators import to_camel

from ringback_runtime.access.origin import Place
from ringback_runtime.channels.chat import Attachment, Incoming, Replied
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.settings.bots import Bot
from ringback_runtime.text.spans import utf16_length
from ringback_runtime.text.styles import Kind, Range, Run, as_markdown, runs_of

log = logging.getLogger(__name__)

Download = Callable[[Attachment], bytes]
Uuid = Annotated[
    str,
    StringConstraints(to_lower=True, pattern=r"^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"),
]

_LONG_TEXT = "text/x-signal-plain"
_MOST_LONG_TEXT_BYTES = 64 * 1024
_MENTION_MARK = "\N{OBJECT REPLACEMENT CHARACTER}"
_STYLES: dict[str, Kind] = {
    "BOLD": "bold",
    "ITALIC": "italic",
    "STRIKETHROUGH": "strike",
    "SPOILER": "spoiler",
    "MONOSPACE": "code",
}
_MESSAGES_REMEMBERED = 500


class _Model(BaseModel):
    """The base of the models of signal-cli's JSON, whose keys are in camel case."""

    model_config = ConfigDict(alias_generator=to_camel)


class Mention(_Model):
    """A mention of someone, with its position in the text in UTF-16 units."""

    uuid: str | None = None
    number: str | None = None
    start: int


class TextStyle(_Model):
    """A style over part of the text, in UTF-16 units."""

    style: str
    start: int
    length: int


class File(_Model):
    """A file attached to a Signal message."""

    id: str
    content_type: str | None = None
    filename: str | None = None
    size: int | None = None
    is_voice_note: bool = False

    @property
    def attachment(self) -> Attachment:
        # A photo has no name, but the daemon's id for it ends in the right extension.
        name = "message.txt" if self.content_type == _LONG_TEXT else self.filename or self.id
        return Attachment(
            name=name, size=self.size, source=self.id, voice="own" if self.is_voice_note else None
        )


class QuotedFile(_Model):
    """What a reply says of a file in the message that it quotes, which is never the file itself."""

    content_type: str | None = None
    filename: str | None = None
    thumbnail: File | None = None

    @property
    def attachment(self) -> Attachment:
        """Its thumbnail if it has one. Otherwise it has no source, and cannot be downloaded."""
        if small := self.thumbnail:
            return Attachment(name=f"thumbnail-{small.id}", size=small.size, source=small.id)
        is_note = not self.filename and (self.content_type or "").startswith("audio/")
        name = self.filename or "file"
        return Attachment(name=name, size=None, source="", voice="forwarded" if is_note else None)


class Quote(_Model):
    """The message that a reply quotes. Its id is that message's timestamp."""

    id: int
    author_uuid: str | None = None
    author_number: str | None = None
    text: str | None = None
    mentions: list[Mention] = []
    text_styles: list[TextStyle] = []
    attachments: list[QuotedFile] = []


class Group(_Model):
    """The Signal group in which a message was sent."""

    group_id: str


class Message(_Model):
    """The content of a Signal message, with the fields that Ringback reads."""

    message: str | None = None
    group_info: Group | None = None
    mentions: list[Mention] = []
    text_styles: list[TextStyle] = []
    quote: Quote | None = None
    attachments: list[File] = []
    sticker: Any = None
    contacts: Any = None
    reaction: Any = None
    remote_delete: Any = None
    story_context: Any = None

    @property
    def is_said_to_us(self) -> bool:
        """Whether it has content, and is not a reaction, a deletion or a reply to a story."""
        has_content = self.message or self.attachments or self.sticker or self.contacts
        return bool(has_content) and not (self.reaction or self.remote_delete or self.story_context)


class Edit(_Model):
    """A new version of the message with the given timestamp."""

    target_sent_timestamp: int
    data_message: Message


class Envelope(_Model):
    """A Signal message together with its sender and time."""

    source_uuid: Uuid | None = None
    source_number: str | None = None
    source_name: str | None = None
    timestamp: int = Field(ge=-(2**63), lt=2**64)
    data_message: Message | None = None
    edit_message: Edit | None = None


class Problem(_Model):
    """The error that signal-cli reports when it could not read a message."""

    type: str = ""


class Event(_Model):
    """One event from signal-cli's stream."""

    account: str | None = None
    envelope: Envelope
    exception: Problem | None = None

    @property
    def untrusted_sender(self) -> str | None:
        """The sender's UUID, if the message was unreadable because their safety number changed."""
        is_untrusted = self.exception and "UntrustedIdentity" in self.exception.type
        return self.envelope.source_uuid if is_untrusted else None


class RecentFiles:
    """Remembers which files the latest messages had, since a reply brings only a thumbnail.

    It is never stored, as it includes the messages of people who may not use the bot.
    """

    def __init__(self) -> None:
        self._files = OrderedDict[tuple[str, str | None], list[Attachment]]()

    def add(self, incoming: Incoming) -> None:
        if incoming.attachments:
            self._files[incoming.place.key, incoming.message] = list(incoming.attachments)
        if len(self._files) > _MESSAGES_REMEMBERED:
            self._files.popitem(last=False)

    def of(self, place: Place, message: str | None) -> list[Attachment]:
        """Returns a message's files, if it was sent in this chat: a quote can name any message."""
        return self._files.get((place.key, message), [])


def parse_event(text: bytes) -> Event | None:
    try:
        return Event.model_validate_json(text)
    except ValidationError:
        log.warning("signal-cli sent an event that Ringback cannot read")
        return None


def read_event(
    event: Event, bot: Bot, download: Download, recent: RecentFiles, now: float
) -> Incoming | None:
    """Converts an event to an `Incoming`, or returns None if it is no message or edit for the bot.

    The bot recognises itself by its number, which the daemon fills in from its own records.
    """
    envelope, us = event.envelope, bot.credential
    sender, message = envelope.source_uuid, envelope.data_message
    if edit := envelope.edit_message:
        message = edit.data_message
    if event.exception or sender is None or envelope.source_number == us:
        return None
    if message is None or not message.is_said_to_us:
        return None
    text, files = _whole_text(message, download)
    group, quote, key = message.group_info, message.quote, f"{sender}:{envelope.timestamp}"
    place = Place(bot=bot.name, chat=group.group_id if group else sender, is_group=bool(group))
    reply_to = _quoted_message(quote, us) if quote else None
    replied = _replied(quote, recent.of(place, reply_to), us) if quote else Replied()
    is_reply_to_us = bool(quote and quote.author_number == us)
    mentions_us = any(mention.number == us for mention in message.mentions)
    return Incoming(
        id=key,
        place=place,
        sender=sender,
        sender_name=envelope.source_name or "",
        at=min(envelope.timestamp / 1000, now),  # It is from the sender's clock.
        message=f"{sender}:{edit.target_sent_timestamp}" if edit else key,
        is_edit=edit is not None,
        text=_as_written(text, message, us),
        is_addressed=mentions_us or is_reply_to_us,
        reply_to=reply_to,
        enclosures=replied.enclosures,
        # The agent has any file that it sent, so there is no loss to tell the owner of.
        replied_files=[each for each in replied.files if each.source or not is_reply_to_us],
        attachments=[file.attachment for file in files],
        receipt=key,
    )


def _quoted_message(quote: Quote, us: str) -> str | None:
    """Returns the id of the message that a reply quotes.

    A timestamp is unique only to its author, so only the bot's ids are bare timestamps.
    """
    if quote.author_number == us:
        return str(quote.id)
    return f"{quote.author_uuid.lower()}:{quote.id}" if quote.author_uuid else None


def _replied(quote: Quote, remembered: list[Attachment], us: str) -> Replied:
    """Returns the message that a reply quotes, with its own files if they are remembered."""
    described = [each.attachment for each in quote.attachments if each.content_type != _LONG_TEXT]
    return Replied(_as_written(quote.text or "", quote, us), remembered or described)


def _whole_text(message: Message, download: Download) -> tuple[str, list[File]]:
    """Returns a message's full text and its other files.

    A long message carries only its opening, with the whole text in a file, which this downloads.
    """
    opening, files = message.message or "", message.attachments
    whole = next((file for file in files if file.content_type == _LONG_TEXT), None)
    if whole is None:
        return opening, files
    others = [file for file in files if file is not whole]
    if whole.size and whole.size <= len(opening.encode()):
        return opening, others
    try:
        if (whole.size or 0) <= _MOST_LONG_TEXT_BYTES:
            content = download(whole.attachment)
            if len(content) <= _MOST_LONG_TEXT_BYTES:  # The size was only the sender's word.
                return content.decode(errors="replace"), others
    except ServiceFailure as failure:
        log.warning("the end of a long message could not be read: %s", failure)
    # Half an instruction can mean the opposite of the whole. As a file it is tried again.
    return "", files


def _as_written(text: str, message: Message | Quote, us: str) -> str:
    """Returns a message's text as Markdown, with a name for each mention except the bot's own."""
    mentions = _mention_at_each_mark(text, message.mentions)

    def named(found: re.Match[str]) -> str:
        if (mention := next(mentions)) is None:
            return found[0]
        return "" if mention.number == us else f"@{mention.number or mention.uuid}{found[1]}"

    styles = (each for each in message.text_styles if each.style in _STYLES)
    runs = runs_of(text, (Range(_STYLES[each.style], each.start, each.length) for each in styles))
    with_names = (Run(re.sub(f"{_MENTION_MARK}([,:]? ?)", named, r.text), r.styles) for r in runs)
    return as_markdown(with_names).strip()


def _mention_at_each_mark(text: str, mentions: list[Mention]) -> Iterator[Mention | None]:
    """Yields the mention that each placeholder in the text stands for, if it stands for one."""
    by_start, start = {each.start: each for each in mentions}, -1
    for before in text.split(_MENTION_MARK):
        start += utf16_length(before) + 1
        yield by_start.get(start)
