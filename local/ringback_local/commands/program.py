"""The one collection of commands, and the program that runs it."""

import gc
import os
import re
import sys
from importlib.metadata import version
from types import ModuleType
from typing import Any

from invoke.collection import Collection
from invoke.exceptions import Exit, ParseError
from invoke.program import Program
from invoke.tasks import Task

from ringback_local.commands import (
    access,
    approvals,
    aws,
    backup,
    basics,
    config,
    desk,
    guarding,
    machine,
    memory,
    notifying,
    page,
    pin,
    plugins,
    policy,
    project,
    recalling,
    reports,
    running,
    schedule,
    service,
    speech,
    task,
    task_files,
    tools,
    workspace,
    workspace_code,
    workspace_flows,
    workspace_knowledge,
)
from ringback_local.commands.declaring import HELP_FLAGS
from ringback_local.commands.safe import SAFE
from ringback_local.upgrades.releases import hand_over


def collection(*extra: Task[Any]) -> Collection:
    knowing = _joined(workspace, workspace_code, workspace_knowledge, workspace_flows)
    joined = (_joined(approvals, desk), _joined(task, task_files, reports), knowing)
    groups = (config, machine, memory, pin, plugins, policy, project, schedule, service, *joined)
    assisting = (recalling.recall, recalling.forget, tools.tools, notifying.notify)
    starting = (basics.serve, page.open_, basics.setup, basics.doctor, basics.demo)
    hosting = (aws.deploy, aws.teardown, aws.worker, backup.export, backup.import_)
    pairing = (access.pair, access.deny, access.revoke)
    lists = (access.list_, access.allow, access.policy, access.add_group, access.remove_group)
    guards = (guarding.away, guarding.back, guarding.lockdown, guarding.audit)
    commands = Collection(
        *starting,
        running.status,
        running.restart,
        *guards,
        *assisting,
        *hosting,
        *pairing,
        *extra,
        *groups,
        speech,
        Collection("access", *lists),
    )
    for name in SAFE.intersection(commands.task_names):
        commands[name].is_safe = True
    return commands


def _joined(group: ModuleType, *more: ModuleType) -> Collection:
    commands = Collection.from_module(group)
    for module in more:
        for each in Collection.from_module(module).tasks.values():
            commands.add_task(each)
    return commands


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
            problem = "unexpected argument" if name else "unknown command"
            raise Exit(
                f"{problem}; see: {self.binary} {f'{name} ' if name else ''}--help", 2
            ) from None
        if len(self.tasks) > 1:  # invoke would run `task.start fix doctor` as two commands.
            raise Exit("give one command at a time, and put text with spaces in quotes", 2)


def main(*extra: Task[Any]) -> None:
    """`extra` commands belong to a checkout, so an upgrade does not take them over."""
    gc.freeze()  # Collecting all that was imported only slows a command's exit.
    if not any(each.name in sys.argv[1:2] for each in extra):
        hand_over(os.environ, sys.argv[1:])
    # invoke would take a Telegram group's id, which is negative, for a run of short flags.
    arguments = [re.sub(r"^(?=-\d+$)", " ", word) for word in sys.argv[1:]]
    if any(word in HELP_FLAGS for word in arguments[1:]):
        arguments = ["--help", arguments[0]]
    program = _Ringback(version("ringback"), collection(*extra), name="Ringback", binary="ringback")
    program.run(["ringback", *arguments])
