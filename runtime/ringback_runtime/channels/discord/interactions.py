"""Reads and answers Discord's slash commands and taps, from the Gateway or the webhook alike."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field

from ringback_runtime.channels.chat import Incoming
from ringback_runtime.channels.discord.objects import Channel, Snowflake, User, time_of
from ringback_runtime.channels.discord.rendering import rendered
from ringback_runtime.settings.bots import Bot
from ringback_runtime.text.spans import Span
from ringback_runtime.text.wording import shortened

_PING, _COMMAND, _TAP = 1, 2, 3
_PONG, _SAY, _EDIT_LATER = 1, 4, 6
_IN_A_SERVER, _WITH_THE_BOT, _BETWEEN_OTHERS = 0, 1, 2
_INSTALLED_IN_A_SERVER = 0
_TEXT_OPTION = 3
_LONGEST_DESCRIPTION = 100  # One that is longer has Discord refuse every command.
_ONLY_FOR_THE_SENDER = 1 << 6


class Member(BaseModel):
    """A user as a member of a Discord server."""

    user: User


class Option(BaseModel):
    """One argument of a slash command."""

    value: str = ""


class Data(BaseModel):
    """An interaction's content: a command's name and arguments, or the tapped button's id."""

    name: str = ""
    options: list[Option] = []
    custom_id: str = ""


class Tapped(BaseModel):
    """The message whose button was tapped."""

    id: Snowflake


class Interaction(BaseModel):
    """Discord's event for a slash command, a tap on a button, or a ping."""

    id: Snowflake
    type: int
    token: str = Field("", repr=False)
    context: int | None = None
    channel: Channel | None = None
    member: Member | None = None
    user: User | None = None
    message: Tapped | None = None
    data: Data = Data()


def slash_command(name: str, summary: str) -> dict[str, Any]:
    """Returns the JSON that registers a slash command, with one optional text argument."""
    rest = {"type": _TEXT_OPTION, "name": "text", "description": "what follows the command"}
    return {
        "name": name,
        "description": shortened(summary, _LONGEST_DESCRIPTION),
        "options": [rest],
        "contexts": [_IN_A_SERVER, _WITH_THE_BOT],
        "integration_types": [_INSTALLED_IN_A_SERVER],
    }


def take_interaction(
    interaction: Interaction, bot: Bot, deliver: Callable[[Incoming], bool]
) -> dict[str, Any]:
    """Delivers a command or tap, and returns the response that Discord needs within 3 seconds.

    The real reply follows later, as an ordinary message.
    """
    if interaction.type == _PING:
        return {"type": _PONG}
    incoming = _read(interaction, bot)
    if not (incoming and deliver(incoming)):
        return _private_reply("I can't take that from you here, so I did nothing.")
    return {"type": _EDIT_LATER} if incoming.is_tap else _private_reply("Received.")


def _read(interaction: Interaction, bot: Bot) -> Incoming | None:
    """Converts a command or tap to an `Incoming`, or returns None if it must be ignored."""
    sender = interaction.member.user if interaction.member else interaction.user
    data, is_tap = interaction.data, interaction.type == _TAP
    if not (sender and interaction.channel and interaction.type in (_COMMAND, _TAP)):
        return None
    # Two people's direct chat looks just like one with the bot, and must not get approvals.
    if sender.bot or interaction.context == _BETWEEN_OTHERS:
        return None
    command = " ".join([f"/{data.name}", *(option.value for option in data.options)])
    return Incoming(
        id=interaction.id,
        place=interaction.channel.place(bot),
        sender=sender.id,
        sender_name=f"@{sender.username}",
        at=time_of(interaction.id),
        message=interaction.message.id if interaction.message else None,
        text=data.custom_id if is_tap else command.strip(),
        is_tap=is_tap,
        is_addressed=True,
    )


def _private_reply(words: str) -> dict[str, Any]:
    """Returns a response to an interaction that only its sender will see."""
    message = rendered([Span(words)])
    return {"type": _SAY, "data": message | {"flags": message["flags"] | _ONLY_FOR_THE_SENDER}}
