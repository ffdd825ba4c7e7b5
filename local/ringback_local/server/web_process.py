"""Starts and stops gunicorn's process. It imports little, so both processes can load at once."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from ringback_local.processes.children import start_module


class WebProcess:
    """The child process that runs gunicorn, as a context manager that stops it on exit.

    It starts loading at once, serves when it is sent the port, and stops when its input closes.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = start_module(f"{__package__}.web", environment, stdin=theirs.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        self.process.wait()

    def serve_on(self, listener: socket.socket) -> None:
        """Sends the bound socket to the child, which then starts serving on it."""
        with suppress(ConnectionError):  # It has died, which its exit status will show.
            socket.send_fds(self._socket, [b"!"], [listener.fileno()])
