"""Walks, copies and removes trees of files that a task may have left in any state."""

import ctypes
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

Listing = dict[str, os.stat_result]
"""Maps each path from the top of a tree to its `stat`. A folder's path ends with a slash."""
Enters = Callable[[str], bool]
"""Says whether a folder is to be listed, with all that it holds."""

_MOST_COPIED_AT_ONCE = 1 << 30


@dataclass
class Paths:
    """What a tree holds, by path from its top."""

    folders: set[str] = field(default_factory=set)
    """The folders, each ending with a slash."""
    files: list[str] = field(default_factory=list)
    """The regular files and links."""
    special: list[str] = field(default_factory=list)
    """Pipes, sockets and devices, which cannot be copied."""


def paths_in(top: Path, enters: Enters = lambda _: True, start: str = "") -> Paths:
    """Lists a tree without a `stat` for each file.

    It follows no link, and passes over what vanishes or cannot be read.
    """
    found = Paths()
    folders = [start]
    while folders:
        folder = folders.pop()
        with suppress(OSError), os.scandir(f"{top}/{folder}") as entries:
            for entry in entries:
                path = folder + entry.name
                if entry.is_file(follow_symlinks=False) or entry.is_symlink():
                    found.files.append(path)
                elif not entry.is_dir(follow_symlinks=False):
                    found.special.append(path)
                elif enters(path := f"{path}/"):
                    found.folders.add(path)
                    folders.append(path)
    return found


def statuses(top: Path, paths: Iterable[str]) -> Listing:
    """Gives what `stat` says of each path, less any that are gone or out of reach."""
    found: Listing = {}
    for path in paths:
        with suppress(OSError):
            found[path] = os.lstat(f"{top}/{path.removesuffix('/')}")
    return found


def walk(top: Path, enters: Enters = lambda _: True, start: str = "") -> Listing:
    """Lists a tree as `paths_in` does, with what `stat` says. A folder comes before its files."""
    found = paths_in(top, enters, start)
    return statuses(top, (*sorted(found.folders), *found.files, *found.special))


def copy_file(source: str, target: str) -> None:
    """Copies a file or a link, sharing its blocks on disk if it can.

    A file keeps its time of modification, by which build tools and git judge it.
    """
    if stat.S_ISLNK(os.lstat(source).st_mode):
        os.symlink(os.readlink(source), target)  # noqa: PTH115, PTH211 - once for every file
    elif sys.platform == "darwin":
        if ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0):
            shutil.copy2(source, target)
    else:
        with open(source, "rb", 0) as old, open(target, "xb", 0) as new:  # noqa: PTH123
            status = os.fstat(old.fileno())
            try:
                while os.copy_file_range(old.fileno(), new.fileno(), _MOST_COPIED_AT_ONCE):
                    pass
            except (OSError, AttributeError):
                # It fails between two kinds of file system, and conda's Pythons lack it.
                shutil.copyfileobj(old, new)
            os.fchmod(new.fileno(), status.st_mode & 0o777 | stat.S_IRUSR)
            os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def unlock(path: str | Path, status: os.stat_result) -> bool:
    """Restores any permission that Ringback needs to read a file or empty a folder.

    A task may have taken it away. Returns whether anything was changed.
    """
    needed = stat.S_IRWXU if stat.S_ISDIR(status.st_mode) else stat.S_IRUSR
    if stat.S_ISLNK(status.st_mode) or status.st_mode & needed == needed:
        return False
    Path(path).chmod(stat.S_IMODE(status.st_mode) | needed)
    return True


def walk_own(top: Path, enters: Enters = lambda _: True) -> Listing:
    """Lists a tree of Ringback's as `walk` does, unlocking folders so that none is missed."""

    def unlock_and_ask(folder: str) -> bool:
        unlock(path := f"{top}/{folder}", os.lstat(path))
        return enters(folder)

    with suppress(FileNotFoundError):
        unlock(top, top.lstat())
    return walk(top, unlock_and_ask)


def remove(path: Path) -> None:
    """Deletes a file, link or whole folder if it exists, even one that a task made read-only."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        walk_own(path)
        shutil.rmtree(path)


def make_way(top: Path, folder: str) -> Path:
    """Makes a real folder at this path, in place of any file or link on the way to it."""
    for part in Path(folder).parts:
        if (top := top / part).is_symlink() or not top.is_dir():
            remove(top)
            top.mkdir()
    return top


def size_of(top: Path) -> int:
    """Returns the bytes of disk that a folder's contents use."""
    return sum(each.st_blocks for each in walk(top).values()) * 512


def digest_of(top: Path, without: Iterable[str] = ()) -> str:
    """Returns a hash of the names, permissions and contents in a tree that no task can write.

    Each text in `without` is left out, wherever it is found.
    """
    digest, ignored = hashlib.sha256(), [*map(os.fsencode, without)]
    for path, status in sorted(walk(top).items()):
        content = (top / path).read_bytes() if stat.S_ISREG(status.st_mode) else b""
        if stat.S_ISLNK(status.st_mode):
            content = os.fsencode((top / path).readlink())
        entry = b"%o %b\0%b" % (status.st_mode, os.fsencode(path), content)
        for each in ignored:
            entry = entry.replace(each, b"")
        digest.update(b"%d %b" % (len(entry), entry))
    return digest.hexdigest()
