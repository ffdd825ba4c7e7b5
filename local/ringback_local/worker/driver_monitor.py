"""Runs the drivers of one run, one after another, under one time limit and one budget.

A driver is the child process that runs an agent or a check.
"""

import itertools
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVarTuple

from ringback_local.agents import attachments, endings
from ringback_local.agents.prestart import PrestartedDriver
from ringback_local.agents.process import AgentProcess
from ringback_local.agents.protocol import (
    Answered,
    Ask,
    Decision,
    Ended,
    Followup,
    FromAgent,
    Launch,
    Noted,
    Session,
    Spent,
    Withdrawn,
)
from ringback_local.agents.run_site import RunSite
from ringback_local.copies.copy import Copy
from ringback_local.machine.installation import Installation
from ringback_local.worker.gatekeeper import Gatekeeper
from ringback_local.worker.journal import Journal
from ringback_local.worker.slots import Slots
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Request
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.chat_posts import Answer
from ringback_runtime.tasks.runs import Claim
from ringback_runtime.tasks.spend import record_spend
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.untrusted_text import framed

Ts = TypeVarTuple("Ts")

_LOOK_SECONDS = 20
_RETRY_SECONDS = 0.5
_VERBS = {"command": "Running", "read": "Reading", "write": "Editing"}
_STOPPED = Ended(how="limit", account="Ringback was stopped.")
_TIMED_OUT = Ended(how="limit", account="It timed out, having used its time limit.")


