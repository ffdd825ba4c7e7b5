"""Fetches what Discord keeps of a chat: its channel, its threads and their messages."""

import logging
from collections.abc import Iterator
from typing import Any

from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.access.origin import Place
from ringback_runtime.channels.discord.api import Api
from ringback_runtime.channels.discord.messages import Message
from ringback_runtime.channels.discord.objects import (
    DIRECT,
    THREADS,
    Channel,
    first_id_at,
    parse,
    time_of,
)
from ringback_runtime.channels.http import ServiceFailure

log = logging.getLogger(__name__)

_PAGE = {"limit": 100}
_MOST_CHANNELS = 1000
_EDITS_SOUGHT_SECONDS = 24 * 3600
_LONGEST_WAIT_SECONDS = 60
_TEXT, _NEWS, _FORUMS = 0, 5, (15, 16)


class Unreadable(Exception):
    """Discord keeps a channel from the bot. The message says why, for the owner."""


class History:
    """Reads channels and past messages for one bot."""

    def __init__(self, runner: ListenerRunner, api: Api) -> None:
        self._runner = runner
        self._api = api
        self._channels: dict[str, Channel] = {}

    def around(self, chat: Place, position: int) -> Iterator[Message]:
        """Yields a chat's messages after a read position, and those of the day before it.

        The earlier ones may have been edited since. A group's threads are included.
        """
        floor = first_id_at(time_of(str(position)) - _EDITS_SOUGHT_SECONDS)
        channel = Channel.model_validate(self._fetch(f"/channels/{chat.chat}"))
        if channel.type not in _FORUMS:  # A forum has nothing but threads.
            yield from self._messages_in(channel, floor)
        if channel.type in (_TEXT, _NEWS, *_FORUMS):
            for thread in self._threads_of(channel):
                yield from self._messages_in(thread, floor)

    def channel_of(self, message: Message) -> Channel | None:
        """Returns a message's channel, asking Discord only if it may be a thread not yet seen.

        It returns None for one that is closed to the bot, which must not hold up the others.
        """
        id, kind = message.channel_id, message.channel_type
        if kind is None and not message.guild_id:
            kind = DIRECT
        if kind is not None and kind not in THREADS:
            return Channel(id=id, type=kind)
        if id not in self._channels:  # A message does not name its thread's parent.
            if len(self._channels) >= _MOST_CHANNELS:  # Every thread is one.
                self._channels.clear()
            try:
                self._channels[id] = Channel.model_validate(self._fetch(f"/channels/{id}"))
            except Unreadable as problem:
                log.warning("%s: a channel could not be read: %s", self._runner.bot.name, problem)
        return self._channels.get(id)

    def _threads_of(self, channel: Channel) -> list[Channel]:
        """Returns a channel's active threads, and the latest of those that have been archived."""
        own = f"/channels/{channel.id}"
        lists = [
            self._fetch(f"/guilds/{channel.guild_id}/threads/active"),
            self._fetch(f"{own}/threads/archived/public", params=_PAGE),
        ]
        if channel.type == _TEXT:
            lists.append(self._fetch(f"{own}/users/@me/threads/archived/private", params=_PAGE))
        threads = (Channel.model_validate(thread) for each in lists for thread in each["threads"])
        return [thread for thread in threads if thread.parent_id == channel.id]

    def _messages_in(self, channel: Channel, floor: int) -> Iterator[Message]:
        """Yields a channel's messages, newest first, until their ids are below `floor`."""
        if int(channel.last_message_id or 0) < floor:
            return
        # Only the Gateway says which server, and what kind of channel, a message is in.
        where = {"guild_id": channel.guild_id, "channel_type": channel.type}
        path = f"/channels/{channel.id}/messages"
        page = self._fetch(path, params=_PAGE)
        if not page and channel.type != DIRECT and channel.type not in THREADS:
            raise Unreadable("Discord shows me none, so I may lack Read Message History there")
        while page:
            yield from filter(None, (parse(Message, each | where) for each in page))
            oldest = min(int(each["id"]) for each in page)
            if len(page) < _PAGE["limit"] or oldest < floor:
                return
            page = self._fetch(path, params=_PAGE | {"before": oldest})

    def _fetch(self, path: str, **options: Any) -> Any:
        """Gets a resource, waiting out a short rate limit, which starting over would meet again."""
        while True:
            try:
                return self._api.call("GET", path, **options)
            except ServiceFailure as failure:
                if failure.outcome == "refused":
                    raise Unreadable(str(failure)) from None
                is_short = 0 < failure.retry_after <= _LONGEST_WAIT_SECONDS
                if not (is_short and self._runner.pause(failure.retry_after)):
                    raise
