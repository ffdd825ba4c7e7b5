"""Carries out one run of a task. However it ends, its processes are gone and the owner is told."""

import errno
import logging
import threading
from contextlib import suppress
from functools import partial

from ringback_local.agents.prestart import PrestartedDriver
from ringback_local.agents.run_site import open_run_site
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.copy import copy_for_run
from ringback_local.machine.installation import Installation
from ringback_local.worker.agent_and_check import Work
from ringback_local.worker.driver_monitor import DriverMonitor
from ringback_local.worker.results import conclude, publish_changes
from ringback_local.worker.slots import Slots
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.runs import LeaseLost, Outcome
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.text.logs import about

log = logging.getLogger(__name__)

_RENEW_SECONDS = runs.LEASE_SECONDS / 4


class Run:
    """One run of a claimed task, from making its copy to recording its outcome."""

    def __init__(
        self, installation: Installation, task: Task, slots: Slots, prestarted: PrestartedDriver
    ) -> None:
        self.monitor = DriverMonitor(installation, task, slots, prestarted)
        self.is_over = threading.Event()
        self._installation = installation
        self._task = task
        self._slots = slots

    def see_through(self) -> None:
        """Runs the task to its end in this thread, with its number attached to what is logged."""
        with about(task=self._task.id):
            self._run()

    def _run(self) -> None:
        """Runs the task while renewing its lease, records the outcome, and frees its slot."""
        log.info("task %s started in %s", self._task.id, self._task.project)
        threading.Thread(target=self._keep_lease, daemon=True).start()
        try:
            with suppress(LeaseLost):
                outcome = self._outcome()
                self.monitor.finish(outcome)
                log.info("task %s: %s", self._task.id, outcome.state)
        except Exception:
            log.exception("task %s could not be recorded, so its lease will lapse", self._task.id)
        finally:
            self.is_over.set()
            self._slots.give_back(self._task.key)
            self._installation.wakeups.wake(Topic.HOUSEKEEPING)  # It has used some disk.

    def _outcome(self) -> Outcome:
        """Does the work and returns its outcome, turning any error but a lost lease into one."""
        try:
            return self._work(TaskChanges(self._installation, self._task))
        except LeaseLost:
            raise
        except RingbackError as error:
            return Outcome(State.FAILED, f"It could not run: {error}.")
        except Unavailable as error:
            log.warning("task %s was stopped: %s", self._task.id, error)
            return Outcome(State.INTERRUPTED, "Its machine lost touch with Ringback's store.")
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                log.warning("task %s was stopped: %s", self._task.id, error)
                return Outcome(State.INTERRUPTED, "Its machine's disk was full.")
            log.exception("task %s failed inside Ringback", self._task.id)
            return Outcome(State.FAILED, "Ringback hit an error of its own, which is in its log.")

    def _work(self, changes: TaskChanges) -> Outcome:
        """Runs the agent and the check in a copy, then applies the changes if that is allowed."""
        monitor = self.monitor
        try:
            with (
                copy_for_run(changes, monitor.require_approval) as (copy, view),
                open_run_site(self._installation, view, changes.project) as site,
            ):
                monitor.copy = copy
                outcome = (work := Work(copy, site, monitor)).outcome()
            return conclude(copy, outcome, partial(monitor.decide, site=site), work.reach)
        finally:
            publish_changes(changes, with_diff=True)

    def _keep_lease(self) -> None:
        """Renews the run's lease on its task until the run is over or the lease is lost."""
        with suppress(LeaseLost):
            while not self.is_over.wait(_RENEW_SECONDS):
                with suppress(Unavailable):  # The run will find that out for itself.
                    self.monitor.commit(runs.renew)
