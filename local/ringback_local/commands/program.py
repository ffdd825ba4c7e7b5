"""The one collection of commands, and the program that runs it."""

import gc
import os
import re
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Any

from invoke.collection import Collection
from invoke.exceptions import Exit, ParseError
from invoke.program import Program
from invoke.tasks import Task

from ringback_local.commands.base.decorator import HELP_FLAGS
from ringback_local.commands.safe import SAFE
from ringback_local.machine.releases import hand_over

_ONE_COMMAND = "give one command at a time, and put text with spaces in quotes"
# Each module's commands that stand alone.
_ALONE = {
    "access": ("pair", "deny", "revoke"),
    "approvals": ("away", "back", "lockdown", "audit"),
    "aws": ("deploy", "teardown", "worker"),
    "backup": ("export", "import"),
    "memory": ("recall", "forget"),
    "page": ("open",),
    "schedules": ("notify",),
    "start": ("serve", "setup", "doctor", "demo"),
    "status": ("status", "restart"),
    "tools": ("tools",),
}
# Each group's modules, all of whose other commands are in it.
_GROUPS = {
    **{name: (name,) for name in ("access", "config", "machine", "memory", "pin", "plugins")},
    **{name: (name,) for name in ("policy", "project", "service", "speech")},
    "approvals": ("approvals", "desk"),
    "schedule": ("schedules",),
    "task": ("tasks", "changes"),
    "workspace": ("workspace.init", "workspace.code", "workspace.knowledge", "workspace.flows"),
}


def collection(*extra: Task[Any], wanted: str = "") -> Collection:
    """If `wanted` is a command, the modules that it does not need are not imported."""
    alone = {module: names for module, names in _ALONE.items() if wanted in names}
    groups = {name: each for name, each in _GROUPS.items() if wanted.startswith(f"{name}.")}
    if not (alone or groups):
        alone, groups = _ALONE, _GROUPS
    commands = Collection(*extra)
    for module, names in alone.items():
        declared = _commands_in(module)
        for name in names:
            commands.add_task(declared[name])
    for group, modules in groups.items():
        members = (
            each
            for module in modules
            for name, each in _commands_in(module).items()
            if name not in _ALONE.get(module, ())
        )
        commands.add_collection(Collection(group, *members))
    for name in SAFE.intersection(commands.task_names):
        commands[name].is_safe = True
    return commands


def _commands_in(module: str) -> dict[str, Task[Any]]:
    return dict(Collection.from_module(import_module(f"{__package__}.{module}")).tasks)


class _Ringback(Program):
    def print_help(self) -> None:
        print(f"Usage: {self.binary} COMMAND [--help]\n")
        self.list_tasks()

    def print_task_help(self, name: str) -> None:
        task, parser = self.collection[name], self.parser.contexts[name]
        operands = "".join(
            f" {argument.name.upper()}" for argument in parser.positional_args if argument.name
        )
        print(f"Usage: {self.binary} {name}{operands} [OPTIONS]\n\n{task.__doc__}\n")
        if options := parser.help_tuples():
            self.print_columns(options)

    def parse_tasks(self) -> None:
        try:
            super().parse_tasks()
        except ParseError as error:
            if not str(error).startswith("No idea what"):
                raise
            # invoke would repeat the word, which may be a secret in the wrong place.
            name = self.argv[1] if self.argv[1] in self.collection.task_names else None
            problem = f"unexpected argument; {_ONE_COMMAND}" if name else "unknown command"
            usage = " ".join(filter(None, (self.binary, name, "--help")))
            raise Exit(f"{problem}; see: {usage}", 2) from None
        if len(self.tasks) > 1:  # invoke would run `task.start fix task.list` as two commands.
            raise Exit(_ONE_COMMAND, 2)


def main(*extra: Task[Any]) -> None:
    """`extra` commands belong to a checkout, so an upgrade does not take them over."""
    if not any(each.name in sys.argv[1:2] for each in extra):
        hand_over(os.environ, sys.argv[1:])
    # invoke would take a Telegram group's id, which is negative, for a run of short flags.
    arguments = [re.sub(r"^(?=-\d+$)", " ", word) for word in sys.argv[1:]]
    if any(word in HELP_FLAGS for word in arguments[1:]):
        arguments = ["--help", arguments[0]]
    gc.disable()  # Importing makes little garbage, and looking for it slows the start and the exit.
    commands = collection(*extra, wanted="".join(sys.argv[1:2]))
    gc.freeze()
    gc.enable()
    program = _Ringback(version("ringback"), commands, name="Ringback", binary="ringback")
    try:
        try:
            program.run(["ringback", *arguments])
        finally:
            print(end="", flush=True)  # After `>&-`, `sys.stdout` is None.
    except BrokenPipeError:  # As under `| head`. Python would flush again, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
