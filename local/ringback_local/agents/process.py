"""Starts a driver's process from the worker, and ends it with everything that it started.

Claude Code gives each command a session of its own, so killing a process group is not enough. The
driver adopts its orphans (on Linux), which keeps them all findable as its descendants.
"""

import json
import logging
import queue
import subprocess
import threading
from contextlib import suppress
from contextvars import copy_context
from typing import IO, Self

import psutil

from ringback_local.agents.protocol import (
    FROM_AGENT,
    Ask,
    Ended,
    FromAgent,
    Launch,
    Sign,
    Signed,
    ToAgent,
)
from ringback_local.processes.children import Child, start_module
from ringback_local.processes.descendants import kill_all, kill_group

log = logging.getLogger(__name__)

GRACE_SECONDS = 3


def start_driver(module: str, environment: dict[str, str]) -> Child:
    """Starts a driver process, which imports what it needs and then waits to be given a run."""
    return start_module(module, environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


class AgentProcess:
    """The worker's handle on one running driver, whose messages arrive in `inbox`."""

    def __init__(self, launch: Launch, spare: Child | None = None) -> None:
        self.launch, self.sign = launch, launch.sign
        self.inbox: queue.Queue[FromAgent | None] = queue.Queue()
        self._process = spare or start_driver(launch.driver, launch.environment)
        self._known = {psutil.Process(self._process.pid)}
        self._is_ending = False
        self._reader = threading.Thread(target=self._read, daemon=True)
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
        self.stop()

    def stop(self) -> None:
        """Asks the driver to stop, and then kills it and all that it started."""
        assert self._process.stdin
        if self._is_ending:
            return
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

    @property
    def is_idle(self) -> bool:
        """Whether a driver that has no prompt yet has neither ended nor asked for anything."""
        with self.inbox.mutex:
            return not any(isinstance(each, Ask | Ended) for each in self.inbox.queue)

    def send(self, message: ToAgent) -> None:
        self._write(message.model_dump_json())

    def note_descendants(self) -> None:
        """Records the driver's descendants, in case it is killed before it can end them."""
        self._known = {process for process in self._known if process.is_running()}
        for process in list(self._known):
            with suppress(psutil.Error):
                self._known.update(process.children(recursive=True))

    def _write(self, line: str) -> None:
        """Writes a line to the driver's standard input, unless the driver has gone."""
        assert self._process.stdin
        with suppress(BrokenPipeError):  # The reader reports that the driver has gone.
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def _sign(self, request: Sign) -> None:
        """Answers a driver's request for its model's credential, which may take a while."""
        assert self.sign
        try:
            answer = self.sign(request)
        except Exception:  # The driver would otherwise wait for ever.
            log.exception("a request to the model could not be signed")
            answer = Signed(id=request.id, problem="Ringback hit an error, which is in its log")
        with suppress(ValueError):  # The run has ended meanwhile.
            self.send(answer)

    def _read(self) -> None:
        """Puts each of the driver's messages in the inbox, and then a failed `Ended`.

        That last message ends the run if the driver died without giving a result.
        """
        assert self._process.stdout
        message = None
        with self._process.stdout as stream, suppress(ValueError):
            for line in stream:
                if isinstance(message := FROM_AGENT.validate_json(line), Sign):
                    threading.Thread(target=self._sign, args=[message], daemon=True).start()
                else:
                    self.inbox.put(message)
            if not (isinstance(message, Ended) or self._is_ending):
                # Imported late, to keep it out of a driver's start-up.
                from ringback_local.agents.orphans import end_marked

                end_marked(self.launch.environment)  # At once: the store may hold up the run.
        self.inbox.put(Ended(how="cut", account="The agent stopped without giving a result."))


def _log(stream: IO[bytes]) -> None:
    """Logs each line of a driver's standard error as a warning."""
    with stream:
        for line in stream:
            log.warning("agent: %s", line.decode(errors="replace").rstrip())
