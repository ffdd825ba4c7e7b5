"""Runs an agent's or a check's commands, subject to the policy and in the run's one sandbox."""

import asyncio
import os
import re
import shlex
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ringback_local.agents.domains import Domains, in_words
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Ended, Returned, Start
from ringback_local.machine.environment import MODEL_KEYS
from ringback_local.processes.descendants import kill_group
from ringback_local.sandbox.launch import RunningSandbox
from ringback_local.sandbox.proxy import Allows, lend_proxy
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.errors import Killed, RingbackError
from ringback_runtime.policy.request import Request
from ringback_runtime.policy.rules import pushes

GAP = "\n[Some output is left out.]\n"

BASH = ("bash", "--noprofile", "--norc", "-c")

_CHUNK = 65536
CANNOT_RUN = 126
LAST_EXIT_STATUS = 128
"""Any higher status stands for the signal that ended a program."""


@dataclass(frozen=True)
class Refusal:
    """Says why a command or tool call was not carried out."""

    reason: str


@dataclass(frozen=True)
class Aftermath:
    """What the sandbox refused or killed while a command ran, which its output may not show."""

    verdicts: dict[str, bool] = field(default_factory=dict)
    """Whether the owner allowed each host that the command tried to reach."""
    refused_ports: list[int] = field(default_factory=list)
    kills: list[str] = field(default_factory=list)
    """A sentence for each resource limit for which a command was killed."""

    @property
    def in_words(self) -> str:
        """These events as sentences for the agent, or an empty string if there were none."""
        ports = (
            f"Port {port} is in use on the owner's machine, which the sandbox cannot reach. If the"
            f" work needs that service, ask them to add {port} to the project's `ports` setting."
            " A group's task also needs its `shared_with_groups`."
            for port in self.refused_ports
        )
        return " ".join(filter(None, (in_words(self.verdicts), *ports, *self.kills)))


@dataclass(frozen=True)
class Ran:
    """The result of a command that was allowed to run."""

    status: int | None
    """The exit status, or None if the command ran out of time."""
    output: str
    aftermath: Aftermath


def run_in(folder: str, command: str, project: Path) -> str:
    """Returns the command with a `cd` to `folder` before it, unless that is the project's.

    Every command starts in the project, so the policy and the owner must see any change of folder.
    """
    if project / folder == project:
        return command
    return f"cd {shlex.quote(str(project / folder))} || exit; {command}"


def command_request(start: Start, command: str, *, leaves: bool = False) -> Request:
    """Builds the policy request for a command. `leaves` asks to run it outside the sandbox.

    The command must then be run where its request says. A push stays in the sandbox even if it asks
    to leave, because its hooks must run inside.
    """
    return Request(
        kind="command",
        subject=command,
        sandboxed=start.sandbox is not None and (not leaves or pushes(command)),
        lacks_sandbox=start.sandbox is None,
    )


def sandbox_of(start: Start) -> Sandbox | None:
    """Returns the run's sandbox plus the whole folders that the agent may read, such as skills."""
    patterns = start.places.readable if start.places else ()
    folders = (each.removesuffix("/*") for each in patterns)
    whole = (Path(re.sub(r"\[(.)\]", r"\1", each)) for each in folders if "/*" not in each)
    return start.sandbox and start.sandbox.showing(whole)


@asynccontextmanager
async def unconfined(command: Sequence[str], **options: Any) -> AsyncIterator[Process]:
    """Starts a process outside the sandbox, and kills it and its group when the block ends."""
    process = await asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
    try:
        yield process
    finally:
        kill_group(process.pid)


