"""A repository, seen together with the commits that one task has made.

Those are kept in the task's own folder, and reach the repository only when a branch needs them.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

from ringback_local.changes.git import Entries, Git
from ringback_local.changes.merges import merge
from ringback_local.changes.records import Differences, Moves, between, side
from ringback_local.changes.store import Store
from ringback_runtime.settings.private_files import make_directory

SUBMODULE = "160000 "
UNDER_WAY = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
"""REBASE_HEAD is no guide: it can outlast a rebase, and one can pause without it."""

_EMPTY_PACK_BYTES = 44
_MOST_NAMED = 100


class History:
    def __init__(self, git: Git, kept: Path) -> None:
        self.git = git
        self.kept = kept
        """Holds the task's `objects` and `lfs`, as a repository would."""

    @cached_property
    def folders(self) -> tuple[Path, Path]:
        """This checkout's own git folder, and the one that it shares with other worktrees."""
        own, common = self.git("rev-parse", "--git-dir", "--git-common-dir").split("\n")
        return (self.git.folder / own).resolve(), (self.git.folder / common).resolve()

    @cached_property
    def wide(self) -> Git:
        """It reads the objects of both, and writes only to the task's."""
        return self.seeing()

    def seeing(self, *more: Path) -> Git:
        make_directory(self.kept / "objects/pack")
        others = (self.folders[1] / "objects", *more)
        quoted = ":".join(json.dumps(str(each), ensure_ascii=False) for each in others)
        return self.git.with_variables(
            GIT_DIR=self.folders[0],
            GIT_WORK_TREE=self.git.folder,
            GIT_OBJECT_DIRECTORY=self.kept / "objects",
            GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted,
        )

    @cached_property
    def settings(self) -> list[tuple[str, str]]:
        """All that the owner has set, from every file, in order. Ringback's own are left out."""
        fields = self.git.names("config", "--list", "--show-scope")
        scoped = zip(fields[::2], fields[1::2], strict=True)
        listed = (each.partition("\n") for scope, each in scoped if scope != "command")
        return [(key, value if has_value else "true") for key, has_value, value in listed]

    def path_in(self, setting: str, default: Path) -> Path:
        named = dict(self.settings).get(setting, str(default))
        home = self.git.environment.get("HOME", "~")
        return Path(os.path.normpath(self.git.folder / re.sub("^~", lambda _: home, named)))

    @property
    def hooks(self) -> Path:
        return self.path_in("core.hookspath", self.folders[1] / "hooks")

    def branch(self) -> str:
        return self.git.answer("symbolic-ref", "HEAD") or "HEAD"

    def refs(self) -> dict[str, str]:
        """HEAD is among them, once there is a commit."""
        lines = (self.git.answer("show-ref", "--head") or "").splitlines()
        return {name: commit for commit, name in (line.split(" ") for line in lines)}

    def checked_out(self) -> set[str]:
        lines = self.git("worktree", "list", "--porcelain").splitlines()
        return {line.removeprefix("branch ") for line in lines if line.startswith("branch ")}

    def is_midway(self) -> bool:
        return any((self.folders[0] / name).exists() for name in UNDER_WAY)

    def contains(self, later: str, earlier: str) -> bool:
        return self.wide.answer("merge-base", "--is-ancestor", earlier, later) is not None

    def is_whole(self, commit: str) -> bool:
        """A task keeps only its own commits, and the owner may drop those beneath them."""
        return self.wide.answer("rev-list", "--quiet", commit, "--not", "--all") is not None

    def commits(self, tip: str, without: Iterable[str | None], *more: Path) -> list[str]:
        """Newest first. `more` are other folders of objects, in which those left out may be."""
        given = "".join(f"^{each}\n" for each in without if each)
        return self.seeing(*more)("rev-list", "--topo-order", tip, "--stdin", given=given).split()

    def files_at(self, commit: str | None, wanted: Collection[str] = ()) -> Entries:
        """With a few paths `wanted`, the others may be left out, which is quicker."""
        only = [f":(literal){path}" for path in wanted if len(wanted) <= _MOST_NAMED]
        lines = self.wide.names("ls-tree", "-r", commit, "--", *only) if commit else []
        pairs = (line.partition("\t") for line in lines)
        return {path: " ".join(entry.split()[::2]) for entry, _, path in pairs}

    def changed(self, old: str | None, new: str) -> Differences:
        return between(self.files_at(old), self.files_at(new))

    def as_committed(self, store: Store, entries: Entries, onto: str | None) -> Entries:
        """The store has a file's own bytes, and a commit has them after git's filters."""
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

    def merged(self, base: str, ours: str, theirs: str, message: str) -> tuple[str, list[str]]:
        """Gives a merge commit, which is of no use if there are conflicts."""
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
        """Makes sure that the repository has all that a step needs, and the task all to undo it."""
        old, new = (objects_of(step, which) for which in (0, 1))
        self.receive(new)
        self.keep(self.wide, old, side(step.refs, 1).values())

    def move(self, step: Moves) -> None:
        """Leaves out whatever is not as the step expects, so it can be taken twice."""
        if step.index:
            self.git.stage(_still_due(step.index, self.git.staged()))
        for name, new in _still_due(step.refs, self.refs() if step.refs else {}).items():
            words = (name, new) if new else ("-d", name)
            old = step.refs[name][0] or ""
            self.git("update-ref", "-m", "ringback", "--no-deref", *words, old)


def objects_of(moves: Moves, which: int) -> list[str]:
    staged = (each for each in side(moves.index, which).values() if not each.startswith(SUBMODULE))
    return [*side(moves.refs, which).values(), *(each[7:] for each in staged)]


def copy_large_files(source: Path, target: Path) -> None:
    """Copies Git LFS objects from one `lfs` folder to another. Each must be what its name says."""
    for file in source.glob("objects/??/??/*"):
        copy = target / file.relative_to(source)
        if not copy.exists() and file.is_file() and file.resolve() == file:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft := copy.with_suffix(".draft"))
            with draft.open("rb") as content:
                is_sound = hashlib.file_digest(content, "sha256").hexdigest() == file.name
            draft.replace(copy) if is_sound else draft.unlink()


def _still_due(step: Differences, now: Mapping[str, str]) -> dict[str, str | None]:
    return {name: new for name, (old, new) in step.items() if now.get(name) == old}


def _transfer(source: Git, target: Git, wanted: Iterable[str], without: Iterable[str]) -> None:
    if not (listed := "".join(f"{each}\n" for each in wanted)):
        return
    with TemporaryFile() as pack:
        given = listed + "".join(f"^{each}\n" for each in without)
        source.output("pack-objects", "-q", "--revs", "--stdout", given=given, into=pack)
        if pack.seek(0, 2) > _EMPTY_PACK_BYTES:
            pack.seek(0)
            target.output("index-pack", "--stdin", given=pack)
