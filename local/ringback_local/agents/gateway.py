"""Proxies an agent program's requests to its model, so that the program never holds the API key.

The program is given a token that is worth nothing after the run. A request that bears the token,
for one of the model's own paths, is passed on with the key in its place.
"""

import asyncio
import os
import re
import secrets
import socket
import ssl
import time
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from functools import cached_property
from urllib.parse import urlsplit

import certifi

from ringback_local.agents.protocol import Ended
from ringback_local.sandbox.proxy import FAULTS, copy_stream

_MODEL_PATH = re.compile(
    r"(/v1(beta|alpha)?)?"
    r"/(messages(/count_tokens)?|responses(/compact)?|chat/completions|models(/\w[\w.:-]*)?"
    r"|alpha/search)"
    r"(\?[!-~]*)?"
)
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")
_RETRY_AFTER = re.compile(rb"\r\nretry-after: *(\d{1,7})[.\r]", re.IGNORECASE)
_END_OF_HEAD = b"\r\n\r\n"


class Gateway:
    """A loopback HTTP proxy to one model API, which swaps a temporary token for the real key."""

    def __init__(self, url: str, key: str) -> None:
        self._upstream, self._key = urlsplit(url), key
        self.token = f"ringback-{secrets.token_hex(24)}"
        self._retry_at: float | None = None

    def with_retry_time(self, ended: Ended) -> Ended:
        """Adds to an outage's ending the time at which the API last asked to be tried again.

        Agents' programs give up on a long `Retry-After`, and do not pass it on.
        """
        if ended.how != "outage" or ended.resets_at:
            return ended
        return ended.model_copy(update={"resets_at": self._retry_at})

    @cached_property
    def _listener(self) -> socket.socket:
        return socket.create_server(("127.0.0.1", 0))

    @property
    def port(self) -> int:
        return int(self._listener.getsockname()[1])

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    async def open(self) -> None:
        """Starts accepting connections on the gateway's loopback port."""
        self._server = await asyncio.start_server(self.serve, sock=self._listener)

    async def serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        """Forwards one connection's request if it has the token and a model path, or refuses it.

        Each connection carries one request, so only headers that were checked here get the key.
        """
        with closing(writer), suppress(*FAULTS):
            first_line, *headers = _lines(await reader.readuntil(_END_OF_HEAD))
            method, path, _ = first_line.split(" ")
            if not any(map(self._bears_token, headers)):
                await _refuse(reader, writer, "401 Unauthorized")
            elif method not in ("GET", "POST") or not _MODEL_PATH.fullmatch(path):
                await _refuse(reader, writer, "404 Not Found")
            else:
                await self._relay(self._with_key(method, path, headers), reader, writer)

    async def _relay(self, head: bytes, reader: StreamReader, writer: StreamWriter) -> None:
        """Sends `head` to the model API, and copies data both ways until either side ends."""
        try:
            theirs, onward = await self._connect()
        except OSError:
            await _refuse(reader, writer, "502 Bad Gateway")
            return
        with closing(onward):
            onward.write(head)
            answering = asyncio.create_task(self._forward_response(theirs, writer))
            asking = asyncio.create_task(_forward_request(reader, onward))
            await asyncio.wait((answering, asking), return_when=asyncio.FIRST_COMPLETED)
            answering.cancel()
            asking.cancel()

    async def _forward_response(self, theirs: StreamReader, back: StreamWriter) -> None:
        """Copies the model API's response to the program, marked to close the connection."""
        with suppress(*FAULTS):
            while (head := await theirs.readuntil(_END_OF_HEAD)).startswith(b"HTTP/1.1 100"):
                back.write(head)
            asked = _RETRY_AFTER.search(head)
            self._retry_at = time.time() + int(asked[1]) if asked else None
            back.write(_closing_head(_lines(head)))
            await copy_stream(theirs, back)

    def _bears_token(self, header: str) -> bool:
        """Returns whether a header line is an API key header that holds this gateway's token."""
        name, _, value = header.partition(":")
        given = value.strip().removeprefix("Bearer ").encode("latin-1")
        return name.lower() in _KEY_HEADERS and secrets.compare_digest(given, self.token.encode())

    def _with_key(self, method: str, path: str, headers: list[str]) -> bytes:
        """Builds the request line and headers for the model API, with the key for the token."""
        signed = (
            each.replace(self.token, self._key) if self._bears_token(each) else each
            for each in headers
            if not each.lower().startswith("host:")
        )
        first_line = f"{method} {self._upstream.path.rstrip('/')}{path} HTTP/1.1"
        return _closing_head([first_line, f"Host: {self._upstream.netloc}", *signed])

    async def _connect(self) -> tuple[StreamReader, StreamWriter]:
        """Opens a connection to the model API, with TLS unless its URL is plain HTTP."""
        url = self._upstream
        if url.scheme == "http":
            return await asyncio.open_connection(url.hostname, url.port or 80)
        return await asyncio.open_connection(url.hostname, url.port or 443, ssl=self._tls_context)

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        """A TLS context that trusts the system's, certifi's and NODE_EXTRA_CA_CERTS's roots."""
        context = ssl.create_default_context()
        for file in filter(None, (certifi.where(), os.environ.get("NODE_EXTRA_CA_CERTS"))):
            with suppress(OSError):
                context.load_verify_locations(file)
        return context


def _lines(head: bytes) -> list[str]:
    """Splits an HTTP head into lines, raising ValueError if one holds a bare line break."""
    lines = head.removesuffix(_END_OF_HEAD).decode("latin-1").split("\r\n")
    if any("\r" in line or "\n" in line for line in lines):
        raise ValueError("a header holds a line break")
    return lines


def _closing_head(lines: list[str]) -> bytes:
    """Joins lines into an HTTP head that says `Connection: close`.

    A WebSocket upgrade is left as it is. It keeps its connection, which then carries nothing else.
    """
    if not any(line.lower().replace(" ", "") == "upgrade:websocket" for line in lines):
        kept = (line for line in lines if not line.lower().startswith("connection:"))
        lines = [*kept, "Connection: close"]
    return "\r\n".join(lines).encode("latin-1") + _END_OF_HEAD


async def _forward_request(reader: StreamReader, onward: StreamWriter) -> None:
    """Copies the program's request body to the model API until the program hangs up.

    It keeps reading if the API hangs up first, since the response may still be on its way.
    """
    with suppress(OSError):
        while chunk := await reader.read(65536):
            if not onward.is_closing():
                with suppress(OSError):
                    onward.write(chunk)
                    await onward.drain()


async def _refuse(reader: StreamReader, writer: StreamWriter, status: str) -> None:
    """Sends an empty error response, and then discards the rest of the request.

    Closing with the request's body unread would lose the response.
    """
    writer.write(_closing_head([f"HTTP/1.1 {status}", "Content-Length: 0"]))
    writer.write_eof()
    async with asyncio.timeout(5):
        while await reader.read(65536):
            pass
