"""Puts an ACP program's requests to the policy, and carries out those that its sandbox would stop.

An answer in this protocol is a bare yes or no, so anything more waits for the next prompt.
"""

import os
from pathlib import Path
from typing import Literal, NamedTuple

from acp.schema import FileEditToolCallContent

from ringback_local.agents.acp.calls import Call
from ringback_local.agents.acp.options import Options
from ringback_local.agents.acp.room import leads_into
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.shell import Refusal, Shell, command_request
from ringback_local.agents.toolkit.loans import lend
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.policy.request import Request
from ringback_runtime.tasks.untrusted_text import untrusted

_COMMAND_SECONDS = 600
_PRIVATE = "It leads to your program's own sign-in or home, which are not for the task."


class Instead(NamedTuple):
    """What happened in place of a call: a refusal, or Ringback's making the call itself."""

    news: str
    """The words for the agent."""
    state: Literal["done", "failed", "denied"] = "denied"
    output: str = ""
    """What the owner is shown, if not those words."""


class Permissions:
    """Decides each tool call of an ACP program, and performs allowed ones outside the sandbox."""

    def __init__(self, io: DriverIO, shell: Shell, options: Options) -> None:
        self._io, self._options = io, options
        self._context = ToolContext(io, shell)

    async def instead_of(self, call: Call) -> Instead | None:
        """Returns None if the program may make the call, or else what happened in its place.

        That is either a refusal, or the result of Ringback's doing it outside the sandbox.
        """
        if call.paths_to_open is not None:
            return self._refusal_to_open(call.paths_to_open)
        if call.kind == "execute":
            return await self._instead_of_command(*call.command(self._io.start.project))
        requests = call.requests()
        paths = [each.subject for each in requests if each.kind in ("read", "write")]
        if refusal := self._refusal_to_open(paths):
            return refusal
        if any(each.kind == "write" and self._is_outside(each.subject) for each in requests):
            if len(requests) > 1 or not call.edits:
                return Instead(
                    "Nothing was changed. Outside the project, Ringback can only write the whole"
                    " text of one file at a time. For anything else, use a command."
                )
            return await self._write_outside(call.edits[-1])
        for request in requests:
            if request.kind == "read":
                refusal = await self._refusal_to_read(request.subject)
            else:
                refusal = await self._refusal_of(request)
            if refusal:
                return refusal
        return None

    def _refusal_to_open(self, paths: list[str]) -> Instead | None:
        """Returns a refusal if any of the paths is private to the program, or else None."""
        return next((_refused(path, _PRIVATE) for path in paths if self._is_private(path)), None)

    async def _refusal_to_read(self, path: str) -> Instead | None:
        """Asks to read a file, and returns the refusal, or copies it into the sandboxes."""
        try:
            self._lend(await self._context.permitted("read", path))
        except ToolError as error:
            return _refused(path, str(error))
        return None

    async def _refusal_of(self, request: Request) -> Instead | None:
        """Asks the worker about a request, and returns the refusal, or None if it is allowed."""
        decision = await self._io.ask(request)
        return None if decision.allow else _refused(request.subject, decision.reason)

    async def _instead_of_command(self, command: str, leaves: bool) -> Instead | None:
        """Returns None if the program may run a command in the sandbox, or else the outcome.

        A command that is allowed outside the sandbox is run here, and its output is returned.
        """
        request = command_request(self._io.start, command, leaves=leaves)
        if request.sandboxed:
            return await self._refusal_of(request)
        ran = await self._context.shell.run(command, seconds=_COMMAND_SECONDS, leaves=True)
        if isinstance(ran, Refusal):
            return _refused(command, ran.reason)
        end = "ran out of time" if ran.status is None else f"ended with status {ran.status}"
        output = untrusted(ran.output, kind="output")
        news = f"Ringback ran this for you outside the sandbox: {command}\nIt {end}.\n{output}"
        shown = f"{ran.output.rstrip()}\nIt {end}.".lstrip("\n")
        return Instead(news, "done" if ran.status == 0 else "failed", shown)

    def _lend(self, path: Path) -> None:
        """Copies a file into both the commands' sandbox and the program's."""
        for sandbox in (self._io.start.sandbox, self._options.room):
            lend(path, sandbox)

    def _is_private(self, name: str) -> bool:
        """Returns whether a path leads to or contains the program's home, sign-in or variables."""
        path, private = self._io.start.project / name, self._options.private
        real = Path(os.path.realpath(path))
        return leads_into(path, private) or any(real in each.parents for each in private)

    def _is_outside(self, path: str) -> bool:
        """Returns whether a path resolves to somewhere outside the task's own folders."""
        places = self._context.places
        return not places.is_tasks_own(places.forms(path)[1])

    async def _write_outside(self, edit: FileEditToolCallContent) -> Instead:
        """Asks to write a file outside the project, does so if allowed, and says what happened."""
        try:
            path = await self._context.permitted("write", edit.path, edit.new_text)
            # Some programs give only a fragment, which must not replace a whole file.
            current = guarded_files.read(path) if path.exists() else b""
            if current != (edit.old_text or "").encode():
                raise ToolError("It does not hold the text you replaced.")
            guarded_files.write(path, edit.new_text.encode(), like=path)
            self._lend(path)
        except (ToolError, OSError) as error:
            news = f"{edit.path} was not written. {error}"
            return Instead(news, self._io.calls.state_of_error(news))
        return Instead(f"Ringback wrote {path} for you.", "done")


def _refused(subject: str, reason: str) -> Instead:
    """Returns the refusal that tells the agent what was refused and why."""
    return Instead(f"This was refused: {subject}\n{reason}")
