"""Fetches missed messages and edits, because Slack drops the events that nobody takes."""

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
from ringback_runtime.store.transaction import Transaction

# Less than the time for which `dedupe` keeps an event's id, so that none is obeyed twice.
_FURTHEST_BACK_SECONDS = REDELIVERY_SECONDS - 3600
_OVERLAP_SECONDS = 300  # Slack's clock is not ours.
_RECHECK_SECONDS = 300  # Nothing tells us that the tunnel was down.
_ABSENCE_SECONDS = _OVERLAP_SECONDS + 2 * _RECHECK_SECONDS
_RETRY_SECONDS = 30
# Slack lists only the heads of threads, and an old head may have a new reply.
_PAGES_AFTER_ABSENCE = 5

Gap = tuple[float, float, str]
"""The start and end of a period whose messages may have been missed, and the reason."""


class CatchUp:
    """Delivers missed messages when a connection begins, and again every few minutes."""

    def __init__(self, runner: ListenerRunner, how: str) -> None:
        self._runner = runner
        self._how = how
        self._due_at = 0.0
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
            self._due_at = history.as_of + _RECHECK_SECONDS
            runner.report_listening(self._how)

    def _catch_up(self, history: History, now: float) -> None:
        """Delivers each chat's messages since the stored time, and moves that time on."""
        bot, view = self._runner.bot, self._runner.context.read()
        reached = float(saved_state(view, bot)["caught_up_to"])
        gaps = {
            chat: self._catch_up_in(chat, history, max(reached, earliest), now)
            for chat, earliest in chats_of(view, bot).items()
        }

        def finish(tx: Transaction) -> None:
            remember(tx, bot, caught_up_to=str(max(reached, history.as_of - _OVERLAP_SECONDS)))
            for chat, gap in gaps.items():
                if gap:
                    tell_of_gap(tx, bot, *gap, chat=chat)

        if not self._runner.closed.is_set():
            self._runner.context.transact(finish)

    def _catch_up_in(self, chat: Place, history: History, since: float, now: float) -> Gap | None:
        """Delivers one chat's messages and edits since a time, and returns any gap that remains."""
        runner, bot, view = self._runner, self._runner.bot, self._runner.context.read()
        own_id, was_absent = saved_state(view, bot)["own_id"], now - since > _ABSENCE_SECONDS
        try:
            found = history.of(chat, since, _PAGES_AFTER_ABSENCE if was_absent else 1)
        except ServiceFailure as failure:
            if failure.outcome != "refused":
                raise
            return (since, now, str(failure)) if was_absent else None
        read = (reader(each, bot, own_id) for each in found for reader in (read_written, read_edit))
        missed = [each for each in read if each and each.at >= since]
        floor, gap = now - _FURTHEST_BACK_SECONDS, None
        # An edit's time is in whole seconds, so it can seem to come before its message.
        for incoming in sorted(missed, key=lambda each: (each.is_edit, each.at)):
            if incoming.at >= floor:
                take_message(runner.context, bot, incoming, runner.deliver)
            elif _is_for_the_bot(view, incoming):
                gap = since, floor, "I was away for days, and do not act on what is that old"
        return gap


def _is_for_the_bot(view: Transaction, incoming: Incoming) -> bool:
    """Returns whether a message's sender is admitted, and it has any mention that is needed."""
    place = incoming.place
    group = access_of(view, place.bot).groups.get(place.chat)
    if group and group.needs_mention and not incoming.is_addressed:
        return False
    origin = Origin(place=place, sender=incoming.sender, at=incoming.at)
    return caller_for(view, origin) is not None
