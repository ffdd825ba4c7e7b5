"""Limits the tasks and projects that a caller can see. A group sees only tasks that it started."""

from collections.abc import Iterator
from itertools import islice

from ringback_runtime.access.trust import Caller
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import project_names
from ringback_runtime.tasks.task import Task

_MOST_SEARCHED = 200


def projects_for(tx: Transaction, caller: Caller) -> list[str]:
    """Returns the names of the projects that this caller may use."""
    return [name for name in project_names(tx) if caller.project in (None, name)]


def tasks_for(
    tx: Transaction, caller: Caller, listing: str, *, descending: bool = False
) -> Iterator[Task]:
    """Yields the tasks that this caller may see, from among the first 200 in a listing."""
    tasks = islice(tx.scan(Task, listing, descending=descending), _MOST_SEARCHED)
    return (task for task in tasks if _may_know(caller, task))


def task_for(tx: Transaction, caller: Caller, task_id: int | None) -> Task:
    """Returns the task with this number, or the newest if there is no number.

    It raises the same error for a task that the caller may not see as for one that does not exist.
    """
    if task_id is None:
        newest = next(tasks_for(tx, caller, "all", descending=True), None)
        if newest is None:
            raise RingbackError("there are no tasks yet")
        task_id = newest.id
    task = tx.get(Task, str(task_id))
    if task is None or not _may_know(caller, task):
        raise RingbackError(f"there is no task {task_id}")
    return task


def _may_know(caller: Caller, task: Task) -> bool:
    """Returns whether the caller may see a task. A group sees only those that it started."""
    if caller.group is None:
        return True
    is_theirs = task.origin is not None and task.origin.place.chat_key == caller.group.chat_key
    return is_theirs and caller.project in (None, task.project)
