"""Starts, follows up, forks, reviews, resumes and cancels tasks, as the owner asks."""

from collections.abc import Sequence

from ringback_runtime import audit
from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.access.origin import Enclosure
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.errors import RingbackError
from ringback_runtime.memory.update_queue import note_from_chat
from ringback_runtime.store.records import Record
from ringback_runtime.store.timers import Due, clear_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import timeline
from ringback_runtime.tasks.audience import CARRY_ON, adds_private_words
from ringback_runtime.tasks.chat_posts import make_private, move_to, save_and_show, withdraw_result
from ringback_runtime.tasks.desk_sessions import DeskSession, end_wait
from ringback_runtime.tasks.handovers import note_takeover
from ringback_runtime.tasks.machines import machines_for, offer_of
from ringback_runtime.tasks.outages import holding
from ringback_runtime.tasks.report_links import revoke_links
from ringback_runtime.tasks.review import Review
from ringback_runtime.tasks.runs import release
from ringback_runtime.tasks.task import UNFINISHED, Effort, Ending, Followup, State, Task
from ringback_runtime.utterances import Speaker, said_in_task

_DAY_SECONDS = 24 * 3600
_MOST_FOLLOWUP_BYTES = 200_000
_KEY = "tasks"
_ONLY_FINISH = (
    "Finish what I had asked for at my desk, if any of it is unfinished. Start nothing new. If"
    " nothing is left, or you were waiting for my answer, say where things stand."
)


class CapReached(RingbackError):
    """Raised when the daily cap on starting and resuming tasks is used up."""


class Tally(Record):
    """The last task id given out, and the times of the starts that count against the daily cap."""

    kind = "tally"

    last_id: int = 0
    starts: list[float] = []


def start_task(
    tx: Transaction,
    caller: Caller,
    project: str,
    description: str,
    *,
    model: str | None,
    rings_back: bool,
    agent: str | None = None,
    desk: DeskSession | None = None,
) -> Task:
    """Queues a new task and returns it. It raises in a lockdown, or at the daily cap.

    If the same phone call has just asked for the same task, it returns that one instead.
    """
    if desk is None and (duplicate := _already_asked(tx, caller, project, description)):
        return duplicate
    tally = _count_start(tx)
    tally.last_id += 1
    task = Task(
        key=str(tally.last_id),
        project=project,
        description=description,
        agent=agent or offer_of(tx, project).agent,
        model=model,
        created_at=tx.now,
        queued_at=tx.now,
        call=caller.call,
        origin=caller.origin,
        chat=caller.place,
        schedule=caller.schedule,
        rings_back=rings_back,
        number=caller.number,
        wants_decision=True,
    )
    if desk:
        task.desk_session, task.machine, task.waits_for_desk = desk.id, desk.machine, desk.busy
    save_and_show(tx, task)
    asked = _save_utterance(tx, caller, task, description)
    audit.record(tx, "started", caller.name, f"In {project}:", task=task.id, quotes=asked)
    return task


def follow_up(
    tx: Transaction, caller: Caller, task: Task, text: str, enclosures: Sequence[Enclosure] = ()
) -> None:
    """Adds a further message from the caller to a task.

    The message joins the current run if there is one, and otherwise the task is queued again.
    Either way the report's links end, since whoever has one was not meant to see what comes next.
    """
    revoke_links(tx, task.key)
    _add_followup(
        task, Followup(text=text, at=tx.now, origin=caller.origin, enclosures=[*enclosures])
    )
    asked = _save_utterance(tx, caller, task, text)
    audit.record(tx, "followed_up", caller.name, task=task.id, quotes=asked)
    timeline.note_followup(tx, task)
    _direct_result_to(tx, caller, task)
    if adds_private_words(task, caller.origin, text):
        make_private(tx, task)
    if not task.is_unfinished:
        _count_start(tx)
        if task.state is not State.INTERRUPTED:
            task.note = ""
        _requeue(tx, task)
    if task.state is State.QUEUED:
        _try_now(tx, task)
    save_and_show(tx, task)


def start_round(tx: Transaction, task: Task, followup: Followup, effort: Effort) -> None:
    """Queues an ended task to mend its pull request. It raises where a follow-up would.

    The task becomes private, since its agent can be asked for anything that it has read.
    """
    _add_followup(task, followup)
    _count_start(tx)
    revoke_links(tx, task.key)
    said = said_in_task(tx, task.id, "ringback", followup.text)
    audit.record(tx, "followed_up", "Ringback", task=task.id, quotes=said)
    make_private(tx, task, "what GitHub shows of its pull request")
    _requeue(tx, task)
    task.effort = effort
    save_and_show(tx, task)


def fork(tx: Transaction, caller: Caller, parent: Task, description: str) -> Task:
    """Queues a new task that continues from the agent's conversation in an ended task."""
    if parent.review:
        raise RingbackError(f"task {parent.id} is a review, so it cannot be forked")
    if parent.is_unfinished or parent.session is None:
        why = f"is {parent.state}" if parent.is_unfinished else "has no conversation"
        raise RingbackError(f"task {parent.id} {why}, so it cannot be forked")
    task = start_task(
        tx,
        caller,
        parent.project,
        description,
        agent=parent.agent,
        model=parent.model,
        rings_back=caller.expects_a_call,
    )
    task.forked_from, task.shares_session, task.machine = parent.id, True, parent.machine
    task.session, task.session_usd = parent.session, parent.session_usd
    return task


