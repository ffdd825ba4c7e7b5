"""Starts drivers before they are needed, since one takes longer to load than its agent to start.

A spare driver has no credential and no task until it is taken.
"""

import threading

from ringback_local.agents.process import start_driver
from ringback_local.machine.environment import outside_projects
from ringback_local.machine.installation import Installation
from ringback_local.processes.children import Child


class SpareDrivers:
    """Idle driver processes, at most one for each module."""

    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._lock = threading.Lock()
        self._waiting: dict[str, Child] = {}

    def keep(self, driver: str) -> None:
        """Starts an idle process for this driver module, unless one is already waiting."""
        with self._lock:
            if driver not in self._waiting:
                self._waiting[driver] = start_driver(driver, outside_projects(self._installation))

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


def _kill(process: Child) -> None:
    """Kills a process, closes its pipes and waits for it."""
    with process:
        process.kill()
