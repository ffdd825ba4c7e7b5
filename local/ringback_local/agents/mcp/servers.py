"""Starts a run's MCP servers for the agent's program, which is given only a ticket for each.

The program so holds no server's secrets, and cannot choose where one runs.
"""

import asyncio
import os
import re
import secrets
from asyncio import FIRST_COMPLETED, StreamReader
from contextlib import AsyncExitStack, suppress
from tempfile import TemporaryFile
from typing import IO

from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.mcp.connection import Connection, Write
from ringback_local.agents.protocol import LARGEST_MESSAGE, ServerFailed, ServerLaunch
from ringback_local.agents.relay import RelayedCommand
from ringback_local.agents.shell import CANNOT_RUN, Shell, unconfined
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.wording import shortened

LONGEST_CALL_SECONDS = 7 * 24 * 3600  # It may wait for the owner, whose own deadline comes first.

_MARK = "ringback-server-"
_TICKET = re.compile(rf"{_MARK}[0-9a-f]{{32}}")
_LAST_BYTES, _LONGEST_CAUSE, _SHORTEST_SECRET = 4096, 200, 4


def is_stub(command: str) -> bool:
    """Returns whether a command holds a server's ticket."""
    return bool(_TICKET.search(command))


class Servers:
    """Issues a ticket for each of a run's servers, and serves one when its ticket is relayed."""

    def __init__(self, io: DriverIO, shell: Shell) -> None:
        self._io, self._shell = io, shell
        self._launches: dict[str, ServerLaunch] = {}
        self._given_up: set[str] = set()
        for launch in io.start.servers:
            if problem := launch.server.problem:
                io.send(ServerFailed(name=launch.server.name, cause=problem))
            else:
                self._launches[f"{_MARK}{secrets.token_hex(16)}"] = launch
        self.tickets = {each.server.name: ticket for ticket, each in self._launches.items()}
        """Each server's ticket, by the server's name."""

    @property
    def longest_start(self) -> float:
        """The seconds after which every server has either started or been given up."""
        return max((each.server.startup_timeout_sec for each in self._launches.values()), default=0)

    async def serve(self, relayed: RelayedCommand) -> int:
        """Runs the server whose ticket was relayed as a command, on that command's streams."""
        found = _TICKET.search(relayed.words[-1])
        if not (found and found[0] in self._launches):
            return CANNOT_RUN
        async with AsyncExitStack() as stack:
            from_agent = await _reader(os.dup(relayed.streams[0]), stack)
            to_agent = await _writer(os.dup(relayed.streams[1]), stack)
            await self.converse(found[0], from_agent, to_agent)
        return 0

    async def converse(self, ticket: str, from_agent: StreamReader, to_agent: Write) -> None:
        """Runs a ticket's server until it or the agent's side ends.

        One that does not start is reported, and is not tried again by this driver.
        """
        if ticket in self._given_up or ticket not in self._launches:
            return
        launch = self._launches[ticket]
        async with AsyncExitStack() as stack:
            errors = stack.enter_context(TemporaryFile(dir=self._io.start.run_folder))  # noqa: SIM115
            (its_input, ours), (heard, its_output) = os.pipe(), os.pipe()
            connection = Connection(self._io, launch, to_agent, await _writer(ours, stack))
            jobs = (
                self._run(launch, [its_input, its_output, errors.fileno()]),
                connection.has_started.wait(),
                connection.hear_server(await _reader(heard, stack)),
                connection.hear_agent(from_agent),
            )
            _, _, server, agent = tasks = [asyncio.create_task(each) for each in jobs]
            for each in tasks:
                stack.callback(each.cancel)
            seconds = launch.server.startup_timeout_sec
            done, _ = await asyncio.wait(tasks, timeout=seconds, return_when=FIRST_COMPLETED)
            if connection.has_started.is_set():
                await asyncio.wait((server, agent), return_when=FIRST_COMPLETED)
            elif agent not in done:
                self._given_up.add(ticket)
                cause = _last_words(errors, launch) if done else f"it was silent for {seconds:g} s"
                self._io.send(ServerFailed(name=launch.server.name, cause=cause))

    async def _run(self, launch: ServerLaunch, streams: list[int]) -> None:
        """Runs a server's process until it ends or this is cancelled, then closes its two pipes."""
        try:
            if launch.folder is None:
                # It outlasts plan mode, during which only its tools that read are called.
                await self._shell.execute(
                    launch.words, streams, launch.variables, sandboxed=True, may_write=True
                )
                return
            options = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
            program = [] if launch.server.command else [str(self._io.start.program)]
            words = [*launch.words, *program]  # A bridge may need it, for a sign-in.
            starting = unconfined(words, cwd=launch.folder, env=launch.variables, **options)
            async with starting as process:
                await process.wait()
        except (OSError, ValueError, RingbackError) as error:
            with suppress(OSError):
                os.write(streams[2], str(error).encode(errors="replace"))
        finally:
            os.close(streams[0])
            os.close(streams[1])


def _last_words(errors: IO[bytes], launch: ServerLaunch) -> str:
    """Returns why a server ended, from the last error that it printed, without its secrets."""
    errors.seek(max(errors.seek(0, os.SEEK_END) - _LAST_BYTES, 0))
    text = errors.read().decode(errors="replace")
    for secret in sorted(launch.server.secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
    lines = [line.strip(" |") for line in text.splitlines() if re.search("[a-z]|HTTP", line)]
    errors_named = [line for line in lines if re.match(r"[\w.]*Error\b", line)]
    said = shortened((errors_named or lines or [""])[-1], _LONGEST_CAUSE)
    return f"it stopped ({said})" if said else "it stopped without a word"


async def _reader(descriptor: int, stack: AsyncExitStack) -> StreamReader:
    """Returns a reader of a pipe or socket, which is closed with the stack."""
    reader = StreamReader(LARGEST_MESSAGE)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(descriptor, "rb", 0)
    )
    stack.callback(transport.close)
    return reader


async def _writer(descriptor: int, stack: AsyncExitStack) -> Write:
    """Returns a function that writes to a pipe or socket without waiting."""
    transport, _ = await asyncio.get_running_loop().connect_write_pipe(
        asyncio.Protocol, os.fdopen(descriptor, "wb", 0)
    )
    stack.callback(transport.close)
    return transport.write
