"""Runs Claude Code's commands for it, so that it has no shell of its own.

Once a command is allowed, Claude Code is given a ticket to run in its place. Its shell brings that
here, and the very command that was rated is run, once, where its request says. No sandboxed
process can reach this socket.
"""

import asyncio
import os
import re
import secrets
import shlex
import socket
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

from ringback_local.agents.shell import Shell
from ringback_local.machine.environment import script_at
from ringback_local.sandbox.launch import PYTHON
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request

_MARK = "ringback-ticket-"
_TICKET = re.compile(rf"{_MARK}[0-9a-f]{{32}}")
_LONGEST_SCRIPT = 1 << 20
_CANNOT_RUN = 126


class Commands:
    def __init__(self, shell: Shell, folder: Path) -> None:
        self._shell = shell
        self._tickets: dict[str, Request] = {}
        self._jobs: set[asyncio.Task[None]] = set()
        relay = shlex.join([*PYTHON, str(Path(__file__).with_name("relay.py")), str(folder)])
        # Claude Code also has its shell describe itself, to which nothing need be said.
        text = f'case "$*" in *{_MARK}*) exec {relay} "$*" ;; esac'
        self.program = script_at(folder / "bash", text)
        with chdir(folder):  # A socket's whole path may be too long.
            Path("socket").unlink(missing_ok=True)
            self._listener = socket.create_server("socket", family=socket.AF_UNIX)
        self._listener.setblocking(False)
        asyncio.get_running_loop().add_reader(self._listener, self._accept)

    def ticket_for(self, allowed: Request) -> str:
        self._tickets[ticket := f"{_MARK}{secrets.token_hex(16)}"] = allowed
        return ticket

    def _accept(self) -> None:
        with suppress(OSError):
            self._jobs.add(job := asyncio.create_task(self._serve(self._listener.accept()[0])))
            job.add_done_callback(self._jobs.discard)

    async def _serve(self, relay: socket.socket) -> None:
        with relay, ExitStack() as opened, suppress(OSError):
            relay.setblocking(False)
            await _readable(relay)
            script, streams, _, _ = socket.recv_fds(relay, _LONGEST_SCRIPT, 2)
            for each in streams:
                opened.callback(os.close, each)
            found = _TICKET.search(script.decode(errors="replace"))
            if not (found and (allowed := self._tickets.pop(found[0], None))):
                return
            running = asyncio.create_task(self._run(allowed, *streams))
            # Claude Code stops a command by killing its shell.
            gone = asyncio.create_task(_readable(relay))
            await asyncio.wait((running, gone), return_when=asyncio.FIRST_COMPLETED)
            running.cancel()
            gone.cancel()
            await asyncio.wait((running, gone))
            if not running.cancelled():
                relay.send(bytes([running.result()]))

    async def _run(self, allowed: Request, stdout: int, stderr: int) -> int:
        try:
            return await self._shell.carry_out(allowed, stdout, stderr)
        except RingbackError as error:
            os.write(stderr, f"The command did not run, because {error}.\n".encode())
            return _CANNOT_RUN


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
