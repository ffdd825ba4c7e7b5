"""Queues, claims and finishes jobs: short pieces of work that only an owner's machine can do."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import direct_chats
from ringback_runtime.access.trust import Caller
from ringback_runtime.channels.chat import Button
from ringback_runtime.delivery.notices import About, new_notice, ring_at
from ringback_runtime.delivery.posts import Piece, post
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import bringing_up_to_date
from ringback_runtime.tasks.evidence import Check
from ringback_runtime.tasks.machines import online, why_machines_offline
from ringback_runtime.tasks.task import Task

_PICKUP_SECONDS = 60  # An undo that ran hours after it was asked for would be a surprise.
MARGIN_SECONDS = 300
_DRAFT_SECONDS = 3600


class Verb(StrEnum):
    """The kinds of job. Their values are stored, so they never change."""

    DIFF = "reading the changes of"
    CHECK = "running the check for"
    KEEP = "keeping"
    UNDO = "undoing"
    REDO = "bringing back"
    PULL_REQUEST = "opening a pull request for"
    IGNORED = "fetching the ignored files of"
    TOOL = "using"
    SET = "changing"
    RESTART = "restarting"
    UPGRADE = "upgrading"
    ISSUE = "filing"
    AFFECTS = "tracing a change in"
    HEALTH = "looking at the health of"
    REMEMBER = "noting that for"
    FLOWS = "looking at the flows of"
    SESSIONS = "looking through"
    ADD_PROJECT = "adding"
    OFFER_MERGE = "looking at the pull request of"
    MERGE = "merging the pull request of"
    MESSAGE = "reading the message of"
    REWORD = "rewording"

    @property
    def only_looks(self) -> bool:
        """Whether this kind of job only reads, and so need not wait for its task to end."""
        return self in (Verb.DIFF, Verb.MESSAGE, Verb.AFFECTS)

    @property
    def restarts(self) -> bool:
        """Whether this kind of job replaces the process that took it."""
        return self in (Verb.RESTART, Verb.UPGRADE)


_DOING = {
    Verb.DIFF: "reading the changes of",
    Verb.CHECK: "running the check for",
    Verb.KEEP: "keeping",
    Verb.UNDO: "undoing",
    Verb.REDO: "bringing back",
    Verb.PULL_REQUEST: "opening a pull request for",
    Verb.IGNORED: "fetching the ignored files of",
    Verb.TOOL: "using",
    Verb.SET: "changing",
    Verb.RESTART: "restarting",
    Verb.UPGRADE: "upgrading",
    Verb.ISSUE: "filing",
    Verb.AFFECTS: "tracing a change in",
    Verb.HEALTH: "looking at the health of",
    Verb.REMEMBER: "noting that for",
    Verb.FLOWS: "looking at the flows of",
    Verb.SESSIONS: "looking through",
    Verb.ADD_PROJECT: "adding",
    Verb.OFFER_MERGE: "looking at the pull request of",
    Verb.MERGE: "merging the pull request of",
    Verb.MESSAGE: "reading the commit message of",
    Verb.REWORD: "changing the commit message of",
}
"""How each kind is said to the owner, before the job's subject."""


class Job(Record):
    """A piece of work for one of the owner's machines, such as an undo, and who asked for it.

    Two jobs with one key cannot be under way at once. A job on a task has the task's key.
    """

    kind = "job"
    wakes = (Topic.WORKER,)

    verb: Verb
    subject: str
    task: int | None = None
    machine: str | None = None
    """The machine that must run the job, or None for whichever takes it first."""
    arguments: Prose = "{}"
    """The job's arguments, as JSON."""
    seconds: float
    """How long it may run."""
    asked_at: float
    chat: Place | None
    """The chat in which the job was asked for, or None if that was on a call."""
    number: str | None
    is_running: bool = False
    is_awaited: bool = False
    """Whether the asker will collect the answer from this record, so that it is not announced."""
    answer: Prose | None = None
    has_failed: bool = False
    is_draft: bool = False
    """Whether the job is only kept for a while, in case the owner says yes. No machine takes it."""

    @property
    def doing(self) -> str:
        """The job as a phrase for the owner, such as "undoing task 3"."""
        return f"{_DOING[self.verb]} {self.subject}"

    def listings(self) -> dict[str, float]:
        if self.answer is not None or self.is_draft:
            return {}
        return {"running" if self.is_running else "queued": self.asked_at}


@dataclass(frozen=True)
class JobResult:
    """The outcome of a job, to be told to whoever asked for it."""

    words: str
    """A summary that is fit to be spoken."""
    detail: str = ""
    """Text that is shown but never spoken: a diff, a check's output or a link."""
    is_link: bool = False
    check: Check | None = None
    is_failure: bool = False
    has_conflict: bool = False
    buttons: tuple[Button, ...] = ()


