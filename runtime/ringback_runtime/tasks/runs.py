"""Records a worker's run of a task, from claiming it to its end.

Only its machine can tell whether a run is alive, so no clock takes one away. Each function that
takes a `Claim` raises `ClaimLost` once that run is over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ringback_runtime import audit
from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import expire, new_approval, put_to_owner, withdraw
from ringback_runtime.delivery.notices import Notice, notice_key
from ringback_runtime.policy.request import Rating, Request
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import chat_posts, followings, outages
from ringback_runtime.tasks.chat_posts import Answer
from ringback_runtime.tasks.diffs import CheckOutput
from ringback_runtime.tasks.evidence import Evidence, Standing, with_news
from ringback_runtime.tasks.machines import ONLINE_SECONDS, machines_for
from ringback_runtime.tasks.progress import Progress
from ringback_runtime.tasks.pull_request import PullRequest
from ringback_runtime.tasks.task import Effort, Ending, Report, State, Task
from ringback_runtime.tasks.wording import findings, headline, without_files
from ringback_runtime.text.literal import visible
from ringback_runtime.text.spoken import speakable
from ringback_runtime.text.wording import capitalised, sentence, shortened
from ringback_runtime.utterances import said_in_task

_LONGEST_SUMMARY = 400
_LONGEST_REPORT = 50_000
_LONGEST_COMMAND = 120


Setback = Literal["cut", "outage"]
"""What ended a run that can carry on by itself: a restart or crash, or an unavailable model."""


class ClaimLost(Exception):
    """Raised when a worker's run is over: it was cancelled, or its request expired."""


@dataclass(frozen=True)
class Claim:
    """A worker's hold on one run of a task: the task's key and the run's number."""

    task: str
    run: int


@dataclass(frozen=True)
class Outcome:
    """How a run ended, as the worker reports it."""

    state: Literal[State.DONE, State.FAILED, State.INTERRUPTED]
    account: str
    """The agent's report, or one sentence on why the run stopped."""
    followups_done: int = 0
    """How many of the task's follow-ups, counting from its first, have been dealt with."""
    evidence: Evidence | None = None
    check_output: CheckOutput | None = None
    setback: Setback | None = None
    resets_at: float | None = None
    """When an unavailable model is said to be back."""
    seconds: float = 0
    """How much of its time limit the run used."""
    news: str = ""
    """Ringback's own remarks, which must not pass for the agent's."""
    files: tuple[str, ...] = ()
    """The file store's keys of the files that the agent attached."""
    is_aside: bool = False
    """Whether the run did no work: it only compacted, or its command could not be run."""
    is_exact: bool = False
    """Whether `account` is Ringback's own words, whose names and paths must stay whole."""
    other_agents: tuple[str, ...] = ()
    """At a usage limit, the other agents that this machine could use."""


def claim(tx: Transaction, key: str, machine: str | None = None) -> Task | None:
    """Starts a new run of a queued task, and returns the task.

    It returns None if the task is no longer queued, is not for this machine or has to wait, and in
    a lockdown.
    """
    task = tx.require(Task, key)
    is_ours = not machine or machine in machines_for(tx, task)
    if task.state is not State.QUEUED or not is_ours or is_locked_down(tx):
        return None
    if (task.effort and tx.now < task.effort.not_before) or not outages.let_through(
        tx, task, machine
    ):
        return None
    task.move(State.RUNNING)
    task.run, task.machine, task.summary = task.run + 1, machine, ""
    task.effort = task.effort or Effort(first_run=task.run)
    chat_posts.save_and_show(tx, task)
    if machine:
        set_timer(tx, Due.TASK_LEASE, key, tx.now + ONLINE_SECONDS)
    return task


def held(tx: Transaction, claim: Claim) -> Task:
    """Returns the claimed task, or raises `ClaimLost` if that run is over."""
    task = tx.require(Task, claim.task)
    is_running = task.state in (State.RUNNING, State.WAITING) and not is_locked_down(tx)
    if task.run != claim.run or not is_running:
        raise ClaimLost
    return task


def effort_of(task: Task) -> Effort:
    """Returns the effort of a task that has been claimed."""
    assert task.effort
    return task.effort


def note_leaving(tx: Transaction, claim: Claim, command: str) -> None:
    """Records that a command is about to run outside the sandbox, where a crash could halve it."""
    task = held(tx, claim)
    effort = effort_of(task)
    effort.outside.append(_in_brief(tx, command))
    effort.verdict = None  # This may do, in other words, what that allowed.
    tx.put(task)


def note_return(tx: Transaction, claim: Claim, command: str | None) -> None:
    """Records that a command outside the sandbox has ended or, for None, that they all have."""
    task = held(tx, claim)
    outside = effort_of(task).outside
    if command is None and outside:
        outside.clear()
        tx.put(task)
    elif command and (brief := _in_brief(tx, command)) in outside:
        outside.remove(brief)
        tx.put(task)


