"""Waiting for something to read."""

import selectors
import socket
from typing import IO


def is_readable(source: socket.socket | IO[bytes], within_seconds: float) -> bool:
    """`select.select` would fail on a descriptor above 1023."""
    with selectors.DefaultSelector() as selector:
        selector.register(source, selectors.EVENT_READ)
        return bool(selector.select(within_seconds))
