"""A driver's end of the protocol, and the life of its process.

A driver is a process of its own, so that an agent's library sees only the agent's environment.
"""

import asyncio
import itertools
import json
import os
import shutil
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ringback_local.agents.process import GRACE_SECONDS
from ringback_local.agents.protocol import (
    TO_AGENT,
    Ask,
    Decision,
    Ended,
    Followup,
    FromAgent,
    Start,
    ToAgent,
    Withdrawn,
)
from ringback_local.processes.descendants import adopt_orphans, kill_descendants
from ringback_runtime.policy.request import Request


class DriverIO:
    def __init__(self, start: Start) -> None:
        self.start = start
        self.stopping = asyncio.Event()
        """Set when the worker wants the run over. Two seconds later, its processes are killed."""
        self.followups_taken = 0
        self.is_abandoned = False
        self._followups: asyncio.Queue[str | None] = asyncio.Queue()
        self._ask_ids = itertools.count()
        self._undecided: dict[int, asyncio.Future[Decision]] = {}

    def send(self, message: FromAgent) -> None:
        try:
            sys.stdout.buffer.write(message.model_dump_json().encode() + b"\n")
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            self.is_abandoned = True

    async def ask(self, request: Request) -> Decision:
        """Cancelling this withdraws the request."""
        ask = Ask(id=next(self._ask_ids), request=request)
        decision: asyncio.Future[Decision] = asyncio.Future()
        self._undecided[ask.id] = decision
        try:
            self.send(ask)
            return await decision
        except asyncio.CancelledError:
            self._undecided.pop(ask.id, None)
            self.send(Withdrawn(id=ask.id))
            raise

    async def followups(self) -> AsyncIterator[str]:
        """Each as it comes, until the run is told to stop."""
        while (text := await self._followups.get()) is not None:
            self.followups_taken += 1
            yield text

    def waiting_followups(self) -> list[str]:
        """Those that have come so far, for an agent that cannot be told more while it works."""
        waiting = (self._followups.get_nowait() for _ in range(self._followups.qsize()))
        texts = [text for text in waiting if text is not None]
        self.followups_taken += len(texts)
        return texts

    def done(self, account: str) -> Ended:
        return Ended(how="done", account=account, followups_taken=self.followups_taken)

    async def until_stopped(self, work: Coroutine[Any, Any, Ended]) -> Ended:
        """For work that needs nothing gentler than cancelling."""
        working, stopping = asyncio.create_task(work), asyncio.create_task(self.stopping.wait())
        await asyncio.wait((working, stopping), return_when=asyncio.FIRST_COMPLETED)
        working.cancel()
        with suppress(asyncio.CancelledError):
            return await working
        return Ended(how="failed", account="It was stopped.")

    def receive(self, message: ToAgent | None) -> None:
        if message is None:
            self.stopping.set()
            self._followups.put_nowait(None)
        elif isinstance(message, Followup):
            self._followups.put_nowait(message.text)
        elif isinstance(message, Decision):
            decision = self._undecided.pop(message.id, None)
            if decision and not decision.done():
                decision.set_result(message)


def drive(run: Callable[[DriverIO], Coroutine[Any, Any, Ended]]) -> None:
    """The whole of a driver's `__main__`."""
    adopt_orphans()
    os.environ.clear()
    Start.model_rebuild()  # The first build in a bare environment is slow, and a spare has time.
    environment, start = sys.stdin.buffer.readline(), sys.stdin.buffer.readline()
    if not start:  # A spare, whose worker was killed.
        return
    os.environ.update(json.loads(environment))
    link = DriverIO(_entered(Start.model_validate_json(start)))
    loop = asyncio.new_event_loop()
    threading.Thread(target=_read_input, args=(link, loop), daemon=True).start()
    try:
        ended = loop.run_until_complete(run(link))
    finally:
        kill_descendants()
    link.send(ended)
    _exit(link, 0)


def _entered(start: Start) -> Start:
    """From here on this process sees the task's copy, so paths need no way round to it."""
    if start.view:
        start.view.enter()
    if (places := start.places) and places.copy:
        start.places = replace(places, copy=replace(places.copy, root=None))
    return start


def _read_input(link: DriverIO, loop: asyncio.AbstractEventLoop) -> None:
    """Input ends when the worker wants this run stopped, and also if the worker is killed."""
    with suppress(ValueError):
        for line in sys.stdin.buffer:
            loop.call_soon_threadsafe(link.receive, TO_AGENT.validate_json(line))
    loop.call_soon_threadsafe(link.receive, None)
    time.sleep(GRACE_SECONDS - 1)
    kill_descendants()  # With its agent gone, the run ends and clears up by itself.
    time.sleep(1)
    link.send(Ended(how="failed", account="It would not stop."))
    _exit(link, 1)


def _exit(link: DriverIO, status: int) -> None:
    if link.is_abandoned:
        shutil.rmtree(link.start.run_folder, ignore_errors=True)
    os._exit(status)  # A normal exit would wait for the thread that is reading standard input.
