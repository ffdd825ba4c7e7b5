"""Plans how a change fits a folder as it is now, and carries out that plan.

The folder is the owner's, or a fresh copy of it. Planning writes nothing to it, so that a change
which does not fit as a whole leaves no trace.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from ringback_local.changes.diff import some_of
from ringback_local.changes.git import Git
from ringback_local.changes.history import History
from ringback_local.changes.merges import Manner, merge
from ringback_local.changes.permissions import (
    attributes_of,
    inherit,
    permissions_of,
    rebased,
    runnable_like,
    set_attributes,
)
from ringback_local.changes.records import (
    GONE,
    MADE,
    Delta,
    Differences,
    Moves,
    folders_above,
    short,
    side,
)
from ringback_local.changes.store import Store, is_file
from ringback_local.path_names import name_for
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.wording import counted

STASH = "refs/stash/"
"""Each entry of the stash is listed as a ref under this."""

_DRAFT = ".ringback-draft"


@dataclass
class Plan:
    """What it would take to make a change in a folder, and which files conflict."""

    step: Delta
    """The exact change to make, starting from the folder as it is now."""
    conflicts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences that tell the owner what happens to branches, folders and hard links."""


@dataclass(frozen=True)
class Folder:
    """A project's folder with its repositories, in which changes are planned and made."""

    top: Path
    store: Store
    environment: Mapping[str, str] = field(repr=False)
    kept: Path
    """The folder in which the task's commits are stored."""
    task_branch: str
    """The task's own branch, for pull requests and commits that do not fit where it made them."""
    may_sign: Callable[[Path], bool] | None = None
    """Says whether the owner's key may sign Ringback's commits in the repository at a path."""
    _histories: dict[str, History] = field(default_factory=dict, init=False)

    def history(self, folder: str) -> History | None:
        """Returns the repository at a sub-folder ("" for the top), or None if there is none."""
        if not os.path.lexists(self.top / folder / ".git"):
            return None
        git, kept = Git(self.top / folder, self.environment), self.kept / name_for(Path(folder))
        return self._histories.setdefault(folder, History(git, kept, self.may_sign))

    def repository_of(self, path: str) -> str:
        """Returns the folder of the innermost repository that holds a path, or "" for the top."""
        folders = (f"{each}/" for each in PurePosixPath(path).parents[:-1])
        return next((each for each in folders if self.history(each)), "")

    def plan(self, delta: Delta, manner: Manner = "usual") -> Plan:
        """Plans how to merge a delta's files, refs and index entries into the folder."""
        plan = self.plan_files(delta, manner)
        for folder, moves in delta.repositories.items():
            if history := self.history(folder):
                planner = _BranchPlanner(history, self.task_branch, manner)
                plan.step.repositories[folder] = planner.plan(moves)
                plan.conflicts += [folder + path for path in planner.conflicts]
                where = f"In {folder[:-1]}: " if folder else ""
                plan.notes += [where + note for note in planner.notes]
            elif moves:
                raise RingbackError(f"{self.top / folder} is no longer a repository")
        plan.conflicts = sorted(set(plan.conflicts))
        return plan

    def plan_files(self, delta: Delta, manner: Manner = "usual") -> Plan:
        """Plans how to merge a delta's files into the folder, leaving repositories alone."""
        now = self.store.take(self.top, delta.files)
        files, conflicts = merge(self.store.git, delta.files, now, manner)
        blocked = [path for path in side(files, 1) if self._is_blocked(path, files)]
        files = {path: each for path, each in files.items() if path not in blocked}
        step = replace(delta, files=files, repositories={}, folders={}, modes={}, locked={})
        plan = Plan(step, conflicts + blocked)
        self._plan_folders(delta, plan)
        self._plan_modes(delta, step)
        self._record_removed(step)
        self._record_locked(step)
        replaced = (path for path, (old, new) in files.items() if old and new)
        if linked := [path for path in replaced if (self.top / path).lstat().st_nlink > 1]:
            plan.notes.append(
                f"Other names (hard links) of {some_of(linked)} keep the old contents."
            )
        return plan

    def _plan_folders(self, delta: Delta, plan: Plan) -> None:
        """Adds to a plan the folders to make, and those to remove, which must be left empty."""
        top, files, folders = self.top, plan.step.files, plan.step.folders
        made = side(delta.folders, 1)
        blocked = sorted(each for each in made if self._is_behind_file(each, files))
        if empty := [each[:-1] for each in blocked if each in delta.empty_folders()]:
            plan.notes.append(f"I did not make the folder {some_of(empty)}: a file is in the way.")
        wanted = made.keys() - blocked
        wanted |= folders_above([*wanted, *side(files, 1)])
        folders |= {each: MADE for each in wanted if permissions_of(top, each) is None}
        replaced = {f"{path}/" for path in side(files, 1) if permissions_of(top, f"{path}/")}
        removed = {path for path, (_, new) in files.items() if not new}
        for folder in sorted(side(delta.folders, 0).keys() - wanted, reverse=True):
            if permissions_of(top, folder) is not None and all(
                folder + each.name in removed for each in (top / folder).iterdir()
            ):
                folders[folder] = GONE
                removed.add(folder[:-1])
        for folder in replaced - folders.keys():  # It is, or holds, an empty folder made since.
            plan.conflicts.append(folder[:-1])
            del files[folder[:-1]]

    def _plan_modes(self, delta: Delta, step: Delta) -> None:
        """Adds a delta's changes of permissions to a step, bit by bit, so the owner's own stay."""
        for path, (old, new) in delta.modes.items():
            now = permissions_of(self.top, path)
            if path in step.files or path in step.folders:
                if not (
                    step.folders.get(path) == MADE or _is_regular(step.files.get(path, GONE)[1])
                ):
                    continue
                now = delta.permissions.get(path) if now is None else now
            if now is not None and (merged := rebased(now, old, new)) != now:
                step.modes[path] = (now, merged)

    def _record_removed(self, step: Delta) -> None:
        """Records in a step the permissions and attributes of what it removes, for an undo."""
        step.permissions, step.attributes = dict(step.permissions), dict(step.attributes)
        files = (path for path, (_, new) in step.files.items() if not _is_regular(new))
        for path in (*files, *side(step.folders, 0)):
            if (mode := permissions_of(self.top, path)) is not None:
                step.permissions[path] = mode
                if attributes := attributes_of(self.top / path):
                    step.attributes[path] = attributes

    def _record_locked(self, step: Delta) -> None:
        """Records in a step the user's own read-only folders that it must write in, or makes."""
        parents = {f"{PurePosixPath(path).parent}/" for path in (*step.files, *step.folders)}
        for path in parents.union(side(step.folders, 1)):
            if (mode := permissions_of(self.top, path)) is None:
                mode = step.permissions.get(path) if step.folders.get(path) == MADE else None
            elif (self.top / path).stat().st_uid != os.geteuid():
                continue
            if mode is not None and ~mode & stat.S_IRWXU:
                step.locked[path] = mode

    def prepare(self, step: Delta) -> None:
        """Checks that a step can be carried out, and copies the git objects that it needs.

        The owner sees no change yet.
        """
        unlocked = {self.top / path for path in step.locked}
        for folder in {(self.top / path).parent for path in step.files} - unlocked:
            if folder.is_dir() and not os.access(folder, os.W_OK):
                raise RingbackError(f"the folder {folder} is read-only; make it writable first")
        for history, moves in self._repositories_in(step):
            if moves.index and (lock := history.folders[0] / "index.lock").exists():
                raise RingbackError(f"git is busy there; if it is not, delete {lock}")
            history.prepare(moves)

    def carry_out(self, step: Delta) -> list[str]:
        """Writes a step's files and moves its refs. It is safe to repeat after a kill.

        Returns the files that were not as the step expected, which are left alone.
        """
        with self.store.laid_out(side(step.files, 1)) as source, _unlocked(self.top, step):
            now = self.store.take(self.top, step.files)
            due = {path: new for path, (old, new) in step.files.items() if now.get(path) == old}
            for path in (path for path, new in due.items() if not new):
                (self.top / path).unlink()
            _change_folders(self.top, step)
            for path in filter(due.get, due):
                _write(source / path, self.top, path, step)
        for path, (old, mode) in sorted(step.modes.items(), reverse=True):
            if path not in step.files and permissions_of(self.top, path) == old:
                (self.top / path).chmod(mode)
        for history, moves in self._repositories_in(step):
            history.move(moves)
        return [path for path, pair in step.files.items() if now.get(path) not in pair]

    def _repositories_in(self, step: Delta) -> Iterator[tuple[History, Moves]]:
        """Yields each existing repository that a step changes, with its moves."""
        for folder, moves in step.repositories.items():
            if moves and (history := self.history(folder)):
                yield history, moves

    def _is_behind_file(self, folder: str, files: Differences) -> bool:
        """Returns whether something that stays is in the way of this folder or one above it."""
        for each in reversed((PurePosixPath(folder) / "_").parents[:-1]):
            if _is_not_folder(self.top / each):
                return files.get(str(each), ("", ""))[1] is not None
        return False

    def _is_blocked(self, path: str, files: Differences) -> bool:
        """Returns whether something that stays is in the way of this file or a folder above it."""
        if self._is_behind_file(parent := str(PurePosixPath(path).parent), files):
            return True
        if parent != "." and permissions_of(self.top, f"{parent}/") is None:
            return False
        if is_file(file := self.top / path):
            return False
        inside = (
            str(each.relative_to(self.top)) for each in file.rglob("*") if _is_not_folder(each)
        )
        return _is_not_folder(file) or any(
            files.get(each, ("", ""))[1] is not None for each in inside
        )


