"""Times a wait so that it counts the time for which the machine sleeps."""

import time

from ringback_runtime.context import Clock

LOOK_SECONDS = 1
"""How often to look at a deadline, since the system's own waits stand still during a sleep."""


class Deadline:
    """A moment that has come once either the wall clock or the monotonic one says so.

    The monotonic clock stands still while the machine sleeps, and the wall clock can be set back.
    """

    def __init__(self, clock: Clock, seconds: float) -> None:
        self._clock = clock
        self._wall = clock.time() + seconds
        self._monotonic = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(0, min(self._wall - self._clock.time(), self._monotonic - time.monotonic()))
