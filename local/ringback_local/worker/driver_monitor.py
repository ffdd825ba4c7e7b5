"""Runs the drivers of one run, one after another, under one time limit and one budget.

A driver is the child process that runs an agent or a check.
"""

import queue
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from ringback_local.agents import attachments, endings
from ringback_local.agents.alternatives import alternatives_to
from ringback_local.agents.prestart import SpareDrivers
from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import (
    Answered,
    Ask,
    CallBegan,
    CallEnded,
    Decision,
    Ended,
    FromAgent,
    Launch,
    Planning,
    Remark,
    Returned,
    Saying,
    Session,
    Spent,
    Withdrawn,
)
from ringback_local.agents.run_site import RunSite
from ringback_local.checks.launch import CHECK_DRIVER
from ringback_local.copies.copy import Copy
from ringback_local.machine.installation import Installation
from ringback_local.worker.commentary import Commentary
from ringback_local.worker.gatekeeper import Gatekeeper
from ringback_local.worker.own_requests import OwnRequests
from ringback_local.worker.recorder import Recorder
from ringback_local.worker.slots import Slots
from ringback_local.worker.updates import Updates
from ringback_runtime.errors import Killed, RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Request
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import controls, runs, setbacks
from ringback_runtime.tasks.chat_posts import Answer, place_for_files
from ringback_runtime.tasks.commit_message import blocks_in, note_blocks, without_blocks
from ringback_runtime.tasks.runs import Claim
from ringback_runtime.tasks.task import State, Task

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_LOOK_SECONDS = 20
_STOPPED = "Ringback was stopped."
_TIMED_OUT = Ended(how="limit", account="It timed out, having used its time limit.")


class SetBack(Exception):
    """Raised to end a run that can carry on by itself. It holds the run's outcome."""

    def __init__(self, outcome: runs.Outcome) -> None:
        self.outcome = outcome


