"""Runs Claude Code's commands and hooks, so that only the very command that was rated is run.

Once a command is allowed, Claude Code is given a random ticket to run in its place. Its shell
relays the ticket here, and the command is then run, once, where its request says.
"""

import os
import re
import secrets
import shlex
from contextlib import suppress
from pathlib import Path

from ringback_local.agents.claude.hooks import RELAY
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.hook_scripts import with_owners_scripts
from ringback_local.agents.mcp.servers import Servers, is_stub
from ringback_local.agents.relay import RelayedCommand, RelayServer
from ringback_local.agents.shell import BASH, CANNOT_RUN, Shell, command_request
from ringback_local.machine.environment import passed_on, script_at
from ringback_runtime.policy.request import Request

_MARK = "ringback-ticket-"
_TICKET = re.compile(rf"{_MARK}[0-9a-f]{{32}}")
_FOR_HOOKS = ("CLAUDECODE", "CLAUDE_EFFORT", "CLAUDE_PLUGIN_ROOT", "CLAUDE_SKILL_DIR")


class Commands:
    """Issues tickets for allowed commands, and runs what Claude Code's shell and hooks relay."""

    def __init__(self, io: DriverIO, shell: Shell, folder: Path, snapshot: Path) -> None:
        """Writes the programs for Claude Code to run. `snapshot` stands in for the copy."""
        self._io, self._shell, self._snapshot = io, shell, snapshot
        self._tickets: dict[str, Request] = {}
        self.servers = Servers(io, shell)
        relay = RelayServer(folder, self._run).relay
        self.prefix = script_at(folder / RELAY, f'exec {relay} hook "$1"')
        """The program that Claude Code puts before each hook and command."""
        # Claude Code also runs its shell to probe it. Those calls have no prefix, and do nothing.
        text = f'case "$2" in */{RELAY}*) exec {relay} command "$2" ;; esac'
        self.program = script_at(folder / "bash", text)

    def ticket_for(self, allowed: Request) -> str:
        """Returns a single-use ticket, which Claude Code runs in place of the allowed command."""
        ticket = f"{_MARK}{secrets.token_hex(16)}"
        self._tickets[ticket] = allowed
        return ticket

    async def _run(self, relayed: RelayedCommand) -> int:
        """Runs a hook, a ticket's command or a skill's own, and returns its status, or else 126."""
        kind, text = relayed.words
        if kind == "hook" and is_stub(text):  # It starts an MCP server as it does a hook.
            return await self.servers.serve(relayed)
        if kind == "hook":
            return await self._run_hook(text, relayed)
        if found := _TICKET.search(text):
            allowed = self._tickets.pop(found[0], None)
        else:
            allowed = await self._ask_about_inline(text, relayed.streams[2])
        if allowed is None:
            return CANNOT_RUN
        return await self._shell.run_allowed(allowed, *relayed.streams[1:])

    async def _ask_about_inline(self, text: str, stderr: int) -> Request | None:
        """Puts to the policy a command that a skill runs as it loads, and returns it if allowed."""
        with suppress(ValueError, IndexError):
            words = shlex.split(shlex.split(text)[-1])
            command = words[-words[::-1].index("eval")]  # The rest is Claude Code's own wrapping.
            request = command_request(self._io.start, command)
            if (decision := await self._io.ask(request)).allow:
                return request
            os.write(stderr, decision.reason.encode())
        return None

    async def _run_hook(self, text: str, relayed: RelayedCommand) -> int:
        """Runs one of the owner's hooks in the sandbox. Without a sandbox, none is run."""
        start = self._io.start
        if not (start.sandbox and start.view):
            return CANNOT_RUN
        variables = passed_on(relayed.variables, _FOR_HOOKS) | {
            "CLAUDE_PROJECT_DIR": str(start.project),
            "CLAUDE_PLUGIN_DATA": os.environ["TMPDIR"],
            "CLAUDE_ENV_FILE": start.sandbox.variables["BASH_ENV"],
        }
        words = [*BASH, with_owners_scripts(text, self._snapshot, start.view)]
        return await self._shell.execute(words, relayed.streams, variables, sandboxed=True)