class DriverMonitor:
    """Runs a run's drivers, relays their requests and reports, and enforces the run's limits."""

    def __init__(
        self, installation: Installation, task: Task, slots: Slots, prestarted: PrestartedDriver
    ) -> None:
        settings = installation.context().settings
        self.journal = Journal(installation, task)
        self.usd_left = settings.task_budget_usd
        self._tokens_left = settings.task_budget_tokens
        self._seconds_left = settings.task_timeout_seconds
        self._installation = installation
        self._claim = Claim(task.key, task.run)
        self._project = task.project
        self._slots = slots
        self._prestarted = prestarted
        self._granted: set[tuple[str, str]] = set()
        self._inbox: queue.Queue[FromAgent | None] = queue.Queue()
        self._is_stopping = False
        self._own_asks: queue.SimpleQueue[Ask] = queue.SimpleQueue()
        self._own_ids = itertools.count(-1, -1)
        self._awaited: dict[int, Future[Decision]] = {}
        self._is_watching = False
        self._asking = threading.Lock()
        self.copy: Copy | None = None

    def nudge(self) -> None:
        """Wakes the monitor, so that it looks again at its task and approvals."""
        self._inbox.put(None)

    def stop(self) -> None:
        """Asks the monitor to end its driver because Ringback is stopping. It does not wait."""
        self._is_stopping = True
        self.nudge()

    @property
    def has_budget(self) -> bool:
        return self.usd_left > 0 and self._tokens_left > 0

    def task(self) -> Task:
        """Reads the task as it is now. Raises `LeaseLost` if this run no longer holds it."""
        return runs.held(self._installation.context().read(), self._claim)

    def commit(self, change: Callable[[Transaction, Claim, *Ts], None], *arguments: *Ts) -> None:
        """Calls `change` in a transaction of the store, with this run's claim and `arguments`."""
        self._installation.context().transact(lambda tx: change(tx, self._claim, *arguments))

    def finish(self, outcome: runs.Outcome) -> None:
        """Records the run's outcome in the store.

        Only this process knows the outcome, so it retries while the store is briefly unavailable.
        """
        give_up_at = time.monotonic() + runs.LEASE_SECONDS
        while True:
            try:
                return self.commit(runs.finish, outcome)
            except Unavailable:
                if self._is_stopping or time.monotonic() > give_up_at:
                    raise
                time.sleep(_RETRY_SECONDS)

    def answer(self, account: str, places: Places) -> Answer:
        """Returns the agent's report as an answer, with attached files if the task has a chat."""
        context, task = self._installation.context(), self.task()
        return attachments.collect(context, task, account, places) if task.chat else Answer(account)

    def watch(self, launch: Launch, site: RunSite, *, followups_from: int | None = None) -> Ended:
        """Starts a driver, handles its messages until it ends, and returns how it ended.

        If `followups_from` is given, the task's follow-ups from that index on are sent as they
        come.
        """
        gatekeeper = self._gatekeeper(site)
        # A new inbox, so that nothing from an earlier driver is taken for this one's.
        self._inbox = queue.Queue()
        self._is_watching = True
        try:
            with AgentProcess(
                launch, self._inbox.put, self._prestarted.take(launch.driver)
            ) as agent:
                ended = self._relay(agent, gatekeeper, site, followups_from)
            gatekeeper.withdraw_all_but(self._awaited)
            # A push outlives the command that made it, and the agent too.
            while self._awaited and ended.how == "done" and not self._is_stopping:
                self._pass_on_decisions(gatekeeper, None, site)
                if self._awaited:
                    self._record(self._next_message(is_working=False))
        finally:
            self._stop_asking()
            with suppress(queue.Empty):  # Even a stopped driver reports its spending, at the end.
                while True:
                    self._record(self._inbox.get_nowait())
        gatekeeper.stop_waiting()
        return ended

    def decide(self, request: Request, site: RunSite) -> Decision:
        """Decides a request of Ringback's own between drivers, waiting for the owner if needed."""
        gatekeeper = self._gatekeeper(site)
        gatekeeper.receive(Ask(id=0, request=request))
        while not self._is_stopping:
            for _, decision in gatekeeper.decisions():
                self._note(request, decision)
                return decision
            self._next_message(is_working=False)
        gatekeeper.stop_waiting()
        return Decision(id=0, allow=False, reason=_STOPPED.account)

    def require_approval(self, command: str, remark: str) -> None:
        """Waits for a decision on a command that Ringback runs for the task. Raises if refused.

        It may be called from any thread.
        """
        request = Request(kind="command", subject=command, detail=remark)
        ask = Ask(id=next(self._own_ids), request=request)
        with self._asking:
            if not self._is_watching:
                raise RingbackError("the task has ended")
            decision = self._awaited[ask.id] = Future()
            self._own_asks.put(ask)
        self.nudge()
        if not decision.result().allow:
            raise RingbackError(decision.result().reason)

    def _stop_asking(self) -> None:
        """Refuses every `require_approval` call that is waiting, and any until the next driver."""
        with self._asking:
            self._is_watching = False
            self._own_asks = queue.SimpleQueue()
            for number in list(self._awaited):
                refusal = Decision(id=number, allow=False, reason="The task has ended.")
                self._awaited.pop(number).set_result(refusal)

    def _pass_on_decisions(
        self, gatekeeper: Gatekeeper, agent: AgentProcess | None, site: RunSite
    ) -> None:
        """Sends each decision that is ready to the driver or thread that asked for it."""
        while not self._own_asks.empty():
            gatekeeper.receive(self._own_asks.get())
        for request, decision in gatekeeper.decisions():
            self._note(request, decision)
            if decision.allow and request.kind == "read":
                self._lend(site.places.forms(request.subject), site)
            if awaited := self._awaited.pop(decision.id, None):
                awaited.set_result(decision)
            elif agent:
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
            self._granted,
        )

    def _note(self, request: Request, decision: Decision) -> None:
        """Adds a request and its decision to the journal."""
        verdict = "Allowed." if decision.allow else f"Refused. {decision.reason}"
        asked = "\n".join(filter(None, request.texts))
        self.journal.add("request", f"{request.kind}: {asked}\n{verdict}")

    def _relay(
        self, agent: AgentProcess, gatekeeper: Gatekeeper, site: RunSite, forwarded: int | None
    ) -> Ended:
        """Handles a driver's messages until it ends, reaches a limit, or Ringback stops.

        `forwarded` is the number of follow-ups that it already has, or None for a check.
        """
        noted_at = time.monotonic()
        while not self._is_stopping:
            message = self._next_message(is_working=not gatekeeper.is_waiting)
            self._record(message)
            current = self.task()
            match message:
                case Ended():
                    return message
                case Answered(account=account):
                    self.commit(runs.pass_on_answer, self.answer(account, site.places))
                case Session(id=session):
                    self.journal.add_session(session)
                    self.commit(runs.save_session, session)
                case Ask():
                    gatekeeper.receive(message)
                case Withdrawn(id=ask_id):
                    gatekeeper.withdraw(ask_id)
            if self._seconds_left <= 0:
                return _TIMED_OUT
            is_agent = forwarded is not None  # A check costs nothing.
            if is_agent and self._tokens_left <= 0 and isinstance(message, Ask):
                return endings.OVER_BUDGET
            if forwarded is not None:
                self._forward(current, forwarded, agent, site)
                forwarded = len(current.followups)
            self._pass_on_decisions(gatekeeper, agent, site)
            if allowed := gatekeeper.last_allowed:
                gatekeeper.last_allowed = None
                self.commit(runs.note_activity, *_activity(allowed, site.places))
            if time.monotonic() - noted_at >= _LOOK_SECONDS:
                agent.note_descendants()
                noted_at = time.monotonic()
        return _STOPPED

    def _forward(self, task: Task, first: int, agent: AgentProcess, site: RunSite) -> None:
        """Sends the agent the task's follow-ups from index `first` on, and lays out their files."""
        for followup in task.followups[first:]:
            files = followup.origin.files if followup.origin else ()
            attachments.lay_out(self._installation.context(), files, site.run_folder)
            text = framed(followup.text, followup.origin, attachments.folder_in(site.run_folder))
            agent.send(Followup(text=text))
            self.journal.add("prompt", text)

    def _record(self, message: FromAgent | None) -> None:
        """Adds a driver's note to the journal or charges its spending, and ignores all else."""
        match message:
            case Noted(speaker=speaker, text=text):
                self.journal.add(speaker, text)
            case Spent(tokens=tokens, usd=usd):
                self.usd_left -= usd or 0
                if usd is None:
                    self._tokens_left -= tokens
                today = datetime.now().astimezone().date()
                spend = partial(record_spend, day=today, tokens=tokens, usd=usd)
                self._installation.context().transact(partial(spend, key=self._claim.task))

    def _next_message(self, *, is_working: bool) -> FromAgent | None:
        """Waits a while for the driver's next message, and returns None on a nudge or a timeout.

        The wait counts against the time limit only if `is_working`.
        """
        began = time.monotonic()
        try:
            seconds = min(_LOOK_SECONDS, self._seconds_left) if is_working else _LOOK_SECONDS
            return self._inbox.get(timeout=max(seconds, 0))
        except queue.Empty:
            return None
        finally:
            if is_working:
                self._seconds_left -= time.monotonic() - began


def _activity(request: Request, places: Places) -> tuple[str, str]:
    """Returns a verb and a subject that describe a request, such as ("Editing", "app.py")."""
    return _VERBS.get(request.kind, "Using"), request.subject.removeprefix(f"{places.project}/")
