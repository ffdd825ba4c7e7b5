"""Stores a run's part of its task's transcript, as the driver's reports arrive.

A thread of its own does the redacting and storing, so the agent waits for neither, and a failure
costs only entries. Whatever arrives during one commit, or the pause after it, shares the next.
"""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from ringback_local.agents.protocol import FromAgent
from ringback_local.machine.installation import Installation
from ringback_local.worker.entries import Entries, OwnWords, Report, Step
from ringback_local.worker.excerpts import Excerpts
from ringback_runtime.tasks.runs import Claim
from ringback_runtime.tasks.transcript import add_entries

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.02
_PAUSE_ON_AWS_SECONDS = 2  # Each write costs money there, and the page looks no more often.
_PAUSE_AFTER_FAILURE_SECONDS = 2
_PAUSE_FOR_EACH_SECOND_OF_WORK = 4
_PATIENCE_SECONDS = 3
_MOST_FAILURES = 30


class Transcriber:
    """Keeps one run's part of a task's transcript. None of its methods raises."""

    def __init__(self, installation: Installation, claim: Claim) -> None:
        self._installation, self._claim = installation, claim
        self._arrived: deque[tuple[float, Report | Step | OwnWords | None]] = deque()
        self._entries = Entries(claim.run)
        self._lock = threading.Lock()
        self._hurry = threading.Event()
        self._writer: threading.Thread | None = None
        self._has_begun = False

    def note(self, message: FromAgent | None) -> None:
        """Takes in a driver's message, if it belongs in the transcript. It does not wait."""
        if isinstance(message, Report):
            self._has_begun = True
            self._enqueue(message)

    def note_own(self, report: Step | OwnWords) -> None:
        """Takes in what Ringback does or says between drivers, to be stored without a pause."""
        self._enqueue(report)
        self._hurry.set()

    def note_end(self) -> None:
        """Notes that a driver has gone, and has what is left stored without a pause."""
        if self._has_begun:
            self._has_begun = False
            self._enqueue(None)
            self._hurry.set()

    @property
    def is_storing(self) -> bool:
        return self._writer is not None

    def await_stored(self) -> None:
        """Waits a short while for the last commit, which has usually been made by now."""
        if writer := self._writer:
            writer.join(_PATIENCE_SECONDS)

    def _enqueue(self, report: Report | Step | OwnWords | None) -> None:
        """Hands a report, or None for a driver's end, to the writer, which it starts if need be."""
        with self._lock:
            self._arrived.append((self._installation.latest.clock.time(), report))
            if self._writer is None:
                writer = threading.Thread(
                    target=copy_context().run, args=[self._write], daemon=True
                )
                with suppress(RuntimeError):  # No thread can be had now. The next report tries.
                    writer.start()
                    self._writer = writer

    def _write(self) -> None:
        """Stores what arrives, with a pause after each commit, until nothing more has."""
        failures = 0
        while self._has_more(tries_again=0 < failures < _MOST_FAILURES):
            try:
                pause, failures = self._store(), 0
            except Exception as error:
                pause, failures = _PAUSE_AFTER_FAILURE_SECONDS, failures + 1
                if failures == 1:
                    log.warning("task %s's transcript is held up: %r", self._claim.task, error)
            self._hurry.wait(pause)
            self._hurry.clear()

    def _has_more(self, *, tries_again: bool) -> bool:
        """Returns whether the writer has more to do. If not, the next report starts another."""
        with self._lock:
            if not (self._arrived or tries_again):
                self._writer = None
            return self._writer is not None

    def _store(self) -> float:
        """Commits what the reports that have arrived change, and returns how long to pause."""
        context, entries, began = self._installation.context(), self._entries, time.thread_time()
        excerpts = Excerpts(context.redact)
        for _ in range(len(self._arrived)):
            entries.apply(*self._arrived.popleft(), excerpts)
        entries.show_draft(excerpts)
        least: float = 0
        while change := entries.next_change():
            context.transact(partial(add_entries, claim=self._claim, change=change))
            entries.note_stored(change)
            least = _PAUSE_ON_AWS_SECONDS if self._installation.deployment else _PAUSE_SECONDS
        worked = time.thread_time() - began
        return max(least, worked * _PAUSE_FOR_EACH_SECOND_OF_WORK) if entries.is_open else 0
