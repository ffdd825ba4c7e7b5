"""Fetches missed direct messages, because Slack drops the events that nobody was there to take."""

import math

from ringback_handlers.chat.slack import take_event
from ringback_local.listeners.runner import ListenerRunner
from ringback_runtime.access.senders import direct_chats
from ringback_runtime.channels.bot_state import remember, saved_state
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.slack.history import written_since

# Less than the time for which `dedupe` keeps an event's id, so that none is obeyed twice.
_FURTHEST_BACK_SECONDS = 47 * 3600
_OVERLAP_SECONDS = 300  # Slack's clock is not ours.
_RETRY_SECONDS = 30


class CatchUp:
    """Delivers missed direct messages when a connection begins, and again each `every` seconds."""

    def __init__(self, runner: ListenerRunner, how: str, every: float = math.inf) -> None:
        self._every = every
        self._runner = runner
        self._how = how
        self._due_at = 0.0

    def run_if_due(self) -> None:
        """Delivers missed messages if it is time to, and reports that the listener is healthy.

        A failure is noted in that report and retried later. Only a refused token is raised.
        """
        runner = self._runner
        if (now := runner.context.clock.time()) < self._due_at:
            return
        try:
            self._catch_up(now)
        except ServiceFailure as failure:
            if failure.outcome == "unauthorised":
                raise
            self._due_at = now + max(failure.retry_after, _RETRY_SECONDS)
            runner.report_listening(f"{self._how}, but not yet caught up: {failure}")
        else:
            self._due_at = now + self._every
            runner.report_listening(self._how)

    def _catch_up(self, now: float) -> None:
        """Delivers each direct chat's messages since the stored time, and moves that time on."""
        runner, bot, view = self._runner, self._runner.bot, self._runner.context.read()
        since = max(float(saved_state(view, bot)["caught_up_to"]), now - _FURTHEST_BACK_SECONDS)
        for chat in [place.chat for place in direct_chats(view) if place.bot == bot.name]:
            for event in written_since(bot, chat, since):
                take_event(runner.context, bot, event, runner.deliver)
        reached = str(max(since, now - _OVERLAP_SECONDS))
        runner.context.transact(lambda tx: remember(tx, bot, caught_up_to=reached))
