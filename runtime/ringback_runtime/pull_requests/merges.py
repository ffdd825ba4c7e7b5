"""Puts a merge to the owner, and acts on their answer to that or to a push of workflows.

A merge is made only for a `confirm` approval that is fresh, and only of the commit that it showed.
"""

from dataclasses import replace

from ringback_runtime import audit
from ringback_runtime.access.lockdown_state import is_void, require_open
from ringback_runtime.access.origin import Origin
from ringback_runtime.access.senders import direct_chats
from ringback_runtime.access.trust import AT_THE_TERMINAL, Caller
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import new_approval, put_to_owner
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, Verb, discard_job, require_ready, start_job
from ringback_runtime.policy.request import Level, Rating, Request
from ringback_runtime.pull_requests import steps
from ringback_runtime.pull_requests.decision import checks_named, obstacle_to_merging
from ringback_runtime.pull_requests.sight import Sight
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import followings, queue
from ringback_runtime.tasks.chat_posts import announce_news
from ringback_runtime.tasks.followings import Following, Merge
from ringback_runtime.tasks.machines import why_machines_offline
from ringback_runtime.tasks.pull_request import PullRequest
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import capitalised

METHODS = {"merge": "with a merge commit", "squash": "squashed", "rebase": "rebased"}
"""GitHub's ways to merge, in its own order of preference, and how each is said."""

_FRESH_SECONDS = 600
_JOB_SECONDS = 300
_SHOWN_DIGITS = 12
_RATING = Rating(
    level=Level.CONFIRM, rule="merge", reason="a merge publishes the work, and I cannot undo it"
)


def pull_request_to_merge(tx: Transaction, task: Task) -> PullRequest:
    """Returns a task's pull request, or raises if it is plain that it cannot be merged now."""
    if task.pull_request is None:
        raise RingbackError(f"task {task.id} has no pull request; give the task's number")
    if task.pull_request.state == "merged":
        raise RingbackError(f"pull request {task.pull_request.number} is already merged")
    require_ready(task, Verb.MERGE)
    require_open(tx)
    return task.pull_request


def submit(tx: Transaction, caller: Caller, task: Task) -> Job:
    """Has a task's machine look at its pull request, and then ask the owner about merging it."""
    pull_request_to_merge(tx, task)
    if offline := why_machines_offline(tx, task):
        raise RingbackError(f"that needs the task's machine, and {offline}")
    return _start_job(tx, caller, task, Verb.OFFER_MERGE)


def ask(
    tx: Transaction, key: str, sight: Sight, method: str, job: Job | None = None
) -> Approval | None:
    """Opens the approval for merging what GitHub has just shown, or raises if its rules forbid it.

    Without a `job`, the asker shows the approval itself. It returns None if the job has lapsed.
    An administrator could merge past those rules, so GitHub's own refusal is not enough.
    """
    if job and tx.get(Job, job.key) != job:
        return None
    task = tx.require(Task, key)
    opened = pull_request_to_merge(tx, task)
    require_mergeable(sight)
    following = tx.get(Following, key) or Following(key=key, url=opened.url, is_active=False)
    followings.drop_merge(tx, following, "you asked again")
    said = [
        f"Pull request {opened.number} goes into {sight.base}, {METHODS[method]}.",
        _checks_in_words(sight),
        "Someone else has pushed to it." if sight.head != opened.pushed else "",
        "It holds changes that you have undone." if task.standing == "undone" else "",
        "It may lack the task's latest work." if task.run > following.run else "",
    ]
    subject = tx.redact(" ".join(filter(None, said)))
    request = Request(kind="merge", subject=subject, detail=sight.head[:_SHOWN_DIGITS])
    approval = new_approval(tx, request, _RATING, task=task.id, run=task.run, project=task.project)
    following.merge = Merge(approval=approval.key, head=sight.head, base=sight.base, method=method)
    following.merge.failed = sight.named("failed", "halted")
    tx.put(following)
    if job:
        following.merge.chat, following.merge.number = job.chat, job.number
        put_to_owner(tx, approval, home=job.chat, number=job.number)
        discard_job(tx, job.key)
    return approval


