"""Keeps the git objects that a group's or the API's copy reads in place of the owner's.

They are only those that its refs, its index and its own earlier work lead to. The owner's also hold
stashes, dropped commits, and what private tasks did and undid, all of which git can list.

The objects are a stack of packs, each with what its tips add to those below. A pack stays only
while the refs still lead to all its tips, so a run usually packs just the newest commits.
"""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from ringback_local.changes.git import Git
from ringback_local.changes.history import History, objects_of
from ringback_local.changes.ledger import load
from ringback_local.changes.records import Moves
from ringback_local.copies.git_folders import ids_under_way
from ringback_local.copies.trees import copy_file, remove
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import make_directory, replace_file

_ORDINARY = re.compile(r"HEAD$|refs/(?:heads|tags|remotes)/")
_TASKS_BRANCH = re.compile(r"(refs/heads/ringback/task-\d+)(?:-\d+)?")
_POINTER = re.compile(r"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)
_LARGEST_POINTER = 1024
_MOST_PACKS = 30
_SETTLED = ("refs/remotes/", "refs/tags/")
"""The refs that are rewritten least, and so make a lasting first pack."""


@dataclass
class _Pack:
    """The tips that one pack was made for, and the Git LFS files that its objects point to."""

    tips: list[str]
    large_files: list[str]


@dataclass
class _Contents:
    """What a shared history holds."""

    terms: tuple[str, bool] = ("", False)
    """Where the history is cut off, and whether it has large files. A change voids the packs."""
    packs: list[_Pack] = field(default_factory=list)
    refs: dict[str, str] = field(default_factory=dict)


_CONTENTS = TypeAdapter(_Contents)


class SharedHistory:
    """One repository's objects for shared tasks, in a slot's folder that they can only read."""

    def __init__(self, history: History, folder: Path) -> None:
        self.folder = folder
        """Holds `objects` and `lfs`, laid out as in a repository."""
        self._history, self._packs = history, folder / "objects/pack"
        self._file = folder / "contents.json"

    def refs(self) -> dict[str, str]:
        """Returns the refs that the copy was given."""
        return self._load().refs

    def update(self, task_branch: str, earlier: Moves | None) -> None:
        """Makes the folder hold just what a task may read now, given its own `earlier` moves."""
        refs, shallow = self._given_refs(task_branch), self._history.folders[1] / "shallow"
        tips, was = set(refs.values()), self._load()
        now = _Contents((shallow.read_text() if shallow.exists() else "", self._uses_lfs), [], refs)
        if was.terms == now.terms:
            now.packs = self._still_reached(was.packs, tips)
        self._save(now)
        for file in make_directory(self._packs).iterdir():
            if file.name.partition("-")[0] not in map(str, range(len(now.packs))):
                remove(file)
        if not now.packs:
            self._add(now.packs, (tip for name, tip in refs.items() if name.startswith(_SETTLED)))
        self._add(now.packs, tips)
        self._save(now)
        large_files = self._pack("run", self._for_one_run(refs, earlier))
        self._match_large_files({*large_files, *(f for p in now.packs for f in p.large_files)})

    @property
    def _git(self) -> Git:
        """A `Git` that reads the owner's and the task's objects, and writes only this folder's."""
        git = self._history.seeing(self._history.kept / "objects")
        return git.with_variables(GIT_OBJECT_DIRECTORY=make_directory(self._packs).parent)

    @property
    def _is_partial(self) -> bool:
        """Whether the owner's is a partial clone, which gains old objects as they are wanted."""
        return any(
            key.endswith((".promisor", ".partialclone")) for key, _ in self._history.settings
        )

    def _given_refs(self, task_branch: str) -> dict[str, str]:
        """Returns the owner's branches, tags and remote branches, less other tasks' branches.

        Those hold what a task stashed or set aside. Other refs are tools' snapshots and backups.
        """
        checked_out = self._history.branch()

        def is_given(name: str) -> bool:
            if tasks := _TASKS_BRANCH.fullmatch(name):
                return tasks[1] == task_branch or name == checked_out
            return bool(_ORDINARY.match(name))

        return {name: commit for name, commit in self._history.refs().items() if is_given(name)}

    def _still_reached(self, packs: list[_Pack], tips: set[str]) -> list[_Pack]:
        """Returns the packs below the first that has anything which `tips` do not lead to."""
        packs = packs if len(packs) < _MOST_PACKS else packs[:1]
        for number, pack in enumerate(packs):
            if moved := set(pack.tips) - tips:
                try:
                    if self._listed(moved, tips, "--max-count=1", "--missing=print"):
                        return packs[:number]
                except RingbackError:  # The owner has pruned one of them.
                    return packs[:number]
        return packs

    def _add(self, packs: list[_Pack], tips: Iterable[str]) -> None:
        """Adds a pack of whatever `tips` lead to that is not yet in one of `packs`."""
        held = {tip for each in packs for tip in each.tips}
        if new := sorted(set(tips) - held):
            objects = self._listed(new, held, "--missing=allow-any")
            packs.append(_Pack(new, self._pack(str(len(packs)), objects)))

    def _for_one_run(self, refs: dict[str, str], earlier: Moves | None) -> str:
        """Lists the objects that are staged, in a merge under way, or under the task's own work."""
        moves, known = earlier or Moves("HEAD"), list(refs.values())
        wanted = [*ids_under_way(self._history), *objects_of(moves, 0), *objects_of(moves, 1)]
        options = ("--ignore-missing", "--missing=allow-any")
        listed = self._listed(wanted, known, *options) if wanted else ""
        tree = [f"{refs['HEAD']}^{{tree}}"] if "HEAD" in refs else []
        sides = (tree, []) if self._is_partial else ([], tree)
        return listed + self._listed(*sides, "--single-worktree", "--indexed-objects", *options)

    def _listed(self, wanted: Iterable[str], without: Iterable[str], *options: str) -> str:
        """Lists, a line each, the objects that `wanted` lead to, less most that `without` do."""
        given = "".join([*(f"{each}\n" for each in wanted), *(f"^{each}\n" for each in without)])
        words = ("rev-list", "--objects", "--no-object-names", *options, "--stdin")
        return self._git.output(*words, given=given)

    def _pack(self, name: str, objects: str) -> list[str]:
        """Packs the listed objects, and returns the hashes of the large files that they point to.

        The owner's deltas are reused where they can be, and no new ones are sought, which is slow.
        """
        if not objects:
            return []
        made = self._git("pack-objects", "-q", "--window=0", str(self._packs / name), given=objects)
        if self._is_partial:
            for each in made.split():
                (self._packs / f"{name}-{each}.promisor").touch()
        if not self._uses_lfs:
            return []
        form = "--batch-check=%(objecttype) %(objectsize) %(objectname)"
        blobs = re.findall(r"^blob (\d+) (\w+)$", self._git("cat-file", form, given=objects), re.M)
        small = "".join(f"{blob}\n" for size, blob in blobs if int(size) <= _LARGEST_POINTER)
        return _POINTER.findall(self._git("cat-file", "--batch", given=small))

    @property
    def _uses_lfs(self) -> bool:
        return (self._history.folders[1] / "lfs/objects").is_dir()

    def _match_large_files(self, hashes: set[str]) -> None:
        """Makes `lfs` hold just these of the owner's large files, as hard links if it can."""
        owners, own = self._history.folders[1] / "lfs/objects", self.folder / "lfs/objects"
        held = {file.name: file for file in own.glob("*/*/*")}
        for name in held.keys() - hashes:
            remove(held[name])
        for name in hashes - held.keys():
            if (source := owners / name[:2] / name[2:4] / name).is_file():
                draft = make_directory(own / name[:2] / name[2:4]) / "draft"
                try:
                    os.link(source, draft)
                except OSError:
                    copy_file(str(source), str(draft))
                draft.replace(draft.with_name(name))

    def _load(self) -> _Contents:
        """Reads the record of the folder. Without a sound one, all is packed again."""
        with suppress(RingbackError):
            return load(self._file, _CONTENTS) or _Contents()
        return _Contents()

    def _save(self, contents: _Contents) -> None:
        make_directory(self.folder)
        replace_file(self._file, json.dumps(asdict(contents)))