class Shell:
    """Runs one run's commands, in its sandbox or outside it as each request says."""

    def __init__(self, io: DriverIO, allows: Allows | None = None) -> None:
        self._io = io
        self.domains = Domains(io)
        self._lent_proxy: dict[str, str] = {}
        self._allows, self._sandbox = allows or self.domains.allows, sandbox_of(io.start)
        self._running: dict[bool, RunningSandbox] = {}

    @property
    def running_sandbox(self) -> RunningSandbox | None:
        """The sandbox for commands, which in plan mode shows the copy read-only."""
        return self._running_sandbox(may_write=not self._io.is_planning)

    def _running_sandbox(self, *, may_write: bool) -> RunningSandbox | None:
        """Returns the run's sandbox, or a second one beside it in which the copy is read-only."""
        if (sandbox := self._sandbox) and may_write not in self._running:
            if not may_write and (places := self._io.start.places):
                sandbox = sandbox.beside(sandbox.root.with_name("planning"))
                sandbox = sandbox.adding(Mount(path=places.top, kind="readable"))
            self._running[may_write] = RunningSandbox(sandbox, self._allows, {})
        return self._running.get(may_write)

    async def run(
        self,
        command: str,
        *,
        seconds: float,
        leaves: bool = False,
        most_bytes: int = 30_000,
        variables: Mapping[str, str] = {},
    ) -> Ran | Refusal:
        """Asks permission for a command, runs it for at most `seconds`, and returns the result.

        `leaves` asks to run it outside the sandbox. Output over `most_bytes` loses its middle.
        """
        request = command_request(self._io.start, command, leaves=leaves)
        if not (decision := await self._io.ask(request)).allow:
            return Refusal(decision.reason)
        output, status = Output(most_bytes // 2), None
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    status = await self.run_allowed(
                        request, output.sink, output.sink, variables=variables
                    )
        except RingbackError as error:
            return Refusal(f"The command did not run, because {error}.")
        finally:
            output.finish()
        return Ran(status, output.text, await self.aftermath())

    async def run_allowed(
        self, allowed: Request, stdout: int, stderr: int, *, variables: Mapping[str, str] = {}
    ) -> int:
        """Runs an already allowed command with bash and no input, and returns its exit status."""
        words = [*BASH, allowed.subject]
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            streams = (nothing.fileno(), stdout, stderr)
            status = await self.execute(words, streams, variables, sandboxed=allowed.sandboxed)
        if not allowed.sandboxed and status <= LAST_EXIT_STATUS:
            self._io.send(Returned(command=allowed.subject))
        return status

    async def execute(
        self,
        words: Sequence[str],
        streams: Sequence[int],
        variables: Mapping[str, str],
        *,
        sandboxed: bool,
        may_write: bool = False,
    ) -> int:
        """Runs a program in the project's folder without asking, and returns its exit status.

        Cancelling kills it. What it leaves running lives on only in the sandbox. `may_write` lets
        Ringback's own command change the copy in plan mode too.
        """
        folder = self._io.start.project
        if sandboxed:
            sandbox = self._running_sandbox(may_write=may_write or not self._io.is_planning)
            assert sandbox
            try:
                return await sandbox.run(words, streams, folder, variables)
            except Killed:  # No later command could run, so the run must start again.
                self._io.send(Ended(how="cut", account="Its sandbox was killed."))
                raise
        environment = {k: v for k, v in os.environ.items() if k not in MODEL_KEYS}
        self._lent_proxy = self._lent_proxy or await lend_proxy(self._io.start.route)
        environment |= self._lent_proxy
        options = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        try:
            starting = unconfined(words, cwd=folder, env=environment | dict(variables), **options)
            async with starting as process:
                status = await process.wait()
        except (OSError, ValueError) as error:
            os.write(streams[2], f"{words[0]}: {error}\n".encode(errors="replace"))
            return CANNOT_RUN
        return status if status >= 0 else 128 - status

    async def aftermath(self) -> Aftermath:
        """Returns the host verdicts, refused ports and kills since this was last called.

        Call it after each command. It waits for the owner's answer on each host that was tried.
        """
        verdicts = await self.domains.settled()
        if not self.running_sandbox:
            return Aftermath(verdicts)
        return Aftermath(
            verdicts, self.running_sandbox.refusals.take(), self.running_sandbox.watchdog.take()
        )


class Output:
    """Collects a command's output from a pipe, keeping only the start and the end.

    A process left in the background may hold the pipe, which is drained until that ends too.
    """

    def __init__(self, at_each_end: int, ends: tuple[int, int] | None = None) -> None:
        """`ends` are the two ends of a terminal or pipe to use, if not a new pipe."""
        self._kept, self._each = bytearray(), at_each_end
        self._is_cut = False
        self._source, self.sink = ends or os.pipe()
        os.set_blocking(self._source, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._source, self._read)

    def finish(self) -> None:
        """Closes the write end and reads what is left in the pipe, which is at most a megabyte."""
        os.close(self.sink)
        for _ in range(2**20 // _CHUNK):
            if not self._read():
                return

    def _read(self) -> bool:
        """Reads one chunk from the pipe without blocking, and returns whether there was any."""
        try:
            chunk = os.read(self._source, _CHUNK)
        except BlockingIOError:
            return False
        except OSError:  # This is how a terminal ends.
            chunk = b""
        if not chunk:
            self._loop.remove_reader(self._source)
            os.close(self._source)
        self._kept += chunk
        self._is_cut |= len(self._kept) > 2 * self._each
        del self._kept[self._each : -self._each]
        return bool(chunk)

    @property
    def text(self) -> str:
        gap = GAP.encode() if self._is_cut else b""
        kept = self._kept[: self._each] + gap + self._kept[self._each :]
        return kept.decode(errors="replace")

    def take(self) -> str:
        """Returns the output so far, and forgets it."""
        text, self._kept, self._is_cut = self.text, bytearray(), False
        return text
