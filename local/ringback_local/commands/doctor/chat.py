"""`doctor`'s check of one bot: its credential, its listener, and whether its messages arrive."""

from ringback_local.commands.doctor.result import CheckResult
from ringback_runtime.access.senders import access_of
from ringback_runtime.channels.bot_state import Health
from ringback_runtime.channels.providers import client_for
from ringback_runtime.chat.bot_health import problem_with
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import SMS


def check_bot(context: Context, name: str, *, is_serving: bool) -> CheckResult:
    """Checks that a bot's provider accepts its credential, and that the bot has no problem."""
    known_as, view = client_for(context.settings, name).check(), context.read()
    health = view.get(Health, name) if is_serving else None
    if problem := problem_with(view, name, health, known_as):
        return "fail" if health and health.state == "stopped" else "warn", problem
    if name == SMS:
        return "ok", f"{known_as} texts {view.settings.owner_numbers[0]}"
    listening = f", listening {health.detail}" if health else ""
    return "ok", f"{known_as}, with {len(access_of(view, name).paired)} paired{listening}"
