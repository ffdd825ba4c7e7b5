"""The hook that brings you the prompts of a Claude Code or Codex that you started yourself."""

import os
import shlex
from pathlib import Path

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.commands.doctor.result import CheckResult
from ringback_local.desk.install import HookSettings, socket_path
from ringback_local.desk.programs import CODEX, PROGRAMS
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation

_REMEDY = "run: ringback approvals.install-hook"


@command()
def install_hook(_: Context) -> None:
    """Relay the prompts of a Claude Code or Codex that you start yourself."""
    for each in _all_settings(Installation(os.environ)):
        is_new = each.install()
        news = "added the hook to" if is_new else "the hook is already in"
        say(f"{each.program.name}: {news} {each.file.path}")
        if is_new and each.program is CODEX:
            say("Codex will ask you to trust the hook when it next starts, and skips it till then.")
            say("Its prompts are relayed only after: ringback away")


@command()
def uninstall_hook(_: Context) -> None:
    """Take Ringback's hook out of Claude Code's and Codex's settings."""
    for each in _all_settings(Installation(os.environ)):
        news = "removed the hook from" if each.uninstall() else "the hook is not in"
        say(f"{each.program.name}: {news} {each.file.path}")


def check_desk(installation: Installation) -> CheckResult:
    hooked = [each for each in _all_settings(installation) if each.commands]
    if not hooked:
        return "warn", f"prompts at your desk are not relayed; {_REMEDY}"
    for each in hooked:
        name = each.program.name
        if problem := _problem_with(each, str(socket_path(installation))):
            return "fail", f"{name}'s hook {problem}; {_REMEDY}"
        if each.file.values.get("disableAllHooks"):
            return "warn", f"{name} runs no hooks; remove disableAllHooks from {each.file.path}"
    return "ok", f"the hook is installed for {' and '.join(each.program.name for each in hooked)}"


def _all_settings(installation: Installation) -> list[HookSettings]:
    """All are read before any is written, so that a refusal changes nothing."""
    return [HookSettings(installation, program) for program in PROGRAMS.values()]


def _problem_with(settings: HookSettings, socket: str) -> str | None:
    for line in settings.commands:
        try:
            python, _, _, script, _, path, *_ = shlex.split(line)
        except ValueError:
            return "has been edited"
        if missing := [each for each in (python, script) if not Path(each).exists()]:
            return f"runs {missing[0]}, which is gone"
        if path != socket:
            return "talks to a Ringback with another data folder"
    events = {event for event, _ in settings.file.our_hooks()}
    return None if events.issuperset(settings.program.events) else "is incomplete"
