"""Reads Telegram's updates, whether they came by webhook or by polling."""

import hmac
import logging
import re
from itertools import groupby
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ringback_runtime.access.origin import Enclosure, Place
from ringback_runtime.channels.chat import Attachment, Incoming, Replied
from ringback_runtime.settings.bots import Bot
from ringback_runtime.text.styles import Kind, Range, Run, as_markdown, runs_of

log = logging.getLogger(__name__)

KINDS = ["message", "edited_message", "callback_query"]

_UNREADABLE = {
    *("video_note", "sticker", "story", "rich_message"),
    *("checklist", "poll", "location", "venue", "contact"),
}
_STYLES: dict[str, Kind] = {
    "bold": "bold",
    "italic": "italic",
    "underline": "underline",
    "strikethrough": "strike",
    "spoiler": "spoiler",
    "code": "code",
    "pre": "block",
    "text_link": "link",
    "blockquote": "quote",
    "expandable_blockquote": "quote",
}


class User(BaseModel):
    """A Telegram account, of a person or a bot."""

    id: int
    is_bot: bool = False
    first_name: str = ""
    username: str = ""


class Chat(BaseModel):
    """A Telegram chat, group or channel."""

    id: int
    type: str


class Entity(BaseModel):
    """A styled range of a message's text, such as a link or a quotation, in UTF-16 units."""

    type: str
    offset: int
    length: int
    url: str = ""
    language: str = ""


class File(BaseModel):
    """A photo, document or recording attached to a Telegram message."""

    file_id: str
    file_name: str = ""
    file_size: int | None = None
    duration: float | None = None


class Quote(BaseModel):
    """The part of a message that a reply quotes."""

    text: str
    entities: list[Entity] = []


class Media(BaseModel):
    """The files of a Telegram message, which are all that is known of one in another chat."""

    photo: list[File] = []
    document: File | None = None
    animation: File | None = None
    video: File | None = None
    audio: File | None = None
    voice: File | None = None


class Message(Media):
    """A Telegram message, with the fields that Ringback reads."""

    model_config = ConfigDict(extra="allow")

    message_id: int
    chat: Chat
    date: int = 0
    edit_date: int | None = None
    sender: User | None = Field(None, alias="from")
    sender_chat: Chat | None = None
    message_thread_id: int | None = None
    is_topic_message: bool = False
    reply_to_message: "Message | None" = None
    external_reply: Media | None = None
    quote: Quote | None = None
    media_group_id: str | None = None
    forward_origin: Any = None
    via_bot: User | None = None
    forum_topic_created: Any = None
    text: str = ""
    caption: str = ""
    entities: list[Entity] = []
    caption_entities: list[Entity] = []

    @property
    def runs(self) -> list[Run]:
        """The text or caption, with its styles."""
        return _runs(self.text or self.caption, self.entities or self.caption_entities)

    @property
    def is_forwarded(self) -> bool:
        """Whether someone else wrote it: it was forwarded, or sent through an inline bot."""
        return bool(self.forward_origin or self.via_bot)

    @property
    def is_unreadable(self) -> bool:
        """Whether it holds something that Ringback cannot read, such as a sticker or a poll."""
        return not _UNREADABLE.isdisjoint(self.model_extra or ())

    def place(self, bot: Bot) -> Place:
        """Returns the chat, and the topic if any, in which the message was sent."""
        # A chain of replies has a thread id too, but only a topic is a place of its own.
        thread = str(self.message_thread_id) if self.is_topic_message else None
        is_group = self.chat.type != "private"
        return Place(bot=bot.name, chat=str(self.chat.id), thread=thread, is_group=is_group)


class CallbackQuery(BaseModel):
    """Telegram's event for a tap on a button."""

    id: str
    sender: User = Field(alias="from")
    message: Message | None = None
    data: str = ""


class Update(BaseModel):
    """One event from Telegram: a message, an edit or a tap."""

    update_id: int
    message: Message | None = None
    edited_message: Message | None = None
    callback_query: CallbackQuery | None = None


def webhook_secret(bot: Bot, salt: str) -> str:
    """Derives the secret that Telegram must send with each webhook request.

    Neither the bot's token nor the store, where the salt is, is enough alone to forge an update.
    """
    return hmac.digest(bot.credential.encode(), salt.encode(), "sha256").hex()


def parse_update(text: str | bytes) -> Update | None:
    try:
        return Update.model_validate_json(text)
    except ValidationError:
        log.warning("Telegram sent an update that Ringback cannot read")
        return None