def note_planning(tx: Transaction, claim: Claim, is_planning: bool) -> None:
    """Records that the agent has gone into plan mode, or that its plan has been approved."""
    task = held(tx, claim)
    task.is_planning = is_planning and not task.review
    tx.put(task)


def note_failed_servers(tx: Transaction, claim: Claim, names: list[str]) -> None:
    """Records that this run's result tells the owner of these MCP servers' failure to start."""
    task = held(tx, claim)
    task.failed_servers += names
    tx.put(task)


def note_followups_done(tx: Transaction, claim: Claim, count: int) -> None:
    """Records that the agent has finished the task's first `count` follow-ups.

    If the run is then cut short, say during the check, they are not given to it again.
    """
    task = held(tx, claim)
    for followup in task.followups[:count]:
        if followup.state in ("new", "begun"):
            followup.state, task.last_ending = "done", None
            tx.put(task)


def set_aside(tx: Transaction, claim: Claim, index: int) -> None:
    """Closes a follow-up that asked for no work, so that no agent is given it again."""
    task = held(tx, claim)
    task.followups[index].state = "cancelled"
    tx.put(task)


def note_applying(tx: Transaction, claim: Claim) -> None:
    """Records that the task's changes are about to be merged into the owner's folder."""
    task = held(tx, claim)
    effort_of(task).has_applied = True
    tx.put(task)


def save_session(tx: Transaction, claim: Claim, session: str | None) -> None:
    """Saves the id of the agent's session, so that a later run can resume it. None forgets it."""
    task = held(tx, claim)
    task.session, task.shares_session = session, False
    if session is None:
        task.session_usd = 0
    tx.put(task)


def note_progress(tx: Transaction, claim: Claim, progress: Progress) -> None:
    """Shows how far the agent has got, in the task's timeline and progress message."""
    chat_posts.show_progress(tx, held(tx, claim), progress)


def pass_on_answer(tx: Transaction, claim: Claim, answer: Answer) -> None:
    """Saves and posts the agent's answer to one message, when it has more messages to go on to."""
    task = held(tx, claim)
    text = _report(tx, answer.text)
    said_in_task(tx, task.id, "agent", text)
    if not task.ends_with_round:
        chat_posts.post_answer(tx, task, Answer(text, answer.files))


def wait_for_owner(
    tx: Transaction,
    claim: Claim,
    request: Request,
    rating: Rating,
    commits: Sequence[str] = (),
    following: Sequence[Request] = (),
) -> None:
    """Pauses a task, and asks the owner to approve the agent's request, or a push of `commits`.

    `following` is the rest of a set of questions.
    """
    task = held(tx, claim)
    task.move(State.WAITING)
    about = {"task": task.id, "run": task.run, "project": task.project, "commits": commits}
    approval = new_approval(tx, request, rating, following=following, **about)
    put_to_owner(tx, approval, home=task.chat, number=task.number)
    task.approval = approval.key
    if task.effort:  # This may ask, in other words, for what an earlier yes allowed.
        task.effort.verdict = None
    chat_posts.save_and_show(tx, task)
    chat_posts.explain_if_unreachable(tx, task)


def wait_for_slot(tx: Transaction, claim: Claim) -> None:
    """Tells the task's chat that it has its answer, but must wait for another task to end."""
    chat_posts.explain_wait_for_slot(tx, held(tx, claim))


def carry_on(tx: Transaction, claim: Claim) -> Approval | None:
    """Sets a task that was waiting for the owner running again, and returns its approval.

    An approval that is still unanswered is withdrawn. It returns None if the task had none.
    """
    task = held(tx, claim)
    if (code := task.approval) is None:
        return None
    withdraw(tx, code, because="the agent no longer needs it")
    task.move(State.RUNNING)
    task.approval = None
    chat_posts.save_and_show(tx, task)
    return tx.require(Approval, code)


def finish(tx: Transaction, claim: Claim, outcome: Outcome) -> None:
    """Ends a run with its outcome, and announces the result.

    If the agent is done but a follow-up is still open, the task is queued again instead.
    """
    if outcome.is_aside and (ending := held(tx, claim).last_ending):
        _end_as_before(tx, held(tx, claim), ending, outcome.account)
        return
    if outcome.state is State.DONE:
        carry_on(tx, claim)
    note_followups_done(tx, claim, outcome.followups_done)
    task = held(tx, claim)
    account = without_files(outcome.account, outcome.files)  # The files are not kept with it.
    if outcome.state is State.DONE:
        tx.put(Report(key=task.key, text=_report(tx, account)))
    if outcome.check_output:
        tx.put(outcome.check_output)
    summary, found = (
        _summary(tx.redact(account), is_exact=outcome.is_exact or outcome.is_aside),
        with_news(outcome.evidence, outcome.news),
    )
    if outcome.state is State.DONE and task.open_followups:
        # A follow-up arrived just too late for this run.
        pass_on_answer(tx, claim, Answer(outcome.account, outcome.files))
        task.move(State.DONE)
        task.move(State.QUEUED)
        release(tx, task, because="the task ended")
        task.last_ending = Ending(state=State.DONE, summary=summary, evidence=found, is_owed=True)
    else:
        task.evidence = found
        _end(tx, task, outcome.state, summary, "the task was stopped", outcome)


