"""Waits for a socket or pipe to have something to read."""

import select
import socket
from typing import IO


def is_readable(source: socket.socket | IO[bytes], within_seconds: float) -> bool:
    """Waits up to `within_seconds` for something to read, and returns whether there is any.

    It uses `poll`, because `select.select` would fail on a descriptor above 1023.
    """
    poller = select.poll()
    poller.register(source, select.POLLIN)
    return bool(poller.poll(max(within_seconds, 0) * 1000))
