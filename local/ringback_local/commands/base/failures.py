"""Words the errors that a command can expect as one line for the terminal, without secrets."""

import os
import sqlite3
from contextlib import suppress

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.text.literal import visible
from ringback_runtime.text.redactor import Redactor

EXPECTED = (RingbackError, OSError, Unavailable, sqlite3.Error)


def in_one_line(error: Exception) -> str:
    return visible(" ".join(_owners_redactor()(str(error)).split()))


def _owners_redactor() -> Redactor:
    """Returns a redactor of the owner's secrets, or a plain one if they are unreadable."""
    with suppress(RingbackError, OSError):  # The settings may be what failed.
        return Redactor(Home(os.environ).settings().secrets)
    return Redactor()
