"""What a worker does to a task while it holds the lease, and what happens when it stops."""

from dataclasses import dataclass
from typing import Literal

from ringback_runtime import audit
from ringback_runtime.access.lockdown import is_locked_down
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import expire, new_approval, put_to_owner, withdraw
from ringback_runtime.policy.request import Rating, Request
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import chat_posts
from ringback_runtime.tasks.chat_posts import Answer
from ringback_runtime.tasks.evidence import Evidence, Standing
from ringback_runtime.tasks.machines import machines_for
from ringback_runtime.tasks.task import Patch, Report, State, Task
from ringback_runtime.tasks.wording import findings, headline
from ringback_runtime.text.literal import visible
from ringback_runtime.text.spoken import speakable
from ringback_runtime.text.wording import capitalised, sentence, shortened
from ringback_runtime.utterances import said_in_task

LEASE_SECONDS = 90

_LONGEST_SUMMARY = 400
_LONGEST_REPORT = 50_000
_LONGEST_DIFF = 80_000


class LeaseLost(Exception):
    """The run is over: it was cancelled, it expired, or it was given up for dead."""


@dataclass(frozen=True)
class Claim:
    task: str
    run: int


@dataclass(frozen=True)
class Outcome:
    state: Literal[State.DONE, State.FAILED, State.INTERRUPTED]
    account: str
    """The agent's report, or one sentence on why the run stopped."""
    followups_done: int = 0
    """How many of the task's follow-ups, counting from its first, have been dealt with."""
    evidence: Evidence | None = None
    resets_at: float | None = None
    preface: str = ""
    files: tuple[str, ...] = ()
    """Keys in the file store, of what the agent attached."""


def claim(tx: Transaction, key: str, machine: str | None = None) -> Task | None:
    task = tx.require(Task, key)
    is_ours = not machine or machine in machines_for(tx, task)
    if task.state is not State.QUEUED or not is_ours or is_locked_down(tx):
        return None
    task.move(State.RUNNING)
    task.run, task.machine = task.run + 1, machine
    chat_posts.save_and_show(tx, task)
    set_timer(tx, Due.TASK_LEASE, key, tx.now + LEASE_SECONDS)
    return task


def held(tx: Transaction, claim: Claim) -> Task:
    task = tx.require(Task, claim.task)
    is_running = task.state in (State.RUNNING, State.WAITING) and not is_locked_down(tx)
    if task.run != claim.run or not is_running:
        raise LeaseLost
    return task


def renew(tx: Transaction, claim: Claim) -> None:
    set_timer(tx, Due.TASK_LEASE, held(tx, claim).key, tx.now + LEASE_SECONDS)


def save_session(tx: Transaction, claim: Claim, session: str | None) -> None:
    task = held(tx, claim)
    task.session, task.shares_session = session, False
    if session is None:
        task.session_usd = 0
    tx.put(task)


def note_activity(tx: Transaction, claim: Claim, verb: str, subject: str) -> None:
    chat_posts.show_activity(tx, held(tx, claim), verb, subject)


def pass_on_answer(tx: Transaction, claim: Claim, answer: Answer) -> None:
    """The agent has answered one message, and goes on to the next."""
    task = held(tx, claim)
    text = _report(tx, task, answer.text)
    said_in_task(tx, task.id, "agent", text)
    chat_posts.post_answer(tx, task, Answer(text, answer.files))


def wait_for_owner(tx: Transaction, claim: Claim, request: Request, rating: Rating) -> None:
    task = held(tx, claim)
    task.move(State.WAITING)
    approval = new_approval(tx, request, rating, task=task.id, run=task.run, project=task.project)
    put_to_owner(tx, approval, home=task.chat, number=task.number)
    task.approval = approval.key
    chat_posts.save_and_show(tx, task)
    chat_posts.explain_if_unreachable(tx, task)


def wait_for_slot(tx: Transaction, claim: Claim) -> None:
    chat_posts.explain_wait_for_slot(tx, held(tx, claim))


def carry_on(tx: Transaction, claim: Claim) -> Approval | None:
    """Stops waiting. Returns the approval, which is withdrawn if it was still unanswered."""
    task = held(tx, claim)
    if (code := task.approval) is None:
        return None
    withdraw(tx, code, because="the agent no longer needs it")
    task.move(State.RUNNING)
    task.approval = None
    chat_posts.save_and_show(tx, task)
    return tx.require(Approval, code)