def note_changes(tx: Transaction, key: str, standing: Standing) -> None:
    """Saves where a task's changes now are.

    This needs no claim: a task that was stopped still has changes, and they can be kept.
    """
    task = tx.require(Task, key)
    if task.changes != standing:
        task.changes, task.changes_moved_at = standing, tx.now
        tx.put(task)
        followings.note_standing(tx, task)


def note_pushed(tx: Transaction, key: str, pull_request: PullRequest) -> None:
    """Saves a task's pull request, which has just been opened or pushed to, and follows it."""
    followings.start(tx, tx.require(Task, key), pull_request)


def expire_approval(tx: Transaction, code: str) -> None:
    """Expires an approval that got no answer, and interrupts the task that waited for it."""
    if (approval := expire(tx, code)) and approval.task and not approval.is_for_pull_request:
        task = tx.require(Task, str(approval.task))
        if task.state in (State.RUNNING, State.WAITING):
            because = "its request got no answer, so it was denied"
            _end(tx, task, State.INTERRUPTED, f"{capitalised(because)}.", because)


def release(tx: Transaction, task: Task, *, because: str) -> None:
    """Saves a task whose run is over, and drops its pending approval and any news of delay."""
    if task.approval:
        withdraw(tx, task.approval, because)
        task.approval = None
    if task.effort and task.effort.waits:
        outages.take_back_news(tx, task)
    followings.note_round_spent(tx, task)
    task.effort, task.last_ending = None, None
    if task.machine:
        clear_timer(tx, Due.TASK_LEASE, task.key)
        tx.delete(Notice, notice_key("skipped", task.result_subject))
    chat_posts.save_and_show(tx, task)


def _end(
    tx: Transaction,
    task: Task,
    state: State,
    summary: str,
    because: str,
    outcome: Outcome | None = None,
) -> None:
    """Moves a task to a final state, records that in the audit log, and announces the result.

    `because` is the reason given for withdrawing any pending approval.
    """
    task.move(state)
    task.summary = summary
    for followup in task.open_followups:
        followup.state = "begun"
    release(tx, task, because=because)
    followings.note_run_ended(tx, task)
    answer = None
    if outcome and state is State.DONE:
        answer = Answer(_report(tx, outcome.account), outcome.files)
    said = said_in_task(tx, task.id, "agent", answer.text.strip() if answer else summary)
    found = (headline(task), findings(task), "The agent says:" if answer else "")
    audit.record(tx, "ended", "Ringback", " ".join(filter(None, found)), task=task.id, quotes=said)
    if not task.ends_with_round:  # The owner hears of that when the pull request's fate is known.
        chat_posts.announce_result(tx, task, answer)


def _end_as_before(tx: Transaction, task: Task, ending: Ending, words: str) -> None:
    """Puts a task whose run did no work back as it had ended, and says what happened instead."""
    if any(each.state == "new" for each in task.followups):  # One arrived just too late.
        chat_posts.post_remark(tx, task, words)
        task.move(State.QUEUED)
        release(tx, task, because="the task ended")
        task.last_ending = ending
        return
    task.move(ending.state)
    task.summary, task.evidence = ending.summary, ending.evidence
    chat_posts.end_progress(tx, task, "its last result stands")
    if not chat_posts.post_remark(tx, task, words):
        task.evidence = with_news(task.evidence, words)
    release(tx, task, because="the task ended")
    if ending.is_owed or task.rings_back:
        chat_posts.announce_result(tx, task, chat_posts.stored_answer(tx, task))


def _in_brief(tx: Transaction, command: str) -> str:
    """Returns a command redacted, on one line, and short enough to quote in a result."""
    return shortened(" ".join(visible(tx.redact(command)).split()), _LONGEST_COMMAND)


def _summary(account: str, *, is_exact: bool) -> str:
    """Returns a short spoken summary of the agent's report.

    It is the first paragraph after any heading, which the agent is asked to write to be heard.
    """
    if is_exact:
        return sentence(shortened(" ".join(visible(account).split()), _LONGEST_SUMMARY))
    for paragraph in account[:_LONGEST_REPORT].split("\n\n"):
        body = "\n".join(line for line in paragraph.splitlines() if not line.startswith("#"))
        if said := speakable(body):
            return sentence(shortened(said, _LONGEST_SUMMARY))
    return "The agent gave no summary."


def _report(tx: Transaction, account: str) -> str:
    """Returns the agent's report, redacted and cut to the length that is stored."""
    text = tx.redact(account)
    if len(text) > _LONGEST_REPORT:
        text = f"{text[:_LONGEST_REPORT]}\n\n[Cut after {_LONGEST_REPORT:,} characters.]"
    return text