class _BranchPlanner:
    """Plans the changes to one repository's refs and index.

    No commit of the owner's is dropped unless the task saw it.
    """

    def __init__(self, history: History, task_branch: str, manner: Manner) -> None:
        self._history, self._task_branch, self._manner = history, task_branch, manner
        self.conflicts: list[str] = []
        self.notes: list[str] = []

    def plan(self, moves: Moves) -> Moves:
        """Returns the task's moves, fitted to the repository as it is now.

        It adds to `conflicts` and `notes` on the way.
        """
        history = self._history
        step = Moves(history.branch())
        if not moves:
            return step
        refs, busy = history.refs(), {"HEAD", *history.checked_out()}
        has_index = moves.branch == step.branch and not history.is_midway()
        if has_index and moves.index:  # Undo could not bring back a conflict in the index.
            has_index = history.git.unmerged().isdisjoint(moves.index)
        if has_index:
            busy.discard(step.branch)
        for name, (old, new) in moves.refs.items():
            now = refs.get(name)
            if not new or now == new or (now and now != old and history.contains(now, new)):
                continue
            is_free = name not in busy and not name.startswith(STASH)
            if not history.is_whole(new):
                has_index &= name != step.branch
                self.notes.append(
                    f"I left {short(name)} alone, as the commits that it built on have been pruned."
                )
            elif is_free and (target := self._target(name, old, now, new)):
                step.refs[name] = (now, target)
                if name != step.branch:
                    self.notes.append(f"It {'updated' if now else 'made'} {_called(name)}.")
            else:
                # In a copy, what those commits held stays staged, for the agent to commit again.
                has_index &= name != step.branch or self._manner == "marked"
                self._set_aside(name, new, refs, step)
        if has_index and moves.index:
            step.index, conflicts = merge(history.wide, moves.index, history.git.staged())
            self.conflicts += conflicts
        return step

    def _target(self, name: str, old: str | None, now: str | None, new: str) -> str | None:
        """Returns the commit that a ref should move to, or None if the task's do not fit on it.

        The task moved the ref from `old` to `new`, and it is at `now` in this repository. If both
        have added commits, the result is a merge commit.
        """
        history = self._history
        if now is None:
            return new
        if name.startswith("refs/tags/"):
            return None
        if history.contains(new, now):
            return new
        if now == old and history.wide.answer("merge-base", old, new):
            dropped = counted(len(history.commits(old, [new])), "commit").lower()
            self.notes.append(f"It rewrote {short(name)}, which replaced or dropped {dropped}.")
            return new
        if not (old and history.contains(now, old) and history.contains(new, old)):
            return None
        made, conflicts = history.merged(old, now, new, f"Merge {short(self._task_branch)}")
        if not conflicts:
            self.notes.append(f"Its commits are merged with your later ones on {short(name)}.")
            return history.signed_if_possible(made)
        if name == history.branch() and self._manner != "marked":
            self.conflicts += conflicts
        return None

    def _set_aside(self, name: str, commit: str, refs: dict[str, str], step: Moves) -> None:
        """Plans a new branch for a commit that cannot go on the ref `name`, and notes that."""
        names = (self._task_branch, *(f"{self._task_branch}-{n}" for n in range(2, len(refs) + 99)))
        branch = next(each for each in names if each not in refs and each not in step.refs)
        step.refs[branch] = (None, self._history.wide("rev-parse", f"{commit}^{{commit}}"))
        what = "What it stashed is" if name.startswith(STASH) else "Its commits are"
        why = "" if name.startswith(STASH) else f", since they do not fit on {short(name)} as it is"
        self.notes.append(f"{what} on the branch {short(branch)}{why}.")


