"""Runs a background loop on a thread of its own, whenever it is woken or due."""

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
_STUCK_SECONDS = 25


class LoopThread:
    """A thread that runs one background loop when woken, when due, and at least every 10 s."""

    def __init__(
        self, installation: Installation, topic: Topic | str, loop: BackgroundLoop
    ) -> None:
        """Starts the thread. A `Topic` wakes it, but with a plain name only `wake` does."""
        self._installation = installation
        self._topic = topic
        self._loop = loop
        self._waiter = installation.wakeups.listen(topic if isinstance(topic, Topic) else None)
        self._is_stopping = False
        self._is_finishing = False
        self._succeeded_at = time.monotonic()
        self._thread = threading.Thread(target=self._repeat, name=topic, daemon=True)
        self._thread.start()

    @property
    def is_stuck(self) -> bool:
        """Whether its rounds have hung, or kept failing, for well over the time between two."""
        return time.monotonic() > self._succeeded_at + _STUCK_SECONDS

    def wake(self) -> None:
        self._waiter.wake()

    def stop(self) -> None:
        """Stops the thread, and waits for any round that is under way."""
        self._is_stopping = True
        self.wake()
        self._thread.join()

    def finish(self, seconds: float) -> None:
        """Stops the thread after one more round, and waits at most `seconds` for that."""
        self._is_finishing = self._is_stopping = True
        self.wake()
        self._thread.join(seconds)

    def _repeat(self) -> None:
        """Runs the loop, and waits until it is woken or due, over and over until stopped."""
        with closing(self._waiter):
            while not self._is_stopping:
                next_at = self._run_once() or float("inf")
                self._waiter.wait(min(next_at - time.time(), _SWEEP_SECONDS))
            if self._is_finishing:
                self._run_once()

    def _run_once(self) -> float | None:
        """Runs the loop once, and returns when it is next due. An error is only logged."""
        try:
            next_at = self._loop(self._installation.context())
        except Unavailable as error:
            log.warning("the %s loop will try again: %s", self._topic, error)
        except Exception:
            log.exception("the %s loop failed, and will try again", self._topic)
        else:
            self._succeeded_at = time.monotonic()
            return next_at
        return None
