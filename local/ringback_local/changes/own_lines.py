"""Separates a task's own lines from the owner's, so that a commit holds only the task's."""

from collections.abc import Callable

from ringback_local.changes.diff import some_of
from ringback_local.changes.git import Entries
from ringback_local.changes.history import History
from ringback_local.changes.merges import merge
from ringback_local.changes.records import (
    Differences,
    Moves,
    between,
    folders_above,
    side,
    swapped,
)
from ringback_local.changes.store import Store
from ringback_local.changes.task_changes import TaskChanges
from ringback_runtime.errors import RingbackError


def commit_leftovers(
    store: Store,
    history: History,
    changed: Differences,
    began: str | None,
    tip: str,
    words: Callable[[Differences], str],
) -> tuple[str, list[str]]:
    """Commits on top of `tip` what a task left uncommitted, without moving any branch.

    Returns the new tip, and the files in which the owner's edits could not be left out.
    """
    files = history.files_at(tip)
    change = as_committed(store, history, changed, tip)
    change = {path: (old, new) for path, (old, new) in change.items() if new != files.get(path)}
    change, mixed = after_commits(history, change, began, tip)
    made = own_lines(history, change, files)
    mixed += merge(history.wide, change, files, "close")[1]
    if made:
        tip = history.signed_if_possible(history.commit([tip], made, words(made)))
    return tip, mixed


def as_committed(
    store: Store, history: History, change: Differences, onto: str | None
) -> Differences:
    """Converts both sides of a change from the store's entries to those of a commit."""
    return between(*(history.as_committed(store, side(change, n), onto) for n in (0, 1)))


def uncommitted(
    changes: TaskChanges, inside: str, changed: Differences, moves: Moves, committed: Entries
) -> tuple[Differences, list[str]]:
    """Returns what is left to commit in one repository, and the files with the owner's edits.

    Those are earlier edits that cannot be left out. It raises if later edits are in the way.
    """
    history, store = changes.folder.history(inside), changes.store
    assert history
    head = history.refs().get("HEAD")
    now = history.as_committed(store, store.take(history.git.folder, changed), head)
    change = {  # The owner may have taken some back, or committed it.
        path: (old, new)
        for path, (old, new) in as_committed(store, history, changed, head).items()
        if now.get(path) not in (old, committed.get(path))
    }
    change, mixed = after_commits(history, change, *moves.refs.get(moves.branch, (None, None)))
    edited = merge(history.wide, swapped(change), now, "close")[1]
    mixed += merge(history.wide, change, committed, "close")[1]
    if edited := [inside + path for path in {*edited, *mixed} if now.get(path) != change[path][1]]:
        raise RingbackError(f"there are later edits to {some_of(changes.named(sorted(edited)))}")
    return change, mixed


def after_commits(
    history: History, change: Differences, first: str | None, last: str | None
) -> tuple[Differences, list[str]]:
    """Leaves out of a change the part that the commits from `first` to `last` already hold.

    It also returns the files in which those commits are mixed with the owner's edits.
    """
    committed = history.changed(first, last) if last and change else {}
    committed = {path: each for path, each in committed.items() if path in change}
    step, mixed = merge(history.wide, committed, side(change, 0), "close")
    starts = {path: new for path, (_, new) in (step | {p: committed[p] for p in mixed}).items()}
    return {path: (starts.get(path, old), new) for path, (old, new) in change.items()}, mixed


def displaced(staged: Entries, index: Differences) -> Differences:
    """Returns the removal of each staged file that `index` puts a folder or a file in place of.

    Git drops such a file from the index by itself, and undo must know of that.
    """
    folders = {each[:-1] for each in folders_above(side(index, 1))}
    inside = tuple(f"{path}/" for path, (old, new) in index.items() if new and not old)
    return {
        path: (entry, None)
        for path, entry in staged.items()
        if path in folders or path.startswith(inside)
    }


def own_lines(history: History, change: Differences, onto: dict[str, str]) -> Differences:
    """Returns the step that makes only a change's own line edits to the files in `onto`.

    A file whose lines cannot be separated is taken whole.
    """
    step, conflicts = merge(history.wide, change, onto, "close")
    return step | {path: (onto.get(path), change[path][1]) for path in conflicts}
