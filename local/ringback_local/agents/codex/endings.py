"""Puts the way that Codex stopped short into one plain sentence."""

import json
import re
from contextlib import suppress

from ringback_local.agents import endings
from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.protocol import Ended

NOT_SIGNED_IN = Ended(
    how="limit", account="Codex has no sign-in or key, which you can give it on your computer."
)

_SERVICE = "OpenAI"
_STATUSES = {
    "usageLimitExceeded": 429,
    "rateLimitExceeded": 429,
    "unauthorized": 401,
    "serverOverloaded": 503,
    "internalServerError": 500,
}


def of_turn(turn: Json, limits: Json) -> Ended | None:
    if turn["status"] == "completed":
        return None
    error = turn.get("error") or {"message": f"its turn ended as {turn['status']}"}
    status, resets_at = _status(error.get("codexErrorInfo")), _reset_time(limits)
    if (
        status == 429
        and not resets_at
        and (when := re.search(r"again at (.+?)\.?$", error["message"]))
    ):
        account = f"It reached {_SERVICE}'s usage limit, which resets at {when[1]}."
        return Ended(how="limit", account=account)
    return endings.of_status(_SERVICE, status, resets_at) or of_problem(error["message"])


def of_problem(problem: str) -> Ended:
    with suppress(ValueError, KeyError, TypeError, RecursionError):  # It may be the API's reply.
        problem = str(json.loads(problem)["error"]["message"])
    return endings.error("Codex", problem)


def _status(kind: str | Json | None) -> int:
    if not isinstance(kind, dict):
        return _STATUSES.get(kind or "", 0)
    statuses = [each["httpStatusCode"] for each in kind.values() if "httpStatusCode" in each]
    return (statuses[0] or 503) if statuses else 0  # With no status, it could not connect.


def _reset_time(limits: Json) -> float | None:
    """There is a short window and a long one, and work needs room in both."""
    windows = filter(None, (limits.get("primary"), limits.get("secondary")))
    full = (each.get("resetsAt") for each in windows if each["usedPercent"] >= 100)
    return max(filter(None, full), default=None)
