"""A plugin that reports this month's spend. One source that fails does not hide the others."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from ringback_local.machine.extras import require_extra
from ringback_local.tools import tool
from ringback_local.tools.plugins.schema import Billing
from ringback_runtime.channels.twilio import spent_this_month
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.interface import Unavailable

_AWS_FRESH_SECONDS = 6 * 3600  # Each request costs a cent, and a caller needs no PIN.


@tool(needs_pin=False, only_reads=True)
def check_billing(settings: dict[str, Any]) -> str:
    """Says what the owner has spent this month on Ringback's agents, on Twilio and on AWS."""
    supplied = settings.pop("supplied")
    own = Billing.model_validate(settings)
    agents = f"{supplied['usd_this_month']:.2f} USD this month, {supplied['usd_today']:.2f} today"
    if tokens := supplied["unpriced_tokens"]:
        agents += f", and {tokens / 1e6:.1f} million tokens that came with no price"
    lines = [f"Ringback's agents: {agents}."]
    if supplied["twilio"]:
        lines.append(_line("Twilio", lambda: _twilio(Settings(**supplied["twilio"]))))
    if own.aws or own.aws_profile:
        os.environ.update(supplied["aws_variables"])
        lines.append(_line("AWS", lambda: _aws(own.aws_profile, Path(supplied["aws_cache"]))))
    return "\n".join(lines)


def _line(source: str, look: Callable[[], str]) -> str:
    """Returns a sentence with one source's spend, as `look` gives it, or why that is not known."""
    try:
        return f"{source}: {look()} this month."
    except (RingbackError, Unavailable) as error:
        return f"{source}: not known, because {error}."


def _twilio(settings: Settings) -> str:
    """Returns this month's spend on Twilio, as an amount and a currency."""
    amount, currency = spent_this_month(settings)
    return f"{amount:.2f} {currency.upper()}"


def _aws(profile: str | None, cache: Path) -> str:
    """Returns this month's spend on AWS, from the cache file if that is recent enough."""
    today = datetime.now(UTC).date()
    asked = f"{today:%Y-%m} {profile}"
    if cache.exists() and time.time() - cache.stat().st_mtime < _AWS_FRESH_SECONDS:
        was_asked, _, answer = cache.read_text().partition("\n")
        if was_asked == asked:
            return answer
    period = {"Start": str(today.replace(day=1)), "End": str(today + timedelta(days=1))}
    answer = _ask_cost_explorer(profile, period)
    replace_file(cache, f"{asked}\n{answer}")
    return answer


def _ask_cost_explorer(profile: str | None, period: dict[str, str]) -> str:
    """Asks AWS Cost Explorer for the cost of a period, as an amount and a currency."""
    require_extra("aws")
    import boto3

    from ringback_infra.aws import Aws

    def client(*given: Any, **options: Any) -> Any:
        session = boto3.Session(profile_name=profile, region_name="us-east-1")
        return session.client(*given, **options)

    asking = {"TimePeriod": period, "Granularity": "MONTHLY", "Metrics": ["UnblendedCost"]}
    months = Aws(client, attempts=1).call("ce", "GetCostAndUsage", **asking)["ResultsByTime"]
    cost = months[0]["Total"]["UnblendedCost"]
    return f"{float(cost['Amount']):.2f} {cost['Unit']}"
