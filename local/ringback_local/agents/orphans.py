"""Finds and kills a run's leftover processes by a mark in their environment.

A driver normally adopts its run's orphans and ends them. If it is itself killed, they pass to init,
and only the mark shows whose they are.
"""

import os
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ringback_local.machine.environment import AGENT_MARK
from ringback_local.path_names import name_for
from ringback_local.processes.descendants import kill_all

_CLEARING_UP_SECONDS = 3
_MOST_ROUNDS = 10


@contextmanager
def marking(data_dir: Path) -> Iterator[dict[str, str]]:
    """Yields the variables that mark one run's processes, and kills those processes on exit."""
    mark = f"{name_for(data_dir)}-{os.getpid()}-{secrets.token_hex(4)}"
    try:
        yield {AGENT_MARK: mark}
    finally:
        end_marked({AGENT_MARK: mark})


def end_marked(environment: Mapping[str, str]) -> None:
    """Kills every process that has the same run's mark as this environment."""
    if "-" in (mark := environment.get(AGENT_MARK, "")):  # A bare mark names no run.
        _kill_marked(lambda found: found == mark)


def end_orphans(data_dir: Path) -> None:
    """Kills the processes of this installation's runs whose worker has died."""
    ours = name_for(data_dir)

    def is_orphan(mark: str) -> bool:
        match mark.split("-"):
            case [name, worker, _] if name == ours and worker.isdecimal():
                return not psutil.pid_exists(int(worker))
        return False

    # A driver may still be saving its session.
    psutil.wait_procs(_marked(is_orphan), _CLEARING_UP_SECONDS)
    _kill_marked(is_orphan)


def _kill_marked(is_wanted: Callable[[str], bool]) -> None:
    """Kills every process whose mark satisfies `is_wanted`.

    It repeats, because a process may fork between being listed and being killed.
    """
    for _ in range(_MOST_ROUNDS):
        if not (found := _marked(is_wanted)):
            return
        kill_all(found)


def _marked(is_wanted: Callable[[str], bool]) -> list[psutil.Process]:
    """Lists the other processes whose mark satisfies `is_wanted`."""
    found = []
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(psutil.Error, OSError):  # Another user's, or gone.
            if sys.platform == "linux" and not _mentions_mark(pid):
                continue
            if is_wanted((process := psutil.Process(pid)).environ().get(AGENT_MARK, "")):
                found.append(process)
    return found


def _mentions_mark(pid: int) -> bool:
    """Returns whether a process may be marked, ten times as fast as psutil can. Each run asks."""
    with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:  # noqa: PTH123
        return AGENT_MARK.encode() in file.read()
