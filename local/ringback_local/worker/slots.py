"""Caps how many tasks run at once."""

import threading
from collections.abc import Callable


class Slots:
    """A thread-safe record of which tasks hold one of the limited places to run."""

    def __init__(self, on_free: Callable[[], None]) -> None:
        self._on_free = on_free
        self._lock = threading.Lock()
        self._holders: set[str] = set()
        self._answered: set[str] = set()

    def take(self, task: str, limit: int, *, answered: bool = False) -> bool:
        """Gives a task a slot if one is free, and returns whether it now holds one.

        A task that the owner has just `answered` goes before any that has yet to start.
        """
        with self._lock:
            reserved = 0 if answered else len(self._answered)
            if task in self._holders or len(self._holders) + reserved < limit:
                self._holders.add(task)
                self._answered.discard(task)
                return True
            if answered:
                self._answered.add(task)
            return False

    def give_back(self, task: str, *, quietly: bool = False) -> None:
        """Frees a task's slot or its place in line, and calls `on_free` unless `quietly`."""
        with self._lock:
            self._holders.discard(task)
            self._answered.discard(task)
        if not quietly:
            self._on_free()
