"""Starts `codex app-server`, and talks to it in lines of JSON-RPC."""

from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ringback_local.agents.codex.configuration import require_recent
from ringback_local.agents.connection import Connection, Declined, Json, running
from ringback_runtime.errors import RingbackError

_METHOD_NOT_FOUND = -32601
_EXIT_SECONDS = 1


class AppServer(Connection):
    """A JSON-RPC connection to a running `codex app-server`. An event with an `id` is a request."""

    async def call(self, method: str, **params: Any) -> Json:
        """Calls a method and returns its result. Raises `Declined` if Codex returns an error."""
        self._send(id=(call_id := next(self._ids)), method=method, params=params)
        message = await self._reply_to(call_id)
        if "error" in message:
            raise Declined(message["error"]["message"])
        return dict(message["result"])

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

    def _receive(self, message: Json) -> None:
        if "method" in message:
            self._events.put_nowait(message)
        else:
            self._settle(message["id"], message)


@asynccontextmanager
async def started(
    program: Path, arguments: Iterable[str], environment: dict[str, str]
) -> AsyncIterator[AppServer]:
    """Runs `codex app-server` for the length of the block, and yields a connection to it."""
    # It starts at the root, so that no project's settings are read.
    process = running([program, "app-server", *arguments], environment, Path("/"), _EXIT_SECONDS)
    async with AsyncExitStack() as stack:
        try:
            server = AppServer(await stack.enter_async_context(process))
        except OSError as error:
            problem = f"it could not be run ({error.strerror}); check codex_path"
            raise RingbackError(problem) from None
        yield server