def start_review(tx: Transaction, caller: Caller, reviewed: Task, agent: str | None) -> Task:
    """Queues a task that reviews another's change, on the machine that has that change.

    With no `agent`, that machine chooses, unless the caller may not choose agents at all.
    """
    task = start_task(
        tx,
        caller,
        reviewed.project,
        f"Review task {reviewed.id}{f', with {agent}' if agent else ''}.",
        agent=agent or reviewed.agent,
        model=None,
        rings_back=caller.expects_a_call,
    )
    chooses = not (agent or caller.project)
    task.review = Review(of=reviewed.id, authors=reviewed.agents, chooses_agent=chooses)
    task.machine = reviewed.machine
    if task.machine and (able := machines_for(tx, task)) and task.machine not in able:
        raise RingbackError(f"the machine that has task {reviewed.id}'s change lacks {task.agent}")
    reviewed.reviews.append(task.id)
    tx.put(reviewed)
    return task


def take_over(
    tx: Transaction, caller: Caller, session: DeskSession, message: str
) -> tuple[Task, bool]:
    """Queues a task that continues from a desk session, and returns it and whether it is new.

    If an unfinished task has taken the session over already, any message goes to that one.
    """
    for task in (each for state in UNFINISHED for each in tx.scan(Task, state)):
        if task.desk_session == session.id:
            if message and tx.redact(message) != task.description:  # Or it was asked twice.
                follow_up(tx, caller, task, message)
            return task, False
    task = start_task(
        tx,
        caller,
        session.project,
        message or _ONLY_FINISH,
        agent=session.agent,
        model=None,
        rings_back=caller.expects_a_call,
        desk=session,
    )
    note_takeover(tx, session.id, task)
    return task, True


def resume_after_reset(tx: Transaction, key: str) -> None:
    """Queues an interrupted task again, for a timer that was stored in data format 1."""
    task = tx.require(Task, key)
    if task.state is State.INTERRUPTED:
        task.followups.append(Followup(text=CARRY_ON, at=tx.now))
        _requeue(tx, task)
        save_and_show(tx, task)


def cancel(tx: Transaction, task: Task, *, by: str, because: str = "") -> None:
    """Cancels a task, with its open follow-ups, its pending approval and any undelivered result."""
    end_wait(tx, task)
    task.move(State.CANCELLED)
    task.summary = f"{because or 'You cancelled it'}."
    audit.record(tx, "ended", by, task.summary, task=task.id)
    for followup in task.open_followups:
        followup.state = "cancelled"
    release(tx, task, because=because or "the task was stopped")
    withdraw_result(tx, task)


def _save_utterance(tx: Transaction, caller: Caller, task: Task, text: str) -> str:
    """Saves the caller's words in the task's transcript, and returns their key.

    Words from a paired chat are also queued for the next update of the memory.
    """
    speaker: Speaker = "caller"
    if caller.is_api:
        speaker = "api"
    elif caller.group:
        speaker = "group"
    key = said_in_task(tx, task.id, speaker, text)
    if caller.origin and caller.trust is Trust.PAIRED:
        note_from_chat(tx, caller.origin, key)
    return key


def _add_followup(task: Task, followup: Followup) -> None:
    """Appends a follow-up to a task, and raises if its follow-ups are then too large to store."""
    task.followups.append(followup)
    if sum(len(each.model_dump_json().encode()) for each in task.followups) > _MOST_FOLLOWUP_BYTES:
        raise RingbackError(f"task {task.id} has all the follow-ups it can hold; start a new task")


def _requeue(tx: Transaction, task: Task) -> None:
    """Puts an ended task back in the queue, and clears what was left from its last run."""
    notice = tx.get(Notice, task.result_notice)
    is_owed = notice is not None and not notice.may_be_known
    task.last_ending = Ending(
        state=task.state, summary=task.summary, evidence=task.evidence, is_owed=is_owed
    )
    task.move(State.QUEUED)
    task.queued_at, task.summary, task.evidence, task.wants_decision = tx.now, "", None, True
    clear_timer(tx, Due.RESUME, task.key)
    withdraw_result(tx, task)


def _try_now(tx: Transaction, task: Task) -> None:
    """Ends a queued task's wait for its model, since the owner may have put the cause right."""
    if task.effort:
        task.effort.not_before = 0
    for outage in holding(tx, task, machines_for(tx, task)):
        outage.retry_at = tx.now
        tx.put(outage)


def _direct_result_to(tx: Transaction, caller: Caller, task: Task) -> None:
    """Arranges for the task's result to go to this caller, who spoke to it last.

    A run in progress also keeps any call or text message that was already promised.
    """
    if not task.is_unfinished or (caller.call and task.chat):
        task.rings_back, task.number = caller.expects_a_call, caller.number
    if not task.is_unfinished:
        task.texts_back = False
    if not task.is_unfinished or caller.place:
        move_to(tx, task, caller.place)


def _already_asked(tx: Transaction, caller: Caller, project: str, description: str) -> Task | None:
    """Returns the newest task if it is unfinished and this phone call asked for the same thing.

    A voice model that was talked over, or that had to ask for the PIN, may well ask twice.
    """
    tally = tx.get(Tally, _KEY)
    newest = tx.get(Task, str(tally.last_id)) if tally and caller.call else None
    asked = (caller.call, project, tx.redact(description))
    if (
        newest
        and newest.is_unfinished
        and (newest.call, newest.project, newest.description) == asked
    ):
        return newest
    return None


def _count_start(tx: Transaction) -> Tally:
    """Counts one start against the daily cap. It raises at the cap, or in a lockdown."""
    require_open(tx)
    tally = tx.get(Tally, _KEY) or Tally(key=_KEY)
    tally.starts = [at for at in tally.starts if at > tx.now - _DAY_SECONDS]
    if len(tally.starts) >= (cap := tx.settings.daily_task_cap):
        raise CapReached(f"the daily cap of {cap} tasks is used up; wait or raise daily_task_cap")
    tally.starts.append(tx.now)
    tx.put(tally)
    return tally
