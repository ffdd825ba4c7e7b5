"""Wraps one call's socket as a queue of frames for its handler, and a way to send frames back."""

import queue
import secrets
import socket
import struct
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING

from simple_websocket import ConnectionClosed, Server
from wsproto.utilities import LocalProtocolError

from ringback_handlers.events import GOING_AWAY, REFUSED, UNSUPPORTED

if TYPE_CHECKING:
    from ringback_runtime.phone.early_reply import EarlyReply

MOST_QUEUED_FRAMES = 256

_SEND_SECONDS = 2
_SOCKET_ERRORS = (ConnectionClosed, LocalProtocolError, OSError)


class Connection(ABC):
    """One call's socket, as its handler sees it: a queue of text frames in, and `send` out."""

    def __init__(self) -> None:
        self.name = secrets.token_hex(12)
        self.is_open = True
        self.frames: queue.Queue[str | None] = queue.Queue()
        """The frames received. None asks for a tick, or for a look at `is_open`."""
        self.early_reply: EarlyReply | None = None
        """What the model was asked during the caller's latest pause, for their turn to take."""

    @property
    def may_tick(self) -> bool:
        """Whether the handler may be sent a tick now.

        A tick tells the handler that the caller has done nothing more, so that must be true.
        """
        return self.is_open

    def tick(self) -> None:
        """Asks for the handler to be run with no frame, unless a frame is already waiting."""
        if self.frames.empty():
            self.frames.put(None)

    @abstractmethod
    def first_frame(self, seconds: float) -> str | None:
        """Waits for the first frame, which must authenticate the socket. None if none comes."""

    @abstractmethod
    def start(self) -> None:
        """Starts putting the frames that arrive into `frames`."""

    @abstractmethod
    def send(self, text: str) -> None:
        """Sends one of the handler's frames towards the caller."""

    @abstractmethod
    def close(self, code: int) -> None:
        """Closes the socket with this WebSocket status code."""

    def _end_frames(self) -> None:
        """Marks the connection as closed, and wakes whoever is waiting on `frames`."""
        self.is_open = False
        self.frames.put(None)


class TextSocket(Connection):
    """A WebSocket of text frames. It closes on a binary frame, or if too many are queued."""

    def __init__(self, websocket: Server, most_queued: int = MOST_QUEUED_FRAMES) -> None:
        super().__init__()
        self._websocket = websocket
        self._most_queued = most_queued
        self._sending = threading.Lock()  # Two threads' frames would otherwise interleave.

    def first_frame(self, seconds: float) -> str | None:
        try:
            frame = self._websocket.receive(timeout=seconds)
        except ConnectionClosed:
            return None
        return frame if isinstance(frame, str) else None

    def start(self) -> None:
        threading.Thread(target=self._pump, daemon=True).start()

    def send(self, text: str) -> None:
        try:
            with self._sending:
                self._websocket.send(text)
        except _SOCKET_ERRORS:
            self.close(GOING_AWAY)

    def close(self, code: int) -> None:
        self._end_frames()
        with self._sending, suppress(*_SOCKET_ERRORS):
            self._websocket.close(code)
        self._websocket.event.set()  # The library would leave `receive` waiting for the peer.

    def _pump(self) -> None:
        """Reads frames into the queue until the socket closes or the queue is full.

        It must keep reading, because the library buffers without limit when nobody does.
        """
        with suppress(*_SOCKET_ERRORS):
            while self.is_open and self.frames.qsize() < self._most_queued:
                frame = self._websocket.receive(timeout=1)
                if isinstance(frame, bytes):
                    self.close(UNSUPPORTED)
                elif frame is not None:
                    self.frames.put(frame)
        self.close(REFUSED)


class LentSocket:
    """A connection's socket as the WebSocket library is given it, which it cannot close.

    The library's reader thread closes its socket as it ends. The next connection would be given
    that descriptor, and with it any write or shutdown that another thread had just begun. So only
    the worker closes it, after `hang_up_on` has seen to it that no other thread will use it.
    """

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(
            socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", _SEND_SECONDS, 0)
        )
        self.fileno, self.recv = connection.fileno, connection.recv  # For the reader thread alone.
        self._connection = connection
        self._in_use = threading.Lock()
        self._is_lent = True

    def sendall(self, data: bytes) -> None:
        with self._in_use:
            if not self._is_lent:
                raise BrokenPipeError
            self._connection.sendall(data)

    def close(self) -> None:
        """Ends the TCP connection once any write is over, and leaves its descriptor open."""
        with self._in_use, suppress(OSError):
            if self._is_lent:
                self._is_lent = False
                self._connection.shutdown(socket.SHUT_RDWR)


def hang_up_on(websocket: Server) -> None:
    """Ends a WebSocket's TCP connection, and waits for its reader thread to end."""
    websocket.sock.close()  # Otherwise the library's reader runs until the peer leaves.
    websocket.thread.join()
