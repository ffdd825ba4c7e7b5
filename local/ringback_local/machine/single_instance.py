"""What `serve` and `worker` share: one of them at a time, until a signal stops it."""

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
    is_for_good = False
    """A signal asked for it, which outranks a restart."""

    def for_good(self, *_: object) -> None:
        self.is_for_good = True
        self.set()

    def await_signal(self) -> None:
        """`wait` would sleep through one that the kernel gave to another thread."""
        while not self.is_set():
            time.sleep(0.2)


def stop_signal() -> Stopping:
    stopping = Stopping()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # nohup
            signal.signal(number, stopping.for_good)
    return stopping


def is_serving(data_dir: Path) -> bool:
    with _lock_file(data_dir) as lock:
        return not _take(lock, fcntl.LOCK_SH)


@contextmanager
def sole_use_of(data_dir: Path) -> Iterator[None]:
    give_up_at = time.monotonic() + _GLANCE_SECONDS
    with _lock_file(data_dir) as lock:
        while not _take(lock, fcntl.LOCK_EX):
            if time.monotonic() > give_up_at:
                raise RingbackError(f"Ringback is already running on {data_dir}; stop it first")
            time.sleep(0.02)
        yield


def _lock_file(data_dir: Path) -> TextIO:
    create_file(path := data_dir / "serve.lock", "")
    return path.open()


def _take(lock: TextIO, mode: int) -> bool:
    try:
        fcntl.flock(lock, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
