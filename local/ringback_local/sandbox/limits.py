"""Kills a sandbox's commands when together they use too much memory, processes or disk."""

import asyncio
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from ringback_local.processes.descendants import kill_group

_LOOK_SECONDS = 0.5
_SPARE_BYTES = 1 << 30
_NOTICED_BYTES = 4 << 20
_DISK_FULL = (
    "Ringback killed a command, because it was filling the disk. Delete what it wrote before going"
    " on."
)


class _Disk:
    """Follows one disk's free space, to find the commands that are using the last of it.

    A gigabyte is kept spare, or half of what was free at first if that is less.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._free = folder, shutil.disk_usage(folder).free
        self._spare = min(_SPARE_BYTES, self._free // 2)
        self._written: Counter[int] = Counter()

    def fillers(self, written: Counter[int]) -> list[int]:
        """Returns the process groups to kill, given how much each has written in all.

        None is blamed for what the owner's own programs write, nor on a disk that has steadied.
        """
        free = shutil.disk_usage(self._folder).free
        if 0 < (fall := self._free - free) < _NOTICED_BYTES:
            return []
        lately = written - self._written if psutil.LINUX else written
        self._free, self._written = free, written
        if fall <= 0 or free - fall >= self._spare:  # There is room until the next look.
            return []
        if not psutil.LINUX:  # Only Linux counts what a process writes.
            return list(lately)
        if lately.total() * 4 < fall:
            return []
        return [group for group, amount in lately.items() if amount * 4 * len(lately) >= fall]


class Watchdog:
    """Polls a sandbox's processes, and kills the largest commands when a limit is passed."""

    def __init__(self, memory_bytes: int, processes: int) -> None:
        self._memory_bytes, self._processes = memory_bytes, processes
        self._kills: list[str] = []
        self._disks: list[_Disk] = []

    def watch(self, sandbox: int, writable: Iterable[Path]) -> None:
        """Starts watching the descendants of this pid, and the disks of these folders."""
        disks = {each.stat().st_dev: each for each in writable if each.is_dir()}
        self._disks = list(map(_Disk, disks.values()))
        self._watching = asyncio.create_task(self._watch(psutil.Process(sandbox)))

    def take(self) -> list[str]:
        """Returns a sentence for each limit that has caused a kill since the last call."""
        kills, self._kills = self._kills, []
        return list(dict.fromkeys(kills))

    async def _watch(self, sandbox: psutil.Process) -> None:
        with suppress(psutil.Error):
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                await asyncio.to_thread(self._look, sandbox)

    def _look(self, sandbox: psutil.Process) -> None:
        """Enforces every limit on the commands that are now in the sandbox."""
        everyone = sandbox.children(recursive=True)
        commands = everyone[1:] if psutil.LINUX else everyone  # Not bubblewrap's first process.
        self.enforce(commands)
        written = _by_group(commands, _bytes_written)
        for disk in self._disks:
            with suppress(OSError):
                for group in disk.fillers(written):
                    self._kills.append(_DISK_FULL)
                    kill_group(group)

    def enforce(self, commands: list[psutil.Process]) -> None:
        """Measures these processes' threads and memory once, and enforces both limits."""
        self._trim(
            _by_group(commands, psutil.Process.num_threads),
            self._processes,
            f"over {self._processes} processes and threads (task_process_limit)",
        )
        # Counting shared pages once is slow, so that is done only when it matters.
        if _by_group(commands, lambda each: each.memory_info().rss).total() > self._memory_bytes:
            self._trim(
                _by_group(commands, _own_memory),
                self._memory_bytes,
                f"over {self._memory_bytes / 2**30:.1f} GB of memory (task_memory_gb)",
            )

    def _trim(self, held: Counter[int], limit: int, what: str) -> None:
        """Kills process groups if their total is over `limit`, until it is three quarters of that.

        The largest go first, so that a modest server outlives a runaway test.
        """
        if (total := held.total()) > limit:
            self._kills.append(f"Ringback killed a command, because the task had {what}.")
            for group, amount in held.most_common():
                kill_group(group)
                if (total := total - amount) <= limit * 3 // 4:
                    return


def _by_group(
    processes: list[psutil.Process], measure: Callable[[psutil.Process], int]
) -> Counter[int]:
    """Sums `measure` over the processes of each process group, except the driver's own."""
    held: Counter[int] = Counter()
    for process in processes:
        with suppress(psutil.Error, OSError):
            held[os.getpgid(process.pid)] += measure(process)
    del held[os.getpgrp()]
    return held


def _bytes_written(process: psutil.Process) -> int:
    """Returns what a process and its ended children have written, or 0 where that is unknown."""
    with suppress(AttributeError):
        counts = process.io_counters()
        return int(max(counts.write_chars, counts.write_bytes))
    return 0


def _own_memory(process: psutil.Process) -> int:
    """Returns a process's memory in bytes, with shared pages divided up where that is known."""
    with suppress(psutil.AccessDenied, AttributeError):
        return int(process.memory_full_info().pss)
    return int(process.memory_info().rss)