def require_mergeable(sight: Sight) -> None:
    """Raises unless a pull request is open, and its repository's rules let it be merged."""
    if sight.state != "open":
        raise RingbackError(f"it is already {sight.state}")
    if obstacle := obstacle_to_merging(sight):
        raise RingbackError(obstacle)
    if sight.can_merge is None:
        raise RingbackError("GitHub has yet to work out whether it can be; ask again in a moment")


def require_as_shown(sight: Sight, allowed: Merge) -> None:
    """Raises if a pull request has another commit or base, or a new failure, since it was shown."""
    is_worse = not set(sight.named("failed", "halted")) <= set(allowed.failed)
    if (sight.head, sight.base) != (allowed.head, allowed.base) or is_worse:
        raise RingbackError("it has changed since you were asked")
    require_mergeable(sight)


def act_on_answer(tx: Transaction, code: str) -> None:
    """Acts on a settled approval to merge or to push workflows. A timer calls this."""
    approval = tx.require(Approval, code)
    task = tx.require(Task, str(approval.task))
    if (following := tx.get(Following, task.key)) is None:
        return
    if following.approval == code:
        steps.note_workflows_answered(steps.Look(tx, task, following), approval)
    elif (merge := following.merge) and merge.approval == code and approval.state == "allowed":
        job = _start_job(tx, replace(AT_THE_TERMINAL, number=merge.number), task, Verb.MERGE)
        job.chat = merge.chat or (None if merge.number else next(iter(direct_chats(tx)), None))
    if approval.state == "denied" and approval.reason and not is_void(tx, approval.closed_at or 0):
        step = "merged" if approval.request.kind == "merge" else "given your change to a workflow"
        _pass_on(tx, task, f"I will not have the pull request {step}: {approval.reason}")


def take_allowed(tx: Transaction, key: str) -> Merge:
    """Returns, once, the merge that the owner has just allowed. It raises if there is none."""
    following = tx.require(Following, key)
    merge, following.merge = following.merge, None
    approval = tx.require(Approval, merge.approval) if merge else None
    if not (merge and approval and approval.state == "allowed" and approval.closed_at):
        raise RingbackError("it has changed since you were asked")
    if is_void(tx, approval.closed_at) or tx.now > approval.closed_at + _FRESH_SECONDS:
        raise RingbackError("your answer is too old; ask again")
    tx.put(following)
    return merge


def note_merged(tx: Transaction, key: str) -> str:
    """Records that a task's pull request is merged, and returns the words that say so."""
    task = tx.require(Task, key)
    assert task.pull_request
    followings.stop(tx, task)
    task.pull_request.state = "merged"
    tx.put(task)
    words = f"Pull request {task.pull_request.number} is merged."
    audit.record(tx, "ended", "Ringback", words, task=task.id)
    if task.standing == "applied":
        words += (
            " Your folder still has its own copy of the change, which may block a pull."
            f' "undo {task.id}" takes that out.'
        )
    return words


def _pass_on(tx: Transaction, task: Task, words: str) -> None:
    """Follows a task up with the owner's reason for a no, or tells them why it cannot."""
    chat, rings_back, number = task.chat, task.rings_back, task.number
    home = chat if chat and not chat.is_group else None
    origin = Origin(place=home, sender="owner", at=tx.now) if home else None
    try:
        rehearsal = tx.rehearsal()
        queue.follow_up(rehearsal, AT_THE_TERMINAL, rehearsal.require(Task, task.key), words)
    except RingbackError as error:
        announce_news(tx, task, f"I could not give task {task.id} your reason, because {error}.")
        return
    queue.follow_up(tx, replace(AT_THE_TERMINAL, origin=origin), task, words)
    task.rings_back, task.number = rings_back, number


def _start_job(tx: Transaction, caller: Caller, task: Task, verb: Verb) -> Job:
    """Queues a job under a key of its own, so that a slow GitHub holds up no other on the task."""
    about = {"subject": f"task {task.id}", "task": task.id, "machine": task.machine}
    key = f"{verb.name.lower()}-{task.key}"
    return start_job(tx, caller, key, verb, seconds=_JOB_SECONDS, **about)


def _checks_in_words(sight: Sight) -> str:
    """Says how a pull request's checks stand, worst first."""
    if failed := sight.named("failed", "halted"):
        return f"It is not green: {checks_named(failed)} did not pass."
    if running := sight.named("running"):
        return f"{capitalised(checks_named(running))} may yet fail."
    return "It is green." if sight.named("passed") else "No check has run on it."
