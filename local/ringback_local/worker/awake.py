"""Keeps the machine from going to sleep while it has work, where the system allows that.

The system's own program holds the lock, around a `cat` that ends when Ringback closes its input. So
the lock is released even if Ringback is killed.
"""

import subprocess
import sys
from contextlib import suppress

from ringback_local.machine.environment import outside_projects
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import Child
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.outages import Outage, outage_key
from ringback_runtime.tasks.task import UNFINISHED, State, Task
from ringback_runtime.tasks.timeline import events_of

_WAITING_SECONDS = 1800
"""For how long waiting counts as work. An answer may take all night, and so may an outage."""

# Blocking sleep outright needs a permission that a service may lack. Anyone may block idleness.
_INHIBIT = 'systemd-inhibit --who=Ringback --why="A task is running"'
_COMMAND = (
    "exec caffeinate -i cat"
    if sys.platform == "darwin"
    else f"{_INHIBIT} --what=idle:sleep cat || exec {_INHIBIT} --what=idle cat"
)


class WakeLock:
    """The lock against sleep for one machine's worker."""

    def __init__(self, installation: Installation, machine: str | None) -> None:
        self._installation, self._machine = installation, machine
        self._holder: Child | None = None

    def look(self, view: Transaction) -> None:
        """Takes or releases the lock, according to whether this machine has work under way."""
        tasks = (task for state in UNFINISHED for task in view.scan(Task, state))
        if not (view.settings.keep_awake and any(self._needs_it(view, each) for each in tasks)):
            self.release()
        elif self._holder is None:
            with suppress(OSError):
                self._holder = subprocess.Popen(
                    ["/bin/sh", "-c", _COMMAND],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    env=outside_projects(self._installation),
                    cwd="/",
                    start_new_session=True,
                )

    def release(self) -> None:
        holder, self._holder = self._holder, None
        if holder:
            with suppress(subprocess.TimeoutExpired):
                holder.communicate(timeout=1)

    def _needs_it(self, view: Transaction, task: Task) -> bool:
        """Returns whether a task is running here, or has only lately begun to wait."""
        if task.machine != self._machine or task.effort is None:
            return False
        if outage := view.get(Outage, outage_key(task, self._machine)):
            return view.now < outage.since + _WAITING_SECONDS or task.state is State.RUNNING
        events = events_of(view, task)
        return task.state is State.RUNNING or view.now < events[-1].at + _WAITING_SECONDS
