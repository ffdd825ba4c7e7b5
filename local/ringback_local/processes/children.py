"""Runs Ringback's own modules as processes. It imports little, so that one can start early."""

import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import partial

Child = subprocess.Popen[bytes]

BARE_PYTHON = (os.path.realpath(sys.executable), "-I", "-S")
"""The command that runs a script which needs only the standard library."""


def module_command(module: str) -> list[str]:
    """Returns the command that runs a module with this Python.

    `-P` keeps the working folder, which may be a task's, off the import path.
    """
    return [sys.executable, "-P", "-m", module]


def start_module(
    module: str,
    environment: Mapping[str, str],
    wrapper: Sequence[str] = (),
    /,
    *,
    stdin: int = subprocess.PIPE,
    stdout: int | None = None,
    stderr: int | None = None,
) -> Child:
    """Starts a module as a child process, in a session of its own, under any `wrapper` command.

    Ctrl-C does not reach it, so it has to end when its input closes.
    """
    return subprocess.Popen(
        [*wrapper, *module_command(module)],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        env=dict(environment),
        cwd="/",
        start_new_session=True,
    )


class OneAtATime:
    """Starts a module as a child process each time that one thread asks, until it is stopped.

    Any other thread may stop it.
    """

    def __init__(self, module: str, environment: Mapping[str, str], **streams: int) -> None:
        self._start = partial(start_module, module, environment, **streams)
        self._starting = threading.Lock()
        self._child: Child | None = None
        self.is_stopped = False

    def start(self, wrapper: Sequence[str] = ()) -> Child | None:
        """Starts a new child and returns it, or returns None once `stop` has been called."""
        with self._starting:
            self._child = None if self.is_stopped else self._start(wrapper)
            return self._child

    def stop(self) -> None:
        """Kills the latest child, and lets no more start."""
        with self._starting:
            self.is_stopped = True
            if self._child:
                self._child.kill()
