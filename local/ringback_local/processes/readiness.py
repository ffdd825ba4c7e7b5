"""Waiting for something to read."""

import select
import socket
from typing import IO


def is_readable(source: socket.socket | IO[bytes], within_seconds: float) -> bool:
    """Waits that long for it. `select.select` would fail on a descriptor above 1023."""
    poller = select.poll()
    poller.register(source, select.POLLIN)
    return bool(poller.poll(max(within_seconds, 0) * 1000))
