"""Takes the commands that an agent's program starts, so that the driver can run them elsewhere.

The program's shell is `relay_client.py`, which brings each here. No command can reach this socket.
"""

import asyncio
import os
import shlex
import socket
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ringback_local.sandbox.launch import PYTHON
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import make_directory

CANNOT_RUN = 126
_LONGEST_ORDER = 1 << 23


@dataclass(frozen=True)
class RelayedCommand:
    """What a program asked its shell to run."""

    words: list[str]
    folder: Path
    variables: dict[str, str] = field(repr=False)
    streams: list[int]


class RelayServer:
    """Takes orders from `relay_client.py`, and cancels the work on one whose relay is killed."""

    def __init__(
        self, folder: Path, carry_out: Callable[[RelayedCommand], Awaitable[int | Path]]
    ) -> None:
        """`carry_out` gives an exit status, or a program that the relay is to run itself."""
        self._carry_out = carry_out
        self._jobs: set[asyncio.Task[None]] = set()
        self.relay = shlex.join(
            [*PYTHON, str(Path(__file__).with_name("relay_client.py")), str(folder)]
        )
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

    async def _answer(self, order: RelayedCommand) -> bytes:
        try:
            result = await self._carry_out(order)
        except RingbackError as error:
            os.write(order.streams[2], f"The command did not run, because {error}.\n".encode())
            result = CANNOT_RUN
        return bytes(result) if isinstance(result, Path) else bytes([result])


async def _receive(relay: socket.socket, length: int, streams: list[int]) -> RelayedCommand:
    """Reads one order, and raises ValueError if it is not as `relay_client.py` writes them."""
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
    return RelayedCommand(words, Path(folder), variables, streams)


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection)
