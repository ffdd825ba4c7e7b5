"""The commands that install and remove the hook in the owner's own Claude Code and Codex."""

import os

from invoke.context import Context

from ringback_local.commands.base.decorator import command
from ringback_local.desk.install import HookSettings
from ringback_local.desk.programs import CODEX, PROGRAMS
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation


@command()
def install_hook(_: Context) -> None:
    """Relay the prompts of a Claude Code or Codex that you start yourself."""
    for each in all_hook_settings(Installation(os.environ)):
        is_new = each.install()
        news = "added the hook to" if is_new else "the hook is already in"
        say(f"{each.program.name}: {news} {each.file.path}")
        if is_new and each.program is CODEX:
            say("Codex will ask you to trust the hook when it next starts, and skips it till then.")
            say("Its prompts are relayed only after: ringback away")


@command()
def uninstall_hook(_: Context) -> None:
    """Take Ringback's hook out of Claude Code's and Codex's settings."""
    for each in all_hook_settings(Installation(os.environ)):
        news = "removed the hook from" if each.uninstall() else "the hook is not in"
        say(f"{each.program.name}: {news} {each.file.path}")


def all_hook_settings(installation: Installation) -> list[HookSettings]:
    """Reads the hook settings of Claude Code and of Codex.

    Both are read before either is written, so that a file that is refused changes nothing.
    """
    return [HookSettings(installation, program) for program in PROGRAMS.values()]
