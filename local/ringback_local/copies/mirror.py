"""Keeps a tree the same as the owner's folder, and finds what a task has changed in it.

Both go by what `stat` says, so only files that differ are ever read.
"""

import marshal
import os
import re
import shlex
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ringback_local.changes.store import Store
from ringback_local.copies.survey import Survey
from ringback_local.copies.trees import Listing, copy_file, remove, stamp, unlock, walk_own
from ringback_runtime.errors import RingbackError

LARGEST_STORED = 50 << 20
IGNORED, UNSTORED = "ignored", "unstored"
"""In place of an entry. A large file is stored only once a task has changed it."""

Changed = tuple[list[str], list[str]]
"""The files that were written or added, and those that are gone."""

_NEW = (0, None)
_SPARE_BYTES = 200 << 20
_UNSETTLED_NS = 2 * 10**9  # A file as new as this could change again and keep its stamp.
_HOLDS_PATHS = re.compile(
    r"(?:^|/)(?:(?:\.?bin|hooks)/[^/]*|[^/]*\.(?:pth|egg-link)|__editable__[^/]*|pyvenv\.cfg|\.modules\.yaml)$"
)
_LARGEST_REPOINTED = 1 << 20


class Mirror:
    def __init__(self, slot: Path, store: Store) -> None:
        self.tree = slot / "tree"
        self._store = store
        self._file, self._swept = slot / "manifest", slot / "swept"
        self.files: dict[str, tuple[int, int, str]] = {}
        """For each file, its stamp in the owner's folder, its stamp here, and its entry."""
        self.folders: set[str] = set()
        self._taken_at, self._is_moved, self._store_stamp = 0, False, 0
        with suppress(OSError, ValueError, EOFError):
            saved = marshal.loads(self._file.read_bytes())
            self.files, self.folders, self._taken_at, self._is_moved, self._store_stamp = saved

    def match(self, top: Path, found: Survey, *, is_moved: bool) -> None:
        """Makes the tree hold what the survey found."""
        self.tree.mkdir(exist_ok=True)
        if not self._swept.exists():
            self.sweep(self.look(()))
        self._swept.unlink()
        # Nothing here can be trusted if the mode has changed, or the store has been made again.
        terms = (is_moved, stamp((self._store.folder / "HEAD").stat()))
        is_current = terms == (self._is_moved, self._store_stamp)
        settled = self._taken_at - _UNSETTLED_NS if is_current else 0
        self._taken_at, (self._is_moved, self._store_stamp) = time.time_ns(), terms
        wanted, ignored = found.files, found.ignored
        for path, (was, _, entry) in list(self.files.items()):
            status = wanted.get(path)
            is_same = status and stamp(status) == was and status.st_ctime_ns < settled
            if not is_same or (entry == IGNORED) != (path in ignored):
                remove(self.tree / path)
                del self.files[path]
        for folder in sorted(self.folders - wanted.keys(), reverse=True):
            remove(self.tree / folder)
        self.folders &= wanted.keys()
        fresh = []
        for path in sorted(wanted.keys() - self.files.keys() - self.folders):
            if path.endswith("/"):
                (self.tree / path).mkdir(parents=True, exist_ok=True)
                self.folders.add(path)
            elif self.add(top, path, wanted[path], is_ignored=path in ignored):
                fresh.append(path)
        self._store_all(fresh)
        self.save()

    def add(self, top: Path, path: str, status: os.stat_result, *, is_ignored: bool) -> bool:
        """Copies one file. True if it has yet to be stored."""
        try:
            copy_file(f"{top}/{path}", copy := f"{self.tree}/{path}")
        except (FileNotFoundError, PermissionError):  # It is gone, or the owner cannot read it.
            return False
        if status.st_size > _LARGEST_REPOINTED and shutil.disk_usage(self.tree).free < _SPARE_BYTES:
            remove(self.tree)  # A full disk would stop the store, and the owner's own work.
            raise RingbackError(f"the disk with {self.tree.parent} has no room for a copy")
        if is_ignored and self._is_moved:
            repoint(Path(copy), top, self.tree)
        self.files[path] = (
            stamp(status),
            stamp(os.lstat(copy)),
            IGNORED if is_ignored else UNSTORED,
        )
        return not is_ignored and status.st_size <= LARGEST_STORED

    def entry(self, path: str) -> str | None:
        """What the file held at the start, if that is stored."""
        entry = self.files.get(path, (0, 0, IGNORED))[2]
        return None if entry in (IGNORED, UNSTORED) else entry

    def is_ignored(self, path: str) -> bool:
        return path in self.files and self.files[path][2] == IGNORED

    def look(self, repositories: Collection[str]) -> Listing:
        """The tree as it is now, without these repositories' own folders."""
        own = {f"{each}.git/" for each in repositories}
        return walk_own(self.tree, lambda folder: folder not in own)

    def changed(self, now: Listing) -> Changed:
        files = self.files
        written = [
            path
            for path, status in now.items()
            if files.get(path, _NEW)[1] != stamp(status) and path[-1] != "/"
        ]
        for path in written:
            unlock(self.tree / path, now[path])
        return written, sorted(files.keys() - now.keys())

    def adopt(self, now: Listing) -> None:
        """Takes the tree as it is for the starting point, after Ringback has itself changed it."""
        written, gone = self.changed(now)
        for path in gone:
            del self.files[path]
        self.files |= {path: (0, stamp(now[path]), UNSTORED) for path in written}
        self.folders = {path for path in now if path.endswith("/")}
        self._store_all(written)
        self.save()

    def sweep(self, now: Listing, changed: Changed | None = None) -> None:
        """Removes all that a task did, which leaves the rest ready for the next."""
        written, gone = changed or self.changed(now)
        folders = {path for path in now if path.endswith("/")}
        for path in (*written, *gone):
            self.files.pop(path, None)
        for path in (*written, *sorted(folders - self.folders)):
            remove(self.tree / path)
        self.folders &= folders
        self.save()
        self._swept.touch()

    def save(self) -> None:
        draft = self._file.with_suffix(".draft")
        terms = (self._taken_at, self._is_moved, self._store_stamp)
        draft.write_bytes(marshal.dumps((self.files, self.folders, *terms)))
        draft.replace(self._file)

    def _store_all(self, paths: list[str]) -> None:
        """From the copy, which holds still where the owner's file may not."""
        for path, entry in self._store.take(self.tree, paths).items():
            self.files[path] = (*self.files[path][:2], entry)


def repoint(file: Path, old: Path, new: Path) -> None:
    """Makes a link or a script that names the owner's folder name a moved copy instead."""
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
    """A `#!` line cannot hold a space, so such a Python script starts as a shell's does."""
    line, _, rest = script.partition(b"\n")
    is_python = re.fullmatch(rb"#!%s/\S*/python[\d.]*" % re.escape(os.fsencode(top)), line)
    if not (is_python and b" " in line):
        return script
    python = os.fsencode(shlex.quote(os.fsdecode(line[2:])))
    return b'#!/bin/sh\n"""exec" %s "$0" "$@"\n"""\n%s' % (python, rest)


def _text_of(file: Path) -> bytes:
    text = file.read_bytes() if file.stat().st_size <= _LARGEST_REPOINTED else b""
    return b"" if b"\0" in text else text
