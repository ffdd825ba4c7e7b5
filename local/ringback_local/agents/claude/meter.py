"""Reports what Claude Code spends as it goes, so that a run that is killed is still counted.

Claude Code gives a cost only when a turn ends. Until then each reply is priced here from its
tokens, and the turn's own figure then replaces those estimates.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ringback_local.agents.connection import Json
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.models import Tokens, cost_of
from ringback_local.agents.protocol import Spent, Usage
from ringback_runtime.tasks.progress import Window

_COUNTS = (
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "output_tokens",
)
_WINDOW_MINUTES = {"five_hour": 5 * 60, "seven_day": 7 * 24 * 60}
_NONE = Tokens(0, 0, 0, 0)


class Meter:
    """Turns Claude Code's streamed replies and results into `Spent` messages."""

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._session_usd = io.start.session_usd
        self._replies: dict[str | None, tuple[str, Tokens]] = {}
        """The model and tokens so far of the latest reply, in each of the agent's conversations."""
        self._turn_tokens, self._turn_usd = 0, 0.0

    def note_event(self, streamed: Json) -> None:
        """Reports a reply's input as it starts, and its output as it ends."""
        conversation = streamed.get("parent_tool_use_id")
        match streamed["event"]:
            case {"type": "message_start", "message": {"model": model, "usage": usage}}:
                before = _NONE
            case {"type": "message_delta", "usage": usage} if conversation in self._replies:
                model, before = self._replies[conversation]
            case _:
                return
        now = Tokens(*map(max, before, _tokens(usage)))
        self._replies[conversation] = model, now
        if now != before:
            tokens, usd = sum(now) - sum(before), cost_of(model, now) - cost_of(model, before)
            self._turn_tokens, self._turn_usd = self._turn_tokens + tokens, self._turn_usd + usd
            self._io.send(Spent(tokens=tokens, usd=usd))

    def note_result(self, result: Json) -> None:
        """Reports the difference between what a turn really used and what was estimated.

        The result's cost is for the whole session, less any turn that was killed. Its tokens are
        for this turn.
        """
        total = result.get("total_cost_usd") or 0
        usd = total - self._session_usd - self._turn_usd if total > self._session_usd else 0
        tokens = max(sum(_tokens(result.get("usage") or {})) - self._turn_tokens, 0)
        self._session_usd = total or self._session_usd
        self._turn_tokens, self._turn_usd = 0, 0
        self._io.send(Spent(tokens=tokens, usd=usd, session_usd=self._session_usd))

    def note_limits(self, limits: Json) -> None:
        """Reports how much of a subscription is used. An older program gives one window."""
        given = {limits.get("rateLimitType"): limits} | (limits.get("unifiedWindows") or {})
        with suppress(KeyError, TypeError, ValueError):
            windows = [
                Window(minutes=minutes, percent=round(100 * used), resets_at=window.get("resetsAt"))
                for name, minutes in _WINDOW_MINUTES.items()
                if (window := given.get(name)) and (used := window.get("utilization")) is not None
            ]
            if windows:
                self._io.send(Usage(windows=windows))


def _tokens(usage: Mapping[str, Any]) -> Tokens:
    return Tokens(*(usage.get(name) or 0 for name in _COUNTS))
