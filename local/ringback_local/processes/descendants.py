"""Ends what a process has started, however that has tried to get away."""

import ctypes
import os
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants() -> None:
    """Goes round again, because one may fork between being listed and being killed."""
    for _ in range(10):
        descendants = psutil.Process().children(recursive=True)
        if not descendants:
            return
        kill_all(descendants)
        psutil.wait_procs(descendants, timeout=0.1)


def kill_all(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):  # psutil refuses a pid that has since been reused.
            process.kill()


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
