"""Starts `ringback`, a driver or a Lambda function by forking a process that has imported it.

Importing is most of what a start costs. A fork is still a process of its own, with its own
environment, streams, signals and exit status. But the system shows the fork server's command line
and environment for it, and it cannot show that a command forgot an import.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from ringback_local.demo.environment import Server
from ringback_local.processes.children import module_command, start_module
from ringback_local.processes.readiness import is_readable

NEW_DRIVERS = "TESTS_NEW_DRIVERS"
"""A variable that has a forked `serve` give each agent's driver a new interpreter."""
_LANG = "C.UTF-8"
_servers = []  # Kept, or Python would warn that they still run.


def start_ringback(arguments, environment, *, folder=None, **options):
    """Starts the command in a new interpreter."""
    command = [*module_command("ringback_local"), *arguments]
    return subprocess.Popen(command, env=environment, cwd=folder, **options)


def fork_ringback(arguments, environment, *, folder=None, **streams):
    """Starts the command as a fork if it can. `stdin`, `stdout` and `stderr` are open files."""
    if _is_read_at_start(environment):
        return start_ringback(
            arguments, environment, folder=folder, start_new_session=True, **streams
        )
    command = ["ringback_local", *arguments]
    return Fork(_fork_server("ringback"), command, environment, folder or Path.cwd(), **streams)


def fork_function(code, handler, environment, log):
    """Starts Lambda's runtime client, which can import nothing but itself and the bundle."""
    server = _fork_server("lambda", "-S", "-B", PYTHONPATH=f"{code.task}:{code.runtime}")
    with Path(os.devnull).open() as nothing:
        return Fork(server, ["awslambdaric", handler], environment, code.task, nothing, log, log)


def fork_module(server, module, environment, *wrapper, **options):
    """Does as `start_module` does, with a fork if all three streams are to be pipes."""
    is_usual = options == {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if any(wrapper) or not is_usual or _is_read_at_start(environment):
        return start_module(module, environment, *wrapper, **options)
    return PipedFork(server, module, environment)


def _is_read_at_start(environment):
    """Says whether it holds a variable that only a new interpreter would heed."""
    return environment.get("LANG") != _LANG or any(
        name.startswith(("PYTHON", "LC_", "LD_", "TZ")) for name in environment
    )


class ForkedServer(Server):
    """The real `serve`, started as a fork."""

    def launch(self, log):
        with Path(os.devnull).open() as nothing:
            return fork_ringback(["serve"], self.environment, stdin=nothing, stdout=log, stderr=log)


class Fork:
    """A forked `python -m`, with as much of `Popen` as the tests use."""

    has_own_session = False

    def __init__(self, server, command, environment, folder, stdin, stdout, stderr):
        self.args, self.returncode = command, None
        self._waiting = threading.Lock()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(
                server, [b"!"], [each.fileno() for each in (theirs, stdin, stdout, stderr)]
            )
            request = {"command": command, "environment": environment, "folder": folder}
            request["has_own_session"] = self.has_own_session
            ours.sendall(json.dumps(request, default=os.fspath).encode() + b"\n")
            self._reports = ours.makefile("rb", buffering=0)
        self.pid = int(self._reports.readline())

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        with self._waiting:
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


class PipedFork(Fork):
    """A forked module in a session of its own, with a pipe for each stream."""

    has_own_session = True

    def __init__(self, server, module, environment):
        (its_input, self.stdin), (self.stdout, its_output), (self.stderr, its_errors) = (
            (os.fdopen(reading, "rb"), os.fdopen(writing, "wb"))
            for reading, writing in (os.pipe(), os.pipe(), os.pipe())
        )
        with its_input, its_output, its_errors:
            super().__init__(
                server, [module], dict(environment), "/", its_input, its_output, its_errors
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for stream in (self.stdout, self.stderr, self.stdin):
            stream.close()
        self.wait()


@cache
def _fork_server(kind, *options, **variables):
    """Starts one, and returns the line to it. It ends when this process does."""
    ours, theirs = socket.socketpair()
    program = Path(__file__).with_name("fork_server.py")
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-P", *options, program, kind, str(theirs.fileno())],
            env={"LANG": _LANG, "HOME": os.devnull, "AWS_EC2_METADATA_DISABLED": "true"}
            | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Or a hidden prompt would ask at the developer's terminal.
        )
    _servers.append(server)
    return ours
