"""Owns a driver's process and everything that it starts.

Claude Code gives each command a session of its own, so killing a process group is not enough.
The driver adopts its orphans (on Linux), which keeps them all findable as its descendants.
"""

import json
import logging
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from typing import IO, Self

import psutil

from ringback_local.agents.protocol import FROM_AGENT, Ended, FromAgent, Launch, ToAgent
from ringback_local.processes.children import Child, start_module
from ringback_local.processes.descendants import kill_all, kill_group

log = logging.getLogger(__name__)

GRACE_SECONDS = 3


def start_driver(module: str, environment: dict[str, str]) -> Child:
    """It imports what it needs, and then waits to be given a run."""
    return start_module(module, environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


class AgentProcess:
    def __init__(
        self,
        launch: Launch,
        receive: Callable[[FromAgent], None],
        spare: Child | None = None,
    ) -> None:
        self._process = spare or start_driver(launch.driver, launch.environment)
        self._known = {psutil.Process(self._process.pid)}
        self._is_ending = False
        self._reader = threading.Thread(target=self._read, args=(launch, receive), daemon=True)
        self._reader.start()
        as_this_task = copy_context().run
        threading.Thread(
            target=as_this_task, args=(_log, self._process.stderr), daemon=True
        ).start()
        self._write(json.dumps(launch.environment))
        self.send(launch.start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self._process.stdin
        self._is_ending = True
        self.note_descendants()
        with suppress(OSError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS + 1)
        self.note_descendants()
        kill_group(self._process.pid)
        kill_all(self._known)
        self._process.wait()
        self._reader.join(1)

    def send(self, message: ToAgent) -> None:
        self._write(message.model_dump_json())

    def note_descendants(self) -> None:
        """Remembers them, in case the driver is killed before it can end them."""
        self._known = {process for process in self._known if process.is_running()}
        for process in list(self._known):
            with suppress(psutil.Error):
                self._known.update(process.children(recursive=True))

    def _write(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # The reader reports that the driver has gone.
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def _read(self, launch: Launch, receive: Callable[[FromAgent], None]) -> None:
        assert self._process.stdout
        message = None
        with self._process.stdout as stream, suppress(ValueError):
            for line in stream:
                receive(message := FROM_AGENT.validate_json(line))
            if not (isinstance(message, Ended) or self._is_ending):
                from ringback_local.agents.orphans import end_marked  # Not for a driver's start.

                end_marked(launch.environment)  # At once: the store may be holding up the run.
        receive(Ended(how="failed", account="The agent stopped without giving a result."))


def _log(stream: IO[bytes]) -> None:
    with stream:
        for line in stream:
            log.warning("agent: %s", line.decode(errors="replace").rstrip())
