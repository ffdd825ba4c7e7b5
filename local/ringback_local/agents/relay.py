"""Receives the commands that an agent's program starts, so that the driver can run them elsewhere.

The program's shell is `relay_client.py`, which sends each command here over a Unix socket. No
command can reach that socket.
"""

import asyncio
import os
import shlex
import socket
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ringback_local.agents.shell import CANNOT_RUN
from ringback_local.processes.children import BARE_PYTHON
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import make_directory

_LONGEST_COMMAND = 1 << 23


@dataclass(frozen=True)
class RelayedCommand:
    """A command that a program asked its shell to run, with its folder, variables and streams."""

    words: list[str]
    folder: Path
    variables: dict[str, str] = field(repr=False)
    streams: list[int]


class RelayServer:
    """Serves commands from `relay_client.py`, and cancels one whose client is killed."""

    def __init__(
        self, folder: Path, handle: Callable[[RelayedCommand], Awaitable[int | Path]]
    ) -> None:
        """Starts listening on a socket in `folder`, and passes each command to `handle`.

        `handle` returns an exit status, or the path of a program that the client is to run itself.
        """
        self._handle = handle
        self._jobs: set[asyncio.Task[None]] = set()
        self.relay = shlex.join(
            [*BARE_PYTHON, str(Path(__file__).with_name("relay_client.py")), str(folder)]
        )
        """The shell command that starts the client. The words to run come after it."""
        with chdir(make_directory(folder)):  # A socket's whole path may be too long.
            Path("socket").unlink(missing_ok=True)
            self._socket = socket.create_server("socket", family=socket.AF_UNIX)
        self._socket.setblocking(False)
        asyncio.get_running_loop().add_reader(self._socket, self._accept)

    def _accept(self) -> None:
        """Accepts one client's connection, and serves it in the background."""
        with suppress(OSError):
            job = asyncio.create_task(self._serve(self._socket.accept()[0]))
            self._jobs.add(job)
            job.add_done_callback(self._jobs.discard)

    async def _serve(self, relay: socket.socket) -> None:
        """Reads one command from a client, runs it, and sends back the result."""
        with relay, ExitStack() as opened, suppress(OSError, ValueError):
            relay.setblocking(False)
            await _readable(relay)
            length, streams, _, _ = socket.recv_fds(relay, 4, 3)
            for each in streams:
                opened.callback(os.close, each)
            command = await _receive(relay, int.from_bytes(length, "big"), streams)
            running = asyncio.create_task(self._answer(command))
            # A program stops a command by killing its shell.
            gone = asyncio.create_task(_readable(relay))
            await asyncio.wait((running, gone), return_when=asyncio.FIRST_COMPLETED)
            running.cancel()
            gone.cancel()
            await asyncio.wait((running, gone))
            if not running.cancelled():
                relay.send(running.result())

    async def _answer(self, command: RelayedCommand) -> bytes:
        """Runs a command, and encodes its result as one status byte or a program's path."""
        try:
            result = await self._handle(command)
        except RingbackError as error:
            os.write(command.streams[2], f"The command did not run, because {error}.\n".encode())
            result = CANNOT_RUN
        return bytes(result) if isinstance(result, Path) else bytes([result])


async def _receive(relay: socket.socket, length: int, streams: list[int]) -> RelayedCommand:
    """Reads one command, and raises ValueError if it is not as `relay_client.py` writes them."""
    if length > _LONGEST_COMMAND or len(streams) != 3:
        raise ValueError("not a command")
    received, loop = b"", asyncio.get_running_loop()
    while len(received) < length:
        if not (more := await loop.sock_recv(relay, length - len(received))):
            raise ValueError("the command was cut short")
        received += more
    folder, count, *rest = os.fsdecode(received).split("\0")
    if not (words := rest[: int(count)]):
        raise ValueError("the command has nothing to run")
    variables = dict(each.partition("=")[::2] for each in rest[len(words) :])
    return RelayedCommand(words, Path(folder), variables, streams)


async def _readable(connection: socket.socket) -> None:
    """Waits until the socket has data to read or is closed."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
