"""Keeps a tree the same as the owner's folder, and finds what a task has changed in it.

Both go by what `stat` says, so only files that differ are ever read. A task sees each folder's real
permissions. Between runs every folder is unlocked, so that Ringback can fill and empty it.
"""

import marshal
import os
import re
import shlex
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from stat import S_IRWXU, S_ISREG

from ringback_local.changes.permissions import permissions_of, rebased
from ringback_local.changes.records import Delta
from ringback_local.changes.store import Store
from ringback_local.copies.stamper import stamping
from ringback_local.copies.stamps import stamp
from ringback_local.copies.survey import Survey
from ringback_local.copies.trees import (
    Listing,
    copy_file,
    paths_in,
    remove,
    statuses,
    unlock,
)
from ringback_local.machine.guarded_files import ToolError, read
from ringback_runtime.errors import RingbackError

LARGEST_STORED = 50 << 20
IGNORED, UNSTORED = "ignored", "unstored"
"""Markers used in place of a file's entry. A large file is stored only once a task changes it."""

_NEW = (0, None)
_TOP = "./"
_READ_AND_SEARCH = 0o500
_SPARE_BYTES = 200 << 20
_UNSETTLED_NS = 2 * 10**9  # A file as new as this could change again and keep its stamp.
_HOLDS_PATHS = re.compile(
    r"(?:^|/)(?:(?:\.?bin|hooks)/[^/]*|[^/]*\.(?:pth|egg-link)|__editable__[^/]*|pyvenv\.cfg|\.modules\.yaml)$"
)
_LARGEST_REPOINTED = 1 << 20


@dataclass
class Changed:
    """How a tree differs from what was put there."""

    written: Listing
    """The files that were written or added."""
    gone: list[str]
    folders: dict[str, int]
    """All the folders that the tree has now, with their permissions."""


