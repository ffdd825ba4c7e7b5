"""Reads Slack's messages, taps and slash commands, from Socket Mode or the webhook alike."""

import logging
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from ringback_runtime.access.origin import Enclosure, Place
from ringback_runtime.channels.chat import LONGEST_ID, Attachment, Incoming, Replied
from ringback_runtime.channels.slack import cards, words
from ringback_runtime.channels.slack.rich_text import Element, restyled
from ringback_runtime.settings.bots import Bot

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=BaseModel)
Timestamp = Annotated[str, Field(pattern=r"^[0-9]{1,12}\.[0-9]{1,9}$")]
"""A Slack timestamp. Together with its channel, it is also a message's id."""

_WRITTEN_BY_HAND = (None, "file_share", "thread_broadcast")
_SLACKBOT = "USLACKBOT"
_AUDIO_CLIP = "slack_audio"


class File(BaseModel):
    """A file shared in a Slack message."""

    id: str
    name: str | None = None
    size: int | None = None
    subtype: str | None = None
    duration_ms: float | None = None
    user: str | None = None
    """The id of the file's creator. Anyone can share it again as a file of their own message."""

    def attachment(self, *, is_own: bool) -> Attachment:
        """Converts the file to an `Attachment`. `is_own` says whether the sender made it."""
        attachment = Attachment(name=self.name or "file", size=self.size, source=self.id)
        if self.subtype == _AUDIO_CLIP:
            attachment.voice = "own" if is_own else "forwarded"
            attachment.seconds = self.duration_ms and self.duration_ms / 1000
        return attachment


class Blocks(BaseModel):
    """The blocks of a shared message."""

    blocks: list[Element] = []


class Shared(BaseModel):
    """The copy of a message that is shared."""

    message: Blocks = Blocks()


class Preview(BaseModel):
    """What Slack calls an attachment: a shared message, a bot's card or the preview of a link."""

    is_share: bool = False
    is_msg_unfurl: bool = False
    text: str | None = None
    fallback: str | None = None
    files: list[File] = []
    message_blocks: list[Shared] = []

    @property
    def as_typed(self) -> str:
        blocks = [block for each in self.message_blocks for block in each.message.blocks]
        return _as_typed(self.text or self.fallback or "", blocks)


class Edit(BaseModel):
    """When a message was last edited."""

    ts: Timestamp


class Message(BaseModel):
    """A Slack message event, with the fields that Ringback reads."""

    type: str
    subtype: str | None = None
    channel: str = Field(max_length=LONGEST_ID)
    channel_type: str | None = None
    ts: Timestamp
    thread_ts: Timestamp | None = None
    parent_user_id: str | None = None
    user: str | None = None
    edited: Edit | None = None
    text: str = ""
    blocks: list[Element] = []
    attachments: list[Preview] = []
    files: list[File] = []


class Change(BaseModel):
    """Slack's event for any change to a message: an edit, a link's preview or a new reply."""

    channel: str
    channel_type: str | None = None
    message: dict[str, Any]
    previous_message: dict[str, Any] | None = None


class Named(BaseModel):
    """A user or a channel, of which only the id is read."""

    id: str


class Action(BaseModel):
    """The time of a tap, and the value of the button that was tapped."""

    action_ts: str
    value: str


class Tapped(BaseModel):
    """The message whose button was tapped."""

    ts: Timestamp
    thread_ts: Timestamp | None = None


class Tap(BaseModel):
    """Slack's payload for a tap on a button."""

    user: Named
    channel: Named
    message: Tapped
    actions: list[Action] = Field(min_length=1)


class SlashCommand(BaseModel):
    """Slack's payload for a use of the `/ringback` command."""

    trigger_id: str
    user_id: str
    channel_id: str
    text: str = ""

    @property
    def is_in_group(self) -> bool:
        return not _is_direct(self.channel_id)


def parse(model: type[Model], given: object) -> Model | None:
    """Validates a value as the model, or logs a warning and returns None."""
    try:
        return model.model_validate(given)
    except ValidationError:
        log.warning("Slack sent an event that Ringback cannot read")
        return None


def read_event(event: object, bot: Bot, own_id: str) -> Incoming | None:
    """Converts an event to an `Incoming`, or returns None unless a person wrote or edited it."""
    if not (isinstance(event, dict) and event.get("type") in ("message", "app_mention")):
        return None
    if event.get("subtype") != "message_changed":
        return read_written(event, bot, own_id)
    if (change := parse(Change, event)) is None:
        return None
    if change.message.get("text") == (change.previous_message or {}).get("text"):
        return None
    where = {"channel": change.channel, "channel_type": change.channel_type}
    return read_edit(change.message | where, bot, own_id)


def read_edit(event: dict[str, Any], bot: Bot, own_id: str) -> Incoming | None:
    """Returns the latest edit of a person's message, or None if it has never been edited."""
    if event.get("edited") and (incoming := read_written(event, bot, own_id)):
        return incoming.as_edit(float(event["edited"]["ts"]))
    return None


