"""Runs a driver process, and carries its messages to and from the worker.

A driver is a process of its own, so that an agent's library sees only the agent's environment.
"""

import asyncio
import itertools
import json
import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ringback_local.agents.process import GRACE_SECONDS
from ringback_local.agents.protocol import (
    TO_AGENT,
    Ask,
    Decision,
    Ended,
    Followup,
    FromAgent,
    Planning,
    Prompt,
    Sign,
    Signed,
    Start,
    Steering,
    ToAgent,
    ToDos,
    Withdrawn,
)
from ringback_local.agents.tool_calls import ToolCalls
from ringback_local.processes.descendants import adopt_orphans, kill_descendants
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks.progress import ToDo
from ringback_runtime.text.literal import encodable

_PLAN_FIRST = "This is plan mode, so change nothing until the owner has approved your plan."


class DriverIO:
    """A driver's connection to the worker, over standard input and output."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self.stopping = asyncio.Event()
        """Set when the worker wants the run over. Two seconds later, its processes are killed."""
        self.prompted = asyncio.Event()
        """Set once `start` has its prompt. Until then, an agent may be opened but not spoken to."""
        if start.prompt:
            self.prompted.set()
        self.followups_taken = 0
        self.is_planning = start.plans
        """True until a plan is approved. Commands then see the copy read-only."""
        self.is_abandoned = False
        """True once a write has shown that the worker is gone."""
        self.model = start.model
        """The model that the owner last asked for."""
        self.calls = ToolCalls(self.send, start.project)
        self._followups: asyncio.Queue[Followup | Steering | None] = asyncio.Queue()
        self._steerings: asyncio.Queue[Steering] = asyncio.Queue()
        self._ask_ids = itertools.count()
        self._undecided: dict[int, asyncio.Future[Decision]] = {}
        self._unsigned: dict[int, asyncio.Future[Signed]] = {}

    def send(self, message: FromAgent) -> None:
        """Writes a message to the worker, and sets `is_abandoned` if the worker is gone."""
        try:
            sys.stdout.buffer.write(message.model_dump_json().encode() + b"\n")
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            self.is_abandoned = True

    async def ask(self, request: Request, *following: Request) -> Decision:
        """Asks the worker for permission, or for answers to questions, and waits for its decision.

        Cancelling the wait withdraws the request. In plan mode, a change is refused unasked.
        """
        ask = Ask(id=next(self._ask_ids), request=request, following=following)
        if self.is_planning and self._would_change(request):
            self.calls.note_refusal(_PLAN_FIRST)
            return Decision(id=ask.id, allow=False, reason=_PLAN_FIRST)
        decision: asyncio.Future[Decision] = asyncio.Future()
        self._undecided[ask.id] = decision
        try:
            self.send(ask)
            answer = await decision
        except asyncio.CancelledError:
            self._undecided.pop(ask.id, None)
            self.send(Withdrawn(id=ask.id))
            raise
        if not answer.allow:
            self.calls.note_refusal(answer.reason)
        elif request.kind == "plan":
            self.is_planning = False
        return answer

    def report_to_dos(self, items: Iterable[tuple[str, str]]) -> None:
        """Sends the worker the text and status of each item on the agent's to-do list.

        The list is only for show, so one that cannot be read is dropped, and the run goes on.
        """
        with suppress(ValueError):
            listed = ({"text": encodable(text), "status": status} for text, status in items)
            self.send(ToDos(items=list(map(ToDo.model_validate, listed))))

    def begin_planning(self) -> None:
        """Starts plan mode, which lasts until a plan is approved, in this run or a later one."""
        self.is_planning = True
        self.send(Planning())

    def _would_change(self, request: Request) -> bool:
        """Returns whether a request writes outside the agent's scratch, or leaves the sandbox.

        With no sandbox at all, the owner is asked about each command, and judges it.
        """
        if request.kind == "write":
            scratch = self.start.places.scratch if self.start.places else ()
            return not any(map(Path(request.subject).is_relative_to, scratch))
        return request.kind == "command" and not (request.sandboxed or request.lacks_sandbox)

    async def sign(self, request: Sign) -> Signed:
        """Asks the worker for the headers that sign a request to the model in."""
        answer = self._unsigned[number := next(self._ask_ids)] = asyncio.Future[Signed]()
        self.send(request.model_copy(update={"id": number}))
        return await answer

    async def followups(self) -> AsyncIterator[str]:
        """Yields each follow-up message as it arrives, until the run is told to stop."""
        while (message := await self._followups.get()) is not None:
            yield self._taken(message)

    async def steerings(self) -> AsyncIterator[Steering]:
        """Yields each change of model or plan mode as it arrives."""
        while True:
            yield await self._steerings.get()

    def waiting_followups(self) -> list[str]:
        """Takes the follow-up messages that have arrived so far, without waiting.

        This is for an agent that cannot be told more while it works.
        """
        waiting = (self._followups.get_nowait() for _ in range(self._followups.qsize()))
        return [self._taken(message) for message in waiting if message is not None]

    def _taken(self, message: Followup | Steering) -> str:
        """Returns a message's words for the agent, and counts it if it is one of the task's."""
        if isinstance(message, Steering):
            return message.notice
        self.followups_taken += 1
        return message.text

    def done(self, account: str) -> Ended:
        """Returns the `Ended` message for a run that finished with `account` as its report."""
        return Ended(how="done", account=account, followups_taken=self.followups_taken)

    async def until_stopped(self, work: Coroutine[Any, Any, Ended]) -> Ended:
        """Runs `work` and returns its result, or cancels it if the worker says to stop.

        This suits work that needs no gentler shutdown than cancellation.
        """
        working, stopping = asyncio.create_task(work), asyncio.create_task(self.stopping.wait())
        await asyncio.wait((working, stopping), return_when=asyncio.FIRST_COMPLETED)
        working.cancel()
        with suppress(asyncio.CancelledError):
            return await working
        return Ended(how="failed", account="It was stopped.")

    def receive(self, message: ToAgent | None) -> None:
        """Passes a message from the worker to whatever awaits it. None means stop."""
        if message is None:
            self.stopping.set()
            self._followups.put_nowait(None)
        elif isinstance(message, Prompt):
            self.start.prompt, self.start.command = message.text, message.command
            self.prompted.set()
        elif isinstance(message, Followup):
            self._followups.put_nowait(message)
        elif isinstance(message, Steering) and message.plans != self.is_planning:
            self.model = message.model or self.model
            self.is_planning = self.is_planning if message.plans is None else message.plans
            self._steerings.put_nowait(message)
            if message.notice:
                self._followups.put_nowait(message)
        elif isinstance(message, Signed):
            self._unsigned.pop(message.id).set_result(message)
        elif isinstance(message, Decision):
            decision = self._undecided.pop(message.id, None)
            if decision and not decision.done():
                decision.set_result(message)


def drive(run: Callable[[DriverIO], Coroutine[Any, Any, Ended]]) -> None:
    """Runs a driver process from start to exit, as the whole of its `__main__`.

    It reads the environment and `Start` from standard input, calls `run`, kills every process that
    was left behind, and reports how the run ended.
    """
    adopt_orphans()
    os.environ.clear()
    # The first build in a bare environment is slow, and a prestarted driver has time for it.
    Start.model_rebuild()
    environment, start = sys.stdin.buffer.readline(), sys.stdin.buffer.readline()
    if not start:  # This driver was prestarted, and its worker was killed.
        return
    os.environ.update(json.loads(environment))
    io = DriverIO(_entered(Start.model_validate_json(start)))
    loop = asyncio.new_event_loop()
    threading.Thread(target=_read_input, args=(io, loop), daemon=True).start()
    try:
        ended = loop.run_until_complete(run(io))
    finally:
        kill_descendants()
    io.send(ended)
    _exit(io, 0)


def _entered(start: Start) -> Start:
    """Moves this process into the task's copy, and returns `start` adjusted for that.

    The process then sees the copy directly, so its paths no longer need the `root` prefix.
    """
    if start.view:
        try:
            start.view.enter()
        except OSError:  # The copy has gone, as it does with a killed worker.
            shutil.rmtree(start.run_folder, ignore_errors=True)
            raise
    if (places := start.places) and places.copy:
        start.places = replace(places, copy=replace(places.copy, root=None))
    return start


def _read_input(io: DriverIO, loop: asyncio.AbstractEventLoop) -> None:
    """Passes the worker's messages to the event loop, and ends the process after the last.

    Input ends when the worker wants this run stopped, and also if the worker is killed. The run
    then has a short grace period before it is forced to exit.
    """
    is_prompted = io.prompted.is_set()
    with suppress(ValueError):
        for line in sys.stdin.buffer:
            loop.call_soon_threadsafe(io.receive, message := TO_AGENT.validate_json(line))
            is_prompted |= isinstance(message, Prompt)
    if is_prompted:
        loop.call_soon_threadsafe(io.receive, None)
    else:
        loop.call_soon_threadsafe(_end_unused, io)
    time.sleep(GRACE_SECONDS - 1)
    kill_descendants()  # With its agent gone, the run ends and clears up by itself.
    time.sleep(1)
    io.send(Ended(how="failed", account="It would not stop."))
    _exit(io, 1)


def _end_unused(io: DriverIO) -> None:
    """Ends a driver that was never prompted. Its agent is killed, and so adds to no session."""
    logging.disable()  # asyncio would warn that its child had gone.
    kill_descendants()
    io.send(Ended(how="failed", account="It was not needed."))
    _exit(io, 0)


def _exit(io: DriverIO, status: int) -> None:
    """Exits at once, first removing the run's folder if the worker is no longer there to do so."""
    if io.is_abandoned:
        shutil.rmtree(io.start.run_folder, ignore_errors=True)
    os._exit(status)  # A normal exit would wait for the thread that is reading standard input.
