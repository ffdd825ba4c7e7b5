"""Delivers Discord's plain messages to the chat logic, both live ones and missed ones."""

import logging
from collections.abc import Iterator
from typing import Any

from ringback_local.listeners.discord.session import SessionTracker
from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.access.senders import access_of
from ringback_runtime.channels.discord.api import Api
from ringback_runtime.channels.discord.messages import Message, read_message
from ringback_runtime.channels.discord.objects import DIRECT, THREADS, Channel, parse
from ringback_runtime.channels.http import ServiceFailure

log = logging.getLogger(__name__)

_PAGE_SIZE = 100
_MOST_CHANNELS = 1000


class Inbox:
    """Delivers one Discord bot's plain messages, and records how far its direct chats are read."""

    def __init__(self, runner: ListenerRunner, api: Api, tracker: SessionTracker) -> None:
        self._runner = runner
        self._api = api
        self._tracker = tracker
        self._own_id: str = api.call("GET", "/users/@me")["id"]
        self._channels: dict[str, Channel] = {}

    def take(self, data: object) -> None:
        """Delivers one raw message if a person wrote it, and marks a direct message as read."""
        if (message := parse(Message, data)) is None:
            return
        if message.is_from_a_person and (channel := self._channel_of(message)):
            place = channel.place(self._runner.bot)
            self._runner.deliver(read_message(message, place, self._own_id))
        # A stranger's counts too, or it would be fetched and obeyed once they were paired.
        if not message.guild_id and int(message.id) > self._tracker.session.heard_up_to:
            self._tracker.update(heard_up_to=int(message.id))

    def catch_up(self) -> None:
        """Fetches and delivers the messages that paired direct chats got between sessions.

        One read position serves every chat, so their messages are taken together, oldest first.
        """
        paired = access_of(self._runner.context.read(), self._runner.bot.name).paired
        chats = [member.chat for member in paired.values() if member.chat]
        missed = [message for chat in chats for message in self._missed_in(chat)]
        for message in sorted(missed, key=lambda each: int(each["id"])):
            self.take(message)
        self._tracker.update(is_behind=False)

    def _missed_in(self, chat: str) -> Iterator[dict[str, Any]]:
        """Yields the raw messages in a chat that come after the stored read position."""
        query = {"after": self._tracker.session.heard_up_to, "limit": _PAGE_SIZE}
        while page := self._fetch(f"/channels/{chat}/messages", params=query):
            yield from page
            if len(page) < _PAGE_SIZE:
                return
            query["after"] = max(int(message["id"]) for message in page)

    def _channel_of(self, message: Message) -> Channel | None:
        """Returns a message's channel, asking Discord only if it may be a thread not yet seen."""
        id, kind = message.channel_id, message.channel_type
        if kind is None and not message.guild_id:
            kind = DIRECT
        if kind is not None and kind not in THREADS:
            return Channel(id=id, type=kind)
        # A message does not name its thread's parent.
        if id not in self._channels and (described := self._fetch(f"/channels/{id}")):
            if len(self._channels) >= _MOST_CHANNELS:  # Every thread is one.
                self._channels.clear()
            self._channels[id] = Channel.model_validate(described)
        return self._channels.get(id)

    def _fetch(self, path: str, **options: Any) -> Any:
        """Gets a channel's resource, or returns None if the channel is gone or closed to the bot.

        One such channel must not hold up the others.
        """
        try:
            return self._api.call("GET", path, **options)
        except ServiceFailure as failure:
            if failure.outcome != "refused":
                raise
            log.warning("%s: a channel could not be read: %s", self._runner.bot.name, failure)
            return None
