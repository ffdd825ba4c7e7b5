"""Counts the tokens and money that agents have used, by day, project and agent."""

from datetime import date
from itertools import takewhile

from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task


class Spend(Record):
    """The tokens and money that one agent used in one project on one day."""

    kind = "spend"

    day: date
    project: str
    agent: str
    tokens: int = 0
    usd: float | None = None
    """The cost in dollars, or None if the agent gives no price."""

    def listings(self) -> dict[str, float]:
        return {"all": self.day.toordinal()}


def spent_since(tx: Transaction, first: date) -> list[Spend]:
    """Returns the spending records from the day `first` onwards, newest first."""
    return list(takewhile(lambda row: row.day >= first, tx.scan(Spend, "all", descending=True)))


def record_spend(
    tx: Transaction,
    key: str,
    day: date,
    tokens: int,
    usd: float | None,
    session_usd: float | None = None,
    agent: str | None = None,
) -> None:
    """Adds tokens and cost to the day's total, and to the task with this key.

    This needs no claim: what a cancelled run used was still used. So it may come from an
    `agent` that has since handed the task over.
    """
    task = tx.require(Task, key)
    agent = agent or task.agent
    row = f"{day}/{agent}/{task.project}"
    spend = tx.get(Spend, row) or Spend(key=row, day=day, project=task.project, agent=agent)
    spend.tokens += tokens
    if usd is not None:
        spend.usd = (spend.usd or 0) + usd
        task.cost_usd += usd
    if session_usd is not None and agent == task.agent:
        task.session_usd = session_usd
    if task.effort:
        task.effort.usd += usd or 0
        task.effort.tokens += tokens if usd is None else 0
    tx.put(task)
    tx.put(spend)
