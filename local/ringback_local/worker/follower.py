"""Starts each look at a pull request that is due on this machine, in a thread of its own."""

import logging
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

from ringback_local.machine.installation import Installation
from ringback_runtime.jobs.job import Job
from ringback_runtime.pull_requests.steps import Look, look_due
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.followings import Following
from ringback_runtime.text.logs import about

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 4
_LONGEST_HOLD_SECONDS = 60


class Follower:
    """Looks are not jobs, since nobody waits for one, and none may stand in a command's way."""

    def __init__(self, installation: Installation, machine: str | None) -> None:
        self._installation, self._machine = installation, machine
        self._looking: set[str] = set()
        self._pushing_since: dict[str, float] = {}

    def look(self, view: Transaction, running: Collection[str]) -> None:
        """Starts the looks that are due, except for tasks that have a run or a job under way."""
        for key in (each.key for each in view.scan(Following, "due")):
            if key in self._looking or key in running or len(self._looking) >= _MOST_AT_ONCE:
                continue
            look = look_due(view, key)
            if look and self._machine in (None, look.task.machine) and not view.get(Job, key):
                self._looking.add(key)
                work = partial(self._take, look)
                threading.Thread(target=work, name=f"look-{key}", daemon=True).start()

    def holds(self, key: str) -> bool:
        """Returns whether a task's next run should wait, since its work is being committed."""
        since = self._pushing_since.get(key)
        return since is not None and time.monotonic() < since + _LONGEST_HOLD_SECONDS

    def _take(self, look: Look) -> None:
        from ringback_local.worker.pull_request_look import PullRequestLook  # Seldom needed.

        key = look.task.key
        try:
            with about(task=look.task.id):
                PullRequestLook(self._installation, look, partial(self._pushing, key)).take()
        except Exception:  # The look is still due, and the next sweep takes it again.
            log.exception("the look at task %s's pull request could not be recorded", key)
            return
        finally:
            self._looking.discard(key)
        self._installation.wakeups.wake(Topic.WORKER)

    @contextmanager
    def _pushing(self, key: str) -> Iterator[None]:
        self._pushing_since[key] = time.monotonic()
        try:
            yield
        finally:
            del self._pushing_since[key]
