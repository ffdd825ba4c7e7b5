"""Stands between an agent's program and one MCP server, and lets only allowed calls through.

Every call passes here, whether the agent, a subagent or a hook made it, and whatever the agent's
own settings allow.
"""

import asyncio
import json
import re
from asyncio import StreamReader
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import ServerLaunch
from ringback_local.mcp_servers.server import plain
from ringback_runtime.policy.request import Request
from ringback_runtime.text.literal import encodable

Json = dict[str, Any]
Write = Callable[[bytes], None]

_UNASKED = re.compile(
    r"initialize|ping|(tools|prompts|resources|resources/templates)/list|prompts/get"
    r"|notifications/\S+|logging/setLevel|completion/complete|tasks/\w+"
)
_NO_SUCH_METHOD = -32601


class Connection:
    """The messages between an agent's program and one running server."""

    def __init__(
        self, io: DriverIO, launch: ServerLaunch, to_agent: Write, to_server: Write
    ) -> None:
        self._io, self._launch, self._server = io, launch, launch.server
        self._to_agent, self._to_server = to_agent, to_server
        self._asking: dict[str, asyncio.Task[None]] = {}
        self._methods: dict[str, str] = {}
        """The method of each request that the server has yet to answer, by the request's id."""
        self._only_read = {"resources/read"}
        self.has_started = asyncio.Event()

    async def hear_agent(self, lines: StreamReader) -> None:
        """Passes on what the agent's program sends, once it is allowed, until that ends."""
        try:
            async for message in _messages(lines):
                self._from_agent(message)
        finally:
            for each in self._asking.values():
                each.cancel()

    async def hear_server(self, lines: StreamReader) -> None:
        """Passes on what the server sends, less the tools that are switched off, until it ends."""
        async for message in _messages(lines):
            method = "" if "method" in message else self._methods.pop(str(message.get("id")), "")
            match method, message.get("result"):
                case "initialize", dict():
                    self.has_started.set()
                case "initialize", _:
                    return
                case "tools/list", {"tools": list(tools)}:
                    message["result"]["tools"] = [each for each in tools if self._offers(each)]
            self._to_agent(_line(message))

    def _offers(self, tool: object) -> bool:
        """Returns whether a listed tool is for the agent, and notes if it says it only reads."""
        match tool:
            case {"name": str(name), "annotations": {"readOnlyHint": True}}:
                self._only_read.add(name)
        return isinstance(tool, dict) and self._server.offers(str(tool.get("name")))

    def _from_agent(self, message: Json) -> None:
        """Passes on, refuses or asks about one message."""
        method, number = str(message.get("method", "")), str(message.get("id"))
        params = message["params"] if isinstance(message.get("params"), dict) else {}
        if method == "initialize":  # A server may not use the model, or ask the owner itself.
            offered = params.get("capabilities") or {}
            has_roots = "roots" in offered and self._launch.folder is None
            params["capabilities"] = {"roots": offered["roots"]} if has_roots else {}
        if method == "notifications/cancelled" and str(params.get("requestId")) in self._asking:
            self._asking.pop(str(params["requestId"])).cancel()
        elif method == "tools/call":
            asking = self._ask(message, str(params.get("name")), params.get("arguments") or {})
            self._asking[number] = asyncio.create_task(asking)
        elif method == "resources/read":
            asking = self._ask(message, method, {"uri": params.get("uri")})
            self._asking[number] = asyncio.create_task(asking)
        elif not method or _UNASKED.fullmatch(method):
            if method:
                self._methods[number] = method
            self._to_server(_line(message))
        elif "id" in message:
            self._reply(message, error={"code": _NO_SUCH_METHOD, "message": "Method not found"})

    async def _ask(self, message: Json, tool: str, given: object) -> None:
        """Sends the server a call if it is allowed, and otherwise tells the agent why not."""
        reason = await self._why_not(tool, given)
        self._asking.pop(str(message.get("id")), None)
        if reason is None:
            self._to_server(_line(message))
        elif message["method"] == "tools/call":
            self._io.calls.note_refusal(reason)
            content = [{"type": "text", "text": reason}]
            self._reply(message, result={"content": content, "isError": True})
        else:
            self._reply(message, error={"code": -32000, "message": reason})

    async def _why_not(self, tool: str, given: object) -> str | None:
        """Returns why a tool may not be used with this input, or None if it may."""
        if not self._server.offers(tool):
            return "The owner's settings deny this tool."
        if self._io.is_planning and tool not in self._only_read:
            return "This is plan mode, and that tool may change something."
        server = re.sub("_+", "_", plain(self._server.name)).strip("_")
        detail = encodable(json.dumps(given, ensure_ascii=False))
        request = Request(kind="mcp", subject=encodable(f"mcp__{server}__{tool}"), detail=detail)
        decision = await self._io.ask(request)
        return None if decision.allow else decision.reason

    def _reply(self, message: Json, **answer: Json) -> None:
        self._to_agent(_line({"jsonrpc": "2.0", "id": message.get("id"), **answer}))


def _line(message: Json) -> bytes:
    """Encodes a message afresh, so that the other side reads just what was read here."""
    return json.dumps(message).encode() + b"\n"


async def _messages(lines: StreamReader) -> AsyncIterator[Json]:
    """Yields each line that is a JSON object, until the stream ends or a line is too long."""
    with suppress(ValueError, OSError):
        async for line in lines:
            with suppress(ValueError, RecursionError):
                if isinstance(message := json.loads(line), dict):
                    yield message
