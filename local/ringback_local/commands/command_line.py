"""Reads what was typed after `ringback`, loads that one command, and runs it with invoke."""

import difflib
import gc
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from itertools import takewhile
from typing import Any

from invoke.collection import Collection
from invoke.exceptions import ParseError
from invoke.program import Program
from invoke.tasks import Task

from ringback_local.commands.base.decorator import HELP_FLAGS
from ringback_local.commands.base.failures import CommandFailure
from ringback_local.commands.safe import SAFE
from ringback_local.commands.usage import print_overview, print_rows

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
    "session": ("sessions",),
    "task": ("tasks", "changes", "pull_requests"),
    "workspace": ("workspace.init", "workspace.code", "workspace.knowledge", "workspace.flows"),
}


def collection(*extra: Task[Any], wanted: str = "") -> Collection:
    """Returns the commands. If `wanted` names one, or a group, only its modules are imported."""
    alone = {module: names for module, names in _ALONE.items() if wanted in names}
    groups = {name: each for name, each in _GROUPS.items() if wanted.partition(".")[0] == name}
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
    """Imports a module of this package, and returns its commands by name."""
    return dict(Collection.from_module(import_module(f"{__package__}.{module}")).tasks)


def for_invoke(typed: Sequence[str]) -> list[str]:
    """Rewrites a command line as people type it into the form that invoke parses.

    `project add` becomes `project.add`, `config.set port 8430` gains its `--value`, and a request
    for help becomes `--help COMMAND`, since invoke would give a later `--help` to the command.
    """
    end = typed.index("--") if "--" in typed else len(typed)
    typed, remainder = typed[:end], typed[end:]  # What follows `--` is another program's.
    # invoke would take a Telegram group's id, which is negative, for a run of short flags.
    words = [re.sub(r"^(?=-\d+$)", " ", word) for word in typed if word not in HELP_FLAGS]
    wants_help = len(words) < len(typed)
    if words[:1] == ["help"]:
        words, wants_help = words[1:], True
    match words:
        case [group, name, *rest] if group in _GROUPS and not name.startswith("-"):
            words = [f"{group}.{name}", *rest]
    if wants_help or not words or words[0] in _GROUPS:
        return ["--help", *words[:1]]
    if words[0] == "config.set":
        words[1:] = _with_value_flag(words[1:])
    if words[0] == "task.start" and _has_only_an_issue(words[1:]):
        words.insert(1, "")
    return [*words, *remainder]


def _has_only_an_issue(arguments: list[str]) -> bool:
    """Returns whether `task.start` has `--issue` and no description, which invoke would require."""
    flags, rest = [], iter(arguments)
    for word in rest:
        flag, has_value, _ = word.partition("=")
        if not flag.startswith("--") or flag == "--description":
            return False
        if not (has_value or flag == "--json"):
            next(rest, None)
        flags.append(flag)
    return "--issue" in flags


def _with_value_flag(arguments: list[str]) -> list[str]:
    """Turns `port 8430` or `port=8430` into `port --value 8430`: invoke has no optional operand."""
    operands = list(takewhile(lambda word: not word.startswith("--"), arguments))
    flags = arguments[len(operands) :]
    if len(operands) == 1:
        operands = operands[0].split("=", 1)
    if len(operands) > 1:
        operands.insert(1, "--value")
    return [*operands, *flags]


class _Ringback(Program):
    """invoke's program, with shorter help, and errors that never repeat what was typed."""

    def print_task_help(self, name: str) -> None:
        task, parser = self.collection[name], self.parser.contexts[name]
        operands = "".join(
            f" {argument.name.upper()}" for argument in parser.positional_args if argument.name
        )
        print(f"Usage: {self.binary} {name}{operands} [OPTIONS]\n\n{task.__doc__}\n")
        if options := parser.help_tuples():
            self.print_columns(options)

    def parse_tasks(self) -> None:
        """Parses the command line, and refuses anything but one command with valid arguments."""
        try:
            super().parse_tasks()
        except ParseError as error:
            if missing := re.search("required positional arguments: (.*)", str(error)):
                names = missing[1].replace("'", "").upper()
                usage = f"{self.binary} {self.argv[1]} --help"
                raise CommandFailure(f"give {names}; see: {usage}", 2) from None
            if not str(error).startswith("No idea what"):
                raise
            # invoke would repeat the word, which may be a secret in the wrong place.
            if (name := self.argv[1]) in self.collection.task_names:
                usage = f"{self.binary} {name} --help"
                raise CommandFailure(
                    f"unexpected argument; {_ONE_COMMAND}; see: {usage}", 2
                ) from None
            raise _unknown(name, self.collection) from None
        if len(self.tasks) > 1:  # invoke would run `task.start fix task.list` as two commands.
            raise CommandFailure(_ONE_COMMAND, 2)


def run_typed(extra: Sequence[Task[Any]]) -> None:
    """Runs the command in `sys.argv`."""
    try:
        try:
            _run(for_invoke(sys.argv[1:]), extra)
        finally:
            print(end="", flush=True)  # After `>&-`, `sys.stdout` is None.
    except BrokenPipeError:  # Python would flush again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _run(words: list[str], extra: Sequence[Task[Any]]) -> None:
    """Prints the help or version that `words` ask for, or else loads and runs their command."""
    if words == ["--help"]:
        alone = (name for names in _ALONE.values() for name in names)
        print_overview(alone, _GROUPS, (each.name for each in extra))
        return
    if words in (["--version"], ["-V"], ["version"]):
        print("Ringback", version("ringback"))
        return
    wanted = words[-1] if words[0] == "--help" else words[0]
    gc.disable()  # Importing makes little garbage, and looking for it slows the start and the exit.
    commands = collection(*extra, wanted=wanted)
    gc.freeze()
    gc.enable()
    if wanted in _GROUPS:
        _print_group(wanted, commands)
    elif words[0] == "--help" and wanted not in commands.task_names:
        raise _unknown(wanted, commands)
    else:
        _Ringback(namespace=commands, name="Ringback", binary="ringback").run(["ringback", *words])


def _print_group(group: str, commands: Collection) -> None:
    """Prints the help for a group: each of its commands, with its description."""
    print(f"Usage: ringback {group} COMMAND [--help]\n")
    members = commands.collections[group].tasks
    print_rows({name: each.__doc__ or "" for name, each in members.items()})


def _unknown(typed: str, commands: Collection) -> CommandFailure:
    """Returns the error for an unknown command, with the nearest known one if there is any."""
    group = typed.partition(".")[0]
    advice = f"see: ringback {group} --help" if group in _GROUPS else "see: ringback --help"
    for name in difflib.get_close_matches(typed, [*commands.task_names, *_GROUPS], 1, 0.8):
        advice = f"did you mean {name.replace('.', ' ')}? Otherwise, {advice}"
    return CommandFailure(f"unknown command; {advice}", 2)
