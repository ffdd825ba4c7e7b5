"""Adds this machine's files about tasks to an export, and takes them from one.

Under `tasks/`, each has its journal, its ledger, the contents that this refers to, and its commits.
A ledger travels without its folder's path, since the project may lie elsewhere on the next machine.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from zipfile import ZipFile

from ringback_local.changes.ledger import CONTENTS, LEDGER, UNTOLD, load_ledger
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.lifecycle import copy_in_use
from ringback_local.copies.trees import paths_in
from ringback_local.machine.installation import Installation
from ringback_local.worker.journal import JOURNAL
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import FILE_MODE, locking, replace_file
from ringback_runtime.tasks.task import Task

_PLAIN_PATH = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)*")


def write_tasks(installation: Installation, archive: ZipFile) -> list[str]:
    """Writes each task's files into an export, and returns sentences on the work left out."""
    left_out: list[str] = []
    latest: dict[str, TaskChanges] = {}
    for task in installation.context().read().scan(Task, "all"):
        folder = installation.folder_of(task)
        if (folder / JOURNAL).exists():
            archive.write(folder / JOURNAL, _name_in_archive(folder / JOURNAL, folder))
        try:
            latest[task.project] = TaskChanges(installation, task, latest.get(task.project))
            left_out += _write_changes(latest[task.project], archive)
        except RingbackError as error:
            if task.standing in ("waiting", "undone"):
                left_out.append(f"Task {task.id}'s changes are not in it, because {error}.")
    return left_out


def read_tasks(installation: Installation, archive: ZipFile) -> None:
    """Gives each task in the store its files from an export, unless this machine has its own."""
    names: dict[str, list[str]] = {}
    for name in filter(_PLAIN_PATH.fullmatch, archive.namelist()):
        if name.startswith("tasks/") and name.count("/") > 1:
            _, owner, path = name.split("/", 2)
            names.setdefault(owner, []).append(path)
    for task in installation.context().read().scan(Task, "all"):
        folder = installation.folder_of(task)
        own, paths = load_ledger(folder), names.get(folder.name, [])
        wanted = [] if (folder / JOURNAL).exists() else [JOURNAL]
        if own is None:  # The ledger is last, so that an import that is cut short can be repeated.
            wanted += [*(each for each in paths if each.startswith("git/")), CONTENTS, LEDGER]
        elif own.standing != task.standing:
            (folder / UNTOLD).touch(FILE_MODE)
        for path in (each for each in wanted if each in paths):
            replace_file(folder / path, archive.read(_name_in_archive(folder / path, folder)))


def _write_changes(changes: TaskChanges, archive: ZipFile) -> Iterator[str]:
    """Writes a task's ledger with all that it needs, and yields sentences on what stays behind."""
    folder, number = changes.files, changes.task.id
    with locking(changes.store.folder, is_shared=True):
        if (ledger := changes.ledger()).standing != "none":
            # What describes this machine's folder, and the owner's yes to using it, stay behind.
            moved = replace(ledger, top="", unfinished=None, started_from=None, started_with="")
            moved.ignored, moved.removed, moved.lent = [], [], []
            archive.writestr(_name_in_archive(folder / LEDGER, folder), json.dumps(asdict(moved)))
            contents = changes.store.packed(ledger.entries())
            archive.writestr(_name_in_archive(folder / CONTENTS, folder), contents)
            for path in paths_in(folder, start="git/").files:
                archive.write(folder / path, _name_in_archive(folder / path, folder))
        elif changes.task.standing in ("waiting", "undone"):
            raise RingbackError("they are not on this machine")
    if ledger.ignored:
        yield f"Task {number}'s changes to ignored files are not in it, but only in its copy."
    if copy_in_use(changes):
        yield f"Task {number}'s latest run has not ended, so that run's changes are not in it."


def _name_in_archive(file: Path, folder: Path) -> str:
    return f"tasks/{file.relative_to(folder.parent)}"
