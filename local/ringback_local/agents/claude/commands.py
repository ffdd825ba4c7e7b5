"""Runs Claude Code's commands for it, so that only the very command that was rated is run.

Once a command is allowed, Claude Code is given a random ticket to run in its place. Its shell
relays the ticket here, and the command is then run, once, where its request says.
"""

import re
import secrets
from pathlib import Path

from ringback_local.agents.relay import RelayedCommand, RelayServer
from ringback_local.agents.shell import CANNOT_RUN, Shell
from ringback_local.machine.environment import script_at
from ringback_runtime.policy.request import Request

_MARK = "ringback-ticket-"
_TICKET = re.compile(rf"{_MARK}[0-9a-f]{{32}}")


class Commands:
    """Issues tickets for allowed commands, and runs each when Claude Code's shell presents it."""

    def __init__(self, shell: Shell, folder: Path) -> None:
        self._shell = shell
        self._tickets: dict[str, Request] = {}
        relay = RelayServer(folder, self._run).relay
        # Claude Code also runs its shell to probe it. Those calls have no ticket, and do nothing.
        text = f'case "$*" in *{_MARK}*) exec {relay} "$*" ;; esac'
        self.program = script_at(folder / "bash", text)

    def ticket_for(self, allowed: Request) -> str:
        """Returns a single-use ticket, which Claude Code runs in place of the allowed command."""
        ticket = f"{_MARK}{secrets.token_hex(16)}"
        self._tickets[ticket] = allowed
        return ticket

    async def _run(self, command: RelayedCommand) -> int:
        """Runs the command whose ticket was relayed, and returns its status, or 126 if none is."""
        found = _TICKET.search(command.words[0])
        if not (found and (allowed := self._tickets.pop(found[0], None))):
            return CANNOT_RUN
        return await self._shell.run_allowed(allowed, *command.streams[1:])
