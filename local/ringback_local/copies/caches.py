"""Chooses the folder for a run's caches, which outlast the run and can hold anything that it wrote.

A group's or the API's task must not find what a private run, or another group's, has left there.
"""

from pathlib import Path

from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.trees import remove
from ringback_runtime.settings.private_files import make_directory, replace_file
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.audience import is_from_audience, is_shared
from ringback_runtime.tasks.task import Task

_SHARED, _USER = "shared-caches", "shared-caches.user"


def caches_for(changes: TaskChanges, slot: Path) -> Path:
    """Returns the slot's folder of caches for this task's run.

    Shared tasks have a second folder. It is emptied unless the task that last used it has the same
    audience, and is still shared: that one may have been told something in private as it ran.
    """
    view, task = changes.installation.context().read(), changes.task
    if not is_shared(view, task):
        return make_directory(slot / "caches")
    folder = slot / _SHARED
    last = _task_named_in(slot / _USER, view)
    if not (last and is_from_audience(last, task.origin) and is_shared(view, last)):
        (slot / _USER).unlink(missing_ok=True)
        remove(folder)
    note_user(folder, task)
    return make_directory(folder)


def note_user(caches: Path, task: Task) -> None:
    """Records which task uses a folder of shared caches. One that stands for the next has no id."""
    if caches.name == _SHARED and task.id:
        replace_file(caches.with_name(_USER), f"{task.key} {task.created_at}")


def _task_named_in(file: Path, view: Transaction) -> Task | None:
    """Returns the task whose number and time are in a file, unless it was in an earlier store."""
    key, _, created_at = (file.read_text() if file.exists() else "").partition(" ")
    task = view.get(Task, key) if key else None
    return task if task and str(task.created_at) == created_at else None