class DriverMonitor:
    """Runs a run's drivers, relays their requests and reports, and enforces the run's limits."""

    def __init__(
        self, installation: Installation, task: Task, slots: Slots, spares: SpareDrivers
    ) -> None:
        settings, used = installation.context().settings, runs.effort_of(task)
        self._recorder = Recorder(installation, task)
        self.journal, self.failed_servers = self._recorder.journal, self._recorder.failed_servers
        self.step, self.explain = self._recorder.record_step, self._recorder.record_remark
        self._seconds_left = self._seconds_at_first = settings.task_timeout_seconds - used.seconds
        self._installation = installation
        self._claim = Claim(task.key, task.run)
        self._project = task.project
        self.commentary = Commentary(lambda progress: self.commit(runs.note_progress, progress))
        self._slots = slots
        self._spares = spares
        self._inbox: queue.Queue[FromAgent | None] = queue.Queue()
        self._is_stopping = False
        self._parked_for: str | None = None
        self._has_model_answered = False
        self._own = OwnRequests()
        self.copy: Copy | None = None
        self.news: list[str] = []
        """Ringback's own remarks, for the run's result."""

    def nudge(self) -> None:
        """Wakes the monitor, so that it looks again at its task and approvals."""
        self._inbox.put(None)

    def stop(self) -> None:
        """Asks the monitor to end its driver because Ringback is stopping. It does not wait."""
        self._is_stopping = True
        self.nudge()

    def park(self, approval: str) -> None:
        """Asks the monitor to end its driver, if the task is still waiting on this approval."""
        self._parked_for = approval
        self.nudge()

    def set_back(
        self, setback: runs.Setback, account: str, resets_at: float | None = None
    ) -> SetBack:
        """Returns the exception that ends this run with a setback, which `account` explains."""
        seconds = self._seconds_at_first - self._seconds_left
        outcome = runs.Outcome(
            State.INTERRUPTED, account, setback=setback, resets_at=resets_at, seconds=seconds
        )
        if setback == "outage" and endings.is_usage_limit(account):
            outcome = replace(
                outcome, other_agents=alternatives_to(self._installation, self.task())
            )
        return SetBack(outcome)

    @property
    def usd_left(self) -> float:
        return self._recorder.usd_left

    @property
    def has_budget(self) -> bool:
        return self.usd_left > 0 and self._recorder.tokens_left > 0

    def task(self) -> Task:
        """Reads the task as it is now. Raises `ClaimLost` if this run no longer holds it."""
        return runs.held(self._installation.context().read(), self._claim)

    def commit(self, change: Callable[[Transaction, Claim, *Ts], None], *arguments: *Ts) -> None:
        """Calls `change` in a transaction of the store, with this run's claim and `arguments`."""
        self._installation.context().transact(lambda tx: change(tx, self._claim, *arguments))

    def finish(self, outcome: runs.Outcome) -> None:
        """Records the run's outcome in the store, which only this process knows."""
        self._recorder.transcriber.await_stored()
        end = partial(setbacks.end_run, claim=self._claim, outcome=outcome)
        self._installation.context().insist(end, give_up=lambda: self._is_stopping)

    def remark(self, words: str) -> None:
        """Tells the owner something at once in the task's chat, or else with its result."""
        post = partial(controls.remark, claim=self._claim, words=words)
        if not self._installation.context().transact(post):
            self.news.append(words)

    def drop_model(self, refused: str) -> str:
        """Puts the task back on its earlier model, and returns the name of that."""
        drop = partial(controls.drop_model, claim=self._claim, refused=refused)
        return self._installation.context().transact(drop)

    def choose_reviewer(self) -> None:
        """Gives a review to an agent that had no hand in the change, if one is set up here."""
        task = self.task()
        if task.review and task.review.chooses_agent:
            others = alternatives_to(self._installation, task)
            fresh = (each for each in others if each not in task.review.authors)
            self._recorder.agent = next(fresh, task.agent)
            self.commit(controls.note_reviewer, self._recorder.agent)

    def answer(self, account: str, places: Places) -> Answer:
        """Returns the agent's report as an answer, with attached files if a chat can have them."""
        context, task = self._installation.context(), self.task()
        if place_for_files(context.read(), task) is None:
            return Answer(account)
        return attachments.collect(context, task, account, places)

    def start(self, launch: Launch) -> AgentProcess:
        """Starts a driver, which must then be watched."""
        return AgentProcess(launch, self._spares.take(launch.driver))

    def watch(self, agent: AgentProcess, site: RunSite, updates: Updates | None = None) -> Ended:
        """Handles a driver's messages until it ends, and returns how it ended.

        An agent's driver is sent `updates` as they come, and a check has none.
        It raises `SetBack` after a crash or an outage, and when Ringback stops.
        """
        self._inbox = agent.inbox
        self._own.open()
        try:
            with agent:
                gatekeeper = self._gatekeeper(site)
                ended = self._relay(agent, gatekeeper, site, updates)
            if ended.how == "failed" and endings.tells_of_full_disk(ended.account):
                ended = endings.DISK_FULL
            if ended.how == "cut":
                raise self.set_back("cut", ended.account)
            gatekeeper.withdraw_all_but(self._own.awaited)
            # A push outlives the command that made it, and the agent too.
            while self._own.awaited and ended.how == "done" and not self._is_stopping:
                self._pass_on_decisions(gatekeeper, None, site)
                if self._own.awaited:
                    self._recorder.record(self._next_message(is_working=False))
        finally:
            self._own.close()
            self._recorder.record_the_rest(self._inbox)
        gatekeeper.stop_waiting()
        self.commit(runs.note_return, None)
        if ended.how == "outage":
            raise self.set_back("outage", ended.account, ended.resets_at)
        return ended

    def decide(self, request: Request, site: RunSite) -> Decision:
        """Decides a request of Ringback's own between drivers, waiting for the owner if needed."""
        gatekeeper = self._gatekeeper(site)
        gatekeeper.receive(Ask(id=0, request=request))
        while not self._is_stopping:
            for _, decision in gatekeeper.decisions():
                self.journal.add_request(request, decision)
                return decision
            self._next_message(is_working=False)
        raise self.set_back("cut", _STOPPED)

    def wait_for(self, work: Future[T], seconds: float) -> bool:
        """Waits between drivers for another thread's work, and returns whether it ended in time."""
        work.add_done_callback(lambda _: self.nudge())
        until = max(self._seconds_left - seconds, 0)
        while not work.done() and self._seconds_left > until:
            if self._is_stopping:
                raise self.set_back("cut", _STOPPED)
            self.task()  # It raises once the owner has stopped the task.
            self._next_message(is_working=True)
        return work.done()

    @contextmanager
    def approved(self, command: str, remark: str, commits: Sequence[str]) -> Iterator[None]:
        """Waits for a decision on a push that the block makes for the task. Raises if refused.

        It may be called from any thread.
        """
        request = Request(kind="command", subject=command, detail=remark)
        decision = self._own.ask(request, commits)
        self.nudge()
        if not decision.result().allow:
            raise RingbackError(decision.result().reason)
        try:
            yield
        finally:
            if not isinstance(sys.exception(), Killed):
                with suppress(runs.ClaimLost, Unavailable):
                    self.commit(runs.note_return, command)

    def _pass_on_decisions(
        self, gatekeeper: Gatekeeper, agent: AgentProcess | None, site: RunSite
    ) -> None:
        """Sends each decision that is ready to the driver or thread that asked for it."""
        for ask in self._own.new():
            gatekeeper.receive(ask)
        for request, decision in gatekeeper.decisions():
            self.journal.add_request(request, decision)
            if decision.allow and request.kind == "command" and not request.sandboxed:
                self.commit(runs.note_leaving, request.subject)
            if decision.allow and request.kind == "plan":
                self.commit(runs.note_planning, False)
            if decision.allow and request.kind == "read":
                self._lend(site.places.forms(request.subject), site)
            if not self._own.settle(decision) and agent:
                agent.send(decision)

    def _lend(self, forms: tuple[Path, Path], site: RunSite) -> None:
        """Puts a file into the copy if it was withheld, now that the task may read it."""
        if self.copy:
            for path in set(forms).intersection(site.view.withheld):
                self.copy.lend(str(path.relative_to(site.view.top)))

    def _gatekeeper(self, site: RunSite) -> Gatekeeper:
        return Gatekeeper(
            self._installation,
            self._claim,
            self._slots,
            self._project,
            site.places,
        )

    def _relay(
        self, agent: AgentProcess, gatekeeper: Gatekeeper, site: RunSite, updates: Updates | None
    ) -> Ended:
        """Handles a driver's messages until it ends, reaches a limit, or Ringback stops."""
        noted_at = time.monotonic()
        while not self._is_stopping:
            message = self._next_message(is_working=not gatekeeper.is_waiting)
            self._recorder.record(message)
            if isinstance(message, Saying | CallBegan) and self._seconds_left > 0:
                continue  # These are many, and call for no look at the store.
            current = self.task()
            is_agent = updates is not None  # A check has no model, and costs nothing.
            if is_agent and not self._has_model_answered and _shows_an_answer(message):
                self.commit(setbacks.note_model_answered)
                self._has_model_answered = True
            match message:
                case Ended(how="done") if is_agent:
                    return message.model_copy(update={"account": self._report_in(message.account)})
                case Ended():
                    return message
                case Answered(account=account):
                    answer = self.answer(self._report_in(account), site.places)
                    self.commit(runs.pass_on_answer, answer)
                case Session(id=session):
                    self.journal.add_session(session)
                    self.commit(runs.save_session, session)
                case Ask():
                    gatekeeper.receive(message)
                case Remark(text=text, refused_model=str(refused)):
                    self.remark(f"{text} It goes on with {self.drop_model(refused)}.")
                case Remark(text=text):
                    self.remark(text)
                case Withdrawn(id=ask_id):
                    gatekeeper.withdraw(ask_id)
                case Returned(command=command):
                    self.commit(runs.note_return, command)
                case Planning() if not self._is_trusted(current):
                    self.commit(runs.note_planning, True)
            if site.view.is_gone:
                raise self.set_back("cut", "The process that held its copy was killed.")
            if self._seconds_left <= 0:
                return _TIMED_OUT
            if is_agent and self._recorder.tokens_left <= 0 and isinstance(message, Ask):
                return endings.OVER_BUDGET
            for update in updates.since_last(current) if updates else ():
                agent.send(update)
            self._pass_on_decisions(gatekeeper, agent, site)
            may_be_parked = gatekeeper.is_waiting and self._parked_for
            if may_be_parked and self.task().approval == self._parked_for:
                raise self.set_back("cut", "It was paused while it waited.")
            self.commentary.note(message)
            if allowed := gatekeeper.last_allowed:
                gatekeeper.last_allowed = None
                self.commentary.note_allowed(allowed, site.places)
                if is_agent and self.copy and self.copy.changes.project.check:
                    self._spares.keep(CHECK_DRIVER)  # It loads while the agent works.
            if time.monotonic() - noted_at >= _LOOK_SECONDS:
                agent.note_descendants()
                noted_at = time.monotonic()
        raise self.set_back("cut", _STOPPED)

    def _is_trusted(self, task: Task) -> bool:
        """Returns whether the task runs unasked, so that a volunteered plan needs no yes."""
        project = self._installation.context().settings.projects.get(self._project)
        return bool(project and project.trusted and not task.involves_others)

    def _report_in(self, account: str) -> str:
        """Stores any commit message in what the agent wrote, and returns the rest."""
        if blocks := blocks_in(account):
            self.commit(lambda tx, claim: note_blocks(tx, claim.task, claim.run, blocks))
        return without_blocks(account)

    def _next_message(self, *, is_working: bool) -> FromAgent | None:
        """Waits a while for the driver's next message, and returns None on a nudge or a timeout.

        The wait counts against the time limit only if `is_working`.
        """
        seconds: float = _LOOK_SECONDS
        if is_working:
            self.commentary.store_if_due()
            seconds = max(min(seconds, self._seconds_left, self.commentary.seconds_until_due), 0)
        began = time.monotonic()
        try:
            return self._inbox.get(timeout=seconds)
        except queue.Empty:
            return None
        finally:
            if is_working:  # Any longer, and the machine was asleep.
                self._seconds_left -= min(time.monotonic() - began, seconds)


def _shows_an_answer(message: FromAgent | None) -> bool:
    """Returns whether a driver's message proves that the agent's model is answering."""
    match message:
        case Spent(tokens=tokens):
            return tokens > 0
        case CallEnded() | Ended(how="done"):
            return True
    return False
