"""Numbers as the owner types them in a command.

The terminal's view of the action table.
"""

import os
import re

from ringback_local.machine.installation import Installation
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.actions.action import Result
from ringback_runtime.errors import RingbackError


def whole_number(typed: str, otherwise: str) -> int:
    if not (typed.strip().isdecimal() and len(typed) < 10):
        raise RingbackError(otherwise)
    return int(typed)


def task_number(typed: str) -> int:
    if not re.fullmatch(r"#?[0-9]{1,9}", typed := typed.strip()):
        raise RingbackError("a task's id is its number; see: ringback task.list")
    return int(typed.removeprefix("#"))


def perform_here(action: str, **arguments: object) -> Result:
    from ringback_runtime.actions.table import perform

    context = Installation(os.environ).context()
    return context.transact(lambda tx: perform(tx, AT_THE_TERMINAL, action, arguments))
