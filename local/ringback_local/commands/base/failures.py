"""Ends a command that fails with one line for the terminal, without secrets."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.text.literal import visible
from ringback_runtime.text.redactor import Redactor

_EXPECTED = (RingbackError, OSError, Unavailable, sqlite3.Error)


class CommandFailure(Exception):
    """Ends a command with an exit status, and with a line to print unless that is empty.

    `upgrades/trial.py` tells the owner the `message`. Earlier releases' copies of it do too, so
    that name must stay.
    """

    def __init__(self, message: str = "", status: int = 1) -> None:
        super().__init__(message)
        self.message, self.status = message, status


@contextmanager
def exit_on_failure() -> Iterator[None]:
    """Prints a `CommandFailure` and exits with its status. An error to be expected becomes one."""
    try:
        try:
            yield
        except EOFError:
            raise CommandFailure("no answer was given, so nothing changed") from None
        except BrokenPipeError:  # As under `| head`.
            raise CommandFailure from None
        except _EXPECTED as error:
            line = visible(" ".join(_owners_redactor()(str(error)).split()))
            raise CommandFailure(line) from None
    except CommandFailure as failure:
        if failure.message:
            print(failure.message, file=sys.stderr)
        sys.exit(failure.status)


def _owners_redactor() -> Redactor:
    """Returns a redactor of the owner's secrets, or a plain one if they are unreadable."""
    with suppress(RingbackError, OSError):  # The settings may be what failed.
        return Redactor(Home(os.environ).settings().secrets)
    return Redactor()
