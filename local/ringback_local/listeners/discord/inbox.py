"""Delivers Discord's plain messages and their edits to the chat logic, live or once missed."""

from functools import partial

from ringback_local.listeners.discord.history import History, Unreadable
from ringback_local.listeners.discord.session import SessionTracker
from ringback_local.listeners.gaps import chats_of, tell_of_gap
from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.access.origin import Place
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.channels.discord.api import Api
from ringback_runtime.channels.discord.messages import Message, read_message
from ringback_runtime.channels.discord.objects import first_id_at, parse, time_of
from ringback_runtime.chat.dedupe import REDELIVERY_SECONDS
from ringback_runtime.store.transaction import Transaction


class Inbox:
    """Delivers one Discord bot's plain messages, and records how far its chats are read."""

    def __init__(self, runner: ListenerRunner, api: Api, tracker: SessionTracker) -> None:
        self._runner = runner
        self._tracker = tracker
        self._history = History(runner, api)
        self._own_id: str = api.call("GET", "/users/@me")["id"]

    def take(self, data: object) -> None:
        """Delivers one raw message if a person wrote it, and marks it as read."""
        if message := parse(Message, data):
            self._take_message(message)

    def take_update(self, data: object) -> None:
        """Delivers the edit in a raw message that has changed, if it has a recent one.

        A link's preview or a pin is a change too, and comes with the time of any earlier edit.
        """
        remembered_from = self._runner.context.clock.time() - REDELIVERY_SECONDS
        if (message := parse(Message, data)) and message.edited_at > remembered_from:
            self._take_edit(message)

    def catch_up(self) -> None:
        """Fetches and delivers what was written or edited in the bot's chats between sessions.

        Chats share their read positions, so all that they missed is taken together, oldest first.
        """
        runner, missed, unread = self._runner, [], {}
        for chat, earliest in chats_of(runner.context.read(), runner.bot).items():
            after = max(self._tracker.position(chat.is_group), first_id_at(earliest))
            try:
                for message in self._history.around(chat, after):
                    if (written := int(message.id)) > after:
                        missed.append((written, partial(self._take_message, message)))
                    if (edited := first_id_at(message.edited_at)) > after:
                        missed.append((max(written, edited), partial(self._take_edit, message)))
            except Unreadable as problem:
                unread[chat] = time_of(str(after)), str(problem)
        for _, take in sorted(missed, key=lambda each: each[0]):
            take()
        runner.context.transact(lambda tx: self._tell_of(tx, unread))
        self._tracker.update(is_behind=False)

    def _tell_of(self, tx: Transaction, unread: dict[Place, tuple[float, str]]) -> None:
        """Tells the owner of each chat that could not be read, since when, and why."""
        for chat, (since, why) in unread.items():
            tell_of_gap(tx, self._runner.bot, since, tx.now, why, chat=chat)

    def _take_message(self, message: Message) -> None:
        if incoming := self._read(message):
            self._runner.deliver(incoming)
        # A stranger's counts too, or it would be fetched and obeyed once they were paired.
        self._tracker.advance(bool(message.guild_id), int(message.id))

    def _take_edit(self, message: Message) -> None:
        if incoming := self._read(message):
            self._runner.deliver(incoming.as_edit(message.edited_at))
            self._tracker.advance(bool(message.guild_id), first_id_at(message.edited_at))

    def _read(self, message: Message) -> Incoming | None:
        """Converts a message, or returns None unless a person wrote it in a readable channel."""
        if message.is_from_a_person and (channel := self._history.channel_of(message)):
            return read_message(message, channel.place(self._runner.bot), self._own_id)
        return None
