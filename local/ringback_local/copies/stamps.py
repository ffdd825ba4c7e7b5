"""Sums up what `stat` says of a file in one number, its stamp, by which a change is noticed.

It is also the program that `stamping` runs, so it imports only what Python starts with.
"""

import posix
import sys

MISSING = 0
"""The value used as the stamp of a file that is gone or out of reach."""
BATCH = 200
WIDTH = 8
"""The bytes in a stamp."""


def stamp(status: posix.stat_result) -> int:
    """Returns a number that changes whenever the file does.

    Unlike the file's time of modification, no program can set it.
    """
    return hash((status.st_ino, status.st_ctime_ns, status.st_size))


def stamp_at(folder: int | None, path: str | bytes) -> int:
    """Gives the stamp of a path, in an open folder or from /. A link has a stamp of its own."""
    try:
        return stamp(posix.lstat(path, dir_fd=folder))
    except OSError:
        return MISSING


def main() -> None:
    """Writes the stamp of each path that it is given, in order, a batch at a time."""
    folder, paths = int(sys.argv[1]), sys.stdin.buffer.read().split(b"\0")
    for start in range(0, len(paths), BATCH):
        stamps = [stamp_at(folder, path) for path in paths[start : start + BATCH]]
        packed = [each.to_bytes(WIDTH, sys.byteorder, signed=True) for each in stamps]
        sys.stdout.buffer.write(b"".join(packed))
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
