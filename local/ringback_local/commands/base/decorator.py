"""The `@command` decorator, which turns a function into a command of `ringback`."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

from invoke.parser.argument import Argument
from invoke.tasks import Task

from ringback_local.commands.base.failures import CommandFailure, exit_on_failure
from ringback_local.machine.environment import AGENT_MARK

HELP_FLAGS = ("--help", "-h")
JSON_HELP = "Print JSON."

Body = Callable[..., None]


class Command(Task[Body]):
    """An invoke task that knows whether an agent may run it, and can be parsed more than once."""

    is_safe = False
    """Whether a process that Ringback started may run it. It is set from `safe.SAFE`."""

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        """Returns the command's arguments, and keeps their help texts for the next call."""
        helps = dict(self.help)  # invoke uses them up, so a second parser would have none.
        arguments = super().get_arguments(ignore_unknown_help)
        self.help = helps
        return arguments


def command(called: str | None = None, /, **helps: str) -> Callable[[Body], Command]:
    """Declares a command. `called` overrides its name, and `helps` describes each argument.

    An expected error is printed as one line, without secrets. The command does not run for
    `--help`, nor for an agent unless it is listed in `safe.SAFE`.
    """

    def declare(body: Body) -> Command:
        @functools.wraps(body)
        def run(*arguments: Any, **options: Any) -> None:
            # invoke gives `--help` to a task as its argument when one is required.
            if any(value in HELP_FLAGS for value in options.values()):
                print(inspect.getdoc(body))
                return
            with exit_on_failure():  # Here too, since plain `invoke` does not go through `main`.
                if AGENT_MARK in os.environ and not declared.is_safe:
                    raise CommandFailure("an agent cannot run this command; run it yourself")
                body(*arguments, **options)

        declared = Command(run, name=called, help=dict(helps), auto_shortflags=False)
        return declared

    return declare
