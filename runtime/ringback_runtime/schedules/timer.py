"""Starts a schedule's task when it is due.

The task is started with scoped trust, which no action admits and the memory never learns from, and
only while whoever made the schedule would still be let in.
"""

from ringback_runtime.access.senders import caller_for
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.delivery import script_messages
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.errors import RingbackError
from ringback_runtime.schedules.timetable import Schedule, remove, timetable_of, wait_for_next_run
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import chat_posts, queue
from ringback_runtime.tasks.machines import project_names
from ringback_runtime.tasks.task import State, Task

_LATEST_FINAL_RUN_SECONDS = 24 * 3600


def fire(tx: Transaction, key: str) -> None:
    """Handles a schedule's timer: starts its task if a run is due, and sets the timer again.

    A schedule made from a phone number that is no longer allowed is removed instead, and any other
    once it has no run left.
    """
    timetable = timetable_of(tx)
    schedule = timetable.schedules.get(int(key))
    if schedule is None:
        tx.put(timetable)  # A lockdown made it void, and saving now deletes its text too.
        return
    if schedule.number not in (None, *tx.settings.owner_numbers):
        remove(tx, schedule.id, by="Ringback, as the number that made it is no longer allowed")
        return
    due = schedule.next_run(tx)
    if due is None and schedule.order.recurrence.is_once:
        _tell_of_skip(tx, schedule, "its time had passed in the new time zone")
    elif due is not None and due <= tx.now:
        schedule.served_until = tx.now  # However many runs were missed, this is the only one.
        _run(tx, schedule, due)
        tx.put(timetable)
    if schedule.next_run(tx) is None:
        remove(tx, schedule.id, by="Ringback, as it has no run left")
    else:
        wait_for_next_run(tx, schedule)


def _run(tx: Transaction, schedule: Schedule, due: float) -> None:
    """Starts a schedule's task, or tells the owner why it cannot.

    The same reason is not told twice in a row.
    """
    try:
        schedule.task, schedule.skipped_because = _start(tx, schedule, due).id, ""
    except RingbackError as refusal:  # Every refusal comes before any write.
        if str(refusal) != schedule.skipped_because:
            _tell_of_skip(tx, schedule, str(refusal))
        schedule.skipped_because = str(refusal)


def _tell_of_skip(tx: Transaction, schedule: Schedule, why: str) -> None:
    """Tells the owner why a run was skipped. If it was the last, they get their words back."""
    order, words = schedule.order, f"Schedule {schedule.id} did not run, because {why}."
    if schedule.next_run(tx) is None:
        words += f" It has now ended. Its work, in {order.project}, was: {order.description}"
    home = _caller(tx, schedule).place
    script_messages.tell_of_skip(tx, str(schedule.id), words, home=home, rings=order.rings)


def _caller(tx: Transaction, schedule: Schedule) -> Caller:
    """Returns the caller, with scoped trust, in whose name a schedule's task is started."""
    # A task's own chat is told at once, so in quiet hours it has none.
    is_quiet = after_quiet_hours(tx.settings, tx.now) > tx.now
    origin = None if is_quiet else schedule.origin
    return Caller(
        Trust.SCOPED,
        origin=origin and origin.model_copy(update={"at": tx.now}),
        number=schedule.number if schedule.order.rings else None,
        schedule=schedule.id,
    )


def _start(tx: Transaction, schedule: Schedule, due: float) -> Task:
    """Queues a schedule's task and returns it.

    It raises if the maker's chat is shut out, the project is gone, or the last task has not ended.
    So it does for a final run that is long overdue, which would by then be a surprise.
    """
    order, earlier = schedule.order, tx.get(Task, str(schedule.task)) if schedule.task else None
    if schedule.origin and caller_for(tx, schedule.origin) is None:
        raise RingbackError("the chat that made it is shut out")
    if order.project not in project_names(tx):
        raise RingbackError(f"there is no longer a project {order.project}")
    if earlier and earlier.is_unfinished:
        raise RingbackError(f"its last task, {earlier.id}, has not ended")
    if tx.now > due + _LATEST_FINAL_RUN_SECONDS and schedule.next_run(tx) is None:
        raise RingbackError("Ringback was not running until over a day after its time")
    task = queue.start_task(
        tx,
        _caller(tx, schedule),
        order.project,
        order.description,
        agent=order.agent,
        model=order.model,
        rings_back=order.rings,
    )
    task.texts_back = order.texts
    if earlier and not earlier.followups:  # Or a week away would leave a week's results to hear.
        task.unheard = _unheard_up_to(tx, earlier)
        chat_posts.withdraw_result(tx, earlier)
    return task


def _unheard_up_to(tx: Transaction, task: Task) -> list[int]:
    """Lists a schedule's tasks, up to this one, that failed or changed files, untold."""
    if tx.get(Notice, task.result_notice) is None:
        return task.unheard if task.state is State.CANCELLED else []
    matters = task.state is not State.DONE or task.check == "failed" or task.has_changes
    return [*task.unheard, task.id] if matters else task.unheard
