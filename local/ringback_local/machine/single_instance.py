"""Lets only one `serve` or `worker` use a data folder at a time, and stops it on a signal."""

import fcntl
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import create_file

_GLANCE_SECONDS = 0.5  # `is_serving` holds the lock for a moment, which must not stop a start.


class Stopping(threading.Event):
    """An event that is set when the server should stop, whether for good or to restart."""

    is_for_good = False
    """Whether a signal asked for the stop, in which case no restart follows."""

    def for_good(self, *_: object) -> None:
        """Sets the event, and rules out a restart. This is the signal handler."""
        self.is_for_good = True
        self.set()

    def await_signal(self) -> None:
        """Blocks until the event is set, by polling it.

        `wait` would sleep through a signal that the kernel gave to another thread.
        """
        while not self.is_set():
            time.sleep(0.2)


def stop_signal() -> Stopping:
    """Returns an event that SIGINT, SIGTERM and SIGHUP will set, but not SIGHUP under nohup."""
    stopping = Stopping()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) is signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(number, stopping.for_good)
    return stopping


def is_serving(data_dir: Path) -> bool:
    """Returns whether a process, such as `serve` or `worker`, holds this data folder's lock."""
    with _lock_file(data_dir) as lock:
        return not _take(lock, fcntl.LOCK_SH)


@contextmanager
def sole_use_of(data_dir: Path) -> Iterator[None]:
    """Holds the data folder's lock during the block, or raises if another process has it."""
    give_up_at = time.monotonic() + _GLANCE_SECONDS
    with _lock_file(data_dir) as lock:
        while not _take(lock, fcntl.LOCK_EX):
            if time.monotonic() > give_up_at:
                raise RingbackError(f"Ringback is already running on {data_dir}; stop it first")
            time.sleep(0.02)
        yield


def _lock_file(data_dir: Path) -> TextIO:
    """Opens the data folder's lock file, and creates it if need be."""
    create_file(path := data_dir / "serve.lock", "")
    return path.open()


def _take(lock: TextIO, mode: int) -> bool:
    """Tries to lock a file without waiting, and returns whether it did."""
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
