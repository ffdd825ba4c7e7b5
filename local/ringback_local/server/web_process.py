"""Starts and stops a web process, as a fork where that is safe, since a fork shares its memory."""

import gc
import os
import runpy
import socket
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from time import monotonic
from typing import NoReturn, Self

from ringback_local.processes.children import module_command

_MODULE = f"{__package__}.web"
# Both processes come to need these, and what is loaded before the fork is held only once.
_IN_BOTH = (
    *("concurrent_log_handler", "markdown_it"),
    *("ringback_runtime.actions.table", "ringback_runtime.chat.inbound"),
)


class WebProcess:
    """A child process that runs a gunicorn worker, as a context manager that stops it on exit.

    It starts loading at once, serves when it is sent the port, and stops when its input closes.
    Start the first before opening the store, whose connections cannot cross a fork.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.started_at = monotonic()
        self._status: int | None = None
        self._socket, theirs = socket.socketpair()
        with theirs:
            # A fork has none of the other threads, and macOS's own libraries crash in one.
            if sys.platform == "linux" and threading.active_count() == 1:
                for name in _IN_BOTH:
                    import_module(name)
                gc.freeze()  # Or each collection would write to every shared page.
                self._pid = os.fork() or self._become_web_server(theirs)
            else:
                as_input = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
                self._pid = os.posix_spawn(
                    sys.executable, module_command(_MODULE), environment, file_actions=as_input
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.exit_status(waits=True)

    def exit_status(self, *, waits: bool = False) -> int | None:
        """Returns the child's exit status, or minus its signal, or None while it runs."""
        if self._status is None:
            has_ended, status = os.waitpid(self._pid, 0 if waits else os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if has_ended else None
        return self._status

    def stop(self) -> None:
        """Tells the child to finish the requests that it has, and exit. It does not wait."""
        self._socket.close()

    def serve_on(self, listener: socket.socket) -> None:
        """Sends the bound socket to the child, which then starts serving on it."""
        with suppress(ConnectionError):  # It has died, which its exit status will show.
            socket.send_fds(self._socket, [b"!"], [listener.fileno()])

    def send_beat(self, beat: bytes) -> None:
        """Sends the child a heartbeat, unless it has died or has stopped reading them."""
        with suppress(OSError):
            self._socket.send(beat, socket.MSG_DONTWAIT)

    def _become_web_server(self, line: socket.socket) -> NoReturn:
        """Does in a fork what a new interpreter would, with `line` as its input."""
        try:
            self._socket.close()
            os.dup2(line.fileno(), 0)
            runpy.run_module(_MODULE, run_name="__main__")
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
