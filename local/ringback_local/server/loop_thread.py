"""Runs a job on a thread of its own, whenever it is woken or due."""

import logging
import threading
import time
from contextlib import closing

from ringback_handlers.background import BackgroundLoop
from ringback_local.machine.installation import Installation
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 10


class LoopThread:
    def __init__(self, installation: Installation, topic: Topic | str, job: BackgroundLoop) -> None:
        """Given a mere name for a topic, it waits to be told by `wake`."""
        self._installation = installation
        self._topic = topic
        self._job = job
        self._waiter = installation.wakeups.listen(topic if isinstance(topic, Topic) else None)
        self._is_stopping = False
        self._is_finishing = False
        self._thread = threading.Thread(target=self._repeat, name=topic, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._waiter.wake()

    def stop(self) -> None:
        self._is_stopping = True
        self.wake()
        self._thread.join()

    def finish(self, seconds: float) -> None:
        """Stops after one more round, but waits only so long for it."""
        self._is_finishing = self._is_stopping = True
        self.wake()
        self._thread.join(seconds)

    def _repeat(self) -> None:
        with closing(self._waiter):
            while not self._is_stopping:
                next_at = self._run_job() or float("inf")
                self._waiter.wait(min(next_at - time.time(), _SWEEP_SECONDS))
            if self._is_finishing:
                self._run_job()

    def _run_job(self) -> float | None:
        try:
            return self._job(self._installation.context())
        except Unavailable as error:
            log.warning("the %s loop will try again: %s", self._topic, error)
        except Exception:
            log.exception("the %s loop failed, and will try again", self._topic)
        return None
