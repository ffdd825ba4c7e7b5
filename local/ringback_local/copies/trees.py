"""Walks, copies and removes trees of files that a task may have left in any state."""

import ctypes
import os
import shutil
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

Listing = dict[str, os.stat_result]
"""By path from the top. A folder's ends with a slash."""

_MOST_COPIED_AT_ONCE = 1 << 30


def walk(top: Path, enters: Callable[[str], bool] = lambda _: True, start: str = "") -> Listing:
    """Follows no link, and passes over what vanishes or cannot be read."""
    found: Listing = {}
    folders = [start]
    while folders:
        folder = folders.pop()
        with suppress(OSError):
            handle = os.open(f"{top}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
            try:
                for entry in os.scandir(handle):
                    path = folder + entry.name
                    try:
                        status = entry.stat(follow_symlinks=False)
                    except OSError:
                        continue
                    if not stat.S_ISDIR(status.st_mode):
                        found[path] = status
                    elif enters(path := f"{path}/"):
                        found[path] = status
                        folders.append(path)
            finally:
                os.close(handle)
    return found


def stamp(status: os.stat_result) -> int:
    """Changes whenever the file does. Unlike its time of modification, no program can set it."""
    return hash((status.st_ino, status.st_ctime_ns, status.st_size))


def copy_file(source: str, target: str) -> None:
    """Keeps its time, by which build tools and git judge it, and shares its blocks if it can."""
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
            except OSError:  # Such as between two kinds of file system.
                shutil.copyfileobj(old, new)
            os.fchmod(new.fileno(), status.st_mode & 0o777 | stat.S_IRUSR)
            os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def unlock(path: str | Path, status: os.stat_result) -> bool:
    """Gives back what a task may have taken away from Ringback. True if it had."""
    needed = stat.S_IRWXU if stat.S_ISDIR(status.st_mode) else stat.S_IRUSR
    if stat.S_ISLNK(status.st_mode) or status.st_mode & needed == needed:
        return False
    Path(path).chmod(stat.S_IMODE(status.st_mode) | needed)
    return True


def walk_own(top: Path, enters: Callable[[str], bool] = lambda _: True) -> Listing:
    """For a tree of Ringback's, in which nothing may be passed over."""

    def unlocking(folder: str) -> bool:
        unlock(path := f"{top}/{folder}", os.lstat(path))
        return enters(folder)

    with suppress(FileNotFoundError):
        unlock(top, top.lstat())
    return walk(top, unlocking)


def remove(path: Path) -> None:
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
    return sum(each.st_blocks for each in walk(top).values()) * 512
