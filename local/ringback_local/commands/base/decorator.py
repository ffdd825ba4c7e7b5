"""Declares an invoke task that fails in one line, and that neither `--help` nor an agent runs."""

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
    is_safe = False
    """Whether a process that Ringback started may run it. The collection says, by its name."""

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        helps = dict(self.help)  # invoke uses them up, so a second parser would have none.
        arguments = super().get_arguments(ignore_unknown_help)
        self.help = helps
        return arguments


def command(called: str | None = None, /, **helps: str) -> Callable[[Body], Command]:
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
                raise Exit(visible(" ".join(owners_redactor()(str(error)).split())), 1) from None

        declared = Command(run, name=called, help=dict(helps), auto_shortflags=False)
        return declared

    return declare


def owners_redactor() -> Redactor:
    with suppress(RingbackError, OSError):  # The settings may be what failed.
        home = Home(os.environ)
        return Redactor(home.settings().secrets, home.pin().digits)
    return Redactor()
