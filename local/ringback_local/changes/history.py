"""Reads and changes a git repository together with the commits that one task has made.

Those are stored in the task's own folder, and reach the repository only when a ref needs them.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

from ringback_local.changes.git import Entries, Git
from ringback_local.changes.merges import merge
from ringback_local.changes.records import Differences, Moves, between, side
from ringback_local.changes.store import Store
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import make_directory

SUBMODULE = "160000 "
"""The start of a submodule's entry, which is its git mode."""
UNDER_WAY = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
"""The names in a git folder that show an unfinished merge, rebase, cherry-pick or revert.

REBASE_HEAD is no guide: it can outlast a rebase, and a rebase can pause without it.
"""

_EMPTY_PACK_BYTES = 44
_MOST_NAMED = 100


class History:
    """One git repository, together with the separately stored objects of one task."""

    def __init__(
        self, git: Git, kept: Path, may_sign: Callable[[Path], bool] | None = None
    ) -> None:
        self.git, self._may_sign = git, may_sign
        self.kept = kept
        """The folder that holds the task's `objects` and `lfs`, laid out as in a repository."""

    @cached_property
    def folders(self) -> tuple[Path, Path]:
        """This checkout's own git folder, and the one that it shares with other worktrees."""
        own, common = self.git("rev-parse", "--git-dir", "--git-common-dir").split("\n")
        return (self.git.folder / own).resolve(), (self.git.folder / common).resolve()

    @cached_property
    def wide(self) -> Git:
        """A `Git` that reads the repository's and the task's objects, and writes the task's."""
        return self.seeing()

    def seeing(self, *more: Path) -> Git:
        """Returns a `Git` like `wide` that can also read these other folders of objects."""
        make_directory(self.kept / "objects/pack")
        return self.git.with_variables(
            GIT_DIR=self.folders[0],
            GIT_WORK_TREE=self.git.folder,
            GIT_OBJECT_DIRECTORY=self.kept / "objects",
            GIT_ALTERNATE_OBJECT_DIRECTORIES=as_alternates([self.folders[1] / "objects", *more]),
        )

    @cached_property
    def settings(self) -> list[tuple[str, str]]:
        """The owner's git settings from every file, in order, without those that Ringback adds."""
        fields = self.git.names("config", "--list", "--show-scope")
        scoped = zip(fields[::2], fields[1::2], strict=True)
        listed = (each.partition("\n") for scope, each in scoped if scope != "command")
        return [(key, value if has_value else "true") for key, has_value, value in listed]

    def path_in(self, setting: str, default: Path) -> Path:
        """Returns the absolute path that a git setting names, or `default` if it is not set."""
        named = dict(self.settings).get(setting, str(default))
        home = self.git.environment.get("HOME", "~")
        return Path(os.path.normpath(self.git.folder / re.sub("^~", lambda _: home, named)))

    @property
    def hooks(self) -> Path:
        """The folder from which git runs this repository's hooks."""
        return self.path_in("core.hookspath", self.folders[1] / "hooks")

    def branch(self) -> str:
        """Returns the full name of the checked-out branch, or "HEAD" if that is detached."""
        return self.git.answer("symbolic-ref", "HEAD") or "HEAD"

    def refs(self) -> dict[str, str]:
        """Returns the object id of every ref. HEAD is among them once there is a commit."""
        lines = (self.git.answer("show-ref", "--head") or "").splitlines()
        return {name: commit for commit, name in (line.split(" ") for line in lines)}

    def checked_out(self) -> set[str]:
        """Returns the branches that are checked out in any of the repository's worktrees."""
        lines = self.git("worktree", "list", "--porcelain").splitlines()
        return {line.removeprefix("branch ") for line in lines if line.startswith("branch ")}

    def is_midway(self) -> bool:
        """Returns whether a merge, rebase, cherry-pick or revert is unfinished."""
        return any((self.folders[0] / name).exists() for name in UNDER_WAY)

    def contains(self, later: str, earlier: str) -> bool:
        """Returns whether the commit `earlier` is `later` or one of its ancestors."""
        return self.wide.answer("merge-base", "--is-ancestor", earlier, later) is not None

    def is_whole(self, commit: str) -> bool:
        """Returns whether a commit and all its ancestors still exist.

        A task stores only its own commits, and the owner may prune those beneath them.
        """
        return self.wide.answer("rev-list", "--quiet", commit, "--not", "--all") is not None

    def has_for_good(self, files: list[tuple[str, str]], commits: Iterable[str]) -> bool:
        """Returns whether branches or tags lead to these commits and (path, entry) pairs."""
        lasting = ("--branches", "--tags", "--remotes")
        if any(self.git.answer("rev-list", "-1", e, "--not", *lasting) != "" for e in commits):
            return False
        blobs = {entry[7:] for _, entry in files if not entry.startswith(SUBMODULE)}
        if not blobs:
            return True
        only = "".join(f":(literal){path}\n" for path, _ in files if "\n" not in path)
        options = ("--objects", "--no-object-names", "--full-history", *lasting, "--stdin")
        return blobs.issubset(self.git("rev-list", *options, given=f"--\n{only}").split())

    def commits(self, tip: str, without: Iterable[str | None], *more: Path) -> list[str]:
        """Lists the commits that `tip` has and none of `without` has, newest first.

        `more` are other folders of objects, in which the commits to leave out may be.
        """
        given = "".join(f"^{each}\n" for each in without if each)
        return self.seeing(*more)("rev-list", "--topo-order", tip, "--stdin", given=given).split()

    def files_at(self, commit: str | None, wanted: Collection[str] = ()) -> Entries:
        """Returns the entries of the files in a commit, or none if there is no commit.

        If a few paths are `wanted`, the others may be left out, which is quicker.
        """
        only = [f":(literal){path}" for path in wanted if len(wanted) <= _MOST_NAMED]
        lines = self.wide.names("ls-tree", "-r", commit, "--", *only) if commit else []
        pairs = (line.partition("\t") for line in lines)
        return {path: " ".join(entry.split()[::2]) for entry, _, path in pairs}

    def changed(self, old: str | None, new: str) -> Differences:
        """Returns the files that differ between two commits."""
        return between(self.files_at(old), self.files_at(new))

    def as_committed(self, store: Store, entries: Entries, onto: str | None) -> Entries:
        """Converts entries of the store to those that a commit on top of `onto` would hold.

        The store has a file's own bytes, and a commit has them after git's filters.
        """
        with store.laid_out(entries) as folder, self.wide.within(folder).apart() as git:
            git("read-tree", onto or "--empty")
            git.stage_files(entries)
            staged = git.staged()
        return {path: staged[path] for path in entries}

    def commit(self, parents: list[str], step: Differences, message: str) -> str:
        """Makes a commit that differs by `step` from its first parent. No branch moves."""
        with self.wide.apart() as git:
            git("read-tree", *(parents[:1] or ["--empty"]))
            git.stage({path: new for path, (_, new) in step.items()})
            options = (word for each in parents for word in ("-p", each))
            return git("commit-tree", *options, git("write-tree"), given=message)

    @cached_property
    def is_signed(self) -> bool:
        """Whether the owner has git sign their commits here."""
        return self.git.answer("config", "--type=bool", "commit.gpgsign") == "true"

    def parents(self, commit: str) -> list[str]:
        return self.wide("rev-parse", f"{commit}^@").split()

    def tree(self, commit: str) -> str:
        return self.wide("rev-parse", f"{commit}^{{tree}}")

    def message(self, commit: str) -> str:
        return self.wide("cat-file", "commit", commit).partition("\n\n")[2].strip()

    def finished(self, tree: str, parents: list[str], message: str) -> str:
        """Makes a commit that is signed if the owner's are, and their key may be used."""
        options = [word for each in parents for word in ("-p", each)]
        is_signed = self.is_signed and self._may_sign and self._may_sign(self.git.folder)
        try:
            signing = ["--gpg-sign"] if is_signed else []
            return self.wide("commit-tree", *signing, *options, tree, given=f"{message}\n")
        except RingbackError as error:
            if not is_signed:
                raise
            raise RingbackError(f"the commit could not be signed: {error}") from None

    def signed_if_possible(self, commit: str) -> str:
        """Returns a commit as `finished` makes it, or as it is if that fails.

        It is for a commit that saves a run's work, which a locked key must not lose.
        """
        if self.is_signed:
            with suppress(RingbackError):
                return self.finished(self.tree(commit), self.parents(commit), self.message(commit))
        return commit

    def merged(self, base: str, ours: str, theirs: str, message: str) -> tuple[str, list[str]]:
        """Makes a merge commit of `ours` and `theirs`, and returns it with any conflicting paths.

        No branch moves. The commit is of no use if there are conflicts.
        """
        files = self.files_at(ours)
        step, conflicts = merge(self.wide, self.changed(base, theirs), files)
        made = self.commit([ours, theirs], step, message)
        # Where one side has a file and the other a folder, git has dropped one without a word.
        return made, conflicts + sorted(self.changed(ours, made).keys() - step.keys())

    def keep(self, source: Git, wanted: Iterable[str], without: Iterable[str]) -> None:
        """Copies objects into the task's folder, where no `git gc` of the owner's reaches."""
        _transfer(source, self.wide, wanted, without)

    def receive(self, wanted: Iterable[str]) -> None:
        """Copies objects from the task's folder into the repository."""
        _transfer(self.wide, self.git, wanted, self.refs().values())
        copy_large_files(self.kept / "lfs", self.folders[1] / "lfs")

    def prepare(self, step: Moves) -> None:
        """Gives the repository the objects that a step needs, and the task those to undo it."""
        old, new = (objects_of(step, which) for which in (0, 1))
        self.receive(new)
        self.keep(self.wide, old, side(step.refs, 1).values())

    def move(self, step: Moves) -> None:
        """Updates the index and refs as a step says.

        Whatever is not as the step expects is skipped, so it is safe to repeat.
        """
        if step.index:
            self.git.stage(_still_due(step.index, self.git.staged()))
        for name, new in _still_due(step.refs, self.refs() if step.refs else {}).items():
            words = (name, new) if new else ("-d", name)
            old = step.refs[name][0] or ""
            self.git("update-ref", "-m", "ringback", "--no-deref", *words, old)


