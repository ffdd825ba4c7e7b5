"""A small disk that only the run's own processes can see, and so may be filled."""

import errno
import os
import sqlite3
from contextlib import closing, contextmanager, suppress

SIZE = 96 << 20


def with_own_disk(folder):
    """Goes before a command, which then finds the disk at this folder, and no other's process."""
    mounts = ["--dev-bind", "/", "/", "--size", str(SIZE), "--tmpfs", str(folder)]
    user = ["--unshare-user", "--uid", str(os.getuid() or 1000)]  # Root could not nest a sandbox.
    return ["bwrap", "--die-with-parent", *user, *mounts, "--unshare-pid", "--proc", "/proc"]


@contextmanager
def filled(folder):
    status = os.statvfs(folder)
    assert folder.is_mount(), f"{folder} is on a shared disk"
    assert status.f_blocks * status.f_frsize == SIZE, f"{folder} is not the run's own disk"
    for database in folder.glob("*/ringback.db"):  # Or commits would reuse its log's old space.
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(database, 1)) as opened:
            opened.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    try:
        with (ballast := folder / "ballast").open("wb", buffering=0) as file:
            _write_until_full(file)
        yield
    finally:
        ballast.unlink()


def _write_until_full(file):
    try:
        while True:
            file.write(bytes(1 << 20))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
