"""Converts the records of a task's changes from data format 1 to a `Ledger`.

Under that format a task worked in the owner's folder or in a git worktree, not in a copy.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from ringback_local.changes.git import Entries, Git
from ringback_local.changes.history import SUBMODULE, History
from ringback_local.changes.ledger import Ledger, Undone, load
from ringback_local.changes.records import (
    Delta,
    Differences,
    Moves,
    between,
    implied_folders,
    short,
    side,
)
from ringback_local.path_names import name_for
from ringback_runtime.policy.places import WORKSPACE, has_credential_name

if TYPE_CHECKING:
    from ringback_local.changes.task_changes import TaskChanges

LEDGERS = "changes-*.json"


@dataclass
class _Head:
    """The checked-out branch and its commit, as format 1 stored them."""

    branch: str | None
    commit: str | None


@dataclass
class _Changes:
    """What a task changed in files, the index and HEAD, as format 1 stored it."""

    files: Differences = field(default_factory=dict)
    index: Differences = field(default_factory=dict)
    heads: tuple[_Head, _Head] | None = None
    tangled: list[str] = field(default_factory=list)
    are_commits_tangled: bool = False
    moves: list[tuple[str | None, str | None]] = field(default_factory=list)
    ends_a_merge: bool = False

    @property
    def has_switched(self) -> bool:
        """Whether the task ended on another branch than it began on.

        If so, the second branch may be the owner's, and its earlier commit is not known.
        """
        return self.heads is not None and self.heads[0].branch != self.heads[1].branch


@dataclass
class _Snapshot:
    """A folder's files at the start of a run, as format 1 stored them."""

    files: Entries
    unseen: list[str]


@dataclass
class _Ledger:
    """Format 1's record of one task's changes to one folder."""

    began_at: _Head
    changes: _Changes = field(default_factory=_Changes)
    opened: _Snapshot | None = None
    is_unsure: bool = False
    undo: _Changes | None = None
    kept_edits: list[str] = field(default_factory=list)


_SHAPE = TypeAdapter(_Ledger)


def read_format_1(changes: "TaskChanges") -> Ledger | None:
    """Returns a ledger made from a task's format 1 records, or None if it has none."""
    in_folder, in_worktree = (_load(changes, each) for each in (changes.path, changes.worktree))
    if not (in_folder or in_worktree) or (history := changes.folder.history("")) is None:
        return None
    ledger = Ledger(str(changes.folder.top))
    if in_folder:
        _read_folder(changes, history, in_folder, ledger)
    if in_worktree and changes.worktree.exists():
        _read_worktree(changes, history, in_worktree, ledger)
    return ledger


def remove_worktree(changes: "TaskChanges") -> list[str]:
    """Removes a format 1 task's worktree and branch, once the task is kept.

    A worktree that differs from the owner's folder stays, and a note saying so is returned.
    """
    history, old = changes.folder.history(""), _load(changes, changes.worktree)
    if not (history and old and changes.worktree.exists()):
        return []
    git = replace(history.git, folder=changes.worktree)
    paths = _touched(git, old)
    held, start = changes.store.take(changes.worktree, paths), history.files_at(old.began_at.commit)
    # git also lists a file whose time alone has changed.
    paths = [path for path in paths if held.get(path) != start.get(path) or path.endswith("/")]
    owners = changes.store.take(changes.path, paths)
    if any(path.endswith("/") or held.get(path) != owners.get(path) for path in paths):
        return [f"Its worktree differs from your folder, so it stays, in {changes.worktree}."]
    history.git("worktree", "remove", "--force", str(changes.worktree))
    history.git.answer("branch", "--delete", short(changes.folder.task_branch))
    return []


def _load(changes: "TaskChanges", folder: Path) -> _Ledger | None:
    """Loads the task's format 1 record for one folder, if there is one."""
    return load(changes.files / LEDGERS.replace("*", name_for(folder)), _SHAPE)


