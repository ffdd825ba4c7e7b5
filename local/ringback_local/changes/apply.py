"""Merges a task's waiting changes into the owner's folder.

The changes are applied wholly or not at all. A guarded file, which is one that could run as the
owner, is applied only if the owner has approved that very content.
"""

from collections.abc import Iterator

from ringback_local.changes.diff import some_of
from ringback_local.changes.guarded_paths import guarded, is_beside_groups_project
from ringback_local.changes.ledger import Ledger
from ringback_local.changes.merges import MARKER
from ringback_local.changes.records import Delta, short
from ringback_local.changes.task_changes import TaskChanges
from ringback_runtime.errors import RingbackError


class Conflict(RingbackError):
    """Raised when a task's changes clash with later changes to the same files."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(f"it conflicts with changes made meanwhile to {some_of(names)}")


def apply_waiting(
    changes: TaskChanges, ledger: Ledger, *, on_any_branch: bool = False
) -> list[str]:
    """Merges the ledger's waiting changes into the owner's folder, and returns notes on it.

    The notes are sentences for the owner, on branches and settled conflicts. If this raises,
    nothing has changed. It refuses if the owner has switched branch, unless `on_any_branch`.
    """
    if ledger.is_midway:
        raise RingbackError("it left a merge or rebase unfinished; reply to have it finish")
    if paths := list(unapproved(changes, ledger)):
        is_beside = any(is_beside_groups_project(changes, each) for each in paths)
        why = "a group may not change unasked" if is_beside else "can run as you"
        raise RingbackError(
            f"it changes {some_of(changes.named(paths))}, which {why}; reply to it, and I will ask"
        )
    if not on_any_branch and (left := _branch_left(changes, ledger.waiting)):
        raise RingbackError(f"it worked on {short(left)}, and you have since switched branch")
    plan = changes.folder.plan(ledger.waiting)
    if conflicts := plan.conflicts or still_marked(changes, ledger):
        raise Conflict(changes.named(conflicts))
    if plan.step:
        ledger.unkept = changes.joined(ledger.unkept, plan.step)
        ledger.applied, ledger.is_kept = changes.joined(ledger.applied, plan.step), False
    if settled := changes.named(ledger.marked):
        plan.notes.append(f"It settled its conflict in {some_of(settled)}.")
    ledger.waiting, ledger.marked = Delta(), []
    changes.take(plan.step, ledger)
    return plan.notes


def unapproved(changes: TaskChanges, ledger: Ledger) -> dict[str, str]:
    """Returns the waiting guarded files that the owner has not approved.

    Each path maps to the string that records its approval in `Ledger.approved`.
    """
    return {
        path: mark
        for path, mark in guarded(changes, dict(_arriving(changes, ledger.waiting))).items()
        if mark not in ledger.approved
    }


def _arriving(
    changes: TaskChanges, delta: Delta
) -> Iterator[tuple[str, tuple[str | None, str | None]]]:
    """Yields each file that a delta changes, in the folder, an index or a commit.

    A commit or the index can hold a file that the folder does not, until the next checkout.
    """
    for folder, moves in delta.repositories.items():
        old, new = moves.refs.get(moves.branch, (None, None))
        history = changes.folder.history(folder)
        committed = history.changed(old, new) if history and new else {}
        yield from ((folder + path, each) for path, each in (moves.index | committed).items())
    yield from (delta.beyond_git() | delta.elsewhere | delta.files).items()


def _branch_left(changes: TaskChanges, delta: Delta) -> str | None:
    """Returns the branch on which the task changed files, if the owner has since left it."""
    history, moves = changes.folder.history(""), delta.repositories.get("")
    has_left = delta.files and history and moves is not None and history.branch() != moves.branch
    return moves.branch if has_left and moves is not None else None


def still_marked(changes: TaskChanges, ledger: Ledger) -> list[str]:
    """Returns the conflicts that the agent was given and has not resolved.

    Those are the files that still have conflict markers, or an `.owners-version` file.
    """
    entries = {path: new for path, (_, new) in ledger.waiting.files.items() if new}
    return [
        path
        for path in ledger.marked
        if owners_version(path) in entries or has_marker(changes, entries.get(path))
    ]


def has_marker(changes: TaskChanges, entry: str | None) -> bool:
    """Returns whether a stored file contains one of Ringback's conflict markers."""
    text = changes.store.git("cat-file", "blob", entry[7:]) if entry else ""
    return f"\n{MARKER}" in f"\n{text}"


def owners_version(path: str) -> str:
    """Returns the name of the file that holds the owner's side of a conflict in `path`.

    It is used where markers cannot be written, as in a binary or removed file.
    """
    return f"{path.replace('/', '--')[-60:]}.owners-version"
