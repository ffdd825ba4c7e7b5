"""A client for `codex app-server`, which speaks JSON-RPC in lines."""

import asyncio
import itertools
import json
from asyncio.subprocess import PIPE, Process
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.protocol import LARGEST_MESSAGE, TOO_LARGE
from ringback_runtime.errors import RingbackError

_METHOD_NOT_FOUND = -32601
_EXIT_SECONDS = 1


class Declined(RingbackError):
    """Codex answered a call with an error."""


class AppServer:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Json]] = {}
        self._events: asyncio.Queue[Json] = asyncio.Queue()
        self._last_words: deque[bytes] = deque(maxlen=3)
        self._overhearing = asyncio.create_task(self._overhear())
        self._reading = asyncio.create_task(self._read())

    async def call(self, method: str, **params: Any) -> Json:
        reply = self._replies[call_id := next(self._ids)] = asyncio.Future()
        self._send(id=call_id, method=method, params=params)
        message = await self._unless_gone(reply)
        if "error" in message:
            raise Declined(message["error"]["message"])
        return dict(message["result"])

    async def next_event(self) -> Json:
        """A notification, or a request, which has an `id` to answer."""
        return await self._unless_gone(asyncio.create_task(self._events.get()))

    def notify(self, method: str) -> None:
        self._send(method=method)

    def answer(self, request: Json, result: Json) -> None:
        self._send(id=request["id"], result=result)

    def refuse(self, request: Json) -> None:
        error = {"code": _METHOD_NOT_FOUND, "message": "Ringback does not allow this."}
        self._send(id=request["id"], error=error)

    def _send(self, **message: Any) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _unless_gone(self, awaited: asyncio.Future[Json]) -> Json:
        try:
            await asyncio.wait((awaited, self._reading), return_when=asyncio.FIRST_COMPLETED)
            if awaited.done():
                return awaited.result()
            raise RingbackError(self._reading.result())
        finally:
            awaited.cancel()

    async def _read(self) -> str:
        """Returns why there is no more."""
        try:
            while line := await self._next_line():
                self._receive(line)
        except ValueError:
            return TOO_LARGE
        await asyncio.wait([self._overhearing], timeout=_EXIT_SECONDS)
        return b" ".join(self._last_words).decode(errors="replace") or "it gave no result"

    async def _next_line(self) -> bytes:
        """A child may hold the pipe open after Codex has died."""
        assert self._process.stdout
        while True:
            try:
                return await asyncio.wait_for(self._process.stdout.readline(), _EXIT_SECONDS)
            except TimeoutError:
                if self._process.returncode is not None:
                    return b""

    def _receive(self, line: bytes) -> None:
        # A wrapper may print lines of its own.
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            message = dict(json.loads(line))
            if "method" in message:
                self._events.put_nowait(message)
            elif not (reply := self._replies.pop(message["id"])).done():
                reply.set_result(message)

    async def _overhear(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(65536):
            self._last_words.extend(line[:500] for line in chunk.splitlines() if line)


@asynccontextmanager
async def started(
    program: Path, arguments: Iterable[str], environment: dict[str, str]
) -> AsyncIterator[AppServer]:
    try:
        process = await asyncio.create_subprocess_exec(
            program,
            "app-server",
            *arguments,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env=environment,
            limit=LARGEST_MESSAGE,
        )
    except OSError as error:
        raise RingbackError(f"it could not be run ({error.strerror}); check codex_path") from None
    try:
        yield AppServer(process)
    finally:
        assert process.stdin
        process.stdin.close()  # It saves the session and exits. If not, the link kills it.
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), _EXIT_SECONDS)
