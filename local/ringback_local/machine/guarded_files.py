"""Opens files outside the sandbox, for paths that were resolved before the policy rated them.

Any link met here was therefore put there since. So a path is walked one step at a time, no link
is followed, and nothing is opened but an ordinary file with one name.
"""

import os
import secrets
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LARGEST_FILE = 10 << 20

# O_PATH, on Linux, passes through a folder that may be entered but not listed.
_STEP = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class ToolError(Exception):
    """The model is told, and carries on."""


@contextmanager
def folder_at(path: Path, *, makes: bool = False) -> Iterator[int]:
    with ExitStack() as opened:
        opened.callback(os.close, folder := os.open("/", _STEP))
        for step in path.parts[1:]:
            if makes and not _status_of(folder, step):
                os.mkdir(step, dir_fd=folder)
            opened.callback(os.close, folder := os.open(step, _STEP, dir_fd=folder))
        yield folder


def read(path: Path) -> bytes:
    with folder_at(path.parent) as folder:
        return read_in(folder, path.name)[0]


def read_in(folder: int, name: str) -> tuple[bytes, os.stat_result]:
    # Merely opening a device can act on it, so it is looked at before as well as after.
    _require_ordinary(os.stat(name, dir_fd=folder, follow_symlinks=False))
    with os.fdopen(os.open(name, _READ, dir_fd=folder), "rb") as file:
        _require_ordinary(status := os.fstat(file.fileno()))
        content = b"" if status.st_size > LARGEST_FILE else file.read(LARGEST_FILE + 1) or b""
    if max(status.st_size, len(content)) > LARGEST_FILE:
        raise ToolError(f"It is over {LARGEST_FILE >> 20} MB. Use a command.")
    return content, status


def create(path: Path, content: bytes) -> None:
    """An empty file may be filled too, since it has no text to replace."""
    with folder_at(path.parent, makes=True) as folder:
        status = None
        if _status_of(folder, path.name):
            was, status = read_in(folder, path.name)
            if was:
                raise ToolError("It already exists. Give `old` to change it.")
        _put(folder, path.name, content, status)


def rewrite(path: Path, change: Callable[[bytes], bytes]) -> None:
    with folder_at(path.parent) as folder:
        content, status = read_in(folder, path.name)
        _put(folder, path.name, change(content), status)


def write(path: Path, content: bytes, *, like: Path) -> None:
    """Makes or replaces it, with the owner and permissions of `like` if that exists."""
    status = None
    with suppress(FileNotFoundError), folder_at(like.parent) as folder:
        status = _status_of(folder, like.name)
    with folder_at(path.parent, makes=True) as folder:
        for each in filter(None, (status, _status_of(folder, path.name))):
            _require_ordinary(each)
        _put(folder, path.name, content, status)


def remove(path: Path) -> None:
    with suppress(FileNotFoundError), folder_at(path.parent) as folder:
        os.unlink(path.name, dir_fd=folder)


def _put(folder: int, name: str, content: bytes, like: os.stat_result | None) -> None:
    """A rename leaves no half-written file, and never writes through what is at the name."""
    if like and not like.st_mode & stat.S_IWUSR:
        raise ToolError("It is read-only.")
    draft = f".ringback-{secrets.token_hex(8)}"
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        with os.fdopen(
            os.open(draft, flags, 0o600 if like else 0o666, dir_fd=folder), "wb"
        ) as file:
            file.write(content)
            if like:
                with suppress(PermissionError):
                    os.fchown(file.fileno(), like.st_uid, like.st_gid)
                os.fchmod(file.fileno(), like.st_mode & 0o777)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)


def _status_of(folder: int, name: str) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    return None


def _require_ordinary(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError("It is a folder.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError("It is not an ordinary file.")
    if status.st_nlink > 1:
        raise ToolError("It has a second name (a hard link), which the policy cannot judge.")
