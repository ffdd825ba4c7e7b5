"""The program's process, and the lines of JSON that pass to and from it."""

import asyncio
import json
import shlex
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from ringback_local.agents.acp.options import Options
from ringback_local.agents.protocol import LARGEST_MESSAGE, TOO_LARGE, Start
from ringback_local.agents.shell import command_request
from ringback_local.sandbox.confining import confined, unconfined
from ringback_local.sandbox.proxy import Allows
from ringback_runtime.policy.request import Request

_LAST_WORDS = 400
_LEAVING_SECONDS = 2


class Program:
    """A transport for `acp`, whose own reads a line of any length and answers each stray one."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._problem = ""
        self._last_words = b""
        self._listening = asyncio.create_task(self._keep_last_words())

    async def send(self, message: dict[str, Any]) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        await self._process.stdin.drain()

    async def receive(self) -> dict[str, Any] | None:
        assert self._process.stdout
        try:
            while line := await self._process.stdout.readline():
                with suppress(ValueError, RecursionError):  # Programs print banners and logs too.
                    if isinstance(message := json.loads(line), dict):
                        return message
        except ValueError:
            self._problem = TOO_LARGE
        return None

    async def close(self) -> None:
        """Gives it a moment to save its conversation."""
        assert self._process.stdin
        self._process.stdin.close()
        await asyncio.wait([self._listening], timeout=_LEAVING_SECONDS)

    async def why_gone(self) -> str:
        await self.close()
        last_words = self._last_words.decode(errors="replace").strip()
        return self._problem or last_words or "it ended without giving a result"

    async def _keep_last_words(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(65536):
            self._last_words = (self._last_words + chunk)[-_LAST_WORDS:]


def request_to_run(start: Start, options: Options) -> Request:
    return command_request(start, shlex.join(options.command))


@asynccontextmanager
async def running(start: Start, options: Options, allows: Allows) -> AsyncIterator[Program]:
    given: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    given |= {"cwd": start.project, "env": options.environment, "limit": LARGEST_MESSAGE}
    if start.sandbox:
        starting = confined(options.command, start.sandbox, allows, ports=options.ports, **given)
    else:
        starting = unconfined(options.command, **given)
    async with starting as process:
        yield Program(process)
