"""Tells a web process which of the supervisor's loops are stuck, by a byte every few seconds.

The web process records any change, since it goes on answering the page while the supervisor is
suspended or hung. While all is well, nothing is written to the disk.
"""

import logging
import socket
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial

from ringback_local.processes.readiness import is_readable
from ringback_local.server.allocator import return_freed_memory
from ringback_runtime.context import Context
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.stalls import WATCHED, note_stuck

log = logging.getLogger(__name__)

_SILENT_SECONDS = 15


def as_beat(stuck: Collection[Topic]) -> bytes:
    """Returns the byte that has a bit set for each stuck loop."""
    return bytes([sum(1 << WATCHED.index(topic) for topic in stuck)])


def follow(supervisor: socket.socket, context: Callable[[], Context]) -> None:
    """Records what the supervisor's beats say, or their absence, until it closes the socket."""
    recorded = None
    while beat := _next_beat(supervisor):
        return_freed_memory()  # This is the web process's only regular turn.
        stuck = [topic for bit, topic in enumerate(WATCHED) if beat[-1] >> bit & 1]
        if stuck != recorded:
            with suppress(Unavailable, RingbackError):  # It is tried again at the next beat.
                context().transact(partial(note_stuck, loops=stuck))
                if stuck:
                    log.warning("these loops are making no progress: %s", ", ".join(stuck))
                recorded = stuck


def _next_beat(supervisor: socket.socket) -> bytes:
    """Waits for beats, and returns none once the socket has closed. Silence means all is stuck."""
    if not is_readable(supervisor, _SILENT_SECONDS):
        return as_beat(WATCHED)
    with suppress(OSError):
        return supervisor.recv(4096)
    return b""
