"""The program's process, and the lines of JSON that pass to and from it."""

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
from ringback_local.agents.shell import command_request
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request

_LAST_WORDS = 400
_LEAVING_SECONDS = 2


class Program:
    """A transport for `acp`, whose own reads a line of any length and answers each stray one."""

    def __init__(self, stdin: WriteTransport, stdout: StreamReader, stderr: StreamReader) -> None:
        self._stdin, self._stdout, self._stderr = stdin, stdout, stderr
        self._problem = ""
        self._last_words = b""
        self._listening = asyncio.create_task(self._keep_last_words())

    async def send(self, message: dict[str, Any]) -> None:
        if self._stdin.is_closing():
            raise ConnectionResetError
        self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        try:
            while line := await self._stdout.readline():
                with suppress(ValueError, RecursionError):  # Programs print banners and logs too.
                    if isinstance(message := json.loads(line), dict):
                        return message
        except ValueError:
            self._problem = TOO_LARGE
        return None

    async def close(self) -> None:
        """Gives it a moment to save its conversation."""
        self._stdin.close()
        await asyncio.wait([self._listening], timeout=_LEAVING_SECONDS)

    async def why_gone(self) -> str:
        await self.close()
        last_words = self._last_words.decode(errors="replace").strip()
        return self._problem or last_words or "it ended without giving a result"

    async def _keep_last_words(self) -> None:
        while chunk := await self._stderr.read(65536):
            self._last_words = (self._last_words + chunk)[-_LAST_WORDS:]


def request_to_run(start: Start, options: Options) -> Request:
    return command_request(start, shlex.join(options.command))


@asynccontextmanager
async def running(
    start_it: Callable[[Sequence[int]], Awaitable[int]],
) -> AsyncIterator[Program]:
    """Keeps the program running for the block. `start_it` is given its three streams."""
    (stdin, to_it), (from_it, stdout), (complaints, stderr) = os.pipe(), os.pipe(), os.pipe()

    async def run() -> None:
        streams = (stdin, stdout, stderr)
        try:
            await start_it(streams)
        except RingbackError as error:
            os.write(stderr, str(error).encode())
        finally:
            for each in streams:
                os.close(each)

    loop = asyncio.get_running_loop()
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(to_it, "wb"))
    program = Program(writer, await _reader(from_it), await _reader(complaints))
    working = asyncio.create_task(run())
    try:
        yield program
    finally:
        working.cancel()


async def _reader(pipe: int) -> StreamReader:
    reader = StreamReader(LARGEST_MESSAGE)
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: StreamReaderProtocol(reader), os.fdopen(pipe, "rb")
    )
    return reader