def require_ready(task: Task, verb: Verb) -> None:
    """Raises if the task has never run, or if this kind of job must wait for it to end."""
    if not task.run:
        raise RingbackError(f"task {task.id} has not run")
    if task.is_unfinished and not verb.only_looks:
        raise RingbackError(f"task {task.id} is {task.state}; wait for it, or stop it first")


def submit_job(
    tx: Transaction, caller: Caller, task: Task, verb: Verb, arguments: str = "{}"
) -> Job:
    """Queues a job on a task for the task's machine. It raises if either is not ready."""
    require_ready(task, verb)
    if offline := why_machines_offline(tx, task):
        raise RingbackError(f"that needs the task's machine, and {offline}")
    about = {"subject": f"task {task.id}", "task": task.id, "machine": task.machine}
    seconds = tx.settings.check_timeout_seconds
    return start_job(tx, caller, task.key, verb, seconds=seconds, arguments=arguments, **about)


def start_job(tx: Transaction, caller: Caller, key: str, verb: Verb, **fields: Any) -> Job:
    """Stores a new job, with a deadline for a machine to take it. It raises if `key` is in use."""
    if earlier := tx.get(Job, key):
        raise RingbackError(f"I am still {earlier.doing}")
    job = Job(
        key=key, verb=verb, asked_at=tx.now, chat=caller.place, number=caller.number, **fields
    )
    tx.put(job)
    set_timer(
        tx, Due.JOB_LEASE, job.key, tx.now + (_DRAFT_SECONDS if job.is_draft else _PICKUP_SECONDS)
    )
    return job


def claim_job(tx: Transaction, key: str, machine: str | None) -> Job | None:
    """Marks a queued job as running on `machine` and returns it, or None if it may not be taken."""
    job = tx.get(Job, key)
    if job is None or job.is_running or (machine and job.machine not in (None, machine)):
        return None
    if is_locked_down(tx):
        return None
    if job.asked_at + _PICKUP_SECONDS < tx.now:  # The timer has yet to catch up.
        lapse_job(tx, key)
        return None
    job.is_running, job.machine = True, machine
    tx.put(job)
    set_timer(tx, Due.JOB_LEASE, key, tx.now + job.seconds + MARGIN_SECONDS)
    return job


def finish_job(tx: Transaction, job: Job, result: JobResult, file: str | None = None) -> None:
    """Delivers a job's result: to whoever awaits it, to the chat that asked, or by a call.

    `file` holds the detail, if that is too long for a message.
    """
    is_current = tx.get(Job, job.key) == job
    if job.is_awaited:
        if is_current:  # Its lease clears it away if nobody collects it.
            tx.put(job.model_copy(update={"answer": result.words, "has_failed": result.is_failure}))
        return
    if is_current:
        discard_job(tx, job.key)
    chats = []
    if job.chat:
        chats = [job.chat]
    elif result.detail:
        chats = direct_chats(tx)[:1]
    for place in chats:
        detail = Piece(text=result.detail, style="plain" if result.is_link else "literal")
        shown: list[Piece | str] = ["\n", detail] if result.detail and not file else []
        buttons = [bringing_up_to_date(job.task)] if result.has_conflict and job.task else []
        buttons += result.buttons
        post(tx, place, result.words, *shown, buttons=buttons, task=job.task, must_arrive=True)
        if file:
            post(tx, place, file=file, task=job.task)
    if job.chat is None:
        words = result.words + (" There is more in your chat." if chats else "")
        subject = f"{job.key}.job{job.asked_at}"
        # Unlike a task's result, a reminder is never told before the caller has proved anything.
        about: About = "result" if job.task else "reminder"
        notice = new_notice(tx, about, subject, words, number=job.number, is_urgent=True)
        ring_at(tx, notice, tx.now)


def discard_job(tx: Transaction, key: str) -> None:
    """Deletes a job and its timer, without telling anyone."""
    tx.delete(Job, key)
    clear_timer(tx, Due.JOB_LEASE, key)


def lapse_unless_alive(tx: Transaction, key: str) -> None:
    """Ends a job when its timer fires, unless a machine that is online is still doing it.

    The clock may have passed its deadline while the machine slept. The worker ends what has died.
    """
    job = tx.get(Job, key)
    is_being_done = job and job.is_running and not job.is_awaited and not job.verb.restarts
    if job and is_being_done and (job.machine is None or job.machine in online(tx)):
        set_timer(tx, Due.JOB_LEASE, key, tx.now + MARGIN_SECONDS)
    else:
        lapse_job(tx, key)


def lapse_job(tx: Transaction, key: str) -> None:
    """Ends a job whose time has run out, and tells the owner unless it is awaited or a draft."""
    if (job := tx.get(Job, key)) and (job.is_awaited or job.is_draft):
        discard_job(tx, key)
    elif job:
        words = (
            f"I was cut off while {job.doing}, so I cannot say how far that got."
            if job.is_running
            else f"I gave up on {job.doing}, because its machine did not answer."
        )
        finish_job(tx, job, JobResult(words))