def read_written(event: dict[str, Any], bot: Bot, own_id: str) -> Incoming | None:
    """Converts a message as it now stands, or returns None unless a person wrote it."""
    if event.get("bot_id") or event.get("subtype") not in _WRITTEN_BY_HAND:
        return None
    message = parse(Message, event)
    if message is None or not message.user or message.user in (own_id, _SLACKBOT):
        return None
    # An edit that adds a mention is announced as a mention.
    if message.type == "app_mention" and (message.edited or _is_direct(message.channel)):
        return None
    return _read_message(message, cards.tables_in(event), message.user, bot, own_id)


def read_head(given: dict[str, Any]) -> Replied:
    """Converts the message at the head of a thread, whoever or whatever wrote it."""
    if (message := parse(Message, given)) is None:
        return Replied()
    texts = [_as_typed(message.text, message.blocks), *(e.as_typed for e in message.attachments)]
    texts += [*cards.cards_in(given), *cards.tables_in(given)]
    files = [*message.files, *(file for each in message.attachments for file in each.files)]
    whole = "\n".join(dict.fromkeys(filter(None, texts)))
    return Replied(whole, [each.attachment(is_own=False) for each in files])


def read_tap(tap: Tap, bot: Bot, now: float) -> Incoming:
    """Converts a tap on a button to an `Incoming`."""
    chat, action = tap.channel.id, tap.actions[0]
    thread = _thread(tap.message)
    return Incoming(
        id=f"tap:{chat}:{tap.user.id}:{action.action_ts}",
        place=Place(bot=bot.name, chat=chat, thread=thread, is_group=not _is_direct(chat)),
        sender=tap.user.id,
        at=now,
        message=tap.message.ts,
        text=action.value,
        is_tap=True,
        is_addressed=True,
    )


def read_command(command: SlashCommand, bot: Bot, chat: str, now: float) -> Incoming:
    """Converts a slash command to an `Incoming`, as if it had been sent in `chat`."""
    return Incoming(
        id=f"command:{command.trigger_id}",
        place=Place(bot=bot.name, chat=chat, is_group=command.is_in_group),
        sender=command.user_id,
        at=now,
        text=words.as_typed(command.text).strip(),
        is_addressed=True,
    )


def _read_message(
    message: Message, tables: list[str], sender: str, bot: Bot, own_id: str
) -> Incoming | None:
    """Converts a message to an `Incoming`, or returns None if it has no text or files."""
    styled = restyled(message.text, message.blocks, own_id)
    written, quotations = words.without_quotations(styled, message.blocks)
    emoji = words.emoji_in(message.blocks)
    shared = [each for each in message.attachments if each.is_share or each.is_msg_unfurl]
    enclosures = [
        *(Enclosure(kind="quoted", text=words.as_typed(q, emoji)) for q in quotations),
        *(Enclosure(kind="quoted", text=each) for each in tables),
        *(Enclosure(kind="forwarded", text=each.as_typed) for each in shared),
    ]
    files = [
        *(file.attachment(is_own=file.user == sender) for file in message.files),
        *(file.attachment(is_own=False) for each in shared for file in each.files),
    ]
    if not (written or enclosures or files):
        return None
    text, thread = words.without_mention(written, own_id), _thread(message)
    is_group = message.channel_type != "im"
    return Incoming(
        id=f"{message.channel}:{message.ts}",  # Not the event's id: a mention comes as two events.
        place=Place(bot=bot.name, chat=message.channel, thread=thread, is_group=is_group),
        sender=sender,
        at=float(message.ts),
        message=message.ts,
        text=words.as_typed(text, emoji).strip(),
        wording=message.text,
        is_addressed=text != written or message.parent_user_id == own_id,
        reply_to=thread,
        enclosures=enclosures,
        has_quotation=bool(quotations or tables),
        attachments=files,
        replied_files=[_head(thread)] if thread else [],
        receipt=message.ts,
    )


def _head(thread: str) -> Attachment:
    """Returns what stands for the first message of a thread, until it has been looked up."""
    name = "the message that you replied to"
    return Attachment(name=name, size=None, source=thread, is_head=True)


def _as_typed(text: str, blocks: list[Element]) -> str:
    """Returns the whole of someone else's message, with its styles."""
    return words.as_typed(restyled(text, blocks), words.emoji_in(blocks))


def _thread(message: Message | Tapped) -> str | None:
    """Returns the id of the thread that a message replies in, if any.

    Once it has replies, the message at the head of a thread names itself, which does not count.
    """
    return None if message.thread_ts == message.ts else message.thread_ts


def _is_direct(channel: str) -> bool:
    """Returns whether a channel's id is that of a one-to-one chat.

    A direct message among three or more people has an ordinary channel's id.
    """
    return channel.startswith("D")
