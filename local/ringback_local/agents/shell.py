"""Runs an agent's or a check's commands: under the policy, and in the run's one sandbox."""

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
from ringback_local.agents.protocol import Start
from ringback_local.machine.environment import MODEL_KEYS
from ringback_local.processes.descendants import kill_group
from ringback_local.sandbox.launch import RunningSandbox
from ringback_local.sandbox.proxy import Allows
from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Request
from ringback_runtime.policy.rules import pushes

GAP = "\n[Some output is left out.]\n"

_CHUNK = 65536
_CANNOT_RUN = 126


@dataclass(frozen=True)
class Refusal:
    reason: str


@dataclass(frozen=True)
class Aftermath:
    """What the sandbox did while a command ran, which its output may not show."""

    verdicts: dict[str, bool] = field(default_factory=dict)
    """What the owner said of the hosts that it wanted."""
    refused_ports: list[int] = field(default_factory=list)
    kills: list[str] = field(default_factory=list)

    @property
    def in_words(self) -> str:
        ports = (
            f"Port {port} is in use on the owner's machine, which the sandbox cannot reach. If the"
            f" work needs that service, ask them to add {port} to the project's `ports` setting."
            for port in self.refused_ports
        )
        return " ".join(filter(None, (in_words(self.verdicts), *ports, *self.kills)))


@dataclass(frozen=True)
class Ran:
    status: int | None
    """None if it ran out of time."""
    output: str
    aftermath: Aftermath


def run_in(folder: str, command: str, project: Path) -> str:
    """Every command starts in the project, so the policy and the owner must see any move."""
    if project / folder == project:
        return command
    return f"cd {shlex.quote(str(project / folder))} || exit; {command}"


def command_request(start: Start, command: str, *, leaves: bool = False) -> Request:
    """A command must then be run where its request says. A push's hooks must run inside."""
    return Request(
        kind="command",
        subject=command,
        sandboxed=start.sandbox is not None and (not leaves or pushes(command)),
        lacks_sandbox=start.sandbox is None,
    )


def sandbox_of(start: Start) -> Sandbox | None:
    """With the whole folders that the agent may read, such as the owner's skills."""
    patterns = start.places.readable if start.places else ()
    folders = (each.removesuffix("/*") for each in patterns)
    whole = (Path(re.sub(r"\[(.)\]", r"\1", each)) for each in folders if "/*" not in each)
    return start.sandbox and start.sandbox.showing(whole)


@asynccontextmanager
async def unconfined(command: Sequence[str], **options: Any) -> AsyncIterator[Process]:
    """Leaving the block ends the process and its group."""
    process = await asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
    try:
        yield process
    finally:
        kill_group(process.pid)


class Shell:
    def __init__(self, link: DriverIO, allows: Allows | None = None) -> None:
        self._link = link
        self.domains = Domains(link)
        sandbox = sandbox_of(link.start)
        self.enclosure = sandbox and RunningSandbox(sandbox, allows or self.domains.allows, {})

    async def run(
        self, command: str, *, seconds: float, leaves: bool = False, most_bytes: int = 30_000
    ) -> Ran | Refusal:
        request = command_request(self._link.start, command, leaves=leaves)
        if not (decision := await self._link.ask(request)).allow:
            return Refusal(decision.reason)
        output, status = _Output(most_bytes // 2), None
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    status = await self.carry_out(request, output.sink, output.sink)
        except RingbackError as error:
            return Refusal(f"The command did not run, because {error}.")
        finally:
            output.finish()
        return Ran(status, output.text, await self.aftermath())

    async def carry_out(self, allowed: Request, stdout: int, stderr: int) -> int:
        words = ["bash", "--noprofile", "--norc", "-c", allowed.subject]
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            streams = (nothing.fileno(), stdout, stderr)
            return await self.execute(words, streams, {}, sandboxed=allowed.sandboxed)

    async def execute(
        self,
        words: Sequence[str],
        streams: Sequence[int],
        variables: Mapping[str, str],
        *,
        sandboxed: bool,
    ) -> int:
        """Cancelling kills it. What it leaves running lives on only in the sandbox."""
        folder = self._link.start.project
        if sandboxed:
            assert self.enclosure
            return await self.enclosure.run(words, streams, folder, variables)
        environment = {k: v for k, v in os.environ.items() if k not in MODEL_KEYS}
        options = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        try:
            starting = unconfined(words, cwd=folder, env=environment | dict(variables), **options)
            async with starting as process:
                status = await process.wait()
        except (OSError, ValueError) as error:
            os.write(streams[2], f"{words[0]}: {error}\n".encode(errors="replace"))
            return _CANNOT_RUN
        return status if status >= 0 else 128 - status

    async def aftermath(self) -> Aftermath:
        """Call after each command. It waits for the owner's word on each host that was wanted."""
        verdicts = await self.domains.settled()
        if not self.enclosure:
            return Aftermath(verdicts)
        return Aftermath(verdicts, self.enclosure.refusals.take(), self.enclosure.watchdog.take())


class _Output:
    """Keeps the start and the end, however much comes between.

    A process left in the background may hold the pipe, which is drained until that ends too.
    """

    def __init__(self, at_each_end: int) -> None:
        self._kept, self._each = bytearray(), at_each_end
        self._is_cut = False
        self._source, self.sink = os.pipe()
        os.set_blocking(self._source, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._source, self._read)

    def finish(self) -> None:
        """Takes what is in the pipe, which is never more than a megabyte."""
        os.close(self.sink)
        for _ in range(2**20 // _CHUNK):
            if not self._read():
                return

    def _read(self) -> bool:
        try:
            chunk = os.read(self._source, _CHUNK)
        except BlockingIOError:
            return False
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
