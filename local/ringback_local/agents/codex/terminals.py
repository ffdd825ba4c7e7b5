"""Keeps the sandboxed commands that Codex has left running, to read from and to type into."""

import asyncio
import itertools
import os

from ringback_local.agents.shell import BASH, Output, Shell
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.errors import RingbackError

INTERRUPT = "\x03"

_AT_EACH_END = 15_000
_MOST = 64


class Terminal:
    """One command that is running in the sandbox, with a terminal as its input if it has any."""

    def __init__(self, shell: Shell, command: str, *, has_input: bool) -> None:
        ours, theirs = os.openpty() if has_input else os.pipe()
        self._keyboard = os.dup(ours) if has_input else None
        self.output = Output(_AT_EACH_END, (ours, theirs))
        self.running = asyncio.create_task(self._run(shell, command))

    async def _run(self, shell: Shell, command: str) -> str:
        """Runs the command to its end, and returns a sentence on how it ended."""
        sink = self.output.sink
        try:
            with open(os.devnull, "rb") as nothing:  # noqa: PTH123
                streams = (nothing.fileno() if self._keyboard is None else sink, sink, sink)
                status = await shell.execute([*BASH, command], streams, {}, sandboxed=True)
        except RingbackError as error:
            return f"The command did not run, because {error}."
        finally:
            self.output.finish()
            if self._keyboard is not None:
                os.close(self._keyboard)
        return f"Exit status {status}."

    def type(self, text: str) -> None:
        """Types text into the command. Ctrl-C stops it, whether or not it takes input."""
        if self.running.done() or not text:
            return
        if INTERRUPT in text:
            self.running.cancel()
        elif self._keyboard is None:
            raise ToolError("It has no input. Start it again with `tty`.")
        elif os.write(self._keyboard, content := text.encode()) < len(content):
            raise ToolError("It took only the start of that. Send less at a time.")


class Terminals:
    """A run's commands that have not yet been seen to end, by their numbers."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._numbers = itertools.count(1)
        self._open: dict[int, Terminal] = {}

    def start(self, allowed: str, *, has_input: bool) -> int:
        """Starts an already allowed command in the sandbox, and returns its number."""
        if sum(not each.running.done() for each in self._open.values()) >= _MOST:
            raise ToolError("Too many commands are running. Stop one first.")
        number = next(self._numbers)
        self._open[number] = Terminal(self._shell, allowed, has_input=has_input)
        return number

    async def attend(self, number: int, typed: str, seconds: float) -> str:
        """Types into a command, waits a while for its end, and returns what is new of it."""
        if not (terminal := self._open.get(number)):
            raise ToolError("No such command is running.")
        terminal.type(typed)
        await asyncio.wait([terminal.running], timeout=seconds)
        state = f"Process running with session ID {number}."
        if terminal.running.done():
            del self._open[number]
            state = "It was stopped." if terminal.running.cancelled() else terminal.running.result()
        output, aftermath = terminal.output.take().rstrip(), await self._shell.aftermath()
        return "\n".join(filter(None, (output, state, aftermath.in_words)))
