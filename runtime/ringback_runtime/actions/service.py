"""Declares the actions that change Ringback's settings, restart it and upgrade it.

Each change is a job for a machine, which checks it again before carrying it out.
"""

import json
from typing import Annotated

from pydantic import AfterValidator, Field

from ringback_runtime import audit
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result, action
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs import service
from ringback_runtime.jobs.job import Verb, start_job
from ringback_runtime.settings.remote_changes import BOUNDS, lock_on, tuned
from ringback_runtime.settings.values import as_text
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import online
from ringback_runtime.text.literal import spelled

_SAVING_SECONDS = 60


def _as_name(spoken: str) -> str:
    """Turns a setting's spoken name, such as "voice mode", into its real one, `voice_mode`."""
    return "_".join(spoken.lower().replace("-", " ").split())


class Change(Arguments):
    setting: Annotated[str, Field(max_length=100), AfterValidator(_as_name)] = Field(
        description=f"One of: {', '.join(BOUNDS)}."
    )
    value: str = Field(coerce_numbers_to_str=True, description="Empty restores the default.")


class When(Arguments):
    interrupt_tasks: bool = Field(
        False, description="Only if the owner says not to wait for running tasks."
    )


class Restart(When):
    machine: str | None = Field(
        None, max_length=40, description="Only if Ringback asks which machine."
    )


@action(Arguments, needs_key=False, quotes_others=False)
def list_settings(tx: Transaction, _caller: Caller, _arguments: Arguments) -> Result:
    """Gives the settings that set_config may change, with their values and bounds."""
    require_own_settings(tx)
    listed = [
        {"setting": name, "value": as_text(getattr(tx.settings, name)), "may_be": bounds.words}
        for name, bounds in BOUNDS.items()
        if lock_on(tx.settings, name) == "unlocked"
    ]
    return Result({"settings": listed}, "" if listed else "Every setting is locked.")


def _setting(_tx: Transaction, _caller: Caller, arguments: Change) -> str:
    """Says which setting would change, and to what."""
    value = spelled(arguments.value) or "its default"
    return f"set {arguments.setting.replace('_', ' ')} to {value}"


@action(Change, in_words=_setting, quotes_others=False)
def set_config(tx: Transaction, caller: Caller, arguments: Change) -> Result:
    """Changes one of Ringback's own settings. Those that guard it cannot be changed this way."""
    require_own_settings(tx)
    name = arguments.setting
    tuned(tx.settings, name, arguments.value)
    about = {"subject": name, "arguments": json.dumps({"value": arguments.value})}
    job = start_job(tx, caller, f"setting:{name}", Verb.SET, seconds=_SAVING_SECONDS, **about)
    audit.record(tx, "switched", caller.name, f"asked for {name} = {arguments.value!r}")
    return Result.under_way(job.doing)


def _restarting(tx: Transaction, _caller: Caller, arguments: Restart) -> str:
    """Says what would be restarted, and whether tasks would be interrupted."""
    return f"restart {_machine(tx, arguments.machine) or 'Ringback'}, {_timing(arguments)}"


@action(Restart, in_words=_restarting)
def restart_service(tx: Transaction, caller: Caller, arguments: Restart) -> Result:
    """Restarts Ringback itself, once calls and tasks have ended, and rings back."""
    machine = _machine(tx, arguments.machine)
    words = service.ask(tx, caller, Verb.RESTART, machine, interrupts=arguments.interrupt_tasks)
    return Result({"outcome": "Ringback will say it afterwards"}, words, always_said=True)


def _upgrading(_tx: Transaction, _caller: Caller, arguments: When) -> str:
    """Says that Ringback would be upgraded, and whether tasks would be interrupted."""
    return f"upgrade Ringback and restart it, {_timing(arguments)}"


@action(When, in_words=_upgrading)
def upgrade(tx: Transaction, caller: Caller, arguments: When) -> Result:
    """Installs the newest version of Ringback itself, restarts into it once calls and tasks have
    ended, and rings back. For a project's dependencies, start a task instead."""
    service.upgrade_source(tx.settings)
    words = service.ask(tx, caller, Verb.UPGRADE, None, interrupts=arguments.interrupt_tasks)
    return Result({"outcome": "Ringback will say it afterwards"}, words, always_said=True)


def require_own_settings(tx: Transaction) -> None:
    """Raises on an AWS deployment, where settings may be changed only at the terminal.

    Whoever can write a deployment's store must not gain a way to change a machine's limits.
    """
    if tx.settings.deployment:
        raise RingbackError(
            "on AWS, settings are changed only at the terminal, with config.set and then deploy"
        )


def _timing(arguments: When) -> str:
    """Says what a restart would do about running tasks."""
    return "interrupting any task" if arguments.interrupt_tasks else "once tasks have ended"


def _machine(tx: Transaction, named: str | None) -> str | None:
    """Returns the online machine to restart, or None under `serve`, which has only one.

    It raises unless exactly one machine fits.
    """
    if not (tx.settings.deployment or named):
        return None
    names = list(online(tx)) if tx.settings.deployment else []
    matching = [name for name in names if not named or name == "-".join(named.lower().split())]
    if len(matching) == 1:
        return matching[0]
    if names:
        raise RingbackError(f"say which machine: {' or '.join(names)}")
    raise RingbackError("no machine of that name is online" if named else "no machine is online")
