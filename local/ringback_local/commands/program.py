"""The `ringback` program, which gets ready for the command that was typed and has it run."""

import os
import sys
from typing import TYPE_CHECKING, Any

from ringback_local.commands.base.failures import EXPECTED, in_one_line
from ringback_local.machine.environment import AGENT_MARK
from ringback_local.machine.releases import hand_over
from ringback_local.machine.service_variables import carried_for

if TYPE_CHECKING:
    from invoke.tasks import Task


def main(*extra: "Task[Any]") -> None:
    """Runs the command in `sys.argv`.

    `extra` commands belong to a checkout, so they are not handed over to an upgraded release.
    """
    if not any(each.name in sys.argv[1:2] for each in extra):
        hand_over(os.environ, sys.argv[1:])
    try:
        # What `service.install` carried over from the shell.
        os.environ.update(carried_for(os.environ) | dict(os.environ))
        # A plain `serve` has nothing to parse, and would hold invoke in memory for weeks.
        if sys.argv[1:] == ["serve"] and AGENT_MARK not in os.environ:
            from ringback_local.commands.server import run_server

            run_server()
            return
    except EXPECTED as error:
        # An upgrade's trial tells the owner the `message` of whatever led to the exit.
        vars(error)["message"] = line = in_one_line(error)
        print(line, file=sys.stderr)
        sys.exit(1)
    from ringback_local.commands.command_line import run_typed

    run_typed(extra)
