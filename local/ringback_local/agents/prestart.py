"""Starts a driver early, while a chat's burst of messages is still being gathered.

Importing an agent's SDK takes longer than the agent takes to start, and the wait for quiet is
otherwise wasted. A prestarted driver has no credential and no task until it is taken.
"""

import threading

from ringback_local.agents.process import start_driver
from ringback_local.agents.table import driver_of
from ringback_local.machine.environment import outside_projects
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import Child
from ringback_runtime.chat.batches.batch import Batch
from ringback_runtime.context import Context
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task

KEPT_SECONDS = 10
_SOONEST_SECONDS = 0.2  # Any sooner, and the task would be here before the driver.


class PrestartedDriver:
    """Keeps idle driver processes ready for the tasks that chat messages are about to start."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._lock = threading.Lock()
        self._waiting: dict[str, Child] = {}
        self._kept_until = 0.0

    def look(self, context: Context) -> float | None:
        """Starts a driver if a batch of messages will soon need one, or stops expired ones.

        Call it whenever a batch may have changed. It returns when to call again, if at all.
        """
        view = context.read()
        batch = next(view.scan(Batch, "gathering"), None)
        is_coming = batch and batch.due_at > view.now + _SOONEST_SECONDS
        if batch and is_coming and (agent := _likely_agent(view, batch)):
            self._keep(driver_of(agent))
            self._kept_until = batch.due_at + KEPT_SECONDS
        if view.now < self._kept_until:
            return self._kept_until
        self.stop()
        return None

    def take(self, driver: str) -> Child | None:
        """Hands over the idle process for this driver module, or None if none is alive."""
        with self._lock:
            process = self._waiting.pop(driver, None)
        if process and process.poll() is not None:
            _kill(process)
            return None
        return process

    def stop(self) -> None:
        """Kills every idle driver."""
        with self._lock:
            while self._waiting:
                _kill(self._waiting.popitem()[1])

    def _keep(self, driver: str) -> None:
        """Starts an idle process for this driver module, unless one is already waiting."""
        with self._lock:
            if driver not in self._waiting:
                self._waiting[driver] = start_driver(driver, outside_projects(self._installation))


def _likely_agent(view: Transaction, batch: Batch) -> str | None:
    """Guesses which agent a batch will start, or returns None if it will start none.

    A wrong guess costs only an unused process.
    """
    if batch.is_refused or batch.awaits_project:
        return None
    if task := view.get(Task, str(batch.task)):
        return None if task.is_unfinished else task.agent
    projects = view.settings.projects
    project = projects.get(batch.project or next(iter(projects), ""))
    return (project.agent or view.settings.agent) if project else None


def _kill(process: Child) -> None:
    """Kills a process, closes its pipes and waits for it."""
    with process:
        process.kill()
