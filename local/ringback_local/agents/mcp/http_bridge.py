"""Serves a remote MCP server on the standard streams, so that its headers stay in this process.

The variable SERVER describes it.
"""

import asyncio
import os
import sys
from contextlib import AbstractAsyncContextManager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server

from ringback_local.mcp_servers.server import Server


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
        if not self._has_begun and response.status_code == httpx2.codes.UNAUTHORIZED:
            _leave("it wants a sign-in, and Ringback can give only a token in its headers")
        if not self._has_begun and response.is_error:
            _leave(f"HTTP {response.status_code}")


def _leave(reason: str) -> None:
    """Exits at once, without waiting for the thread that reads standard input."""
    sys.stderr.write(f"{reason}\n")
    sys.stderr.flush()
    os._exit(1)


if __name__ == "__main__":
    asyncio.run(_Bridge(Server.model_validate_json(os.environ["SERVER"])).run())
