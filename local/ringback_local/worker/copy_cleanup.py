"""Recovers the changes of killed runs, and keeps copies within their limit on disk."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from ringback_local.changes.format_1 import LEDGERS
from ringback_local.changes.ledger import LEDGER, UNTOLD, Ledger, load_ledger
from ringback_local.changes.records import Delta, Moves, side
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.copy import BEGINNING
from ringback_local.copies.credential_files import INSTALLED
from ringback_local.copies.ignored import layer_of
from ringback_local.copies.lifecycle import recover
from ringback_local.copies.mirror import Mirror
from ringback_local.copies.slots import RUN, if_free, slots_in
from ringback_local.copies.trees import remove, size_of
from ringback_local.machine.installation import Installation
from ringback_local.path_names import name_for
from ringback_local.worker.results import publish_changes
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import FILE_MODE, locking
from ringback_runtime.tasks.task import Task

log = logging.getLogger(__name__)

_LONGEST_REST_SECONDS = 3600
_LOOSE_BYTES = 20 << 20
"""A store is packed once it has this much outside packs."""


def recover_changes(installation: Installation) -> None:
    """Finishes recording or applying the changes that a kill cut short. It is run at start-up.

    It also converts ledgers of data format 1.
    """
    runs = installation.copies.glob(f"*/*/{RUN}")
    killed = {BEGINNING.validate_json(each.read_bytes()).task for each in runs}
    for folder in (installation.data_dir / "tasks").glob("*"):
        is_old = not (folder / LEDGER).exists() and any(folder.glob(LEDGERS))
        if folder.name in killed or is_old or (folder / UNTOLD).exists():
            try:
                if changes := _changes_of(installation, folder):
                    recover(changes)
                    with changes.opened():
                        pass
                    publish_changes(changes, with_diff=not is_old)
            except RingbackError as error:
                log.warning("the changes in %s cannot be read: %s", folder, error)


def look_after_disk(installation: Installation) -> None:
    """Enforces the limit on disk for copies, unless that was done too recently.

    Measuring large copies takes a while, so it rests for a hundred times as long as it took, up to
    an hour.
    """
    rest, began = installation.data_dir / "next-look-at-disk", time.time()
    if not installation.copies.exists() or (rest.exists() and rest.stat().st_mtime > began):
        return
    keep_to_cap(installation)
    rest.touch(FILE_MODE)
    due = began + min(100 * (time.time() - began), _LONGEST_REST_SECONDS)
    os.utime(rest, (due, due))


def keep_to_cap(installation: Installation) -> None:
    """Frees disk until copies and stored changes fit within `copies_limit_gb`, if it can.

    It drops idle copies, then installed packages, then the oldest records of finished changes.
    """
    stores, limit = (
        installation.data_dir / "snapshots",
        installation.context().settings.copies_limit_gb,
    )
    folders = (installation.copies, stores, *installation.data_dir.glob("tasks/*/git"))
    for store in stores.glob("*"):
        if sum(map(size_of, store.glob("objects/??"))) > _LOOSE_BYTES:
            _pack(installation, store)
    if (excess := sum(map(size_of, folders)) - limit * 10**9) <= 0:
        return
    slots = (slot for each in installation.copies.glob("*") for slot in slots_in(each))
    for slot in sorted(slots, key=lambda each: each.stat().st_mtime):
        with if_free(slot) as is_free:
            if excess > 0 and is_free and not (slot / RUN).exists():
                excess -= size_of(slot)
                for each in sorted(slot.iterdir(), key=lambda each: each.name != "swept"):
                    remove(each)
    for changes in _changes_of_all_tasks(installation):
        if excess > 0 and not changes.task.is_unfinished:
            excess -= _prune(changes)
    for store in stores.glob("*"):
        _pack(installation, store)


def _prune(changes: TaskChanges) -> int:
    """Drops a task's installed packages, and its undo record if the owner's git has it all.

    Returns about how many bytes that frees. Work that is not in the owner's folder is never
    dropped.
    """
    freed = 0
    with changes.opened() as ledger:
        if ledger.waiting or ledger.undone:
            return 0
        for path in [each for each in ledger.ignored if Path(each).name in INSTALLED]:
            freed += size_of(folder := layer_of(changes) / path)
            remove(folder)
            ledger.ignored.remove(path)
        if ledger.applied and _is_all_in_git(changes, ledger):
            ids = "".join(f"{entry[7:]}\n" for _, entry in ledger.entries())
            sizes = changes.store.git("cat-file", "--batch-check=%(objectsize:disk)", given=ids)
            freed += sum(map(int, filter(str.isdigit, sizes.splitlines())))
            ledger.applied, ledger.unkept, ledger.is_pruned = Delta(), Delta(), True
    return freed


def _is_all_in_git(changes: TaskChanges, ledger: Ledger) -> bool:
    """Returns whether the owner's branches and tags hold all that the task brought or replaced.

    Being in the repository is not enough, since `git gc` deletes what nothing refers to.
    """
    files = ledger.applied.files
    for inside, moves in ({"": Moves("HEAD")} | ledger.applied.repositories).items():
        entries = [*side(moves.index, 0).items()]
        if not inside:
            entries += [*side(files, 0).items(), *side(files, 1).items()]
        history = changes.folder.history(inside)
        if not (history and history.has_for_good(entries, side(moves.refs, 0).values())):
            return False
    return True


def _pack(installation: Installation, store: Path) -> None:
    """Packs a project's store, dropping the contents that no ledger or slot refers to.

    It does not pack while a copy is in use or a ledger cannot be read, since either may need
    anything.
    """
    projects = installation.context().settings.projects
    name = next((n for n, p in projects.items() if name_for(p.path.resolve()) == store.name), None)
    if name is None or not projects[name].path.is_dir():
        return
    own = TaskChanges.of_no_task(installation, name).store
    with locking(store), ExitStack() as held:
        slots = slots_in(installation.copies / store.name)
        if not all(
            held.enter_context(if_free(each)) and not (each / RUN).exists() for each in slots
        ):
            return
        wanted = []
        for mirror in (Mirror(each, own) for each in slots):
            wanted += [(path, entry) for path in mirror.files if (entry := mirror.entry(path))]
        for folder in (installation.data_dir / "tasks").glob("*"):
            if ledger := load_ledger(folder):
                wanted += ledger.entries()
            elif any(folder.glob(LEDGERS.replace("*", store.name))):
                return
        own.pack(wanted)


def _changes_of_all_tasks(installation: Installation) -> Iterator[TaskChanges]:
    """Yields the changes of each task that has a readable ledger, oldest first."""
    ledgers = sorted(
        installation.data_dir.glob(f"tasks/*/{LEDGER}"), key=lambda e: e.stat().st_mtime
    )
    for file in ledgers:
        with suppress(RingbackError):
            if changes := _changes_of(installation, file.parent):
                changes.ledger()
                yield changes


def _changes_of(installation: Installation, folder: Path) -> TaskChanges | None:
    """Returns the changes of the task that owns this data folder, or None if no task does."""
    task = installation.context().read().get(Task, folder.name.partition("-")[0])
    return (
        TaskChanges(installation, task) if task and installation.folder_of(task) == folder else None
    )
