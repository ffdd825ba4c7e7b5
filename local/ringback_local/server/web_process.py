"""The supervisor's hold on gunicorn. It imports little, so that the two can start side by side."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

from ringback_local.processes.children import start_module


class WebProcess:
    """It loads at once, serves when it is given the port, and stops when its line is closed."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._line, theirs = socket.socketpair()
        with theirs:
            self.process = start_module(f"{__package__}.web", environment, stdin=theirs.fileno())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._line.close()
        self.process.wait()

    def serve_on(self, listener: socket.socket) -> None:
        with suppress(ConnectionError):  # It has died, which its exit status will show.
            socket.send_fds(self._line, [b"!"], [listener.fileno()])
