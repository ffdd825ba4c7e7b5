"""Runs an agent program's commands for it, so that it has no shell of its own.

Its shell is `relay_client.py`, which brings each command here. No command can reach this socket.

Once a command of Claude Code's is allowed, it is given a ticket to run in its place. The very
command that was rated is then run, once, where its request says.
"""

import re
import secrets
from pathlib import Path

from ringback_local.agents.relay import CANNOT_RUN, RelayedCommand, RelayServer
from ringback_local.agents.shell import Shell
from ringback_local.machine.environment import script_at
from ringback_runtime.policy.request import Request

_MARK = "ringback-ticket-"
_TICKET = re.compile(rf"{_MARK}[0-9a-f]{{32}}")


class Commands:
    """Runs the commands that Claude Code holds a ticket for."""

    def __init__(self, shell: Shell, folder: Path) -> None:
        self._shell = shell
        self._tickets: dict[str, Request] = {}
        relay = RelayServer(folder, self._run).relay
        # Claude Code also has its shell describe itself, to which nothing need be said.
        text = f'case "$*" in *{_MARK}*) exec {relay} "$*" ;; esac'
        self.program = script_at(folder / "bash", text)

    def ticket_for(self, allowed: Request) -> str:
        self._tickets[ticket := f"{_MARK}{secrets.token_hex(16)}"] = allowed
        return ticket

    async def _run(self, order: RelayedCommand) -> int:
        found = _TICKET.search(order.words[0])
        if not (found and (allowed := self._tickets.pop(found[0], None))):
            return CANNOT_RUN
        return await self._shell.carry_out(allowed, *order.streams[1:])
