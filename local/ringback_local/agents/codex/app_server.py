"""Starts `codex app-server`, and talks to it in lines of JSON-RPC."""

import asyncio
import itertools
import json
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ringback_local.agents.codex.configuration import Json, require_recent
from ringback_local.agents.protocol import LARGEST_MESSAGE, TOO_LARGE
from ringback_local.agents.shell import LAST_EXIT_STATUS
from ringback_runtime.errors import Killed, RingbackError

_METHOD_NOT_FOUND = -32601
_EXIT_SECONDS = 1


class Declined(RingbackError):
    """Raised when Codex answers a call with an error."""


class AppServer:
    """A JSON-RPC connection to a running `codex app-server`."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Json]] = {}
        self._events: asyncio.Queue[Json] = asyncio.Queue()
        self._stderr_tail: deque[bytes] = deque(maxlen=3)
        self._reading_stderr = asyncio.create_task(self._read_stderr())
        self._reading = asyncio.create_task(self._read())

    async def call(self, method: str, **params: Any) -> Json:
        """Calls a method and returns its result. Raises `Declined` if Codex returns an error."""
        call_id = next(self._ids)
        reply = self._replies[call_id] = asyncio.Future()
        self._send(id=call_id, method=method, params=params)
        message = await self._unless_gone(reply)
        if "error" in message:
            raise Declined(message["error"]["message"])
        return dict(message["result"])

    async def next_event(self) -> Json:
        """Waits for Codex's next notification or request. A request has an `id` to answer."""
        return await self._unless_gone(asyncio.create_task(self._events.get()))

    async def greet(self) -> None:
        """Initialises Codex, and raises if it is too old."""
        client = {"name": "ringback", "version": version("ringback")}
        hello = await self.call(
            "initialize", clientInfo=client, capabilities={"experimentalApi": True}
        )
        require_recent(hello["userAgent"])
        self._send(method="initialized")

    def answer(self, request: Json, result: Json) -> None:
        """Replies to a request from Codex with a result."""
        self._send(id=request["id"], result=result)

    def refuse(self, request: Json) -> None:
        """Replies to a request from Codex with an error that says it is not allowed."""
        error = {"code": _METHOD_NOT_FOUND, "message": "Ringback does not allow this."}
        self._send(id=request["id"], error=error)

    def _send(self, **message: Any) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _unless_gone(self, awaited: asyncio.Future[Json]) -> Json:
        """Waits for a future, and raises with the reason if Codex's output ends first."""
        try:
            await asyncio.wait((awaited, self._reading), return_when=asyncio.FIRST_COMPLETED)
            if awaited.done():
                return awaited.result()
            is_killed = not 0 <= (self._process.returncode or 0) <= LAST_EXIT_STATUS
            raise (Killed if is_killed else RingbackError)(self._reading.result())
        finally:
            awaited.cancel()

    async def _read(self) -> str:
        """Dispatches Codex's output until it ends, and returns why it ended."""
        try:
            while line := await self._next_line():
                self._receive(line)
        except ValueError:
            return TOO_LARGE
        await asyncio.wait([self._reading_stderr], timeout=_EXIT_SECONDS)
        return b" ".join(self._stderr_tail).decode(errors="replace") or "it gave no result"

    async def _next_line(self) -> bytes:
        """Returns Codex's next line of output, or empty bytes once Codex has exited.

        It polls for the exit, since a child may hold the pipe open after Codex has died.
        """
        assert self._process.stdout
        while True:
            try:
                return await asyncio.wait_for(self._process.stdout.readline(), _EXIT_SECONDS)
            except TimeoutError:
                if self._process.returncode is not None:
                    return b""

    def _receive(self, line: bytes) -> None:
        """Queues a line as an event, or resolves the call that it answers."""
        # A wrapper may print lines of its own.
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            message = dict(json.loads(line))
            if "method" in message:
                self._events.put_nowait(message)
            elif not (reply := self._replies.pop(message["id"])).done():
                reply.set_result(message)

    async def _read_stderr(self) -> None:
        """Reads Codex's standard error to its end, keeping the last few lines."""
        assert self._process.stderr
        while chunk := await self._process.stderr.read(65536):
            self._stderr_tail.extend(line[:500] for line in chunk.splitlines() if line)


@asynccontextmanager
async def started(
    program: Path, arguments: Iterable[str], environment: dict[str, str]
) -> AsyncIterator[AppServer]:
    """Runs `codex app-server` for the length of the block, and yields a connection to it."""
    try:
        process = await asyncio.create_subprocess_exec(
            program,
            "app-server",
            *arguments,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=environment,
            cwd="/",  # No project's settings are read.
            limit=LARGEST_MESSAGE,
        )
    except OSError as error:
        raise RingbackError(f"it could not be run ({error.strerror}); check codex_path") from None
    try:
        yield AppServer(process)
    finally:
        assert process.stdin
        process.stdin.close()  # It saves the session and exits.
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
        with suppress(ProcessLookupError):
            process.kill()