def read_update(update: Update, bot: Bot, username: str, now: float) -> Incoming | None:
    """Converts an update to an `Incoming`, or returns None if it is to be ignored.

    `username` is the bot's own.
    """
    if (tap := update.callback_query) and tap.message:
        return Incoming(
            id=str(update.update_id),
            place=tap.message.place(bot),
            sender=str(tap.sender.id),
            at=now,
            message=str(tap.message.message_id),
            text=tap.data,
            is_tap=True,
            is_addressed=True,
            receipt=f"tap:{tap.id}",
        )
    if edited := update.edited_message:
        incoming = _read_message(update, edited, bot, username)
        return incoming and incoming.as_edit(edited.edit_date or now)
    return _read_message(update, update.message, bot, username) if update.message else None


def _read_message(update: Update, message: Message, bot: Bot, username: str) -> Incoming | None:
    """Converts a message to an `Incoming`, or returns None if it is to be ignored.

    It is ignored if it is empty, is not from a person, or is a command for another bot.
    """
    sender = message.sender
    # Anonymous admins and channels all share one stand-in sender.
    if sender is None or sender.is_bot or message.sender_chat:
        return None
    own, enclosures = _words(message)
    attachments = _attachments(message, is_forwarded=message.is_forwarded)
    if not (own or enclosures or attachments or message.is_unreadable):
        return None
    mention = re.compile(rf"(?i)(^/\w+|(?<!\S))@{re.escape(username)}\b[,:]?")
    unaddressed = [Run(mention.sub(r"\1", each.text), each.styles) for each in own]
    if re.match(r"/\w+@\w+bot\b", "".join(each.text for each in unaddressed), re.IGNORECASE):
        return None
    # A reaction can be announced as an edit too, and may come with new ids for the same files.
    files = [(each.name, each.size) for each in attachments]
    wording = repr((as_markdown(own), enclosures, files))
    replied = message.reply_to_message
    if replied and replied.forum_topic_created:  # Every message in a topic "replies" to this.
        replied = None
    answered = _answered(message, replied)
    answers_us = bool(replied and replied.sender and replied.sender.username == username)
    return Incoming(
        id=str(update.update_id),
        place=message.place(bot),
        sender=str(sender.id),
        sender_name=f"@{sender.username}" if sender.username else sender.first_name,
        at=message.date,
        message=str(message.message_id),
        text=as_markdown(unaddressed).strip(),
        wording=wording,
        is_addressed=unaddressed != own or answers_us,
        reply_to=str(replied.message_id) if replied else None,
        enclosures=enclosures + answered.enclosures,
        has_quotation=any(each.kind == "quoted" for each in enclosures),
        attachments=attachments,
        replied_files=answered.files,
        expects_more=message.media_group_id is not None,
        receipt=f"message:{message.message_id}",
    )


def _words(message: Message) -> tuple[list[Run], list[Enclosure]]:
    """Splits a message's text into the sender's own words and what they forwarded or quoted."""
    if message.is_forwarded:
        whole = as_markdown(message.runs)
        return [], [Enclosure(kind="forwarded", text=whole)] if whole else []
    own: list[Run] = []
    enclosures = []
    for is_quoted, runs in groupby(message.runs, key=lambda each: "quote" in each.styles):
        if is_quoted:
            enclosures.append(Enclosure(kind="quoted", text=as_markdown(runs)))
        else:
            own += runs
    return own, enclosures


def _answered(message: Message, replied: Message | None) -> Replied:
    """Returns what a message replies to, in this chat or another, or the part that it quotes."""
    runs = replied.runs if replied else []
    if quote := message.quote:
        runs = _runs(quote.text, quote.entities)
    media = replied or message.external_reply or Media()
    return Replied(as_markdown(runs), _attachments(media, is_forwarded=True))


def _runs(text: str, entities: list[Entity]) -> list[Run]:
    """Returns text with the styles among its entities, which also mark mentions and the like."""
    styles = (each for each in entities if each.type in _STYLES)
    return runs_of(
        text, (Range(_STYLES[e.type], e.offset, e.length, e.url or e.language) for e in styles)
    )


def _attachments(message: Media, *, is_forwarded: bool) -> list[Attachment]:
    """Returns a message's files, including its voice note if it has one."""
    files = {
        "photo.jpg": message.photo[-1] if message.photo else None,  # The largest size.
        "file": message.document or message.animation,
        "video.mp4": message.video,
        "audio": message.audio,
    }
    attachments = [
        Attachment(name=file.file_name or name, size=file.file_size, source=file.file_id)
        for name, file in files.items()
        if file
    ]
    if note := message.voice:
        attachments.append(
            Attachment(
                name="voice",
                size=note.file_size,
                source=note.file_id,
                voice="forwarded" if is_forwarded else "own",
                seconds=note.duration,
            )
        )
    return attachments
