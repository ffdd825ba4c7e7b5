"""The `ringback` program, which gets ready for the command that was typed and has it run."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ringback_local.commands.base.failures import exit_on_failure
from ringback_local.machine.environment import AGENT_MARK
from ringback_local.machine.releases import hand_over
from ringback_local.machine.service_variables import carried_for

if TYPE_CHECKING:
    from invoke.tasks import Task


def main(load_extra: Callable[[], Sequence["Task[Any]"]] = tuple) -> None:
    """Runs the command in `sys.argv`.

    `load_extra` returns a checkout's own commands, which are not handed over to an upgraded
    release. A server starts without them and without invoke, which it would hold for weeks.
    """
    typed = sys.argv[1:]
    tunnel = _tunnel_to_serve(typed)
    extra = load_extra() if tunnel is None else ()
    if not any(each.name in typed[:1] for each in extra):
        hand_over(os.environ, typed)
    with exit_on_failure():
        # What `service.install` carried over from the shell.
        os.environ.update(carried_for(os.environ) | dict(os.environ))
        if tunnel is None:
            from ringback_local.commands.command_line import run_typed

            run_typed(extra)
        else:
            from ringback_local.commands.server import run_server

            run_server(tunnel)


def _tunnel_to_serve(typed: Sequence[str]) -> str | None:
    """Returns the tunnel, or "" for none, if a command line starts a server. Otherwise None.

    Help, mistakes and an agent's attempt start none, so they are answered like any command's.
    """
    found = re.fullmatch(r"serve(?:\0--tunnel[\0=](\w*))?", "\0".join(typed))
    return found[1] or "" if found and AGENT_MARK not in os.environ else None
