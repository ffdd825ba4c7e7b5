"""Serves the page's list of tasks, and each one's progress, evidence and diff."""

from typing import Any

from pydantic import Field

from ringback_handlers.page.chat import styled
from ringback_handlers.page.request import Operations, PageRequest
from ringback_handlers.reports.diffs import files_in
from ringback_runtime.actions.action import Arguments
from ringback_runtime.delivery.notices import Notice, mark_read
from ringback_runtime.delivery.posts import Piece
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import next_steps, stored_answer
from ringback_runtime.tasks.machines import wait_in_words
from ringback_runtime.tasks.progress_layout import details
from ringback_runtime.tasks.public_json import TaskSummary, numbers_before
from ringback_runtime.tasks.task import Patch, Task
from ringback_runtime.tasks.timeline import events_of
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import shortened

_AT_A_TIME = 25
_LONGEST_TITLE = 200


# Which page of the list of tasks to show.
class _Paging(Arguments):
    before: int | None = Field(None, ge=1)


# Which task to show.
class _Which(Arguments):
    id: int = Field(ge=1, le=10**9)
    is_read: bool = False
    """Someone is at the screen, so its result needs no other channel."""


def list_tasks(page: PageRequest) -> dict[str, Any]:
    """Returns one page of task summaries, newest first."""
    view = page.read()
    numbers = numbers_before(view, page.body(_Paging).before)[:_AT_A_TIME]
    return {"tasks": [_outline(view, view.require(Task, str(each))) for each in numbers]}


def show_task(page: PageRequest) -> dict[str, Any]:
    """Returns one task in full, and marks its result as read if someone is at the screen."""
    which = page.body(_Which)

    def read(tx: Transaction) -> dict[str, Any]:
        task = tx.require(Task, str(which.id))
        notice = tx.get(Notice, task.result_notice)
        if which.is_read and notice and not notice.is_in_chat:
            mark_read(tx, notice.key)
        return _outline(tx, task) | _detail(tx, task)

    return page.transact(read)


def _outline(tx: Transaction, task: Task) -> dict[str, Any]:
    """Returns the summary of a task that the page lists, with what it is doing or waiting for."""
    latest = events_of(tx, task)[-1:] if task.is_unfinished else []
    return TaskSummary.of(task).model_dump() | {
        "description": shortened(" ".join(task.description.split()), _LONGEST_TITLE),
        "is_unfinished": task.is_unfinished,
        "activity": next((each.activity for each in latest), None) or wait_in_words(tx, task),
    }


def _detail(tx: Transaction, task: Task) -> dict[str, Any]:
    """Returns a task's requests, progress, answer, buttons for next steps, and diff."""
    answer = stored_answer(tx, task)
    if progress := details(tx, task, in_group=False):  # It has no headline to go under.
        progress[0].text = progress[0].text.lstrip()
    patch = None if task.is_unfinished else tx.get(Patch, task.key)
    return {
        "requests": [task.description, *(each.text for each in task.followups)],
        "proof_details": task.proof.details,
        "progress": styled(progress, tx.redact),
        "answer": answer and styled([Piece(text=answer.text, style="markdown")], tx.redact),
        "buttons": [] if task.is_unfinished else [dict(each) for each in next_steps(task)],
        "files": [
            {"name": visible(each.name), "lines": list(map(visible, each.lines))}
            for each in files_in(patch.text if patch else "")
        ],
    }


OPERATIONS: Operations = {"tasks": list_tasks, "task": show_task}
