"""Times the pause after a key in sound, as the caller made it.

The handler takes a pause by the wall clock to show that a key was pressed alone. If the line
stalls, or frames wait behind Whisper, the first digit of a PIN would pass for a verdict.
"""

import time

_BYTES_A_SECOND = 8000


class KeyClock:
    def __init__(self) -> None:
        self._pause = self._pressed_at = 0.0
        self._seconds_since = float("inf")

    @property
    def is_keying(self) -> bool:
        return self._seconds_since < 2 * self._pause

    @property
    def has_caught_up(self) -> bool:
        """One pause ends a lone key, and two end a PIN."""
        second_is_far_off = time.monotonic() < self._pressed_at + 1.5 * self._pause
        return not self.is_keying or (self._seconds_since >= self._pause and second_is_far_off)

    def press(self, key: str, pause_seconds: float) -> None:
        self._pause, self._pressed_at = pause_seconds, time.monotonic()
        self._seconds_since = float("inf") if key == "#" else 0

    def count(self, mu_law: bytes) -> None:
        self._seconds_since += len(mu_law) / _BYTES_A_SECOND
