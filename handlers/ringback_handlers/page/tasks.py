"""Serves one task as the page shows it: in a list, and at the head of its own screen."""

from typing import Any

from pydantic import Field

from ringback_handlers.page.chat import styled
from ringback_handlers.page.request import Id, Operations, PageRequest
from ringback_runtime.actions.action import Arguments
from ringback_runtime.channels.chat import Button
from ringback_runtime.delivery.notices import Notice, mark_read
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.jobs.job import Job
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import next_steps, stored_answer
from ringback_runtime.tasks.desk_sessions import start_now
from ringback_runtime.tasks.machines import wait_in_words
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.tasks.timeline import events_of, progress_of
from ringback_runtime.tasks.wording import findings, headline
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import capitalised, shortened

_LONGEST_TITLE = 200


# Which task to show.
class _Which(Arguments):
    id: int = Field(ge=1, le=10**9)


# One run of a task.
class _Run(_Which):
    run: int


# A run whose result the owner has cleared from Home.
class _Cleared(Arguments):
    id: Id
    task: int = Field(ge=1, le=10**9)
    run: int


def outline(view: Transaction, task: Task) -> dict[str, Any]:
    """Returns what a list shows of a task, with what it is doing or waiting for."""
    step = progress_of(view, task).step if task.state is State.RUNNING else None
    doing = f"{step.verb} {step.subject}" if step else wait_in_words(view, task).strip()
    measure = task.evidence and task.evidence.measure
    same = {"project", "state", "run", "agent", "machine", "cost_usd", "queued_at", "is_planning"}
    return task.model_dump(include=same) | {
        "id": task.id,
        "description": visible(shortened(" ".join(task.description.split()), _LONGEST_TITLE)),
        "is_unfinished": task.is_unfinished,
        "check": task.check,
        "changes": task.standing,
        "has_conflict": bool(task.standing == "waiting" and measure and measure.has_conflict),
        "pull_request": task.pull_request
        and task.pull_request.model_dump(include={"url", "state"}),
        "findings": visible(findings(task)),
        "summary": visible(task.summary),
        "activity": visible(doing),
    }


def show_task(page: PageRequest) -> dict[str, Any]:
    """Returns a task's outline, with what the owner can do next."""
    view = page.read()
    task = view.require(Task, str(page.body(_Which).id))
    job = view.get(Job, task.key)
    endings = [] if task.is_unfinished else events_of(view, task)[-1:]
    steps = start_now(task) if task.is_unfinished else next_steps(task)
    return outline(view, task) | {
        "headline": headline(task),
        "model": task.model,
        "ended_at": next((each.at for each in endings), None),
        "changes_moved_at": task.changes_moved_at,
        "buttons": [_button(task, each) for each in steps if not each.says.startswith("/diff ")],
        "job": job and f"{capitalised(job.doing)}…",
        "is_unread": bool(_owed(view, task)),
    }


def _button(task: Task, step: Button) -> dict[str, str]:
    """Returns a button, which does not offer to open a pull request that is open already."""
    is_open = task.pull_request and task.pull_request.state == "open"
    is_update = is_open and step.says.startswith("/pr ")
    return {"label": "Update pull request" if is_update else step.label, "says": step.says}


def show_report(page: PageRequest) -> list[dict[str, str]]:
    """Returns all that the agent wrote of a task's result, or nothing if it has run again since."""
    view, which = page.read(), page.body(_Run)
    task = view.require(Task, str(which.id))
    answer = stored_answer(view, task) if task.run == which.run else None
    return styled([Piece(text=answer.text, style="markdown")], view.redact) if answer else []


def mark_task_read(page: PageRequest) -> None:
    """Records that a run's result has been seen, so that it needs no other channel."""
    read = page.body(_Run)
    page.transact(lambda tx: _mark_read(tx, tx.require(Task, str(read.id)), read.run))


def clear_task(page: PageRequest) -> None:
    """Takes a result off Home, and leaves its changes as they are."""
    cleared = page.body(_Cleared)

    def clear(tx: Transaction) -> None:
        task = tx.require(Task, str(cleared.task))
        _mark_read(tx, task, cleared.run)
        if task.run == cleared.run and not task.is_unfinished:
            task.wants_decision = False
            tx.put(task)

    page.transact(clear)


def _mark_read(tx: Transaction, task: Task, run: int) -> None:
    """Settles what the owner was yet to be told of a task, unless it has run again since."""
    for notice in _owed(tx, task) if task.run == run else ():
        mark_read(tx, notice.key)


def _owed(tx: Transaction, task: Task) -> list[Notice]:
    """Returns the notices of a task's result and pull request that have reached no chat."""
    notices = (tx.get(Notice, key) for key in (task.result_notice, task.pull_request_notice))
    return [each for each in notices if each and not each.is_in_chat]


OPERATIONS: Operations = {
    "task": show_task,
    "task-report": show_report,
    "task-read": mark_task_read,
    "clear": clear_task,
}
