"""Starts and stops a web process. It imports little, so that both processes can load at once."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic
from typing import Self

from ringback_local.processes.children import start_module


class WebProcess:
    """A child process that runs a gunicorn worker, as a context manager that stops it on exit.

    It starts loading at once, serves when it is sent the port, and stops when its input closes.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.started_at = monotonic()
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = start_module(f"{__package__}.web", environment, stdin=theirs.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.process.wait()

    def stop(self) -> None:
        """Tells the child to finish the requests that it has, and exit. It does not wait."""
        self._socket.close()

    def serve_on(self, listener: socket.socket) -> None:
        """Sends the bound socket to the child, which then starts serving on it."""
        with suppress(ConnectionError):  # It has died, which its exit status will show.
            socket.send_fds(self._socket, [b"!"], [listener.fileno()])
