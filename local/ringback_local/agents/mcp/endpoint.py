"""Serves a run's MCP servers over HTTP on the loopback, for a program that can start no stub.

Codex starts one only if it has a machine of its own to run things on, which a task denies it. Each
request carries a server's ticket.
"""

import asyncio
import json
import secrets
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from http import HTTPStatus

from ringback_local.agents.mcp.connection import Json
from ringback_local.agents.mcp.servers import Servers
from ringback_local.agents.protocol import LARGEST_MESSAGE
from ringback_local.sandbox.proxy import FAULTS

TICKET_HEADER = "x-ringback-ticket"

_ENDED = {"code": -32000, "message": "The server has stopped."}


class _Session:
    """One running server, and the requests that await its answers."""

    def __init__(self, servers: Servers, ticket: str) -> None:
        self.lines = StreamReader(LARGEST_MESSAGE)
        self._awaited: dict[str, asyncio.Future[Json]] = {}
        self._running = asyncio.create_task(servers.converse(ticket, self.lines, self._hear))

    async def answer(self, message: Json) -> Json | None:
        """Passes on a message, and returns the answer if it is a request."""
        self.lines.feed_data(json.dumps(message).encode() + b"\n")
        if "id" not in message or "method" not in message:
            return None
        reply = self._awaited[str(message["id"])] = asyncio.Future()
        await asyncio.wait((reply, self._running), return_when=asyncio.FIRST_COMPLETED)
        ended = {"jsonrpc": "2.0", "id": message["id"], "error": _ENDED}
        return reply.result() if reply.done() else ended

    def _hear(self, line: bytes) -> None:
        """Hands an answer to whoever awaits it. There is no way to pass on anything else."""
        message = json.loads(line)
        if "method" not in message and (reply := self._awaited.pop(str(message.get("id")), None)):
            reply.set_result(message)


class Endpoint:
    """Answers each HTTP request with one JSON message from the server that its ticket is for."""

    def __init__(self, servers: Servers) -> None:
        self.servers, self.url = servers, ""
        self._sessions: dict[str, _Session] = {}

    async def open(self) -> None:
        """Starts listening, if the run has any server, and sets `url`."""
        if self.servers.tickets:
            self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
            self.url = f"http://127.0.0.1:{self._listener.sockets[0].getsockname()[1]}/"

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        """Serves one request, and closes the connection."""
        with closing(writer), suppress(*FAULTS):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("ascii").split("\r\n")
            pairs = (line.partition(":") for line in lines)
            headers = {name.lower(): value.strip() for name, _, value in pairs}
            status, key, answer = await self._answer(first.partition(" ")[0], headers, reader)
            body = json.dumps(answer).encode() if answer else b""
            head = [f"HTTP/1.1 {status.value} {status.phrase}", "Connection: close"]
            head += ["Content-Type: application/json", f"Content-Length: {len(body)}"]
            head += [f"Mcp-Session-Id: {key}"] if key else []
            writer.write("\r\n".join([*head, "", ""]).encode() + body)
            await writer.drain()

    async def _answer(
        self, method: str, headers: dict[str, str], reader: StreamReader
    ) -> tuple[HTTPStatus, str, Json | None]:
        """Returns a request's status, session and answer. Only a known ticket's body is read."""
        ticket, key = headers.get(TICKET_HEADER, ""), headers.get("mcp-session-id", "")
        if not any(secrets.compare_digest(ticket, each) for each in self.servers.tickets.values()):
            return HTTPStatus.FORBIDDEN, "", None
        if method == "DELETE" and key in self._sessions:
            self._sessions.pop(key).lines.feed_eof()
            return HTTPStatus.OK, "", None
        length = int(headers.get("content-length", "0"))
        if method != "POST" or length > LARGEST_MESSAGE:
            return HTTPStatus.METHOD_NOT_ALLOWED, "", None
        message = dict(json.loads(await reader.readexactly(length)))
        if message.get("method") == "initialize":
            self._sessions[key := secrets.token_hex(16)] = _Session(self.servers, ticket)
        if key not in self._sessions:
            return HTTPStatus.NOT_FOUND if key else HTTPStatus.BAD_REQUEST, "", None
        answer = await self._sessions[key].answer(message)
        return HTTPStatus.OK if answer else HTTPStatus.ACCEPTED, key, answer