class Mirror:
    """A slot's tree of files copied from the owner's folder, with a saved record of each."""

    def __init__(self, slot: Path, store: Store) -> None:
        self.tree = slot / "tree"
        self._store = store
        self._file, self._swept = slot / "manifest", slot / "swept"
        self.files: dict[str, tuple[int, int, str, int]] = {}
        """For each file, its stamp in the owner's folder, its stamp here, its entry and mode."""
        self.folders: dict[str, int] = {}
        """The permissions of each folder, as a run starts with them."""
        self._unsettled: set[str] = set()
        """The files that were too new, when they were copied, for their stamps to be trusted."""
        self._terms = (False, 0)
        """Whether the copy is moved, and the store's stamp. If either changes, all is recopied."""
        with suppress(OSError, ValueError, EOFError):
            saved = marshal.loads(self._file.read_bytes())
            self.files, self.folders, is_moved, store_stamp, self._unsettled = saved
            self._terms = (is_moved, store_stamp)

    def match(self, top: Path, found: Survey, *, is_moved: bool) -> None:
        """Makes the tree hold what the survey found in `top`, copying only files that differ."""
        self.tree.mkdir(exist_ok=True)
        if not self._swept.exists():
            self.sweep(self.look(()))
        self._swept.unlink()
        terms = (is_moved, stamp((self._store.folder / "HEAD").stat()))
        for path in self._stale(found) if terms == self._terms else list(self.files):
            remove(self.tree / path)
            del self.files[path]
        self._terms, self._unsettled = terms, set()
        self._match_folders(top, found.folders | {_TOP})
        fresh = [
            path
            for path in sorted(found.files.keys() - self.files.keys())
            if self._add(top, path, is_ignored=path in found.ignored, is_moved=is_moved)
        ]
        self._store_all(fresh)
        self.save()

    def _match_folders(self, top: Path, wanted: set[str]) -> None:
        """Makes the tree have just these folders, with the permissions that they have in `top`."""
        for folder in sorted(self.folders.keys() - wanted, reverse=True):
            remove(self.tree / folder)
            del self.folders[folder]
        for folder, status in statuses(top, sorted(wanted)).items():
            if (mode := status.st_mode & 0o777) != self.folders.get(folder):
                (self.tree / folder).mkdir(parents=True, exist_ok=True)
                (self.tree / folder).chmod(mode | S_IRWXU)
                self.folders[folder] = mode

    def lock_folders(self, earlier: Delta) -> None:
        """Takes from each folder the access that its owner lacks, once the copy has been made.

        `earlier` is the task's work from before, which was applied `with_folders_unlocked`.
        """
        made = {p: mode for p, mode in earlier.permissions.items() if p in earlier.folders}
        modes = made | self.folders
        for path in earlier.modes:
            if path.endswith("/"):
                modes[path] = rebased(modes.get(path, S_IRWXU), *earlier.modes[path])
        for path in sorted((p for p, mode in modes.items() if ~mode & S_IRWXU), reverse=True):
            if (now := permissions_of(self.tree, path)) is not None:
                (self.tree / path).chmod(_with_owners_part(now, modes[path]))

    def _stale(self, found: Survey) -> list[str]:
        """Lists the files that may no longer be as they are in the owner's folder."""
        stamps, ignored, unsettled = found.files, found.ignored, self._unsettled
        return [
            path
            for path, (was, _, entry, _) in self.files.items()
            if stamps.get(path) != was
            or path in unsettled
            or (entry == IGNORED) != (path in ignored)
        ]

    def _add(self, top: Path, path: str, *, is_ignored: bool, is_moved: bool) -> bool:
        """Copies one file into the tree and records it. Returns whether it should now be stored."""
        settled = time.time_ns() - _UNSETTLED_NS
        try:
            status = os.lstat(source := f"{top}/{path}")
            copy_file(source, copy := f"{self.tree}/{path}")
        except (FileNotFoundError, PermissionError):  # It is gone, or the owner cannot read it.
            return False
        if status.st_ctime_ns >= settled:
            self._unsettled.add(path)
        if status.st_size > _LARGEST_REPOINTED and shutil.disk_usage(self.tree).free < _SPARE_BYTES:
            remove(self.tree)  # A full disk would stop the store, and the owner's own work.
            raise RingbackError(f"the disk with {self.tree.parent} has no room for a copy")
        if is_ignored and is_moved:
            repoint(Path(copy), top, self.tree)
        self.files[path] = (
            stamp(status),
            stamp(copied := os.lstat(copy)),
            IGNORED if is_ignored else UNSTORED,
            copied.st_mode,
        )
        return not is_ignored and status.st_size <= LARGEST_STORED

    def is_settled_as(self, top: Path) -> bool:
        """Returns whether the files too new to be judged by their stamps are still as in `top`.

        A task's processes may be running in the tree, so no link is followed.
        """
        files = (path for path in self._unsettled if S_ISREG(self.files[path][3]))
        try:
            return all(read(top / path) == read(self.tree / path) for path in files)
        except (OSError, ToolError):
            return False

    def entry(self, path: str) -> str | None:
        """Returns the store's entry for a file as it was at the start, or None if not stored."""
        entry = self.files.get(path, (0, 0, IGNORED))[2]
        return None if entry in (IGNORED, UNSTORED) else entry

    def is_ignored(self, path: str) -> bool:
        return path in self.files and self.files[path][2] == IGNORED

    def look(self, repositories: Collection[str], *, may_unlock: bool = True) -> Changed:
        """Finds what has changed in the tree, outside these repositories' `.git` folders.

        Unless it `may_unlock` what it cannot read, it passes over that and changes nothing.
        """
        own, files = {f"{each}.git/" for each in repositories}, self.files
        modes: dict[str, int] = {}
        closed: list[str] = []

        def enters(folder: str) -> bool:
            status = os.lstat(path := f"{self.tree}/{folder}")
            modes[folder] = mode = status.st_mode & 0o777
            if not may_unlock:
                return folder not in own
            if folder in own:
                unlock(path, status)
            elif ~mode & _READ_AND_SEARCH and not os.access(path, os.R_OK | os.X_OK):
                # Neither a diff nor an undo could see into it, so this much access always stays.
                modes[folder] |= _READ_AND_SEARCH
                Path(path).chmod(modes[folder])
                if mode == self.folders.get(folder):
                    closed.append(folder)
            return folder not in own

        with suppress(FileNotFoundError):
            enters(_TOP)
        with stamping(self.tree, files) as stamps_of:
            listed = paths_in(self.tree, enters)
            now = stamps_of(listed.files + listed.special)
        differing = (path for path, each in now.items() if files.get(path, _NEW)[1] != each)
        written = statuses(self.tree, sorted(differing))
        for path, status in written.items() if may_unlock else ():
            unlock(self.tree / path, status)
        for folder in reversed(closed):  # The owner's own is like that, so it is no change.
            if not any(path.startswith(folder) for path in written):
                modes[folder] = self.folders[folder]
                (self.tree / folder).chmod(modes[folder])
        folders = {path: mode for path, mode in modes.items() if path not in own}
        return Changed(written, sorted(files.keys() - now.keys()), folders)

    def adopt(self, changed: Changed) -> None:
        """Makes the tree as it is now the starting point, after Ringback has itself changed it."""
        for path in changed.gone:
            del self.files[path]
        for path, status in changed.written.items():
            self.files[path] = (0, stamp(status), UNSTORED, status.st_mode)
        self.folders = {
            path: _with_owners_part(mode, self.folders.get(path, mode))
            for path, mode in changed.folders.items()
        }
        self._store_all(list(changed.written))
        self.save()

    def sweep(self, changed: Changed) -> None:
        """Deletes what a task wrote in the tree, which leaves the rest ready for the next task."""
        for path in sorted((p for p, mode in changed.folders.items() if ~mode & S_IRWXU), key=Path):
            (self.tree / path).chmod(changed.folders[path] | S_IRWXU)
        for path in (*changed.written, *changed.gone):
            self.files.pop(path, None)
        made = changed.folders.keys() - self.folders.keys() - {_TOP}
        for path in (*changed.written, *sorted(made)):
            remove(self.tree / path)
        self.folders = {
            path: mode for path, mode in changed.folders.items() if path in self.folders
        }
        self.save()
        self._swept.touch()

    def save(self) -> None:
        """Writes the record of the tree's files to the slot's manifest, in one rename."""
        draft = self._file.with_suffix(".draft")
        saved = (self.files, self.folders, *self._terms, self._unsettled)
        draft.write_bytes(marshal.dumps(saved, 2))  # Later versions look for repeats, slowly.
        draft.replace(self._file)

    def _store_all(self, paths: list[str]) -> None:
        """Puts these files into the store, and records their entries.

        They are read from the copy, which holds still where the owner's file may not.
        """
        for path, entry in self._store.take(self.tree, paths).items():
            owners, own, _, mode = self.files[path]
            self.files[path] = (owners, own, entry, mode)


