"""Sorts signal-cli's failures by whether to try again, and tells the owner how to fix each.

Whatever the owner can fix at the daemon is `not_sent`, so that messages wait for the fix.
"""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.settings.bots import Bot

_USER_ERROR, _UNTRUSTED_KEY, _RATE_LIMIT, _CAPTCHA = -1, -4, -5, -6
_BAD_REQUEST, _NO_METHOD, _BAD_PARAMETERS = -32600, -32601, -32602
_RATE_LIMIT_SECONDS = 60  # For when Signal does not say.


def start_command(bot: Bot) -> str:
    """Returns the command that the owner should run to start the daemon.

    It uses manual mode, in which messages stay with Signal until Ringback is there to take them.
    """
    url = urlsplit(bot.settings.signal_api_url)
    address = url.netloc if url.port else f"{url.netloc}:80"
    options = f"--http {address} --receive-mode=manual --no-receive-stdout"
    return f"signal-cli -a {bot.credential} daemon {options}"


def not_running(bot: Bot) -> ServiceFailure:
    """Returns the failure for a daemon that is not running."""
    words = f"signal-cli is not running; start it with: {start_command(bot)}"
    return ServiceFailure(words, "not_sent")


def wrong_account(bot: Bot) -> ServiceFailure:
    """Returns the failure for a daemon that does not serve the bot's account."""
    setting = bot.setting("signal_account")
    words = f"signal-cli is not running the account in {setting}; start it with: "
    return ServiceFailure(words + start_command(bot), "not_sent")


def not_understood(bot: Bot, status: int) -> ServiceFailure:
    """Returns the failure for a reply that does not look like signal-cli's."""
    url, setting = bot.settings.signal_api_url, bot.setting("signal_api_url")
    words = f"{url} answered {status}, unlike signal-cli; set {setting} to its --http address"
    return ServiceFailure(words, "not_sent" if 300 <= status < 500 or status == 503 else "unknown")


def untrusted_key(bot: Bot, whose: str) -> ServiceFailure:
    """Returns the failure for a contact whose safety number has changed."""
    return ServiceFailure(
        f"the safety number of {whose} has changed; check it on their phone, stop the daemon, and"
        f" run: signal-cli -a {bot.credential} trust -v SAFETY_NUMBER {whose}",
        "not_sent",
    )


def of_error(bot: Bot, error: dict[str, Any]) -> ServiceFailure:
    """Converts a JSON-RPC error from the daemon into a `ServiceFailure`."""
    code, reason = error.get("code"), error.get("message") or "no reason given"
    results = ((error.get("data") or {}).get("response") or {}).get("results") or ()
    if failure := of_results(bot, results):
        return failure
    if code == _UNTRUSTED_KEY:
        return untrusted_key(bot, "RECIPIENT")
    if code in (_RATE_LIMIT, _CAPTCHA):
        return _rate_limit(bot, {"token": "CHALLENGE"} if code == _CAPTCHA else {})
    if code == _BAD_PARAMETERS and "account" in reason:
        return wrong_account(bot)
    words = f"signal-cli answered: {reason}"
    if code == _USER_ERROR and "style" in reason.lower():
        return ServiceFailure(words, "bad_format")
    is_refusal = code in (_USER_ERROR, _BAD_REQUEST, _NO_METHOD, _BAD_PARAMETERS)
    return ServiceFailure(words, "refused" if is_refusal else "unknown")


def of_results(bot: Bot, results: Sequence[dict[str, Any]]) -> ServiceFailure | None:
    """Returns the failure shown by a send's results, one for each recipient, if there is one.

    It is None if anyone got the message, since a retry would repeat it for the rest of a group.
    """
    by_type = {result.get("type"): result for result in results}
    if not by_type or "SUCCESS" in by_type:
        return None
    if result := by_type.get("RATE_LIMIT_FAILURE"):
        return _rate_limit(bot, result)
    if result := by_type.get("IDENTITY_FAILURE"):
        return untrusted_key(bot, (result.get("recipientAddress") or {}).get("uuid") or "RECIPIENT")
    if "NETWORK_FAILURE" in by_type:
        # Rarely, only the answer was lost. One message twice beats losing all that is sent offline.
        return ServiceFailure("signal-cli cannot reach Signal; check the network", "not_sent")
    if "INVALID_PRE_KEY_FAILURE" in by_type:
        words = "Signal has no usable key for the recipient; write to the bot from that phone"
        return ServiceFailure(words, "not_sent")
    if "UNREGISTERED_FAILURE" in by_type:
        return ServiceFailure("the recipient is no longer on Signal", "refused")
    return ServiceFailure(f"signal-cli answered: {results[0].get('type')}", "unknown")


def _rate_limit(bot: Bot, result: dict[str, Any]) -> ServiceFailure:
    """Returns the failure for Signal's rate limit, with how to solve any captcha that it set."""
    words = "Signal is limiting how fast this account sends"
    if challenge := result.get("token"):
        words += (
            "; wait, or solve https://signalcaptchas.org/challenge/generate.html, stop the daemon,"
            f" and run: signal-cli -a {bot.credential} submitRateLimitChallenge"
            f" --challenge {challenge} --captcha CAPTCHA"
        )
    seconds = max(result.get("retryAfterSeconds") or 0, 0) or _RATE_LIMIT_SECONDS
    return ServiceFailure(words, "not_sent", retry_after=seconds)
