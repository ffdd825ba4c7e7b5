"""Reads a task's changes from data format 1: made in the owner's folder, or in a worktree."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from ringback_local.changes.git import Entries, Git
from ringback_local.changes.history import SUBMODULE, History
from ringback_local.changes.ledger import Ledger, Undone, load
from ringback_local.changes.records import Delta, Differences, Moves, between, short, side
from ringback_local.path_names import name_for
from ringback_runtime.policy.places import WORKSPACE, has_credential_name

if TYPE_CHECKING:
    pass

LEDGERS = "changes-*.json"


@dataclass
class _Head:
    branch: str | None
    commit: str | None


@dataclass
class _Changes:
    files: Differences = field(default_factory=dict)
    index: Differences = field(default_factory=dict)
    heads: tuple[_Head, _Head] | None = None
    tangled: list[str] = field(default_factory=list)
    are_commits_tangled: bool = False
    moves: list[tuple[str | None, str | None]] = field(default_factory=list)
    ends_a_merge: bool = False

    @property
    def has_switched(self) -> bool:
        """Then the second branch may be the owner's, and where it stood before is not known."""
        return self.heads is not None and self.heads[0].branch != self.heads[1].branch


@dataclass
class _Snapshot:
    files: Entries
    unseen: list[str]


@dataclass
class _Ledger:
    began_at: _Head
    changes: _Changes = field(default_factory=_Changes)
    opened: _Snapshot | None = None
    is_unsure: bool = False
    undo: _Changes | None = None
    kept_edits: list[str] = field(default_factory=list)


_SHAPE = TypeAdapter(_Ledger)


def read_format_1(account: "Account") -> Ledger | None:
    in_folder, in_worktree = (_load(account, each) for each in (account.path, account.worktree))
    if not (in_folder or in_worktree) or (history := account.folder.history("")) is None:
        return None
    ledger = Ledger(str(account.folder.top))
    if in_folder:
        _read_folder(account, history, in_folder, ledger)
    if in_worktree and account.worktree.exists():
        _read_worktree(account, history, in_worktree, ledger)
    return ledger


def remove_worktree(account: "Account") -> list[str]:
    """Once the task is kept. One that holds anything more stays, and the owner is told."""
    history, old = account.folder.history(""), _load(account, account.worktree)
    if not (history and old and account.worktree.exists()):
        return []
    git = replace(history.git, folder=account.worktree)
    paths = _touched(git, old)
    held, start = account.store.take(account.worktree, paths), history.files_at(old.began_at.commit)
    # git also lists a file whose time alone has changed.
    paths = [path for path in paths if held.get(path) != start.get(path) or path.endswith("/")]
    owners = account.store.take(account.path, paths)
    if any(path.endswith("/") or held.get(path) != owners.get(path) for path in paths):
        return [f"Its worktree differs from your folder, so it stays, in {account.worktree}."]
    history.git("worktree", "remove", "--force", str(account.worktree))
    history.git.answer("branch", "--delete", short(account.folder.spare_branch))
    return []


def _load(account: "Account", folder: Path) -> _Ledger | None:
    return load(account.files / LEDGERS.replace("*", name_for(folder)), _SHAPE)


def _read_folder(account: "Account", history: History, old: _Ledger, ledger: Ledger) -> None:
    changes, inside = old.changes, account.path.relative_to(account.folder.top)
    if old.opened:
        git = replace(history.git, folder=account.path)
        unseen = tuple(f"{each}/" for each in (*old.opened.unseen, WORKSPACE))
        listed = git.names("ls-files", "--cached", "--others", "--exclude-standard")
        paths = {path for path in listed if not f"{path}/".startswith(unseen)}
        now = account.store.take(account.path, paths | old.opened.files.keys())
        for path, (before, after) in between(old.opened.files, now).items():
            changes.files[path] = (changes.files.get(path, (before, after))[0], after)

    def converted(changes: _Changes) -> Delta:
        first, last = changes.heads or (old.began_at, old.began_at)
        moves = Moves(last.branch or "HEAD", index=changes.index)
        if first.commit != last.commit:
            moves.refs[moves.branch] = (first.commit, last.commit)
        tangled = [str(inside / path) for path in changes.tangled]
        if changes.are_commits_tangled or changes.ends_a_merge or changes.has_switched:
            tangled.append(moves.branch)
        files = {str(inside / path): each for path, each in changes.files.items()}
        return Delta(files, {"": moves}, tangled=tangled)

    ledger.is_unsure = old.is_unsure or bool(old.opened)
    if old.undo is not None:
        back, unkept = converted(old.undo).reversed(), converted(changes)
        if not (has_commits := old.undo.heads and not old.undo.has_switched):
            unkept.repositories = {}
        if old.undo.has_switched:  # Redo switches no branch, so it brings back only the files.
            back.repositories, back.tangled = {}, []
        was_kept = bool(has_commits) and _is_committed(history, changes, unkept.files)
        ledger.undone.append(Undone(back, Delta(), unkept, was_kept))
        return
    ledger.applied = ledger.unkept = converted(changes)
    for before, after in changes.moves:
        if after and history.git.answer("cat-file", "-e", after) is not None:
            ledger.commits += history.commits(after, [before])
            committed = history.changed(before, after).keys() - ledger.applied.files.keys()
            ledger.swept_up += sorted(committed - {str(inside / each) for each in old.kept_edits})
    ledger.is_kept = _is_committed(history, changes, ledger.applied.files)


def _is_committed(history: History, changes: _Changes, files: Differences) -> bool:
    """Format 1 did not record a keep, so a task counts as kept if its last commit holds it all."""
    last = changes.heads[1].commit if changes.heads else None
    if not last or history.git.answer("cat-file", "-e", last) is None:
        return False
    committed = history.files_at(last)
    return all(committed.get(path) == new for path, (_, new) in files.items())


def _read_worktree(account: "Account", history: History, old: _Ledger, ledger: Ledger) -> None:
    """Its changes wait, as they did. The worktree is read, as it may have been edited."""
    git, began = replace(history.git, folder=account.worktree), old.began_at.commit
    tip, start = git("rev-parse", "HEAD"), history.files_at(began)
    paths = [path for path in _touched(git, old) if not has_credential_name(Path(path))]
    recorded = side(old.changes.files, 0)
    before = {
        path: recorded.get(path) or account.store.take_from(git, start[path])
        for path in paths
        if not start.get(path, SUBMODULE).startswith(SUBMODULE)
    }
    moves = Moves(history.branch())
    if tip != began:
        moves.refs[moves.branch], moves.index = (began, tip), history.changed(began, tip)
        ledger.commits += history.commits(tip, [began])
    ledger.waiting = Delta(between(before, account.store.take(git.folder, paths)), {"": moves})
    if old.undo is not None:
        ledger.undone.append(Undone(Delta(), Delta(old.changes.files, {"": Moves(moves.branch)})))


def _touched(git: Git, old: _Ledger) -> list[str]:
    changed = git.names("diff-index", "--name-only", str(old.began_at.commit))
    return sorted({*changed, *git.names("ls-files", "--others", "--exclude-standard")})
