"""Kills a sandbox's commands when together they use too much memory or too many processes."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import psutil

from ringback_local.processes.descendants import kill_group

_LOOK_SECONDS = 0.5


class Watchdog:
    """Polls a sandbox's processes, and kills the largest commands when a limit is passed."""

    def __init__(self, memory_bytes: int, processes: int) -> None:
        self._memory_bytes, self._processes = memory_bytes, processes
        self._kills: list[str] = []

    def watch(self, sandbox: int) -> None:
        """Starts watching the descendants of the process with this pid, in the background."""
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
        """Enforces both limits on the commands that are now in the sandbox."""
        everyone = sandbox.children(recursive=True)
        self.enforce(everyone[1:] if psutil.LINUX else everyone)  # Not bubblewrap's first process.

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


def _own_memory(process: psutil.Process) -> int:
    """Returns a process's memory in bytes, with shared pages divided up where that is known."""
    with suppress(psutil.AccessDenied, AttributeError):
        return int(process.memory_full_info().pss)
    return int(process.memory_info().rss)
