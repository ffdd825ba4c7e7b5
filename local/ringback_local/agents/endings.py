"""Builds the `Ended` messages for the ways in which any agent can be stopped early."""

from datetime import datetime

from ringback_local.agents.protocol import Ended

_LATEST_RESET = 1e10  # In the year 2286. Anything later is not in seconds.

OVER_BUDGET = Ended(how="limit", account="It used up its budget.")
SESSION_MISSING = Ended(how="session_missing", account="Its conversation could not be found.")


def usage_limit(service: str, resets_at: float | None) -> Ended:
    """Returns the ending for a model service's usage limit, with the reset time if known."""
    if not (resets_at and 0 < resets_at < _LATEST_RESET):
        return Ended(how="limit", account=f"It reached {service}'s usage limit.")
    when = datetime.fromtimestamp(resets_at).astimezone()
    account = f"It reached {service}'s usage limit, which resets at {when:%H:%M} on {when:%A}."
    return Ended(how="limit", account=account, resets_at=resets_at)


def signed_out(service: str) -> Ended:
    """Returns the ending for a model service that refused the sign-in or key."""
    account = f"{service} refused its sign-in or key, which you can renew on your computer."
    return Ended(how="limit", account=account)


def overloaded(service: str) -> Ended:
    """Returns the ending for a model service that is down or overloaded."""
    return Ended(how="limit", account=f"{service}'s service is down or overloaded.")


def error(agent: str, problem: str) -> Ended:
    """Returns a failed ending that quotes the agent's problem on one line."""
    account = f"{agent} stopped with an error: {' '.join(problem.split())}"
    return Ended(how="failed", account=account)


def of_status(service: str, status: int, resets_at: float | None = None) -> Ended | None:
    """Returns the ending for an HTTP status after which work can be resumed, or else None."""
    if status == 429:
        return usage_limit(service, resets_at)
    if status == 401:
        return signed_out(service)
    return overloaded(service) if status >= 500 else None
