"""Turns an ACP program's error or stop reason into an `Ended` message."""

import re

from acp import RequestError

from ringback_local.agents import endings
from ringback_local.agents.protocol import Ended

_AUTH_REQUIRED = -32000
_LONGEST_PROBLEM = 400
# The protocol has no code for these. Gemini uses the HTTP status, and OpenCode only words.
_SIGNS = {
    429: r"rate.?limit|usage limit|quota|too many requests",
    401: r"unauthori[sz]ed|(invalid|incorrect) (x-)?api.key|api key (is )?(not valid|invalid)",
    503: r"overloaded|bad gateway|service unavailable|fetch failed|(unable|failed) to connect",
}
_STOP_REASONS = {
    "max_tokens": "its model ran out of tokens",
    "max_turn_requests": "it made too many requests in one turn",
    "refusal": "its model refused to go on",
    "cancelled": "it cancelled its own turn",
}


def of_error(name: str, error: RequestError) -> Ended:
    """Returns the ending for an error response: a limit that can be waited out, or a failure."""
    problem = _problem(error)
    return endings.of_status(name, _status(error), problem) or endings.error(name, problem)


def is_resumable(error: RequestError) -> bool:
    """Returns whether an error is a usage limit, a refused sign-in or an outage."""
    return endings.of_status("", _status(error), _problem(error)) is not None


def of_stop_reason(name: str, reason: str) -> Ended | None:
    """Returns a failed ending if a turn stopped early for this reason, or else None."""
    return endings.error(name, _STOP_REASONS[reason]) if reason in _STOP_REASONS else None


def _status(error: RequestError) -> int:
    """Returns the HTTP status that an error's code or wording suggests, or 0."""
    if error.code == _AUTH_REQUIRED:
        return 401
    signs = (status for status, sign in _SIGNS.items() if re.search(sign, _problem(error), re.I))
    return next(signs, error.code if error.code in range(400, 600) else 0)


def _problem(error: RequestError) -> str:
    """Returns an error's message and details, cut to a readable length."""
    details = error.data.get("details") if isinstance(error.data, dict) else error.data
    return (f"{error}: {details}" if details else str(error))[:_LONGEST_PROBLEM]
