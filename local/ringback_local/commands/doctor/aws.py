"""`doctor`'s extra and replacement checks on a machine that has joined a deployment."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ringback_local.commands.doctor.chat import check_bot
from ringback_local.commands.doctor.result import CheckResult
from ringback_local.machine.installation import Installation
from ringback_local.tunnels.probe import leads_here
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import SMS
from ringback_runtime.tasks.machines import online, presence, presence_in_words

if TYPE_CHECKING:
    from ringback_infra.deployment import Deployment


def checks_of_deployment(installation: Installation) -> dict[str, Callable[[], CheckResult]]:
    """Returns the checks to add or replace, by name. There are none without a deployment."""
    if installation.deployment is None:
        return {}
    context, own = installation.context(), installation.home.settings()
    checks: dict[str, Callable[[], CheckResult]] = {
        "server": partial(_server, context),
        "machines": partial(_machines, context),
    }
    if context.settings.public_url:
        checks["queues"] = partial(_queues, installation.deployment)
    if context.settings.wants_phone and not own.twilio_auth_token:
        checks["twilio"] = _not_here
    for name in context.settings.bots:
        has_credential = own.twilio_auth_token if name == SMS else name in own.bots
        checks[name] = partial(_bot, context, name) if has_credential else _not_here
    return checks


def _server(context: Context) -> CheckResult:
    """Checks that the deployment answers at its public address."""
    if not (url := context.settings.public_url):
        return "fail", "the deployment has been taken down; run: ringback deploy"
    if not leads_here(context, url, seconds=15):
        return "fail", f"{url} does not answer; see the web function's log in CloudWatch"
    return "ok", f"the deployment answers at {url}"


def _machines(context: Context) -> CheckResult:
    """Checks that at least one machine is online to run tasks."""
    if not online(view := context.read()):
        return "warn", "none is online, so tasks will wait; run: ringback worker"
    return "ok", presence_in_words(presence(view))


def _queues(deployment: "Deployment") -> CheckResult:
    """Checks that no message has ended up in the deployment's dead-letter queue."""
    if count := deployment.queues.dead_letters():
        return "warn", f"messages failed for good ({count}); see the functions' logs in CloudWatch"
    return "ok", "no message has failed"


def _bot(context: Context, name: str) -> CheckResult:
    """Checks a deployment's bot, and that a worker holds its connection if it needs one."""
    is_held = any(name in machine.bots for machine in online(context.read()).values())
    if context.settings.bots[name].holds_connection and not is_held:
        return "warn", "it needs a worker online, on a machine that has its credential"
    return check_bot(context, name, is_serving=is_held)


def _not_here() -> CheckResult:
    """Returns the warning for a service whose credential this machine does not have."""
    return "warn", "not checked, because this machine does not have its credential"
