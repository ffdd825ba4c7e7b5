"""Turns what a program says that it has used into `Spent`."""

from acp.schema import Usage, UsageUpdate

from ringback_local.agents.driver_io import Link
from ringback_local.agents.protocol import Spent


class Meter:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._session_usd = link.start.session_usd
        self._turn_tokens = 0

    @property
    def is_over_budget(self) -> bool:
        """The worker watches the budget in tokens."""
        start = self._link.start
        return self._session_usd - start.session_usd >= start.budget_usd

    def note_reply(self, update: UsageUpdate) -> None:
        """The context's size is what one request to the model used. The cost is the session's."""
        cost = update.cost.amount if update.cost and update.cost.currency == "USD" else 0
        self._turn_tokens += update.used
        self._spend(update.used, max(self._session_usd, cost))

    def note_turn(self, usage: Usage | None) -> None:
        uncounted = (usage.total_tokens if usage else 0) - self._turn_tokens
        self._turn_tokens = 0
        if uncounted > 0:
            self._spend(uncounted, self._session_usd)

    def _spend(self, tokens: int, session_usd: float) -> None:
        # A price of nothing, as under a subscription, would leave the run with no budget at all.
        usd = session_usd - self._session_usd if session_usd else None
        self._session_usd = session_usd
        self._link.send(Spent(tokens=tokens, usd=usd))