def as_alternates(folders: Iterable[Path]) -> str:
    """Returns folders of objects as git's environment lists them."""
    return ":".join(json.dumps(str(each), ensure_ascii=False) for each in folders)


def objects_of(moves: Moves, which: int) -> list[str]:
    """Lists the ids of the commits and staged files before (0) or after (1) these moves."""
    staged = (each for each in side(moves.index, which).values() if not each.startswith(SUBMODULE))
    return [*side(moves.refs, which).values(), *(each[7:] for each in staged)]


def copy_large_files(source: Path, target: Path) -> None:
    """Copies Git LFS objects between `lfs` folders, except any whose hash is not its name."""
    for file in source.glob("objects/??/??/*"):
        copy = target / file.relative_to(source)
        if not copy.exists() and file.is_file() and file.resolve() == file:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft := copy.with_suffix(".draft"))
            with draft.open("rb") as content:
                is_sound = hashlib.file_digest(content, "sha256").hexdigest() == file.name
            if is_sound:
                draft.replace(copy)
            else:
                draft.unlink()


def _still_due(step: Differences, now: Mapping[str, str]) -> dict[str, str | None]:
    """Returns the new value of each name in `step` that still has its old value."""
    return {name: new for name, (old, new) in step.items() if now.get(name) == old}


def _transfer(source: Git, target: Git, wanted: Iterable[str], without: Iterable[str]) -> None:
    """Copies to `target` the objects that are reachable from `wanted` and not from `without`."""
    if not (listed := "".join(f"{each}\n" for each in wanted)):
        return
    with TemporaryFile() as pack:
        given = listed + "".join(f"^{each}\n" for each in without)
        source.output("pack-objects", "-q", "--revs", "--stdout", given=given, into=pack)
        if pack.seek(0, 2) > _EMPTY_PACK_BYTES:
            pack.seek(0)
            target.output("index-pack", "--stdin", given=pack)
