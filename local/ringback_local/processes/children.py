"""Runs Ringback's own modules as processes. It imports little, so that one can start early."""

import subprocess
import sys
import threading
from collections.abc import Mapping
from functools import partial

Child = subprocess.Popen[bytes]


def module_command(module: str) -> list[str]:
    """`-P` keeps the working folder, which may be a task's, off the import path."""
    return [sys.executable, "-P", "-m", module]


def start_module(
    module: str,
    environment: Mapping[str, str],
    *,
    stdin: int = subprocess.PIPE,
    stdout: int | None = None,
    stderr: int | None = None,
) -> Child:
    """Ctrl-C does not reach it, so it has to end when its input closes."""
    return subprocess.Popen(
        module_command(module),
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        env=dict(environment),
        cwd="/",
        start_new_session=True,
    )


class OneAtATime:
    """Starts a module again and again for one thread, until any other stops it for good."""

    def __init__(self, module: str, environment: Mapping[str, str], **streams: int) -> None:
        self._start = partial(start_module, module, environment, **streams)
        self._starting = threading.Lock()
        self._child: Child | None = None
        self.is_stopped = False

    def start(self) -> Child | None:
        with self._starting:
            self._child = None if self.is_stopped else self._start()
            return self._child

    def stop(self) -> None:
        with self._starting:
            self.is_stopped = True
            if self._child:
                self._child.kill()
