"""Makes folders and files that only the owner can open: 0700 and 0600 from their creation."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DIRECTORY_MODE = 0o700
FILE_MODE = 0o600


def make_directory(path: Path) -> Path:
    """Creates a folder and any missing parents, all owner-only, and returns its path."""
    # mkdir(parents=True) would give the parents the default mode.
    if not path.parent.is_dir():
        make_directory(path.parent)
    path.mkdir(DIRECTORY_MODE, exist_ok=True)
    return path


@contextmanager
def locking(folder: Path, *, is_shared: bool = False) -> Iterator[None]:
    """Holds a lock on a folder for the block, first waiting for any process that has it.

    The lock is released even if the process is killed.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def replace_file(path: Path, content: str | bytes) -> None:
    """Writes an owner-only file atomically.

    Readers see the old content or the new, never a part.
    """
    path = path.resolve()  # Dotfile managers link the file; keep the link.
    make_directory(path.parent)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        _write(descriptor, content)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def create_file(path: Path, content: str | bytes) -> bool:
    """Creates an owner-only file. Returns False, and changes nothing, if it already exists."""
    make_directory(path.parent)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, FILE_MODE)
    except FileExistsError:
        return False
    _write(descriptor, content)
    return True


def _write(descriptor: int, content: str | bytes) -> None:
    """Writes the content to an open file, syncs it to disk, and closes the file."""
    with os.fdopen(descriptor, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(descriptor)