def _called(ref: str) -> str:
    """Names a ref for the owner: "the branch main" or "the tag v1"."""
    return f"the {'tag' if ref.startswith('refs/tags/') else 'branch'} {short(ref)}"


def _is_not_folder(path: Path) -> bool:
    """Returns whether something other than a real folder is at this path."""
    return path.is_symlink() or (path.exists() and not path.is_dir())


def _is_regular(entry: str | None) -> bool:
    """Returns whether an entry is there, and is a regular file."""
    return bool(entry and entry.startswith("100"))


@contextmanager
def _unlocked(top: Path, step: Delta) -> Iterator[None]:
    """Lets the block write in a step's read-only folders, and then makes them read-only again."""
    try:
        for path, mode in sorted(step.locked.items()):
            if permissions_of(top, path) == mode:
                (top / path).chmod(mode | stat.S_IRWXU)
        yield
    finally:
        for path, mode in sorted(step.locked.items(), reverse=True):
            if permissions_of(top, path) == mode | stat.S_IRWXU:
                (top / path).chmod(mode)


def _change_folders(top: Path, step: Delta) -> None:
    """Removes those of a step's folders that are empty, and makes those that are missing."""
    for path in sorted(side(step.folders, 0), reverse=True):
        if permissions_of(top, path) is not None:
            with suppress(OSError):
                (top / path).rmdir()
    for path in sorted(side(step.folders, 1)):
        parent = (folder := top / path).parent
        if parent.is_dir() and parent.resolve() == parent and not os.path.lexists(folder):
            folder.mkdir(step.permissions.get(path, 0o777) | stat.S_IRWXU)
            set_attributes(folder, step.attributes.get(path, {}))
            if (mode := step.permissions.get(path)) is not None:
                folder.chmod(mode | stat.S_IRWXU if path in step.locked else mode)


def _write(source: Path, top: Path, path: str, step: Delta) -> None:
    """Moves `source` to `path` under `top`, with the permissions and attributes that belong there.

    Those are the replaced file's, unless `step` changes them. It ends with a rename, which leaves
    no half-written file and never writes through a link, even a hard one to a package store.
    """
    file = top / path
    if Path(os.path.realpath(file.parent)) != file.parent:
        raise RingbackError(f"{file.parent} has become a link")
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.is_dir() and not file.is_symlink():
        for folder, _, _ in os.walk(file, topdown=False):
            Path(folder).rmdir()
    present = permissions_of(top, path)
    mode = None if source.is_symlink() else present or step.permissions.get(path)
    if mode:
        stored = source.stat().st_mode
        if path in step.modes:
            mode = rebased(mode, *step.modes[path])
        if (mode ^ stored) & stat.S_IXUSR:
            mode = runnable_like(mode, stored)
        source.chmod(0o600)
    draft = file.with_name(_DRAFT)
    draft.unlink(missing_ok=True)
    try:
        shutil.move(source, draft)
        if mode:
            if present:
                inherit(draft, file)
            else:
                set_attributes(draft, step.attributes.get(path, {}))
            draft.chmod(mode & 0o777)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
