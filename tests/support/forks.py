"""Starts `ringback` by forking a process that has already imported it.

Importing is most of what a command or `serve` costs. A fork is still a process of its own, with
its own environment, streams, signals and exit status. But the system shows the fork server's
command line and environment for it, and it cannot show that an import is missing.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from ringback_local.children import module_command
from ringback_local.readiness import is_readable
from ringback_local.rehearsal.stage import Server

_LANG = "C.UTF-8"


def start_ringback(arguments, environment, *, stdin, stdout, stderr, folder=None):
    """Starts the command, and returns a `Popen` or the like. Each stream is an open file."""
    if _is_read_at_start(environment):
        command = [*module_command("ringback_local"), *arguments]
        return subprocess.Popen(
            command, env=environment, cwd=folder, stdin=stdin, stdout=stdout, stderr=stderr
        )
    return Fork(arguments, environment, folder or Path.cwd(), (stdin, stdout, stderr))


def _is_read_at_start(environment):
    """Says whether it holds a variable that only a new interpreter would heed."""
    return environment.get("LANG") != _LANG or any(
        name.startswith(("PYTHON", "LC_", "LD_", "TZ")) for name in environment
    )


class ForkedServer(Server):
    """The real `serve`, started as a fork."""

    def launch(self, log):
        if _is_read_at_start(self.environment):
            return super().launch(log)
        with Path(os.devnull).open() as nothing:
            return Fork(["serve"], self.environment, Path.cwd(), (nothing, log, log))


class Fork:
    """A forked command, with as much of `Popen` as the tests use."""

    def __init__(self, arguments, environment, folder, streams):
        self.args, self.returncode = arguments, None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(_fork_server(), [b"!"], [each.fileno() for each in (theirs, *streams)])
            request = {"arguments": arguments, "environment": environment, "folder": folder}
            ours.sendall(json.dumps(request, default=os.fspath).encode() + b"\n")
            self._reports = ours.makefile("rb", buffering=0)
        self.pid = int(self._reports.readline())

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            if timeout is not None and not is_readable(self._reports, timeout):
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._reports:
                self.returncode = int(self._reports.readline())
        return self.returncode

    def communicate(self):
        self.wait()

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@cache
def _fork_server():
    """Starts it, and returns the line to it. It ends when this process does."""
    ours, theirs = socket.socketpair()
    program = Path(__file__).with_name("fork_server.py")
    with theirs:
        _fork_server.process = subprocess.Popen(  # Kept, or Python warns that it still runs.
            [sys.executable, "-P", program, str(theirs.fileno())],
            env={"LANG": _LANG, "HOME": os.devnull, "AWS_EC2_METADATA_DISABLED": "true"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    return ours
