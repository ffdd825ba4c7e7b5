"""Builds the `Ended` messages for the ways in which any agent can be stopped early."""

import errno
import os
import re
from datetime import datetime

from ringback_local.agents.protocol import Ended

_LATEST_RESET = 1e10  # In the year 2286. Anything later is not in seconds.
_FULL_DISK = (
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT)),
    "Out of diskspace",  # git
    "database or disk is full",  # SQLite
)
_NO_CREDIT = re.compile(
    r"credit balance is too low|specified (workspace )?API usage limit"
    r"|insufficient.(quota|credit|balance|funds)|exceeded your current quota|quota exceeded. check",
    re.IGNORECASE,
)

_NO_SUCH_MODEL = re.compile(
    r"\bmodel\b.{0,100}(not.found|not exist|not supported)|(unknown|invalid|such).model", re.I
)

OVER_BUDGET = Ended(how="limit", account="It used up its budget.")
DISK_FULL = Ended(how="cut", account="Its machine's disk was full.")
SESSION_MISSING = Ended(how="session_missing", account="Its conversation could not be found.")


def tells_of_full_disk(problem: str) -> bool:
    """Returns whether an error's words, from whatever program, put it down to a full disk."""
    return any(words in problem for words in _FULL_DISK)


def refuses_model(ended: Ended, model: str) -> bool:
    """Returns whether a run failed because its service or program would not use this model."""
    is_named = re.search(rf"\bmodel\b.{{0,30}}{re.escape(model)}", ended.account, re.IGNORECASE)
    return ended.how == "failed" and bool(is_named or _NO_SUCH_MODEL.search(ended.account))


def is_usage_limit(account: str) -> bool:
    """Returns whether an outage's account puts it down to a limit on usage or spending."""
    return "usage limit" in account or "spending limit" in account


def usage_limit(service: str, resets_at: float | None) -> Ended:
    """Returns the ending for a model service's usage limit, with the reset time if known."""
    if not (resets_at and 0 < resets_at < _LATEST_RESET):
        return Ended(how="outage", account=f"It reached {service}'s usage limit.")
    when = datetime.fromtimestamp(resets_at).astimezone()
    account = f"It reached {service}'s usage limit, which resets at {when:%H:%M} on {when:%A}."
    return Ended(how="outage", account=account, resets_at=resets_at)


def signed_out(service: str) -> Ended:
    """Returns the ending for a model service that refused the sign-in or key."""
    account = f"{service} refused its sign-in or key, which you can renew on your computer."
    return Ended(how="outage", account=account)


def overloaded(service: str) -> Ended:
    """Returns the ending for a model service that is down, overloaded or out of reach."""
    return Ended(how="outage", account=f"{service}'s service is down, overloaded or out of reach.")


def crashed(agent: str) -> Ended:
    """Returns the ending for an agent's program that a signal ended."""
    return Ended(how="cut", account=f"{agent} crashed or was killed.")


def error(agent: str, problem: str) -> Ended:
    """Returns a failed ending that quotes the agent's problem on one line."""
    account = f"{agent} stopped with an error: {' '.join(problem.split())}"
    return Ended(how="failed", account=account)


def of_status(
    service: str, status: int, problem: str, resets_at: float | None = None
) -> Ended | None:
    """Returns the ending for a model's error that will pass, or else None.

    Services agree on no status for a lack of credit, so the `problem`'s words are read too.
    """
    if status == 402 or _NO_CREDIT.search(problem):
        account = f"Your account with {service} has no credit left, or is at its spending limit."
        return Ended(how="outage", account=account)
    if status == 429:
        return usage_limit(service, resets_at)
    if status == 401:
        return signed_out(service)
    return overloaded(service) if status >= 500 or status == 408 else None