def finish(tx: Transaction, claim: Claim, outcome: Outcome) -> None:
    if outcome.state is State.DONE:
        carry_on(tx, claim)
    task = held(tx, claim)
    for followup in task.followups[: outcome.followups_done]:
        followup.state = "cancelled" if followup.state == "cancelled" else "done"
    if outcome.state is State.DONE:
        tx.put(Report(key=task.key, text=_report(tx, task, outcome.account)))
    if outcome.state is State.DONE and task.open_followups:
        # A follow-up arrived just too late for this run.
        pass_on_answer(tx, claim, Answer(outcome.account, outcome.files))
        task.move(State.DONE)
        task.move(State.QUEUED)
        release(tx, task, because="the task ended")
    else:
        task.evidence, task.resets_at = outcome.evidence, outcome.resets_at
        redact = task.redactor(tx.redact)  # Twice, since rewording can split digits or join them.
        summary = redact(f"{outcome.preface} {_summary(redact(outcome.account))}".strip())
        _end(tx, task, outcome.state, summary, "the task was stopped", outcome)


def note_changes(tx: Transaction, key: str, standing: Standing, diff: str | None = None) -> None:
    """It needs no lease: a task that was stopped still has changes, and they can be kept."""
    task = tx.require(Task, key)
    if task.changes != standing:
        task.changes = standing
        tx.put(task)
    if diff is not None:
        _keep_diff(tx, task, diff)


def interrupt(tx: Transaction, key: str, because: str) -> None:
    task = tx.require(Task, key)
    if task.state in (State.RUNNING, State.WAITING):
        _end(tx, task, State.INTERRUPTED, f"{capitalised(because)}.", because)


def lapse(tx: Transaction, key: str) -> None:
    interrupt(tx, key, because="the machine running it went to sleep or stopped answering")


def expire_approval(tx: Transaction, code: str) -> None:
    if (approval := expire(tx, code)) and approval.task:
        interrupt(tx, str(approval.task), because="its request got no answer, so it was denied")


def release(tx: Transaction, task: Task, *, because: str) -> None:
    """Saves a task whose run is over, and lets go of all that the run held."""
    if task.approval:
        withdraw(tx, task.approval, because)
        task.approval = None
    clear_timer(tx, Due.TASK_LEASE, task.key)
    chat_posts.save_and_show(tx, task)


def _end(
    tx: Transaction,
    task: Task,
    state: State,
    summary: str,
    because: str,
    outcome: Outcome | None = None,
) -> None:
    task.move(state)
    task.summary = summary
    for followup in task.open_followups:
        followup.state = "begun"
    release(tx, task, because=because)
    answer = None
    if outcome and state is State.DONE:
        text = f"{outcome.preface}\n\n{_report(tx, task, outcome.account)}"
        answer = Answer(text, outcome.files)
    said = said_in_task(tx, task.id, "agent", answer.text.strip() if answer else summary)
    found = (headline(task), findings(task), "The agent says:" if answer else "")
    audit.record(tx, "ended", "Ringback", " ".join(filter(None, found)), task=task.id, quotes=said)
    chat_posts.announce_result(tx, task, answer)


def _keep_diff(tx: Transaction, task: Task, diff: str) -> None:
    # Cut twice: a huge one is slow to redact, and half a secret would not be recognised.
    text = visible(tx.redact(diff[: 2 * _LONGEST_DIFF]))
    if len(text) > _LONGEST_DIFF:
        text = f"{text[:_LONGEST_DIFF]}\n[Cut here. For the rest: ringback task.diff {task.id}]"
    if text:
        tx.put(Patch(key=task.key, text=text))
    else:
        tx.delete(Patch, task.key)


def _summary(account: str) -> str:
    """The first paragraph past any heading, which the agent is asked to write for the ear."""
    for paragraph in account[:_LONGEST_REPORT].split("\n\n"):
        body = "\n".join(line for line in paragraph.splitlines() if not line.startswith("#"))
        if said := speakable(body):
            return sentence(shortened(said, _LONGEST_SUMMARY))
    return "The agent gave no summary."


def _report(tx: Transaction, task: Task, account: str) -> str:
    text = task.redactor(tx.redact)(account)
    if len(text) > _LONGEST_REPORT:
        text = f"{text[:_LONGEST_REPORT]}\n\n[Cut after {_LONGEST_REPORT:,} characters.]"
    return text