def _read_folder(changes: "TaskChanges", history: History, old: _Ledger, ledger: Ledger) -> None:
    """Fills in `ledger` from the record of a task that worked in the owner's folder."""
    old_changes, inside = old.changes, changes.path.relative_to(changes.folder.top)
    if old.opened:
        git = replace(history.git, folder=changes.path)
        unseen = tuple(f"{each}/" for each in (*old.opened.unseen, WORKSPACE))
        listed = git.names("ls-files", "--cached", "--others", "--exclude-standard")
        paths = {path for path in listed if not f"{path}/".startswith(unseen)}
        now = changes.store.take(changes.path, paths | old.opened.files.keys())
        for path, (before, after) in between(old.opened.files, now).items():
            old_changes.files[path] = (old_changes.files.get(path, (before, after))[0], after)

    def converted(old_changes: _Changes) -> Delta:
        first, last = old_changes.heads or (old.began_at, old.began_at)
        moves = Moves(last.branch or "HEAD", index=old_changes.index)
        if first.commit != last.commit:
            moves.refs[moves.branch] = (first.commit, last.commit)
        tangled = [str(inside / path) for path in old_changes.tangled]
        if old_changes.are_commits_tangled or old_changes.ends_a_merge or old_changes.has_switched:
            tangled.append(moves.branch)
        files = {str(inside / path): each for path, each in old_changes.files.items()}
        return Delta(files, {"": moves}, tangled=tangled, folders=implied_folders(files))

    ledger.is_unsure = old.is_unsure or bool(old.opened)
    if old.undo is not None:
        back, unkept = converted(old.undo).reversed(), converted(old_changes)
        if not (has_commits := old.undo.heads and not old.undo.has_switched):
            unkept.repositories = {}
        if old.undo.has_switched:  # Redo switches no branch, so it brings back only the files.
            back.repositories, back.tangled = {}, []
        was_kept = bool(has_commits) and _is_committed(history, old_changes, unkept.files)
        ledger.undone.append(Undone(back, Delta(), unkept, was_kept))
        return
    ledger.applied = ledger.unkept = converted(old_changes)
    for before, after in old_changes.moves:
        if after and history.git.answer("cat-file", "-e", after) is not None:
            ledger.commits += history.commits(after, [before])
            committed = history.changed(before, after).keys() - ledger.applied.files.keys()
            ledger.swept_up += sorted(committed - {str(inside / each) for each in old.kept_edits})
    ledger.is_kept = _is_committed(history, old_changes, ledger.applied.files)


def _is_committed(history: History, old_changes: _Changes, files: Differences) -> bool:
    """Returns whether the task's last commit holds all these files as the task left them.

    Format 1 did not record a keep, so such a task counts as kept.
    """
    last = old_changes.heads[1].commit if old_changes.heads else None
    if not last or history.git.answer("cat-file", "-e", last) is None:
        return False
    committed = history.files_at(last)
    return all(committed.get(path) == new for path, (_, new) in files.items())


def _read_worktree(changes: "TaskChanges", history: History, old: _Ledger, ledger: Ledger) -> None:
    """Fills in `ledger` with the changes in a task's worktree, as waiting changes.

    The worktree itself is read, since it may have been edited after the record was made.
    """
    git, began = replace(history.git, folder=changes.worktree), old.began_at.commit
    tip, start = git("rev-parse", "HEAD"), history.files_at(began)
    paths = [path for path in _touched(git, old) if not has_credential_name(Path(path))]
    recorded = side(old.changes.files, 0)
    before = {
        path: recorded.get(path) or changes.store.take_from(git, start[path])
        for path in paths
        if not start.get(path, SUBMODULE).startswith(SUBMODULE)
    }
    moves = Moves(history.branch())
    if tip != began:
        moves.refs[moves.branch], moves.index = (began, tip), history.changed(began, tip)
        ledger.commits += history.commits(tip, [began])
    files = between(before, changes.store.take(git.folder, paths))
    ledger.waiting = Delta(files, {"": moves}, folders=implied_folders(files))
    if old.undo is not None:
        ledger.undone.append(Undone(Delta(), Delta(old.changes.files, {"": Moves(moves.branch)})))


def _touched(git: Git, old: _Ledger) -> list[str]:
    """Lists the worktree's files that are untracked or differ from the task's first commit."""
    changed = git.names("diff-index", "--name-only", str(old.began_at.commit))
    return sorted({*changed, *git.names("ls-files", "--others", "--exclude-standard")})
