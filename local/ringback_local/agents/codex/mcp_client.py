"""Has Codex connect to one MCP server with the owner's sign-in to it, and take no turn."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ringback_local.agents.codex import app_server, configuration
from ringback_local.agents.codex.configuration import NO_MACHINE, Json
from ringback_local.agents.mcp.signed_in import Connected
from ringback_local.mcp_servers.server import Server
from ringback_runtime.errors import RingbackError


@asynccontextmanager
async def connected(program: Path, server: Server) -> AsyncIterator[Connected]:
    """Runs Codex for the length of the block, with no other server."""
    environment = {**os.environ, "CODEX_EXEC_SERVER_URL": "none"}
    async with app_server.started(program, configuration.idle_arguments(), environment) as codex:
        await codex.greet()
        owners = (await codex.call("config/read"))["config"].get("mcp_servers") or {}
        servers: Json = {name: {"enabled": False} for name in owners}
        servers[server.name] = {"url": server.url, "http_headers": server.headers, "enabled": True}
        options = NO_MACHINE | {"cwd": "/", "ephemeral": True, "config": {"mcp_servers": servers}}
        thread = (await codex.call("thread/start", **options))["thread"]["id"]
        wanted = {"threadId": thread, "serverName": server.name, "detail": "toolsAndAuthOnly"}
        [status] = (await codex.call("mcpServerStatus/list", **wanted))["data"]
        if status["runtimeStatus"] == "authenticationRequired":
            raise RingbackError(f"it wants a sign-in; run: codex mcp login {server.name}")
        if status["runtimeStatus"] != "connected":
            raise RingbackError(status["toolsError"] or "Codex could not connect to it")

        async def call(tool: str, given: Json) -> Json:
            named = {"threadId": thread, "server": server.name, "tool": tool}
            return await codex.call("mcpServer/tool/call", **named, arguments=given)

        yield list(status["tools"].values()), call