def with_folders_unlocked(change: Delta) -> Delta:
    """Returns a change that leaves every folder unlocked, as a copy is while it is being made."""

    def unlocked(path: str, mode: int) -> int:
        return mode | S_IRWXU if path.endswith("/") else mode

    return replace(
        change,
        modes={p: (unlocked(p, old), unlocked(p, new)) for p, (old, new) in change.modes.items()},
        permissions={path: unlocked(path, mode) for path, mode in change.permissions.items()},
    )


def _with_owners_part(mode: int, other: int) -> int:
    """Returns `mode`, with the owner's access as it is in `other`."""
    return mode & ~S_IRWXU | other & S_IRWXU


def repoint(file: Path, old: Path, new: Path) -> None:
    """Rewrites a link, script or environment file that names the folder `old` to name `new`.

    A copy that is not mounted at the owner's path needs that.
    """
    if file.is_symlink():
        if (target := file.readlink()).is_relative_to(old):
            file.unlink()
            file.symlink_to(new / target.relative_to(old))
    elif _HOLDS_PATHS.search(str(file)) and file.is_file() and (text := _text_of(file)):
        named = re.escape(os.fsencode(old)) + rb"(?![\w.-])"
        if (changed := re.sub(named, lambda _: os.fsencode(new), text)) != text:
            mode = file.stat().st_mode
            file.unlink()
            file.write_bytes(_runnable(changed, new))
            file.chmod(mode)


def _runnable(script: bytes, top: Path) -> bytes:
    """Returns a Python script with a shell launcher in place of a `#!` line that has a space.

    Such a line would not run. Any other script is returned unchanged.
    """
    line, _, rest = script.partition(b"\n")
    is_python = re.fullmatch(rb"#!%s/\S*/python[\d.]*" % re.escape(os.fsencode(top)), line)
    if not (is_python and b" " in line):
        return script
    python = os.fsencode(shlex.quote(os.fsdecode(line[2:])))
    return b'#!/bin/sh\n"""exec" %s "$0" "$@"\n"""\n%s' % (python, rest)


def _text_of(file: Path) -> bytes:
    """Returns a small text file's bytes, or nothing for a large or binary file."""
    text = file.read_bytes() if file.stat().st_size <= _LARGEST_REPOINTED else b""
    return b"" if b"\0" in text else text
