"""Limits the tasks and projects that a caller can see.

A group or the API sees only tasks that it started, and only until they become private.
"""

from collections.abc import Iterator
from itertools import islice

from ringback_runtime.access.trust import Caller
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.audience import NowPrivate, is_from_audience, is_shared
from ringback_runtime.tasks.fuzzy_names import letters_of, match_project, unclear
from ringback_runtime.tasks.machines import project_names
from ringback_runtime.tasks.mentions import mentions_in
from ringback_runtime.tasks.plainness import Plainness
from ringback_runtime.tasks.task import Task
from ringback_runtime.utterances import Utterance

_MOST_SEARCHED = 200


def projects_for(tx: Transaction, caller: Caller) -> list[str]:
    """Returns the names of the projects that this caller may use."""
    return [name for name in project_names(tx) if caller.project in (None, name)]


def project_for(tx: Transaction, caller: Caller, name: str | None) -> str:
    """Returns the project that an action names, or raises if the caller must be asked which.

    A voice model may leave a name out, give another, or put right one that was only close. So on a
    call, what the caller last said is read too, and only they can settle such a name.
    """
    projects = projects_for(tx, caller)
    project = match_project(name, projects)
    said = tx.scan(Utterance, caller.call, descending=True) if caller.call else ()
    if last := next((each for each in said if each.speaker == "caller"), None):
        mentions = mentions_in(last.text, projects, is_spoken=True)
        named = [each for each in mentions if each.task is None and each.project in (project, None)]
        if named and all(each.written for each in named):
            raise unclear(named[0].written, [project])
        others = [m.project for m in mentions if m.project and m.plainness >= Plainness.PLAIN]
        if others and not named and letters_of(project) not in letters_of(last.text):
            raise RingbackError(f"I heard another project; say which: {others[0]}, {project}")
    return project


def tasks_for(
    tx: Transaction, caller: Caller, listing: str, *, descending: bool = False
) -> Iterator[Task]:
    """Yields the tasks that this caller may see, from among the first 200 in a listing."""
    tasks = islice(tx.scan(Task, listing, descending=descending), _MOST_SEARCHED)
    return (task for task in tasks if may_see(tx, caller, task))


def task_for(tx: Transaction, caller: Caller, task_id: int | None) -> Task:
    """Returns the task with this number, or the newest if there is no number.

    It raises the same error for somebody else's task as for one that does not exist.
    """
    if task_id is None:
        newest = next(tasks_for(tx, caller, "all", descending=True), None)
        if newest is None:
            raise RingbackError("there are no tasks yet")
        task_id = newest.id
    task = tx.get(Task, str(task_id))
    if task is None or not _may_know_of(caller, task):
        raise RingbackError(f"there is no task {task_id}")
    if not may_see(tx, caller, task):
        advice = "start a new task" if caller.is_api else "send /new to start another"
        raise NowPrivate(f"my owner has continued task {task_id} in private; {advice}")
    return task


def may_see(tx: Transaction, caller: Caller, task: Task) -> bool:
    """Returns whether the caller may read and steer a task."""
    return _may_know_of(caller, task) and (_is_owner(caller) or is_shared(tx, task))


def _may_know_of(caller: Caller, task: Task) -> bool:
    """Returns whether the caller may know that a task exists."""
    if _is_owner(caller):
        return True
    is_theirs = is_from_audience(task, caller.origin)
    return is_theirs and caller.project in (None, task.project)


def _is_owner(caller: Caller) -> bool:
    return not (caller.group or caller.is_api)
