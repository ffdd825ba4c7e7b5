"""Defines a desk session, and holds the task that takes one over until its turn has ended.

Until then the desk's agent is still changing the folder, and adding to the history.
"""

from pydantic import BaseModel

from ringback_runtime.channels.chat import Button
from ringback_runtime.delivery.notices import Notice, new_notice, notice_key
from ringback_runtime.delivery.posts import post
from ringback_runtime.store.records import Prose
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import save_and_show
from ringback_runtime.tasks.fuzzy_names import letters_of
from ringback_runtime.tasks.task import State, Task

_START_NOW = "Start now."


class DeskSession(BaseModel):
    """One conversation that the owner has had with an agent's own program, in a project."""

    id: str
    agent: str
    project: str
    summary: Prose
    live: bool
    """Whether it is still open in its program."""
    busy: bool
    """Whether its agent is in the middle of a turn."""
    updated_at: float
    machine: str | None = None
    task: int | None = None
    """The latest task that has taken it over."""


def may_have_to_wait(task: Task) -> bool:
    """Returns whether a task has yet to fork its desk session, and was not told to start now."""
    is_hurried = letters_of(_START_NOW) in (letters_of(each.text) for each in task.open_followups)
    return task.session_at_desk is not None and not is_hurried


def note_desk(tx: Transaction, key: str, *, is_busy: bool) -> None:
    """Records whether a queued task's desk is busy, and tells the owner when it becomes so."""
    task = tx.require(Task, key)
    if task.state is not State.QUEUED or task.waits_for_desk == is_busy:
        return
    end_wait(tx, task)
    task.waits_for_desk = is_busy
    save_and_show(tx, task)
    words = f"Task {task.id} has to wait, because your desk is still busy. It starts after that."
    if is_busy and task.chat:
        post(tx, task.chat, words, buttons=start_now(task), task=task.id)
    elif is_busy and task.call:  # It is not worth a call of its own.
        tx.put(new_notice(tx, "skipped", task.result_subject, words))


def end_wait(tx: Transaction, task: Task) -> None:
    """Ends any wait for the desk, and drops the news of it if that has yet to be heard."""
    if task.waits_for_desk:
        task.waits_for_desk = False
        tx.delete(Notice, notice_key("skipped", task.result_subject))


def start_now(task: Task) -> tuple[Button, ...]:
    """Returns the button that ends a task's wait for its desk, if it is waiting."""
    button = Button(label="Start now", says=f"/task {task.id} {_START_NOW}")
    return (button,) if task.waits_for_desk else ()
