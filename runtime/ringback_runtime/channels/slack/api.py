"""Makes requests to Slack's Web API, which reports most failures with status 200."""

import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ringback_runtime.channels import http
from ringback_runtime.channels.http import Outcome, ServiceFailure
from ringback_runtime.settings.bots import Bot

if TYPE_CHECKING:
    import requests

Token = Literal["slack_token", "slack_app_token"]

_SOURCES: dict[Token, str] = {
    "slack_token": "copy the Bot User OAuth Token (xoxb-) from the app's OAuth & Permissions page",
    "slack_app_token": (
        "make an app-level token (xapp-) with connections:write on the app's Basic Information page"
    ),
}
# Slack says of its own two errors that the request may have partly succeeded.
_OUTCOMES: dict[str, Outcome] = {
    "fatal_error": "unknown",
    "internal_error": "unknown",
    "rate_limited": "not_sent",
    "ratelimited": "not_sent",
    "request_timeout": "not_sent",
    "service_unavailable": "not_sent",
    "team_added_to_org": "not_sent",
    "invalid_blocks": "bad_format",
    "invalid_blocks_format": "bad_format",
    "msg_blocks_too_long": "bad_format",
    "account_inactive": "unauthorised",
    "invalid_auth": "unauthorised",
    "not_allowed_token_type": "unauthorised",
    "not_authed": "unauthorised",
    "token_expired": "unauthorised",
    "token_revoked": "unauthorised",
}
_ADVICE = {
    "channel_not_found": "invite the bot to that channel",
    "not_in_channel": "invite the bot to that channel",
    "messages_tab_disabled": "turn on the Messages Tab on the app's App Home page",
}


@dataclass(frozen=True)
class Answer:
    """A successful reply from Slack's Web API."""

    body: dict[str, Any]
    scopes: list[str] | None
    """The OAuth scopes that the token has, or None if Slack did not say."""


def call(bot: Bot, method: str, /, **arguments: object) -> dict[str, Any]:
    """Calls a Web API method with the bot's token, and returns the reply's body."""
    return ask(bot, "slack_token", method, **arguments).body


def ask(bot: Bot, token: Token, method: str, /, **arguments: object) -> Answer:
    """Calls a Web API method with the named token, and returns the body and the token's scopes."""
    # Every method takes a form, but only some take JSON.
    form = {
        name: value if isinstance(value, str) else json.dumps(value)
        for name, value in arguments.items()
        if value is not None
    }
    url = f"{bot.settings.slack_api_url}/{method}"
    reply = http.request("POST", url, headers=authorisation(bot, token), data=form)
    answer = http.json_of(reply)
    body = answer if isinstance(answer, dict) else {}
    if not body.get("ok"):
        raise _failure(bot, token, reply, body)
    scopes = reply.headers.get("X-OAuth-Scopes")
    return Answer(body, None if scopes is None else re.findall(r"[^,\s]+", scopes))


def authorisation(bot: Bot, token: Token) -> dict[str, str]:
    """Returns the HTTP header that carries the named token."""
    return {"Authorization": f"Bearer {getattr(bot.settings, token).get_secret_value()}"}


def wrong_token(bot: Bot, token: Token, why: str) -> ServiceFailure:
    """Returns the failure for a token that Slack refused, saying where to get the right one."""
    message = f"Slack refused {bot.setting(token)} ({why}); {_SOURCES[token]}"
    return ServiceFailure(message, "unauthorised")


def missing_scopes(bot: Bot, scopes: str) -> ServiceFailure:
    """Returns the failure for a token that lacks OAuth scopes.

    It is not `unauthorised`, which is retried: a file that cannot be sent would hold up its chat.
    """
    return ServiceFailure(
        f"{bot.setting('slack_token')} lacks {scopes}; add that on the app's OAuth & Permissions"
        " page, and reinstall the app",
        "refused",
    )


def _failure(
    bot: Bot, token: Token, reply: "requests.Response", body: dict[str, Any]
) -> ServiceFailure:
    """Converts an error reply from Slack into a `ServiceFailure`."""
    status, error = reply.status_code, _identifier(body.get("error"))
    outcome = _OUTCOMES.get(error, "refused") if status == 200 and error else None
    outcome = outcome or http.outcome_of(status)
    if outcome == "unauthorised" or (error == "missing_scope" and token == "slack_app_token"):
        return wrong_token(bot, token, error or str(status))
    if error == "missing_scope":
        return missing_scopes(bot, _identifier(body.get("needed")) or "a scope")
    advice = f"; {_ADVICE[error]}" if error in _ADVICE else ""
    wait = reply.headers.get("Retry-After", "")
    return ServiceFailure(
        f"Slack answered {error or status}{advice}",
        outcome,
        retry_after=int(wait) if wait.isdecimal() else 0,
    )


def _identifier(value: object) -> str:
    """Returns the value if it looks like one of Slack's error or scope names, and otherwise "".

    Anything else, such as a proxy's copy of the request, must not be repeated in an error.
    """
    return value if isinstance(value, str) and re.fullmatch(r"[a-z_:.,]{1,100}", value) else ""
