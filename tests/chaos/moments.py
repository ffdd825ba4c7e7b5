"""Lets a kill wait for something to be in flight."""

import threading
from contextlib import contextmanager


class Moments:
    def __init__(self):
        self._awaited = None
        self._reached, self._struck = threading.Event(), threading.Event()

    def reach(self, name):
        if is_awaited := name == self._awaited:
            self._reached.set()
        return is_awaited

    def hold(self, name):
        """Keeps the caller, and so the reply that it owes, until after any kill."""
        struck = self._struck
        return self.reach(name) and struck.wait(2)

    @contextmanager
    def next(self, name, seconds):
        """Gives whether it came."""
        self._reached, self._struck = threading.Event(), threading.Event()
        self._awaited = name
        try:
            yield self._reached.wait(seconds)
        finally:
            self._awaited = None
            self._struck.set()
