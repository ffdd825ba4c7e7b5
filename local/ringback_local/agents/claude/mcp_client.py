"""Has Claude Code connect to one MCP server with the owner's sign-in to it, and ask no model."""

import asyncio
import json
import os
import uuid
from asyncio import StreamReader, StreamWriter
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from ringback_local.agents.mcp.signed_in import Connected, Json
from ringback_local.agents.protocol import LARGEST_MESSAGE
from ringback_local.machine.route import END_OF_HEAD, header_in
from ringback_local.mcp_servers.server import Server, plain
from ringback_local.sandbox.proxy import FAULTS
from ringback_runtime.errors import RingbackError

_ARGUMENTS = (
    *("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"),
    *("--setting-sources=", "--strict-mcp-config", "--tools=", "--no-session-persistence"),
    *("--permission-mode=dontAsk", "--settings", '{"disableAllHooks": true}'),
)
_VARIABLES = {
    # With these, neither its login nor a company's settings can lead it to a real model.
    "ANTHROPIC_API_KEY": "none",
    "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "ENABLE_TOOL_SEARCH": "false",
}


class _Program:
    """A running Claude Code, and the control requests that await its answers."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._awaited: dict[str, asyncio.Future[Json]] = {}
        self._reading = asyncio.create_task(self._read())

    def send(self, **message: object) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def ask(self, subtype: str, **request: object) -> Json:
        """Returns the answer to a control request. Raises if it is an error, or none can come."""
        reply = self._awaited[key := str(uuid.uuid4())] = asyncio.Future()
        self.send(type="control_request", request_id=key, request={"subtype": subtype, **request})
        await asyncio.wait((reply, self._reading), return_when=asyncio.FIRST_COMPLETED)
        answer: Json = reply.result() if reply.done() else {"error": "Claude Code has stopped"}
        if "error" in answer:
            raise RingbackError(answer["error"])
        return dict(answer["response"])

    async def _read(self) -> None:
        assert self._process.stdout
        async for line in self._process.stdout:
            with suppress(ValueError, TypeError, KeyError):
                answer = json.loads(line)["response"]
                self._awaited.pop(answer["request_id"]).set_result(answer)


@asynccontextmanager
async def connected(program: Path, server: Server) -> AsyncIterator[Connected]:
    """Runs Claude Code for the length of the block, with none of its settings or own tools.

    It tells the tools' descriptions and schemas only to a model. So its model's address is a
    listener here, which keeps them from one request and refuses it.
    """
    told: asyncio.Queue[list[Json]] = asyncio.Queue()

    async def refuse(reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(*FAULTS, KeyError):
            head = (await reader.readuntil(END_OF_HEAD)).decode().split("\r\n")
            body = await reader.readexactly(int(header_in(head, "content-length") or 0))
            writer.write(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
            told.put_nowait(json.loads(body)["tools"])

    def full(tool: str) -> str:
        return f"mcp__{plain(server.name)}__{plain(tool)}"

    async def call(tool: str, given: Json) -> Json:
        whole = {"result_not_for_model": True, "soft_error_result": True}
        return await claude.ask("mcp_call", tool=full(tool), arguments=given, **whole)

    with closing(await asyncio.start_server(refuse, "127.0.0.1", 0)) as listener:
        host = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        direct = f"{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')},{host}"
        own = {"ANTHROPIC_BASE_URL": f"http://{host}", "no_proxy": direct, "NO_PROXY": direct}
        process = await asyncio.create_subprocess_exec(
            program,
            *_ARGUMENTS,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env={**os.environ, **_VARIABLES, **own},
            cwd="/",
            limit=LARGEST_MESSAGE,
        )
        assert process.stdin
        with closing(process.stdin):
            listed = await _connect(claude := _Program(process), server)
            claude.send(type="user", message={"role": "user", "content": "."})
            described = {each["name"]: each for each in (await told.get() if listed else ())}
            tools = [
                {
                    "name": each["name"],
                    "description": found.get("description", ""),
                    "inputSchema": found["input_schema"],
                    "annotations": {"readOnlyHint": bool(each["annotations"].get("readOnly"))},
                }
                for each in listed
                if (found := described.get(full(each["name"])))
            ]
            yield tools, call


async def _connect(claude: _Program, server: Server) -> list[Json]:
    """Connects to a server, and returns its tools' names and annotations.

    The token is found only under the very name, type, address and headers that the owner gave.
    """
    entry: Json = {"type": "sse" if server.type == "sse" else "http", "url": server.url}
    entry |= {key: value for key in ("headers", "oauth") if (value := getattr(server, key))}
    await claude.ask("mcp_set_servers", servers={server.name: entry})
    for status in (await claude.ask("mcp_status"))["mcpServers"]:
        if status["status"] == "connected":
            return list(status.get("tools", ()))
        if status["status"] == "needs-auth":
            raise RingbackError("it wants a sign-in, which you can give with /mcp in Claude Code")
        raise RingbackError(status.get("error") or "Claude Code could not connect to it")
    raise RingbackError("Claude Code's policy does not allow it")
