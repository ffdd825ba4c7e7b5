"""Reads and writes a repository's files safely, although a task may have left a link or a pipe."""

import os
import stat
from pathlib import Path

LARGEST_FILE = 1 << 20


class Unreadable(Exception):
    """A file cannot be read. The message says why, worded to follow the file's name."""


def read_plain(path: str | Path, largest: int = LARGEST_FILE) -> bytes:
    """Reads an ordinary file. Raises `Unreadable` for a link, a pipe or an oversized file."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError as error:
        raise Unreadable(f"cannot be opened ({error.strerror})") from None
    try:
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            raise Unreadable("is not an ordinary file")
        if status.st_size > largest:
            raise Unreadable(f"is over {largest >> 20} MB")
        with open(descriptor, "rb", closefd=False) as file:
            return file.read(status.st_size)
    finally:
        os.close(descriptor)


def put(path: Path, content: bytes) -> None:
    """Writes a file atomically, creating its folders. An existing file keeps its permissions."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        with draft.open("xb") as file:
            file.write(content)
        if path.exists():
            draft.chmod(stat.S_IMODE(path.stat().st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
