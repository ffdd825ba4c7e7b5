"""Finds what is wrong with a bot from the store alone, for `doctor` and for the owner's page."""

from ringback_runtime.access.senders import MOST_PENDING, Access, access_of
from ringback_runtime.channels.bot_state import Health
from ringback_runtime.chat.sms import TextFate
from ringback_runtime.delivery.posts import Post
from ringback_runtime.settings.bots import SMS
from ringback_runtime.store.transaction import Transaction

_RECENT_SECONDS = 24 * 3600
_CARRIER_ERRORS = {"30034": "; register the number for A2P 10DLC in the Twilio console"}


def problem_with(view: Transaction, name: str, health: Health | None, known_as: str) -> str | None:
    """Describes the first problem with a bot that the owner should fix, or returns None.

    Pass `health` only if the bot's listener is running. `known_as` is what to call the bot.
    """
    if health and health.state == "stopped":
        return f"its listener has stopped: {health.detail}; then restart Ringback"
    if health and health.state == "retrying":
        return f"its listener is retrying: {health.detail}"
    if problem := _delivery_problem(view, name):
        return problem
    if name == SMS:
        return _carrier_problem(view)
    return _access_problem(access_of(view, name), known_as)


def _carrier_problem(view: Transaction) -> str | None:
    """Describes the carrier's failure to deliver the latest text message, if it failed."""
    last = next(view.scan(TextFate, "all", descending=True), None)
    if last is None or last.fate == "delivered":
        return None
    advice = _CARRIER_ERRORS.get(last.error, "")
    return f"the last text was not delivered (Twilio error {last.error}){advice}"


def _access_problem(access: Access, known_as: str) -> str | None:
    """Describes why the bot's access list keeps it from reaching the owner, if it does."""
    if access.policy == "disabled":
        return f"{known_as} ignores everyone; run: ringback access.policy pairing"
    if not access.paired:
        return f"nobody is paired; {_how_to_pair(access, known_as)}"
    if not any(member.chat for member in access.paired.values()):
        return f"requests cannot reach you until you have written to {known_as} directly"
    return None


def _how_to_pair(access: Access, known_as: str) -> str:
    """Returns advice on the next step towards pairing with the bot."""
    if access.policy == "allowlist":
        return "strangers get no code until you run: ringback access.policy pairing"
    if len(access.pending) >= MOST_PENDING:
        return "every code is taken, so pair or deny one from: ringback access.list"
    return f"with Ringback running, write to {known_as}"


def _delivery_problem(view: Transaction, name: str) -> str | None:
    """Describes a message from this bot that is stuck, or was lost in the last day, if any."""
    if stuck := next((post for post in view.scan(Post, name) if post.problem), None):
        return f"a message is waiting to be sent: {stuck.problem}"
    lost = next(view.scan(Post, f"lost:{name}", descending=True), None)
    if lost and lost.not_before > view.now - _RECENT_SECONDS:
        return f"a recent message may not have arrived: {lost.problem}"
    return None
