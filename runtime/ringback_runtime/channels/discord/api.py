"""Makes requests to Discord. An interaction's token is in its URL, so no error quotes a URL."""

from typing import TYPE_CHECKING, Any

from ringback_runtime.channels import http
from ringback_runtime.channels.discord.buckets import buckets_of, to_seconds
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.settings.bots import Bot

if TYPE_CHECKING:
    import requests

# Cloudflare may block an agent that is not in this form.
_USER_AGENT = {"User-Agent": "DiscordBot (ringback, 1)"}
_BAD_BODY = 50035
_CANNOT_WRITE = "the bot may not write to this person; share a server with it, and allow its DMs"
_LACKS_PERMISSION = "the bot lacks a permission in this channel; see docs/reference/chat.md#discord"
_ADVICE = {
    40005: "the file is over Discord's limit",
    50001: _LACKS_PERMISSION,
    50007: _CANNOT_WRITE,
    50013: _LACKS_PERMISSION,
    50278: _CANNOT_WRITE,
}


class Api:
    """Makes one bot's requests to Discord's REST API, within its rate limits."""

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self._url = bot.settings.discord_api_url
        self._buckets = buckets_of(self._url, bot.account)

    def call(self, method: str, path: str, **options: Any) -> Any:
        """Makes a request with the bot's token, and returns the reply's JSON."""
        self._buckets.wait_for_room(method, path)
        headers = _USER_AGENT | {"Authorization": f"Bot {self._bot.credential}"}
        reply = http.request(method, self._url + path, headers=headers, **options)
        if reply.status_code == 401:
            raise ServiceFailure(token_refused(self._bot), "unauthorised")
        if reply.status_code != 429:  # Its caller is told how long to wait.
            self._buckets.note(method, path, reply.headers)
        return _result(reply)

    def answer(self, interaction: str, token: str, answer: dict[str, Any]) -> None:
        """Sends the first response to a slash command or tap.

        This needs no bot token, and counts against no rate limit.
        """
        url = f"{self._url}/interactions/{interaction}/{token}/callback"
        _result(http.request("POST", url, headers=_USER_AGENT, json=answer))


def token_refused(bot: Bot) -> str:
    """Returns the message that tells the owner how to replace a token that Discord refused."""
    setting = bot.setting("discord_token")
    return f"Discord refused {setting}; get a new one with Reset Token, under Bot in its portal"


def _result(reply: "requests.Response") -> Any:
    """Returns a successful reply's JSON, or raises a `ServiceFailure` that explains the error."""
    status, body = reply.status_code, http.json_of(reply)
    if status == 204 or (status in (200, 201) and body is not None):
        return body
    error = body if isinstance(body, dict) else {}
    reason = _ADVICE.get(error.get("code", 0)) or error.get("message") or "no reason given"
    raise ServiceFailure(
        f"Discord answered {status}: {reason}",
        "bad_format" if error.get("code") == _BAD_BODY else http.outcome_of(status),
        retry_after=to_seconds(error.get("retry_after") or reply.headers.get("Retry-After")),
    )
