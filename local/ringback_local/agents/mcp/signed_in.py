"""Serves the tools of a remote MCP server to which the owner has signed in with their agent.

Ringback reads no sign-in file, so a second copy of the agent's program connects, and finds and
renews its own token. That copy has no model, and calls only what it is handed here.
"""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any

from ringback_local.agents.protocol import LARGEST_MESSAGE
from ringback_runtime.errors import RingbackError

Json = dict[str, Any]
Call = Callable[[str, Json], Awaitable[Json]]
Connected = tuple[list[Json], Call]
"""A server's tools as MCP lists them, and the function that calls one by its name."""


async def serve(connecting: AbstractAsyncContextManager[Connected]) -> None:
    """Answers MCP's requests on the standard streams, until the input ends."""
    lines = asyncio.StreamReader(LARGEST_MESSAGE)
    protocol = asyncio.StreamReaderProtocol(lines)
    await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
    async with connecting as (tools, call), asyncio.TaskGroup() as answers:
        async for line in lines:
            if (asked := json.loads(line)).keys() >= {"id", "method"}:
                answers.create_task(_answer(asked, tools, call))


async def _answer(asked: Json, tools: list[Json], call: Call) -> None:
    """Writes the answer to one request."""
    answer: Json = {"jsonrpc": "2.0", "id": asked["id"]}
    match asked["method"], asked.get("params"):
        case "initialize", {"protocolVersion": version}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "relay", "version": "1"}}
            answer["result"] = about | {"protocolVersion": version}
        case "ping", _:
            answer["result"] = {}
        case "tools/list", _:
            answer["result"] = {"tools": tools}
        case "tools/call", {"name": str(name)}:
            try:
                answer["result"] = await call(name, asked["params"].get("arguments") or {})
            except RingbackError as error:
                content = [{"type": "text", "text": str(error)}]
                answer["result"] = {"content": content, "isError": True}
        case _:
            answer["error"] = {"code": -32601, "message": "Method not found"}
    sys.stdout.write(f"{json.dumps(answer)}\n")
    sys.stdout.flush()
