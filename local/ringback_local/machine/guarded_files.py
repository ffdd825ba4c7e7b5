"""Reads and writes files outside the sandbox, following no link and opening only ordinary files.

Each path was resolved before the policy rated it, so any link met here was put there since. A path
is therefore walked one step at a time, and a file with a second name is refused.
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
    """A tool call's failure, which is reported to the model so that it can carry on."""


@contextmanager
def folder_at(path: Path, *, makes: bool = False) -> Iterator[int]:
    """Opens a folder without following any link, and yields its file descriptor.

    With `makes`, missing folders are created on the way.
    """
    with ExitStack() as opened:
        folder = os.open("/", _STEP)
        opened.callback(os.close, folder)
        for step in path.parts[1:]:
            if makes and not _status_of(folder, step):
                os.mkdir(step, dir_fd=folder)
            folder = os.open(step, _STEP, dir_fd=folder)
            opened.callback(os.close, folder)
        yield folder


def read(path: Path) -> bytes:
    """Returns the content of an ordinary file, following no link on the way to it."""
    with folder_at(path.parent) as folder:
        return read_in(folder, path.name)[0]


def read_in(folder: int, name: str) -> tuple[bytes, os.stat_result]:
    """Returns the content and status of an ordinary file in an open folder, if not too large."""
    # Merely opening a device can act on it, so it is looked at before as well as after.
    _require_ordinary(os.stat(name, dir_fd=folder, follow_symlinks=False))
    with os.fdopen(os.open(name, _READ, dir_fd=folder), "rb") as file:
        _require_ordinary(status := os.fstat(file.fileno()))
        content = b""
        if status.st_size <= LARGEST_FILE:
            content = file.read(LARGEST_FILE + 1) or b""
    if max(status.st_size, len(content)) > LARGEST_FILE:
        raise ToolError(f"It is over {LARGEST_FILE >> 20} MB. Use a command.")
    return content, status


def create(path: Path, content: bytes) -> None:
    """Creates a file and its folders, raising ToolError if it already has content.

    An empty file may be filled, since it has no text for an edit to replace.
    """
    with folder_at(path.parent, makes=True) as folder:
        status = None
        if _status_of(folder, path.name):
            was, status = read_in(folder, path.name)
            if was:
                raise ToolError("It already exists. Give `old` to change it.")
        _put(folder, path.name, content, status)


def rewrite(path: Path, change: Callable[[bytes], bytes]) -> None:
    """Replaces a file's content with `change(content)`, keeping its owner and permissions."""
    with folder_at(path.parent) as folder:
        content, status = read_in(folder, path.name)
        _put(folder, path.name, change(content), status)


def write(path: Path, content: bytes, *, like: Path) -> None:
    """Creates or replaces a file, with the owner and permissions of `like` if that exists."""
    status = None
    with suppress(FileNotFoundError), folder_at(like.parent) as folder:
        status = _status_of(folder, like.name)
    with folder_at(path.parent, makes=True) as folder:
        for each in filter(None, (status, _status_of(folder, path.name))):
            _require_ordinary(each)
        _put(folder, path.name, content, status)


def remove(path: Path) -> None:
    """Deletes a file if it exists, following no link on the way to it."""
    with suppress(FileNotFoundError), folder_at(path.parent) as folder:
        os.unlink(path.name, dir_fd=folder)


def _put(folder: int, name: str, content: bytes, like: os.stat_result | None) -> None:
    """Writes a temporary file with the owner and mode of `like`, and renames it to `name`.

    A rename leaves no half-written file, and never writes through a link at that name.
    """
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
    """Returns the status of an entry in an open folder, or None. A link is not followed."""
    with suppress(FileNotFoundError):
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    return None


def _require_ordinary(status: os.stat_result) -> None:
    """Raises ToolError unless the status is that of a regular file with no hard link."""
    if stat.S_ISDIR(status.st_mode):
        raise ToolError("It is a folder.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError("It is not an ordinary file.")
    if status.st_nlink > 1:
        raise ToolError("It has a second name (a hard link), which the policy cannot judge.")
