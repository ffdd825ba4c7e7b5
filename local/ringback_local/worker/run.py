"""Carries out one run of a task. However it ends, its processes are gone and the owner is told."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from ringback_local.agents import endings
from ringback_local.agents.run_site import open_run_site
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.lifecycle import copy_for_run
from ringback_local.machine.installation import Installation
from ringback_local.worker.agent_and_check import Work
from ringback_local.worker.diffs import DiffWatcher
from ringback_local.worker.driver_monitor import DriverMonitor, SetBack
from ringback_local.worker.results import conclude, publish_at_once, publish_changes
from ringback_local.worker.slots import Slots
from ringback_local.worker.standby import Standbys
from ringback_runtime.errors import Killed, RingbackError
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.runs import ClaimLost, Outcome
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.text.logs import about
from ringback_runtime.text.wording import sentence

log = logging.getLogger(__name__)

_WATCHER_SECONDS = 2


class Run:
    """One run of a claimed task, from making its copy to recording its outcome."""

    def __init__(
        self, installation: Installation, task: Task, slots: Slots, standbys: Standbys
    ) -> None:
        self.monitor = DriverMonitor(installation, task, slots, standbys.spares)
        self.is_over = threading.Event()
        self._installation = installation
        self._task = task
        self._slots, self._standbys = slots, standbys
        self._watcher = DiffWatcher()
        self._unpublished: TaskChanges | None = None
        """The changes, if the rest of their diff is to be stored after the result."""

    def see_through(self) -> None:
        """Runs the task to its end in this thread, with its number attached to what is logged."""
        with about(task=self._task.id):
            self._run()

    def _run(self) -> None:
        """Runs the task, records the outcome, and frees its slot."""
        log.info("task %s started in %s", self._task.id, self._task.project)
        try:
            with suppress(ClaimLost):
                outcome = self._outcome()
                self.monitor.finish(outcome)
                log.info(
                    "task %s: %s",
                    self._task.id,
                    outcome.account if outcome.setback else outcome.state,
                )
        except Exception:
            log.exception("task %s could not be recorded, so it counts as cut short", self._task.id)
        finally:
            self._finish_diff()
            self._standbys.note_end_of(self._task)
            self.is_over.set()
            self._slots.give_back(self._task.key)
            self._installation.wakeups.wake(Topic.HOUSEKEEPING)  # It has used some disk.

    def _finish_diff(self) -> None:
        """Stores the lines that the result did not wait for. On failure, the next start does."""
        self._watcher.join(_WATCHER_SECONDS)
        try:
            if self._unpublished:
                publish_changes(self._unpublished)
        except Exception:
            log.exception("task %s's diff could not all be stored", self._task.id)

    def _outcome(self) -> Outcome:
        """Does the work and returns its outcome, turning any error but a lost claim into one."""
        try:
            if self._task.review:
                from ringback_local.worker.review import run_review  # Seldom needed.

                return run_review(self._installation, self.monitor)
            return self._work(TaskChanges(self._installation, self._task))
        except ClaimLost:
            raise
        except SetBack as setback:
            return setback.outcome
        except Exception as error:
            if cause := _passing_cause(error):
                log.warning("task %s was cut short: %s", self._task.id, error)
                return self.monitor.set_back("cut", cause).outcome
            if isinstance(error, RingbackError):
                return Outcome(State.FAILED, f"It could not run: {error}.", is_exact=True)
            log.exception("task %s failed inside Ringback", self._task.id)
            return Outcome(State.FAILED, "Ringback hit an error of its own, which is in its log.")

    def _work(self, changes: TaskChanges) -> Outcome:
        """Runs the agent and the check in a copy, then applies the changes if that is allowed."""
        monitor = self.monitor
        try:
            with self._prepared(changes) as work:
                monitor.copy = work.copy
                self._watcher.start(work.copy)
                try:
                    outcome = work.outcome()
                except SetBack as setback:  # It may be the last, and then its changes are named.
                    outcome = setback.outcome
                finally:
                    self._watcher.stop()
            return conclude(work.copy, outcome, partial(monitor.decide, site=work.site), work.reach)
        finally:
            self._unpublished = changes if publish_at_once(changes) else None

    @contextmanager
    def _prepared(self, changes: TaskChanges) -> Iterator[Work]:
        """Yields the run's work, in the copy of a standby that fits it, or else in a new one."""
        monitor = self.monitor
        if standby := self._standbys.take(changes, monitor.usd_left):
            with standby.taken(changes, monitor.approved):
                yield Work(standby.ready.copy, standby.site, monitor, standby.agent)
        else:
            with (
                copy_for_run(changes, monitor.approved) as (copy, view),
                open_run_site(self._installation, view, changes.project) as site,
            ):
                yield Work(copy, site, monitor)


def _passing_cause(error: Exception) -> str | None:
    """Returns a sentence on an error that another try may not meet, or None for any other."""
    if endings.tells_of_full_disk(str(error)):
        return endings.DISK_FULL.account
    if isinstance(error, Unavailable):
        return "Its machine lost touch with Ringback's store."
    return sentence(str(error)) if isinstance(error, Killed) else None
