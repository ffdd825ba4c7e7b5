"""Fetches missed messages and edits, because Slack drops the events that nobody takes."""

import re
from collections.abc import Iterator

from ringback_handlers.chat.slack import take_message
from ringback_local.listeners.gaps import chats_of, tell_of_gap
from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.access.origin import Origin, Place
from ringback_runtime.access.senders import access_of, caller_for
from ringback_runtime.channels.bot_state import remember, saved_state
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.slack.events import read_edit, read_written
from ringback_runtime.channels.slack.history import History
from ringback_runtime.chat.dedupe import REDELIVERY_SECONDS
from ringback_runtime.chat.dialogue import Focus
from ringback_runtime.delivery.posts import Link, link_key
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

# Less than the time for which `dedupe` keeps an event's id, so that none is obeyed twice.
_FURTHEST_BACK_SECONDS = REDELIVERY_SECONDS - 3600
_OVERLAP_SECONDS = 300  # Slack's clock is not ours.
_RECHECK_SECONDS = 300  # Nothing tells us that the tunnel was down.
_ABSENCE_SECONDS = _OVERLAP_SECONDS + 2 * _RECHECK_SECONDS
_RETRY_SECONDS = 30
# Slack lists only the heads of threads, and an old head may have a new reply.
_PAGES_AFTER_ABSENCE = 25
_THREADS_RECHECK_SECONDS = 3600
_KEYS_AT_ONCE = 500
_TOO_LONG = "I was away, and cannot find replies in very old threads that I have not worked in"

Gap = tuple[float, float, str]
"""The start and end of a period whose messages may have been missed, and the reason."""


class CatchUp:
    """Delivers missed messages when a connection begins, and again every few minutes."""

    def __init__(self, runner: ListenerRunner, how: str) -> None:
        self._runner = runner
        self._how = how
        self._due_at = 0.0
        self._has_caught_up = False
        self._unfinished: History | None = None

    def run_if_due(self) -> None:
        """Delivers missed messages if it is time to, and reports that the listener is healthy.

        A failure is noted in that report and retried later. Only a refused token is raised.
        """
        runner = self._runner
        if (now := runner.context.clock.time()) < self._due_at:
            return
        history = self._unfinished or History(runner.bot, now)
        self._unfinished = None
        try:
            self._catch_up(history, now)
        except ServiceFailure as failure:
            if failure.outcome == "unauthorised":
                raise
            self._unfinished = history if history.has_pages else None
            self._due_at = now + max(failure.retry_after, _RETRY_SECONDS)
            runner.report_listening(f"{self._how}, but not yet caught up: {failure}")
        else:
            self._has_caught_up = True
            self._due_at = history.as_of + _RECHECK_SECONDS
            runner.report_listening(self._how)

    def _catch_up(self, history: History, now: float) -> None:
        """Delivers each chat's messages since the stored time, and moves that time on.

        Old threads cost more to read. So they are read only when a connection begins, and hourly if
        no connection would show that events had stopped, and they have a stored time of their own.
        """
        bot, view = self._runner.bot, self._runner.context.read()
        saved = saved_state(view, bot)
        reached = float(saved["caught_up_to"])
        in_threads = float(saved.get("threads_caught_up_to", reached))
        reads_threads = (
            not self._has_caught_up
            or now - reached > _ABSENCE_SECONDS
            or now - in_threads > _THREADS_RECHECK_SECONDS
        )
        gaps = {}
        for chat, earliest in chats_of(view, bot).items():
            heads = _threads_in(view, bot, chat) if reads_threads else set()
            since, replies_since = max(reached, earliest), max(in_threads, earliest)
            gaps[chat] = self._catch_up_in(chat, history, since, now, heads, replies_since)

        def finish(tx: Transaction) -> None:
            until = str(max(reached, history.as_of - _OVERLAP_SECONDS))
            has_all = reads_threads or bot.holds_connection
            threads_until = until if has_all else str(in_threads)
            remember(tx, bot, caught_up_to=until, threads_caught_up_to=threads_until)
            for chat, gap in gaps.items():
                if gap:
                    tell_of_gap(tx, bot, *gap, chat=chat)

        if not self._runner.closed.is_set():
            self._runner.context.transact(finish)

    def _catch_up_in(
        self,
        chat: Place,
        history: History,
        since: float,
        now: float,
        heads: set[str],
        replies_since: float,
    ) -> Gap | None:
        """Delivers one chat's messages and edits since a time, and returns any gap that remains.

        Those in the threads under `heads` are delivered from `replies_since`, which may be earlier.
        """
        runner, bot, view = self._runner, self._runner.bot, self._runner.context.read()
        own_id, was_absent = saved_state(view, bot)["own_id"], now - since > _ABSENCE_SECONDS
        try:
            pages = _PAGES_AFTER_ABSENCE if was_absent else 1
            found = history.of(chat, replies_since if heads else since, pages, heads)
        except ServiceFailure as failure:
            if failure.outcome != "refused":
                raise
            return (since, now, str(failure)) if was_absent else None
        read = (reader(each, bot, own_id) for each in found for reader in (read_written, read_edit))
        missed = [
            each
            for each in read
            if each and each.at >= (replies_since if each.place.thread in heads else since)
        ]
        floor = now - _FURTHEST_BACK_SECONDS
        gap = (since, now, _TOO_LONG) if was_absent and chat in history.too_long else None
        # An edit's time is in whole seconds, so it can seem to come before its message.
        for incoming in sorted(missed, key=lambda each: (each.is_edit, each.at)):
            if incoming.at >= floor:
                take_message(runner.context, bot, incoming, runner.deliver)
            elif _is_for_the_bot(view, incoming):
                gap = (
                    min(since, incoming.at),
                    floor,
                    "I was away for days, and do not act on what is that old",
                )
        return gap


def _threads_in(view: Transaction, bot: Bot, chat: Place) -> set[str]:
    """Returns the heads of the threads that the bot has worked in, and its own messages' ids."""
    threads = _keys_under(view, Focus, chat.key)
    messages = _keys_under(view, Link, link_key(bot.account, chat, ""))
    return {each for each in (*threads, *messages) if re.fullmatch(r"[0-9]+\.[0-9]+", each)}


def _keys_under(view: Transaction, kind: type[Record], prefix: str) -> Iterator[str]:
    """Yields what follows the prefix in each key of a kind that starts with it."""
    after = prefix
    while keys := view.keys(kind, limit=_KEYS_AT_ONCE, after=after):
        yield from (each.removeprefix(prefix) for each in keys if each.startswith(prefix))
        if not (after := keys[-1]).startswith(prefix):
            return


def _is_for_the_bot(view: Transaction, incoming: Incoming) -> bool:
    """Returns whether a message's sender is admitted, and it has any mention that is needed."""
    place = incoming.place
    group = access_of(view, place.bot).groups.get(place.chat)
    if group and group.needs_mention and not incoming.is_addressed:
        return False
    origin = Origin(place=place, sender=incoming.sender, at=incoming.at)
    return caller_for(view, origin) is not None
