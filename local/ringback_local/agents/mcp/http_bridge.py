"""Serves a remote MCP server on the standard streams, so that its headers stay in this process.

The variable SERVER describes it. The arguments are the agent's name and its program, which connects
instead if the server wants a sign-in.
"""

import asyncio
import os
import sys
from contextlib import AbstractAsyncContextManager
from importlib import import_module
from pathlib import Path
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server

from ringback_local.agents.mcp import signed_in
from ringback_local.mcp_servers.server import Server
from ringback_runtime.errors import RingbackError


class _Bridge:
    """Copies messages between the standard streams and one remote server."""

    def __init__(self, server: Server) -> None:
        self._server, self._has_begun = server, False
        self._client = httpx2.AsyncClient(
            headers=server.headers,
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [self._check]},
        )

    async def run(self) -> None:
        """Copies messages both ways until either side ends."""
        async with stdio_server() as (asked, answer), self._connection() as (heard, tell):
            copying = [
                asyncio.create_task(self._copy(*way)) for way in ((asked, tell), (heard, answer))
            ]
            await asyncio.wait(copying, return_when=asyncio.FIRST_COMPLETED)
            _leave("the connection ended")

    def _connection(self) -> AbstractAsyncContextManager[Any]:
        if self._server.type == "sse":
            return sse_client(self._server.url, httpx_client_factory=lambda **_: self._client)  # type: ignore[arg-type]
        return streamable_http_client(self._server.url, http_client=self._client)

    async def _copy(self, source: Any, sink: Any) -> None:
        """Copies messages one way, and notes the version that later requests must name."""
        async for each in source:
            if not isinstance(each, Exception):
                if not self._has_begun and (result := getattr(each.message, "result", None)):
                    self._has_begun = True
                    self._client.headers["MCP-Protocol-Version"] = result["protocolVersion"]
                await sink.send(each)

    async def _check(self, response: httpx2.Response) -> None:
        """Ends with the reason if the server refuses the first request."""
        if not self._has_begun and response.is_error:
            _leave(f"HTTP {response.status_code}")


async def _serve(server: Server, agent: str, program: str) -> None:
    """Serves a server directly, or else through the program that holds the sign-in to it."""
    if not await _wants_sign_in(server):
        await _Bridge(server).run()
        return
    if not agent:
        _leave("it wants a sign-in, and Claude Code or its settings are inside a project")
    client = import_module(f"ringback_local.agents.{agent}.mcp_client")
    try:
        await signed_in.serve(client.connected(Path(program), server))
    except RingbackError as error:
        _leave(str(error))


async def _wants_sign_in(server: Server) -> bool:
    """Returns whether a server turns away one who has no token, if its headers hold none."""
    if "authorization" in map(str.lower, server.headers):
        return False
    ping = None if server.type == "sse" else {"jsonrpc": "2.0", "id": 0, "method": "ping"}
    headers = server.headers | {"Accept": "application/json, text/event-stream"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=30) as client,
        client.stream("POST" if ping else "GET", server.url, json=ping) as response,
    ):
        return response.status_code == httpx2.codes.UNAUTHORIZED


def _leave(reason: str) -> None:
    """Exits at once, without waiting for the thread that reads standard input."""
    sys.stderr.write(f"{reason}\n")
    sys.stderr.flush()
    os._exit(1)


if __name__ == "__main__":
    asyncio.run(_serve(Server.model_validate_json(os.environ.pop("SERVER")), *sys.argv[1:]))
