"""Records what a run's agent says, does and spends, and counts its spending against the budget."""

import queue
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from ringback_local.agents.protocol import (
    CallEnded,
    Ended,
    FromAgent,
    Said,
    ServerFailed,
    Spent,
    Usage,
)
from ringback_local.machine.installation import Installation
from ringback_local.worker.entries import OwnWords, Step
from ringback_local.worker.journal import Journal
from ringback_local.worker.transcriber import Transcriber
from ringback_runtime.tasks.plan_usage import record_usage
from ringback_runtime.tasks.runs import Claim, effort_of
from ringback_runtime.tasks.spend import record_spend
from ringback_runtime.tasks.task import Task


class Recorder:
    """Takes each of a run's drivers' messages to the journal, the transcript or the accounts."""

    def __init__(self, installation: Installation, task: Task) -> None:
        settings, used = installation.context().settings, effort_of(task)
        self.journal = Journal(installation, task)
        self.transcriber = Transcriber(installation, Claim(task.key, task.run))
        self.usd_left = settings.task_budget_usd - used.usd
        self.tokens_left = settings.task_budget_tokens - used.tokens
        self.agent = task.agent
        """The agent that the spending is put down to."""
        self.failed_servers: dict[str, str] = {}
        """Why each MCP server that did not start failed, by its name."""
        self._installation, self._task = installation, task

    def record(self, message: FromAgent | None) -> None:
        """Stores what an agent said, did, spent or went without, and ignores all else."""
        self.transcriber.note(message)
        match message:
            case Said(text=text):
                self.journal.add("agent", text)
            case CallEnded(output=output) if output:
                self.journal.add("tool", output)
            case ServerFailed(name=name, cause=cause):
                self.failed_servers[name] = cause
            case Spent(tokens=tokens, usd=usd, session_usd=session_usd):
                self.usd_left -= usd or 0
                if usd is None:
                    self.tokens_left -= tokens
                today = datetime.now().astimezone().date()
                spent = (self._task.key, today, tokens, usd, session_usd, self.agent)
                self._installation.context().transact(lambda tx: record_spend(tx, *spent))
            case Usage(windows=windows):
                reading = (self.agent, self._task.machine, windows)
                self._installation.context().transact(lambda tx: record_usage(tx, *reading))

    def record_step(self, title: str, command: str, run: Callable[[], Ended]) -> Ended:
        """Calls `run`, which runs a command of Ringback's own, and shows that in the transcript."""
        self.transcriber.note_own(step := Step(title, command))
        step = step._replace(state="stopped")
        try:
            ended = run()
            has_passed = ended.how == "done" and ended.status == 0
            step = Step(title, command, "done" if has_passed else "failed", ended.account)
            return ended
        finally:
            self.transcriber.note_own(step)

    def record_remark(self, words: str) -> None:
        self.transcriber.note_own(OwnWords(words))

    def record_the_rest(self, inbox: queue.Queue[FromAgent | None]) -> None:
        """Records a driver's last messages. Even a stopped one reports its spending, at the end.

        It also reports the call that it was in as failed, though that was only cut off.
        """
        try:
            with suppress(queue.Empty):
                while True:
                    message = inbox.get_nowait()
                    if isinstance(message, CallEnded) and message.state != "done":
                        message.state = "stopped"
                    self.record(message)
        finally:
            self.transcriber.note_end()
