"""Copies of a project's files, in a git repository of Ringback's own.

The project's repository is only read. A task cannot reach this one to falsify it, and it has no
filters or line-ending rules, so a file comes back byte for byte.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ringback_local.changes.git import Git
from ringback_local.changes.records import Differences, Head, Snapshot
from ringback_local.path_names import name_for
from ringback_runtime.policy.places import WORKSPACE, has_credential_name
from ringback_runtime.settings.private_files import make_directory

LARGEST_COPIED = 50 * 1024 * 1024

_AS_THEY_ARE = "* -text -filter -ident -working-tree-encoding !diff\n"


class Snapshots:
    def __init__(self, project: Git, store: Path) -> None:
        self._project = project
        self._store = store
        self._last_index = store / f"index-{name_for(project.folder)}"
        alone = {"GIT_CONFIG_NOSYSTEM": "1", "PATH": project.environment["PATH"]}
        if not store.exists():
            _create(store, alone)
        here = {"GIT_DIR": str(store), "GIT_WORK_TREE": str(project.folder)}
        self._own = Git(project.folder, alone | here)

    def take(self, since: Snapshot | None = None, also: Collection[str] = ()) -> Snapshot:
        """With `since`, a change to .gitignore makes no file seem to have come or gone."""
        project = self._project
        tracked = set(project.names("ls-files", "--cached"))
        others = set(project.names("ls-files", "--others", "--exclude-standard"))
        secret = {path for path in others if has_credential_name(project.folder / path)}
        # No task can write the workspace, and an undo must not take what was put there meanwhile.
        wanted = _without((tracked | others) - secret, [WORKSPACE])
        if since:
            wanted = _without(wanted, since.unseen)
        known = {*also, *(since.files if since else ())}
        copied, skipped = self._copyable(wanted | known, known)
        with self._index(from_last=True) as own:
            own.stage(dict.fromkeys(own.staged().keys() - copied))
            own.stage_files(copied)
            files = own.staged()
            with suppress(FileNotFoundError):  # It spares reading unchanged files next time.
                Path(own.environment["GIT_INDEX_FILE"]).replace(self._last_index)
        unseen = sorted({*self._ignored(), *secret, *skipped})
        return Snapshot(files, project.staged(), head_of(project), unseen, is_midway(project))

    def put_back(self, differences: Differences) -> None:
        """Takes each file from its second entry to its first. git touches none unless all match."""
        modes = {path: _permissions(self._project.folder / path) for path in differences}
        old, new = self._trees(differences)
        with self._index() as own:
            own("read-tree", new)
            own("update-index", "-q", "--refresh")
            own("read-tree", "-m", "-u", new, old)
        for path, mode in modes.items():
            if mode and (now := _permissions(file := self._project.folder / path)):
                file.chmod(mode & 0o666 | (mode & 0o444) >> 2 & now)  # git forgets who may read it.

    def diff(self, differences: Differences, *options: str) -> str:
        return self._own("diff-tree", "-r", "-M", *options, *self._trees(differences))

    def content(self, entry: str) -> str:
        return self._own.output("cat-file", "blob", entry.split()[1])

    def _trees(self, differences: Differences) -> list[str]:
        trees = []
        for side in (0, 1):
            with self._index() as own:
                own.stage({path: entries[side] for path, entries in differences.items()})
                trees.append(own("write-tree"))
        return trees

    def _copyable(self, paths: set[str], of_any_size: set[str]) -> tuple[set[str], set[str]]:
        folder, copied, skipped = self._project.folder, set(), set()
        is_direct = cache(lambda parent: parent.resolve() == parent)
        for path in paths:
            file = folder / path
            if not (is_direct(file.parent) and os.path.lexists(file)):
                continue
            status = file.lstat()
            is_small = status.st_size <= LARGEST_COPIED or path in of_any_size
            is_plain = stat.S_ISREG(status.st_mode) and is_small and os.access(file, os.R_OK)
            if is_plain or stat.S_ISLNK(status.st_mode):
                copied.add(path)
            elif not file.is_dir() or os.path.lexists(file / ".git"):
                skipped.add(path.rstrip("/"))
        return copied, skipped

    def _ignored(self) -> set[str]:
        options = ("--others", "--ignored", "--exclude-standard", "--directory")
        listed = {each.rstrip("/") for each in self._project.names("ls-files", *options)}
        # git also lists a folder that merely holds nothing but ignored files, so far.
        return listed - {str(parent) for each in listed for parent in PurePosixPath(each).parents}

    @contextmanager
    def _index(self, *, from_last: bool = False) -> Iterator[Git]:
        with TemporaryDirectory(dir=self._store) as folder:
            index = Path(folder, "index")
            if from_last and self._last_index.exists():
                shutil.copy2(self._last_index, index)
            yield self._own.with_index(index)


def head_of(git: Git) -> Head:
    return Head(git.answer("symbolic-ref", "HEAD"), git.answer("rev-parse", "--verify", "HEAD"))


def is_midway(git: Git) -> bool:
    """REBASE_HEAD is no guide: it can outlast a rebase, and one can pause without it."""
    own = git.folder / git("rev-parse", "--git-dir")
    if any((own / name).exists() for name in ("rebase-merge", "rebase-apply")):
        return True
    found = git("cat-file", "--batch-check", given="MERGE_HEAD\nCHERRY_PICK_HEAD\nREVERT_HEAD\n")
    return not all(line.endswith(" missing") for line in found.splitlines())


def _create(store: Path, environment: dict[str, str]) -> None:
    with TemporaryDirectory(dir=make_directory(store.parent)) as folder:
        draft = Path(folder, "draft")
        Git(Path(folder), environment)("init", "--bare", "--template=", "--shared=0600", str(draft))
        (make_directory(draft / "info") / "attributes").write_text(_AS_THEY_ARE)
        with suppress(OSError):  # Another task of the project's has just made it.
            draft.rename(store)


def _without(paths: set[str], unseen: list[str]) -> set[str]:
    folders = tuple(f"{each}/" for each in unseen)
    return {path for path in paths.difference(unseen) if not path.startswith(folders)}


def _permissions(file: Path) -> int | None:
    is_plain = file.is_file() and file.resolve() == file
    return stat.S_IMODE(file.stat().st_mode) if is_plain else None
