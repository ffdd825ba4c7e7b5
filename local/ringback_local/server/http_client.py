"""Holds one connection to the web server, so that no thread has to wait on its other end."""

import socket
from contextlib import suppress
from enum import Enum, auto
from io import BytesIO
from typing import Any

from ringback_local.server.request_buffer import RequestBuffer

_READ_BYTES = 64 * 1024


class Wait(Enum):
    """What the server is waiting for a client to do."""

    BEGIN_REQUEST = auto()
    FINISH_REQUEST = auto()
    READ_REPLY = auto()
    CLOSE = auto()


class Client:
    """A connection, with what it has sent and what it is yet to be sent. No method blocks."""

    def __init__(self, connection: socket.socket, peer: Any, received: RequestBuffer) -> None:
        self.connection, self.peer, self.received = connection, peer, received
        self.unsent = bytearray()
        self.is_finished = False
        """Whether it has had its last reply, so that whatever else it sends is thrown away."""
        self.pipelined = 0
        """How many of its requests had another behind them before they were answered."""
        self.counted_bytes = 0
        """Its share of the memory that the worker holds for its clients."""

    def receive(self) -> None:
        """Takes in what has arrived. Raises `OSError` if the client has left."""
        with suppress(BlockingIOError):
            if not (data := self.connection.recv(_READ_BYTES)):
                raise ConnectionAbortedError
            if not self.is_finished:
                self.received.data += data

    def flush(self) -> None:
        """Sends as much as the system will take now. Raises `OSError` if the client has left."""
        with suppress(BlockingIOError):
            if self.unsent:
                del self.unsent[: self.connection.send(self.unsent)]


class Exchange:
    """Stands in for a client's socket while gunicorn reads one request and writes its reply.

    Both are in memory, and the request ends where `RequestBuffer` said that it does.
    """

    def __init__(self, client: Client, request: bytes = b"") -> None:
        self.client = client
        self.recv = BytesIO(request).read

    def take_over(self) -> socket.socket:
        """Returns the real socket, for a WebSocket to use until its request returns."""
        self.client.connection.setblocking(True)
        return self.client.connection

    def sendall(self, data: bytes) -> None:
        self.client.unsent += data

    def gettimeout(self) -> float:
        return 0

    def _leave_to_worker(self, *_: object) -> None:
        """Does nothing, since only the worker's main thread sets up or closes the real socket."""

    setblocking = settimeout = shutdown = close = _leave_to_worker
