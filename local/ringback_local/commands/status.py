"""The `status` and `restart` commands."""

import os
from typing import Any

from invoke.context import Context

from ringback_local.autostart.service import Service
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.cloud import joined_as
from ringback_local.machine.console import print_json, say
from ringback_local.machine.installation import Installation
from ringback_local.machine.releases import version_in_words
from ringback_local.machine.single_instance import is_serving
from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.calls.lines import calls_in_progress, has_trusted_call
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.outages import Outage
from ringback_runtime.tasks.task import State, Task, held_tasks
from ringback_runtime.text.wording import counted

NOW_HELP = "Do it even if that cuts off a call or interrupts a task."

_UNFINISHED = (State.RUNNING, State.WAITING, State.QUEUED)


@command(json=JSON_HELP)
def status(_: Context, json: bool = False) -> None:
    """Say whether Ringback is running on this machine, and what it is doing."""
    found = _status(Installation(os.environ))
    if json:
        print_json(found)
        return
    state = "running" if found["is_running"] else "not running"
    say(f"Ringback is {state}. This is {version_in_words()}.", "bold")
    if found["is_locked_down"]:
        say("It is locked down. To lift that: ringback lockdown --lift", "red")
    for cause in found["outages"]:
        say(f"Tasks are waiting for a model. {cause}", "yellow")
    say(f"Address: {found['public_url'] or 'none'}")
    say(f"Channels: {', '.join(found['channels']) or 'none'}")
    say(f"Tasks: {', '.join(f'{count} {state}' for state, count in found['tasks'].items())}")
    calls, approvals = counted(found["calls"], "call"), counted(found["approvals"], "request")
    say(f"{calls} in progress. {approvals} waiting for you.")


@command(now=NOW_HELP)
def restart(_: Context, now: bool = False) -> None:
    """Restart the service, so that it takes up every setting."""
    installation = Installation(os.environ)
    if not now:
        require_quiet(installation)
    Service(installation).restart()
    say("Restarted. To see how it is: ringback status")


def require_quiet(installation: Installation) -> None:
    """Raises if stopping Ringback on this machine would cut off a trusted call or a task."""
    if not is_serving(installation.data_dir):
        return

    view = installation.context().read()
    busy = ["a call"] if has_trusted_call(view) and not installation.deployment else []
    machine = joined_as(view.settings)
    tasks = held_tasks(view)
    busy += [f"task {task.id}" for task in tasks if task.machine == machine]
    if busy:
        raise RingbackError(f"that would cut off {' and '.join(busy)}; wait, or add --now")


def _status(installation: Installation) -> dict[str, Any]:
    """Returns the facts that `status` prints, in the form of its JSON."""
    view = installation.context().read()
    settings = view.settings
    switches = {"phone": not settings.missing_for_phone, "api": settings.api_token}
    return {
        "is_running": is_serving(installation.data_dir),
        "is_locked_down": is_locked_down(view),
        "public_url": settings.public_url,
        "channels": [*(name for name, is_on in switches.items() if is_on), *settings.bots],
        "calls": len(calls_in_progress(view)),
        "tasks": {state: len(list(view.scan(Task, state))) for state in _UNFINISHED},
        "approvals": len(list(view.scan(Approval, "pending"))),
        "outages": [each.cause for each in view.scan(Outage, "all")],
    }
