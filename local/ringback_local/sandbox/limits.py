"""Stops a sandbox's commands when together they hold too much memory, or are too many."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import psutil

from ringback_local.processes.descendants import kill_group

_LOOK_SECONDS = 0.5


class Watchdog:
    def __init__(self, memory_bytes: int, processes: int) -> None:
        self._memory_bytes, self._processes = memory_bytes, processes
        self._news: list[str] = []

    def watch(self, sandbox: int) -> None:
        self._watching = asyncio.create_task(self._watch(psutil.Process(sandbox)))

    def take(self) -> list[str]:
        """What it has done since last asked."""
        news, self._news = self._news, []
        return list(dict.fromkeys(news))

    async def _watch(self, sandbox: psutil.Process) -> None:
        with suppress(psutil.Error):
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                await asyncio.to_thread(self._look, sandbox)

    def _look(self, sandbox: psutil.Process) -> None:
        everyone = sandbox.children(recursive=True)
        commands = everyone[1:] if psutil.LINUX else everyone  # Not bubblewrap's first process.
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
        """The greediest go first, so that a modest server outlives a runaway test."""
        if (total := held.total()) > limit:
            self._news.append(f"Ringback killed a command, because the task had {what}.")
            for group, amount in held.most_common():
                kill_group(group)
                if (total := total - amount) <= limit * 3 // 4:
                    return


def _by_group(
    processes: list[psutil.Process], measure: Callable[[psutil.Process], int]
) -> Counter[int]:
    held: Counter[int] = Counter()
    for process in processes:
        with suppress(psutil.Error, OSError):
            held[os.getpgid(process.pid)] += measure(process)
    del held[os.getpgrp()]
    return held


def _own_memory(process: psutil.Process) -> int:
    with suppress(psutil.AccessDenied, AttributeError):
        return int(process.memory_full_info().pss)
    return int(process.memory_info().rss)
