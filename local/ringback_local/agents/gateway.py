"""Proxies an agent program's requests to its model, so that the program never holds the API key.

The program is given a token that is worth nothing after the run. A request that bears the token,
for one of the model's own paths, is passed on with the key in its place.
"""

import asyncio
import logging
import re
import secrets
import socket
import time
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from functools import cached_property
from urllib.parse import urlsplit

from ringback_local.agents.protocol import Ended
from ringback_local.machine.route import END_OF_HEAD, Connection, Route, closing_head, lines_of
from ringback_local.sandbox.proxy import FAULTS, copy_stream

log = logging.getLogger(__name__)

TOKEN_HEADER = "x-ringback-token"
"""Bears the token for a program that puts a credential of its own in the usual header, or none."""

_MODEL_PATH = re.compile(
    r"(/v1(beta|alpha)?)?"
    r"/(messages(/count_tokens)?|responses(/compact)?|chat/completions|models(/\w[\w.:-]*)?"
    r"|alpha/search)"
    r"(\?[!-~]*)?"
)
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", TOKEN_HEADER)
_RETRY_AFTER = re.compile(rb"\r\nretry-after: *(\d{1,7})[.\r]", re.IGNORECASE)


class Gateway:
    """A loopback HTTP proxy to one model API, which swaps a temporary token for the real key."""

    def __init__(self, url: str, key: str, route: Route) -> None:
        self._upstream, self._key, self._route = url, key, route
        self._paths = _MODEL_PATH
        self.unreachable = ""
        """Why the model API could not be reached, if that has happened."""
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
            first_line, *headers = lines_of(await reader.readuntil(END_OF_HEAD))
            method, path, _ = first_line.split(" ")
            if not any(map(self._bears_token, headers)):
                await refuse(reader, writer, "401 Unauthorized")
            elif method not in ("GET", "POST") or not self._paths.fullmatch(path):
                await refuse(reader, writer, "404 Not Found")
            else:
                await self._pass_on(method, path, headers, reader, writer)

    async def _pass_on(
        self, method: str, path: str, headers: list[str], reader: StreamReader, writer: StreamWriter
    ) -> None:
        """Sends a request on with the key, and copies data both ways until either side ends."""
        signed = [
            each.replace(self.token, self._key) if self._bears_token(each) else each
            for each in headers
        ]
        url = self._upstream.rstrip("/") + path
        if not (connection := await self._request(method, url, signed, reader, writer)):
            return
        theirs, onward = connection
        with closing(onward):
            answering = asyncio.create_task(self._forward_response(theirs, writer))
            asking = asyncio.create_task(_forward_request(reader, onward))
            await asyncio.wait((answering, asking), return_when=asyncio.FIRST_COMPLETED)
            answering.cancel()
            asking.cancel()

    async def _request(
        self, method: str, url: str, headers: list[str], reader: StreamReader, writer: StreamWriter
    ) -> Connection | None:
        """Sends a request's head to the model API, or tells the program that it is out of reach."""
        try:
            return await self._route.request(method, url, headers)
        except OSError as error:
            self.unreachable = f"{urlsplit(url).hostname} is out of reach ({error})"
        log.warning("%s", self.unreachable)
        await refuse(reader, writer, "502 Bad Gateway")
        return None

    async def _forward_response(
        self, theirs: StreamReader, back: StreamWriter, head: bytes = b""
    ) -> None:
        """Copies the model API's response, of which `head` has been read, to the program."""
        with suppress(*FAULTS):
            while not head or head.startswith(b"HTTP/1.1 100"):
                back.write(head)
                head = await theirs.readuntil(END_OF_HEAD)
            asked = _RETRY_AFTER.search(head)
            self._retry_at = time.time() + int(asked[1]) if asked else None
            back.write(closing_head(lines_of(head)))
            await copy_stream(theirs, back)

    def _bears_token(self, header: str) -> bool:
        """Returns whether a header line is an API key header that holds this gateway's token."""
        name, _, value = header.partition(":")
        given = value.strip().removeprefix("Bearer ").encode("latin-1")
        return name.lower() in _KEY_HEADERS and secrets.compare_digest(given, self.token.encode())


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


async def refuse(reader: StreamReader, writer: StreamWriter, status: str) -> None:
    """Sends an empty error response, and then discards the rest of the request.

    Closing with the request's body unread would lose the response.
    """
    writer.write(closing_head([f"HTTP/1.1 {status}", "Content-Length: 0"]))
    writer.write_eof()
    async with asyncio.timeout(5):
        while await reader.read(65536):
            pass
