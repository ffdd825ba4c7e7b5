"""`doctor`'s check of one bot: its credential, its listener, and whether its messages arrive."""

from ringback_local.commands.finding import Finding
from ringback_runtime.access.senders import MOST_PENDING, Access, access_of
from ringback_runtime.channels.bot_state import Health
from ringback_runtime.channels.providers import client_for
from ringback_runtime.chat.texts import TextFate
from ringback_runtime.context import Context
from ringback_runtime.delivery.posts import Post
from ringback_runtime.settings.bots import SMS
from ringback_runtime.store.transaction import Transaction

_RECENT_SECONDS = 24 * 3600
_CARRIER_ERRORS = {"30034": "; register the number for A2P 10DLC in the Twilio console"}


def check_bot(context: Context, name: str, *, is_serving: bool) -> Finding:
    known_as, view = client_for(context.settings, name).check(), context.read()
    health = view.get(Health, name) if is_serving else None
    if health and health.state == "stopped":
        return "fail", f"its listener has stopped: {health.detail}; then restart Ringback"
    if health and health.state == "retrying":
        return "warn", f"its listener is retrying: {health.detail}"
    if problem := _delivery_problem(view, name):
        return "warn", problem
    if name == SMS:
        return _texts(view, known_as)
    access = access_of(view, name)
    if access.policy == "disabled":
        return "warn", f"{known_as} ignores everyone; run: ringback access.policy pairing"
    if not access.paired:
        return "warn", f"nobody is paired; {_how_to_pair(access, known_as)}"
    if not any(member.chat for member in access.paired.values()):
        return "warn", f"requests cannot reach you until you have written to {known_as} directly"
    listening = f", listening {health.detail}" if health else ""
    return "ok", f"{known_as}, with {len(access.paired)} paired{listening}"


def _how_to_pair(access: Access, known_as: str) -> str:
    if access.policy == "allowlist":
        return "strangers get no code until you run: ringback access.policy pairing"
    if len(access.pending) >= MOST_PENDING:
        return "every code is taken, so pair or deny one from: ringback access.list"
    return f"with Ringback running, write to {known_as}"


def _delivery_problem(view: Transaction, name: str) -> str | None:
    if stuck := next((post for post in view.scan(Post, name) if post.problem), None):
        return f"a message is waiting to be sent: {stuck.problem}"
    lost = next(view.scan(Post, f"lost:{name}", descending=True), None)
    if lost and lost.not_before > view.now - _RECENT_SECONDS:
        return f"a recent message may not have arrived: {lost.problem}"
    return None


def _texts(view: Transaction, number: str) -> Finding:
    last = next(view.scan(TextFate, "all", descending=True), None)
    if last and last.fate != "delivered":
        advice = _CARRIER_ERRORS.get(last.error, "")
        return "warn", f"the last text was not delivered (Twilio error {last.error}){advice}"
    return "ok", f"{number} texts {view.settings.owner_numbers[0]}"
