"""Limits the dollars and model requests that one run of the built-in agent may use."""

from collections.abc import Callable

from ringback_local.agents import endings
from ringback_local.agents.models import Tokens, cost_of
from ringback_local.agents.protocol import Ended, Spent

MOST_STEPS = 200


class StoppedShort(Exception):
    """Raised to stop the agent early. `ended` is the message that says why."""

    def __init__(self, ended: Ended) -> None:
        self.ended = ended


class Budget:
    """The dollars and model requests left to a run, shared by an agent and all its children."""

    def __init__(self, usd: float, report: Callable[[Spent], None]) -> None:
        self._usd_left = usd
        self._steps_left = MOST_STEPS
        self._report = report

    def take_step(self) -> None:
        """Counts a request that is about to go to the model, or raises if the budget is spent."""
        if self._usd_left <= 0:
            raise StoppedShort(endings.OVER_BUDGET)
        if self._steps_left <= 0:
            raise StoppedShort(Ended(how="limit", account=f"It used up its {MOST_STEPS} steps."))
        self._steps_left -= 1

    def charge(self, model: str, tokens: Tokens) -> None:
        """Subtracts the cost of these tokens, and reports it to the worker."""
        usd = cost_of(model, tokens)
        self._usd_left -= usd
        self._report(Spent(tokens=sum(tokens), usd=usd))
