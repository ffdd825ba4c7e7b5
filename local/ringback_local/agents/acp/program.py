"""Runs an ACP program's process, and carries lines of JSON to and from it."""

import asyncio
import json
import os
import shlex
from asyncio import StreamReader, StreamReaderProtocol, WriteTransport
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from ringback_local.agents.acp.options import Options
from ringback_local.agents.protocol import LARGEST_MESSAGE, TOO_LARGE, Start
from ringback_local.agents.shell import LAST_EXIT_STATUS, command_request
from ringback_runtime.errors import Killed, RingbackError
from ringback_runtime.policy.request import Request

_STDERR_TAIL_BYTES = 400
_EXIT_SECONDS = 2


class Program:
    """A transport for the `acp` library over a running program's standard streams.

    The library's own transport reads a line of any length, and answers lines that are not messages.
    """

    def __init__(self, stdin: WriteTransport, stdout: StreamReader, stderr: StreamReader) -> None:
        self._stdin, self._stdout, self._stderr = stdin, stdout, stderr
        self._problem = ""
        self.is_killed = False
        self._stderr_tail = b""
        self._listening = asyncio.create_task(self._keep_stderr_tail())

    async def send(self, message: dict[str, Any]) -> None:
        if self._stdin.is_closing():
            raise ConnectionResetError
        self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        """Returns the program's next JSON object, or None if its output ended or was too large."""
        try:
            while line := await self._stdout.readline():
                with suppress(ValueError, RecursionError):  # Programs print banners and logs too.
                    if isinstance(message := json.loads(line), dict):
                        return message
        except ValueError:
            self._problem = TOO_LARGE
        return None

    async def close(self) -> None:
        """Closes the program's input, and gives it a moment to save its conversation."""
        self._stdin.close()
        await asyncio.wait([self._listening], timeout=_EXIT_SECONDS)

    async def why_gone(self) -> str:
        """Closes the program, and returns why it stopped, usually from its standard error."""
        await self.close()
        stderr_tail = self._stderr_tail.decode(errors="replace").strip()
        return self._problem or stderr_tail or "it ended without giving a result"

    async def _keep_stderr_tail(self) -> None:
        """Reads the program's standard error to its end, keeping only the last bytes."""
        while chunk := await self._stderr.read(65536):
            self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_TAIL_BYTES:]


def request_to_run(start: Start, options: Options) -> Request:
    """Returns the policy request for running the program itself as a command."""
    return command_request(start, shlex.join(options.command))


@asynccontextmanager
async def running(
    start_it: Callable[[Sequence[int]], Awaitable[int]],
) -> AsyncIterator[Program]:
    """Runs the program for the length of the block, and yields a transport to it.

    `start_it` runs the program on the three streams that it is given.
    """
    (stdin, to_it), (from_it, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()

    async def run() -> None:
        streams = (stdin, stdout, stderr)
        try:
            program.is_killed = await start_it(streams) > LAST_EXIT_STATUS
        except RingbackError as error:
            program.is_killed = isinstance(error, Killed)
            os.write(stderr, str(error).encode())
        finally:
            for each in streams:
                os.close(each)

    loop = asyncio.get_running_loop()
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(to_it, "wb"))
    program = Program(writer, await _reader(from_it), await _reader(errors))
    working = asyncio.create_task(run())
    try:
        yield program
    finally:
        working.cancel()


async def _reader(pipe: int) -> StreamReader:
    """Wraps the read end of a pipe in a stream whose lines may be as long as a message."""
    reader = StreamReader(LARGEST_MESSAGE)
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: StreamReaderProtocol(reader), os.fdopen(pipe, "rb")
    )
    return reader
