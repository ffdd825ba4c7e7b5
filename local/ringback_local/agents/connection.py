"""Talks to an agent's program in lines of JSON, over its standard input and output."""

import asyncio
import itertools
import json
from abc import ABC, abstractmethod
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from ringback_local.agents.protocol import LARGEST_MESSAGE, TOO_LARGE
from ringback_local.agents.shell import LAST_EXIT_STATUS
from ringback_runtime.errors import Killed, RingbackError

Json = dict[str, Any]

_POLL_SECONDS = 1


class Declined(RingbackError):
    """Raised when the program answers a request with an error."""


class Connection(ABC):
    """The requests, replies and events that pass between a driver and its running program."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._ids = itertools.count()
        self._replies: dict[object, asyncio.Future[Json]] = {}
        self._events: asyncio.Queue[Json] = asyncio.Queue()
        self._stderr_tail: deque[bytes] = deque(maxlen=3)
        self._reading_stderr = asyncio.create_task(self._read_stderr())
        self._reading = asyncio.create_task(self._read())

    @abstractmethod
    def _receive(self, message: Json) -> None:
        """Queues a message as an event, or settles the request that it answers."""

    async def next_event(self) -> Json:
        """Waits for the program's next message that is not a reply. Raises once it has gone."""
        if self._events.empty():
            return await self._unless_gone(asyncio.create_task(self._events.get()))
        return self._events.get_nowait()

    def _send(self, **message: Any) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _reply_to(self, request_id: object) -> Json:
        """Waits for the reply to a request that has just been sent."""
        reply = self._replies[request_id] = asyncio.Future()
        return await self._unless_gone(reply)

    def _settle(self, request_id: object, message: Json) -> None:
        if not (reply := self._replies.pop(request_id)).done():
            reply.set_result(message)

    async def _unless_gone(self, awaited: asyncio.Future[Json]) -> Json:
        """Waits for a future, and raises with the reason if the program's output ends first."""
        try:
            await asyncio.wait((awaited, self._reading), return_when=asyncio.FIRST_COMPLETED)
            if awaited.done():
                return awaited.result()
            is_killed = not 0 <= (self._process.returncode or 0) <= LAST_EXIT_STATUS
            raise (Killed if is_killed else RingbackError)(self._reading.result())
        finally:
            awaited.cancel()

    async def _read(self) -> str:
        """Dispatches the program's output until it ends, and returns why it ended."""
        try:
            while line := await self._next_line():
                # A wrapper may print lines of its own.
                with suppress(ValueError, TypeError, KeyError, RecursionError):
                    self._receive(dict(json.loads(line)))
        except ValueError:
            return TOO_LARGE
        exiting = asyncio.create_task(self._process.wait())
        await asyncio.wait([self._reading_stderr, exiting], timeout=_POLL_SECONDS)
        said = b" ".join(self._stderr_tail).decode(errors="replace")
        status = self._process.returncode
        return said or (f"it ended with exit code {status}" if status else "it gave no result")

    async def _next_line(self) -> bytes:
        """Returns the next line of output, or empty bytes once the program has exited.

        It polls for the exit, since a child may hold the pipe open after the program has died.
        """
        assert self._process.stdout
        while True:
            try:
                async with asyncio.timeout(_POLL_SECONDS):
                    return await self._process.stdout.readline()
            except TimeoutError:
                if self._process.returncode is not None:
                    return b""

    async def _read_stderr(self) -> None:
        """Reads the program's standard error to its end, keeping the last few lines."""
        assert self._process.stderr
        while chunk := await self._process.stderr.read(65536):
            self._stderr_tail.extend(line[:500] for line in chunk.splitlines() if line)


@asynccontextmanager
async def running(
    words: Iterable[str | Path], environment: Mapping[str, str], folder: Path, exit_seconds: float
) -> AsyncIterator[Process]:
    """Runs a program during the block, after which it has `exit_seconds` to save its session."""
    process = await asyncio.create_subprocess_exec(
        *words,
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        env=environment,
        cwd=folder,
        limit=LARGEST_MESSAGE,
    )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), exit_seconds)
        with suppress(ProcessLookupError):
            process.kill()
