"""The real HTTP worker under gunicorn, with two threads and an application that only echoes.

Its arguments are a listening descriptor, its limit on descriptors, and its patience in seconds.
"""

import os
import resource
import sys
from contextlib import suppress

from gunicorn.app.base import BaseApplication

from ringback_local.server.http_client import Wait
from ringback_local.server.http_worker import HttpWorker

LARGE = 8 << 20
"""More than the system will buffer for one connection."""

_hoard = []


def echo(environ, start_response):
    body = environ["wsgi.input"].read()
    if environ["PATH_INFO"] == "/large":
        body = bytes(LARGE)
    if environ["PATH_INFO"] == "/use-every-descriptor":
        with suppress(OSError):
            while True:
                _hoard.append(os.dup(2))
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


class Application(BaseApplication):
    def load_config(self):
        options = {"bind": f"fd://{sys.argv[1]}", "worker_class": HttpWorker, "threads": 2}
        options |= {"control_socket_disable": True, "loglevel": "error", "graceful_timeout": 600}
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self):
        return echo


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, int(sys.argv[2])))
    HttpWorker.patience_seconds = dict.fromkeys(Wait, float(sys.argv[3]))
    Application().run()
