"""Kills the processes that a process has started, even those that have detached from it."""

import ctypes
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Makes this process the parent of any descendant whose own parent dies, on Linux only."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants() -> None:
    """Kills every descendant of this process.

    It repeats, because one may fork between being listed and being killed.
    """
    for _ in range(10):
        descendants = psutil.Process().children(recursive=True)
        if not descendants:
            return
        kill_all(descendants)
        psutil.wait_procs(descendants, timeout=0.1)


def kill_all(processes: Iterable[psutil.Process]) -> None:
    """Kills each of these processes, and ignores any that has gone or cannot be killed."""
    for process in processes:
        with suppress(psutil.Error):  # psutil refuses a pid that has since been reused.
            process.kill()


def kill_group(leader: int) -> None:
    """Kills the process group with this leader, if it is still there."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
