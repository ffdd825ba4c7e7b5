"""Runs an agent program's commands for it, so that it has no shell of its own.

Its shell is `relay.py`, which brings each command here. No command can reach this socket.

Once a command of Claude Code's is allowed, it is given a ticket to run in its place. The very
command that was rated is then run, once, where its request says.
"""

import asyncio
import os
import re
import secrets
import shlex
import socket
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ringback_local.agents.shell import Shell
from ringback_local.machine.environment import script_at
from ringback_local.sandbox.launch import PYTHON
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.private_files import make_directory

_MARK = "ringback-ticket-"
_TICKET = re.compile(rf"{_MARK}[0-9a-f]{{32}}")
_LONGEST_ORDER = 1 << 23
_CANNOT_RUN = 126


@dataclass(frozen=True)
class Order:
    """What a program asked its shell to run."""

    words: list[str]
    folder: Path
    variables: dict[str, str] = field(repr=False)
    streams: list[int]


class Listener:
    """Takes orders from `relay.py`, and cancels the work on one whose relay is killed."""

    def __init__(self, folder: Path, carry_out: Callable[[Order], Awaitable[int | Path]]) -> None:
        """`carry_out` gives an exit status, or a program that the relay is to run itself."""
        self._carry_out = carry_out
        self._jobs: set[asyncio.Task[None]] = set()
        self.relay = shlex.join([*PYTHON, str(Path(__file__).with_name("relay.py")), str(folder)])
        """How a script starts the relay. The words to run come after it."""
        with chdir(make_directory(folder)):  # A socket's whole path may be too long.
            Path("socket").unlink(missing_ok=True)
            self._socket = socket.create_server("socket", family=socket.AF_UNIX)
        self._socket.setblocking(False)
        asyncio.get_running_loop().add_reader(self._socket, self._accept)

    def _accept(self) -> None:
        with suppress(OSError):
            self._jobs.add(job := asyncio.create_task(self._serve(self._socket.accept()[0])))
            job.add_done_callback(self._jobs.discard)

    async def _serve(self, relay: socket.socket) -> None:
        with relay, ExitStack() as opened, suppress(OSError, ValueError):
            relay.setblocking(False)
            await _readable(relay)
            length, streams, _, _ = socket.recv_fds(relay, 4, 3)
            for each in streams:
                opened.callback(os.close, each)
            order = await _receive(relay, int.from_bytes(length, "big"), streams)
            running = asyncio.create_task(self._answer(order))
            # A program stops a command by killing its shell.
            gone = asyncio.create_task(_readable(relay))
            await asyncio.wait((running, gone), return_when=asyncio.FIRST_COMPLETED)
            running.cancel()
            gone.cancel()
            await asyncio.wait((running, gone))
            if not running.cancelled():
                relay.send(running.result())

    async def _answer(self, order: Order) -> bytes:
        try:
            result = await self._carry_out(order)
        except RingbackError as error:
            os.write(order.streams[2], f"The command did not run, because {error}.\n".encode())
            result = _CANNOT_RUN
        return bytes(result) if isinstance(result, Path) else bytes([result])


class Commands:
    """Runs the commands that Claude Code holds a ticket for."""

    def __init__(self, shell: Shell, folder: Path) -> None:
        self._shell = shell
        self._tickets: dict[str, Request] = {}
        relay = Listener(folder, self._run).relay
        # Claude Code also has its shell describe itself, to which nothing need be said.
        text = f'case "$*" in *{_MARK}*) exec {relay} "$*" ;; esac'
        self.program = script_at(folder / "bash", text)

    def ticket_for(self, allowed: Request) -> str:
        self._tickets[ticket := f"{_MARK}{secrets.token_hex(16)}"] = allowed
        return ticket

    async def _run(self, order: Order) -> int:
        found = _TICKET.search(order.words[0])
        if not (found and (allowed := self._tickets.pop(found[0], None))):
            return _CANNOT_RUN
        return await self._shell.carry_out(allowed, *order.streams[1:])


async def _receive(relay: socket.socket, length: int, streams: list[int]) -> Order:
    """Reads one order, and raises ValueError if it is not as `relay.py` writes them."""
    if length > _LONGEST_ORDER or len(streams) != 3:
        raise ValueError("not an order")
    received, loop = b"", asyncio.get_running_loop()
    while len(received) < length:
        if not (more := await loop.sock_recv(relay, length - len(received))):
            raise ValueError("the order was cut short")
        received += more
    folder, count, *rest = os.fsdecode(received).split("\0")
    if not (words := rest[: int(count)]):
        raise ValueError("the order has nothing to run")
    variables = dict(each.partition("=")[::2] for each in rest[len(words) :])
    return Order(words, Path(folder), variables, streams)


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
