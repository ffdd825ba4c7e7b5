"""Manages slots, the numbered folders in which a project's copies are kept for reuse.

Each serves one run at a time, across all processes.
"""

import fcntl
import itertools
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from ringback_local.copies.trees import remove
from ringback_runtime.settings.private_files import make_directory

RUN = "run.json"
"""The file that marks a slot whose copy holds changes that are not yet in its task's ledger."""


def slots_in(project: Path) -> list[Path]:
    """Lists the slots in a project's folder of copies."""
    return [each for each in project.glob("*") if each.name.isdigit()]


@contextmanager
def if_free(slot: Path) -> Iterator[bool]:
    """Locks a slot for the block if it is free, and yields whether it was. A kill unlocks it."""
    handle = os.open(make_directory(slot), os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield False
        else:
            yield True
    finally:
        os.close(handle)


def take_slot(project: Path, stack: ExitStack) -> Path:
    """Locks the first slot that is free and has no unread changes, until `stack` closes.

    A new slot is made if there is none.
    """
    for number in itertools.count():
        with ExitStack() as attempt:
            slot = project / str(number)
            if attempt.enter_context(if_free(slot)) and not (slot / RUN).exists():
                stack.push(attempt.pop_all())
                return slot
    raise AssertionError


@cache
def abilities(copies: Path, search_path: str) -> tuple[str | None, bool]:
    """Tests what can be mounted on this machine.

    Returns the path of bubblewrap, or None if it cannot mount a copy, and whether overlays work.
    """
    if sys.platform != "linux" or not (program := shutil.which("bwrap", path=search_path)):
        return None, False
    folder = Path(mkdtemp(dir=make_directory(copies)))
    lower, upper, work = (str(make_directory(folder / name)) for name in "abc")

    def works(*mounts: str) -> bool:
        words = [program, "--unshare-user", "--dev-bind", "/", "/", *mounts, "/bin/sh", "-c", ":"]
        return subprocess.run(words, capture_output=True, env={}).returncode == 0

    try:
        if works("--overlay-src", lower, "--overlay", upper, work, lower):
            return program, True
        if works():
            return program, False
        return None, False
    finally:
        remove(folder)
