"""Serves what agents have spent lately, for the page's chart."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from ringback_handlers.page.request import Operations, PageRequest
from ringback_runtime.settings.hours import zone_of
from ringback_runtime.tasks.spend import Spend, spent_since

_DAYS = 30


def show_spend(page: PageRequest) -> dict[str, Any]:
    """Returns the last 30 days' tokens and cost, by day and by project and agent."""
    view = page.read()
    latest = next(view.scan(Spend, "all", descending=True), None)
    today = datetime.fromtimestamp(view.now, zone_of(view.settings.time_zone)).date()
    last = max(today, latest.day) if latest else today  # A machine's day may be ahead of ours.
    days = [last - timedelta(back) for back in reversed(range(_DAYS))]
    rows = spent_since(view, days[0])
    uses = sorted({(row.project, row.agent) for row in rows})
    return {
        "days": [{"day": str(day), **_total(r for r in rows if r.day == day)} for day in days],
        "uses": [
            {"name": ", ".join(use), **_total(r for r in rows if (r.project, r.agent) == use)}
            for use in uses
        ],
    }


def _total(spends: Iterable[Spend]) -> dict[str, float | None]:
    """Sums the tokens and dollars spent. The dollars are None if no price was reported."""
    rows = list(spends)
    prices = [row.usd for row in rows if row.usd is not None]
    return {"tokens": sum(row.tokens for row in rows), "usd": sum(prices) if prices else None}


OPERATIONS: Operations = {"spend": show_spend}
