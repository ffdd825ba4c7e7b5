"""Lets a command perform an action, and parses the numbers that the owner types."""

import os
import re

from ringback_local.machine.installation import Installation
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.actions.action import Result
from ringback_runtime.errors import RingbackError


def perform_here(action: str, **arguments: object) -> Result:
    """Performs the named action in one transaction, as the owner at the terminal."""
    from ringback_runtime.actions.table import perform

    context = Installation(os.environ).context()
    return context.transact(lambda tx: perform(tx, AT_THE_TERMINAL, action, arguments))


def whole_number(typed: str, otherwise: str) -> int:
    """Parses a whole number of up to nine digits, or raises with `otherwise` as the message."""
    if not (typed.strip().isdecimal() and len(typed) < 10):
        raise RingbackError(otherwise)
    return int(typed)


def task_number(typed: str) -> int:
    """Parses a task's number, typed as `7` or `#7`."""
    if not re.fullmatch(r"#?[0-9]{1,9}", typed := typed.strip()):
        raise RingbackError("a task's id is its number; see: ringback task.list")
    return int(typed.removeprefix("#"))
