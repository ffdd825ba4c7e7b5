"""Runs one gunicorn worker, as a child of the supervisor, which sends it the bound socket.

The supervisor replaces a worker that dies, so gunicorn's master would only be one more interpreter
to hold in memory.
"""

import gc
import importlib
import os
import signal
import socket
import threading
from types import FrameType
from typing import Any
from wsgiref.types import WSGIApplication

from gunicorn.app.base import BaseApplication
from gunicorn.sock import create_sockets

from ringback_handlers import routes
from ringback_local.machine.installation import Installation
from ringback_local.server import heartbeat
from ringback_local.server.allocator import share_one_arena
from ringback_local.server.app import create_app
from ringback_local.server.http_worker import HttpWorker
from ringback_local.server.sockets import LocalHost
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Settings

# A socket holds a thread for as long as its call lasts, so these are on top of one for each line.
_EXTRA_THREADS = 48


class WebServer(BaseApplication):  # type: ignore[misc]
    """The gunicorn application, which serves Ringback's on the file descriptor `listener`."""

    def __init__(self, listener: int, settings: Settings) -> None:
        self._listener = listener
        self._settings = settings
        super().__init__()

    def load_config(self) -> None:
        settings = self._settings
        options = {
            "bind": f"fd://{self._listener}",
            "threads": settings.max_phone_sessions + _EXTRA_THREADS,
            "graceful_timeout": 3,
            "loglevel": "error",  # Its warnings quote malformed requests, past the redactor.
            "forwarded_allow_ips": "",
            "post_worker_init": lambda _worker: self._start_background_work(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def run(self) -> None:
        """Serves until SIGTERM, and then exits without waiting for a request that has overrun."""
        log = self.cfg.logger_class(self.cfg)
        sockets = create_sockets(self.cfg, log)
        HttpWorker(1, os.getppid(), sockets, self, self.cfg.timeout, self.cfg, log).init_process()
        os._exit(0)

    def load(self) -> WSGIApplication:
        self._installation = Installation(os.environ)
        self._host = LocalHost(self._installation)
        self._installation.start_logging()
        return create_app(self._installation, self._host, self._host.serve)

    def _start_background_work(self) -> None:
        """Starts the worker's own threads, and has SIGTERM close its calls' sockets."""
        _in_background(self._host.watch_store)
        settings = self._installation.latest.settings
        if settings.anthropic_api_key and settings.wants_phone:  # A caller cannot wait for imports.
            _in_background(importlib.import_module, "anthropic")
        stop_accepting = signal.getsignal(signal.SIGTERM)

        def stop(number: int, frame: FrameType | None) -> None:
            # gunicorn would leave sockets open until its time-out, and then drop them.
            _in_background(self._host.close_all)
            if callable(stop_accepting):
                stop_accepting(number, frame)

        signal.signal(signal.SIGTERM, stop)
        _in_background(_stop_with_supervisor, self._installation)


def _in_background(function: Any, *arguments: object) -> None:
    """Calls a function on a new daemon thread."""
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _stop_with_supervisor(installation: Installation) -> None:
    """Follows the supervisor's heartbeat until it closes or is killed, and then stops gunicorn."""
    try:
        with socket.socket(fileno=os.dup(0)) as supervisor:
            heartbeat.follow(supervisor, installation.context)
    finally:
        os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    os.setsid()  # Ctrl-C is for the supervisor, which stops everything in order.
    os.chdir("/")
    share_one_arena()
    settings = Home(os.environ).settings()
    if settings.wants_phone:  # A caller cannot wait for an import, though others can.
        routes.import_handlers()
        importlib.import_module("ringback_local.server.media_socket")
    gc.freeze()  # Collecting then has less to look through.
    with socket.socket(fileno=os.dup(0)) as supervisor:
        listeners = socket.recv_fds(supervisor, 1, 1)[1]
    if listeners:  # Otherwise the supervisor could not start.
        WebServer(listeners[0], settings).run()
