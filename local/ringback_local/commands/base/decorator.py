"""The `@command` decorator, which turns a function into a command of `ringback`."""

import functools
import inspect
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from ringback_local.machine.environment import AGENT_MARK
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.text.literal import visible
from ringback_runtime.text.redactor import Redactor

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
            if AGENT_MARK in os.environ and not declared.is_safe:
                raise Exit("an agent cannot run this command; run it yourself", 1)
            try:
                body(*arguments, **options)
            except EOFError:
                raise Exit("no answer was given, so nothing changed", 1) from None
            except BrokenPipeError:
                raise Exit(code=1) from None
            except (RingbackError, OSError, Unavailable, sqlite3.Error) as error:
                raise Exit(visible(" ".join(_owners_redactor()(str(error)).split())), 1) from None

        declared = Command(run, name=called, help=dict(helps), auto_shortflags=False)
        return declared

    return declare


def _owners_redactor() -> Redactor:
    """Returns a redactor of the owner's secrets, or a plain one if they are unreadable."""
    with suppress(RingbackError, OSError):  # The settings may be what failed.
        return Redactor(Home(os.environ).settings().secrets)
    return Redactor()
