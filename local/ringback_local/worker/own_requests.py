"""Carries requests that Ringback makes for a task, from other threads, to its driver's monitor."""

import itertools
import queue
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from ringback_local.agents.protocol import Ask, Decision
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request


class OwnRequests:
    """The requests that threads are waiting on. Their ids are negative, unlike a driver's."""

    def __init__(self) -> None:
        self.awaited: dict[int, Future[Decision]] = {}
        self._asks: queue.SimpleQueue[Ask] = queue.SimpleQueue()
        self._ids = itertools.count(-1, -1)
        self._is_open = False
        self._lock = threading.Lock()

    def open(self) -> None:
        """Starts taking requests, since a driver is now watched."""
        self._is_open = True

    def close(self) -> None:
        """Refuses every request that is waiting, and any until the next `open`."""
        with self._lock:
            self._is_open = False
            self._asks = queue.SimpleQueue()
            for number in list(self.awaited):
                self.settle(Decision(id=number, allow=False, reason="The task has ended."))

    def ask(self, request: Request, commits: Sequence[str]) -> Future[Decision]:
        """Queues a request, and returns its future decision. Raises if no driver is watched."""
        ask = Ask(id=next(self._ids), request=request, commits=tuple(commits))
        with self._lock:
            if not self._is_open:
                raise RingbackError("the task has ended")
            decision = self.awaited[ask.id] = Future()
            self._asks.put(ask)
        return decision

    def new(self) -> Iterator[Ask]:
        """Takes the requests that have come since the last call."""
        while not self._asks.empty():
            yield self._asks.get()

    def settle(self, decision: Decision) -> bool:
        """Gives a decision to the thread that waits for it, and returns whether there was one."""
        if awaited := self.awaited.pop(decision.id, None):
            awaited.set_result(decision)
        return awaited is not None
