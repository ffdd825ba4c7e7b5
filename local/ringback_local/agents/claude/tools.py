"""Translates Claude Code's tool calls into requests that the policy can rate."""

import json
import os
import re
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from ringback_local.agents.claude.commands import Commands
from ringback_local.agents.claude.questions import questions_in
from ringback_local.agents.claude.room import Room
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import Refusal, command_request
from ringback_local.agents.toolkit.loans import lend
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_local.sandbox.proxy import addresses_of, may_reach
from ringback_runtime.approvals.questions import for_agent
from ringback_runtime.policy.request import Request

Input = dict[str, Any]

# These touch nothing of the owner's. Each call that a skill or subagent leads to is rated in turn.
_HARMLESS = (
    *("Skill", "WebSearch", "TaskStop"),
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
)
# Left out: tools that start later work, work elsewhere or talk to other sessions.
TOOLS = [
    *("Bash", "Read", "Edit", "Write", "NotebookEdit", "Grep", "Glob", "WebFetch", "Agent"),
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", *_HARMLESS),
]


class Tools:
    """Puts Claude Code's tool calls to the policy, and adapts the allowed ones to the sandbox."""

    def __init__(self, context: ToolContext, commands: Commands, room: Room) -> None:
        self._context, self._commands, self._room = context, commands, room
        self._borrowed: dict[str, tuple[Path, Path]] = {}
        """The real file and the room's copy of it, for each call that writes outside the room."""

    async def vet(self, tool: str, given: Input, call: str) -> Input | Refusal:
        """Asks permission for a tool call, and returns the input to run it with, or a refusal."""
        io = self._context.io
        if tool in _HARMLESS or tool.startswith("mcp__"):  # Those are rated in `mcp/connection.py`.
            return given
        if tool == "Agent":  # A subagent works in the task's copy, and nowhere else.
            return {name: given[name] for name in given.keys() - {"isolation", "cwd", "mode"}}
        if tool == "EnterPlanMode":
            io.begin_planning()
            return given
        if tool in ("Grep", "Glob"):
            return await self._vet_search(tool, given)
        if tool == "AskUserQuestion":
            return await _put_questions(given, io)
        request = request_of(tool, given, io.start)
        if request.kind in ("read", "write"):
            field = "notebook_path" if tool == "NotebookEdit" else "file_path"
            try:
                return given | {field: str(await self._open(request, call))}
            except (ToolError, OSError) as error:
                return Refusal(str(error))
        if not (decision := await io.ask(request)).allow:
            return Refusal(decision.reason)
        if request.kind == "network" and not await _may_fetch(request.subject, io):
            return self._denial(f"{request.subject} leads to the owner's own machine or network.")
        if request.kind == "network":
            # It looks the name up again. Should that now lead elsewhere, no certificate will fit.
            return given | {"url": urlsplit(given["url"])._replace(scheme="https").geturl()}
        if request.kind == "command":
            self._room.share_long_outputs()
            return given | {"command": self._commands.ticket_for(request)}
        return given

    def _denial(self, reason: str) -> Refusal:
        self._context.io.calls.note_refusal(reason)
        return Refusal(reason)

    async def _vet_search(self, tool: str, given: Input) -> Input | Refusal:
        """Allows a search of what the task may read unasked, and refuses any other."""
        places, folder = self._context.places, given.get("path") or "."
        if tool == "Glob":  # Its pattern can name a folder too.
            folder = os.path.join(folder, re.split(r"[^/]*[*?\[{]", given["pattern"])[0])  # noqa: PTH118
        path = places.forms(folder)[1]
        if not (places.is_tasks_own(path) or places.is_readable(path / "any")):
            return self._denial("Search only in the project. For a file elsewhere, use Read.")
        try:
            self._room.refuse_anothers(await self._context.permitted("read", folder))
        except ToolError as error:
            return Refusal(str(error))
        return given

    async def _open(self, request: Request, call: str) -> Path:
        """Asks permission to read or write a file, and returns the path for Claude Code to use."""
        writes = request.kind == "write"
        kind: Literal["read", "write"] = "write" if writes else "read"
        if writes and (named := Path(request.subject)).is_relative_to(self._room.snapshot):
            own = self._context.places.top / named.relative_to(self._room.snapshot)
            raise ToolError(f"That is in a read-only snapshot. The project's own file is {own}.")
        path = await self._context.permitted(kind, request.subject, request.detail)
        seen, copy = self._room.admit(path, writes=writes)
        if copy and writes:
            self._borrowed[call] = path, copy
        elif copy:
            lend(path, self._context.io.start.sandbox)
        return seen

    async def afterwards(self, call: str, has_worked: bool) -> str:
        """Finishes a tool call, and returns what the model must be told beyond its result.

        If the call changed the room's copy of an outside file, the real file is written here.
        """
        if (borrowed := self._borrowed.pop(call, None)) and has_worked:
            path, copy = borrowed
            try:
                guarded_files.write(path, guarded_files.read(copy), like=path)
            except (ToolError, OSError) as error:
                return f"{path} was not written after all. {error}"
            lend(path, self._context.io.start.sandbox)
        return (await self._context.shell.aftermath()).in_words


def request_of(tool: str, given: Input, start: Start) -> Request:
    """Returns the policy request that describes one of Claude Code's tool calls."""
    match tool:
        case "Bash":
            leaves = bool(given.get("dangerouslyDisableSandbox"))
            return command_request(start, given["command"], leaves=leaves)
        case "Read":
            return Request(kind="read", subject=given["file_path"])
        case "Write":
            return Request(kind="write", subject=given["file_path"], detail=given["content"])
        case "Edit" | "NotebookEdit":
            field = "file_path" if tool == "Edit" else "notebook_path"
            change = {name: value for name, value in given.items() if name != field}
            return Request(kind="write", subject=given[field], detail=json.dumps(change))
        case "WebFetch" if "\\" not in given["url"]:  # Parsers disagree on a backslash's host.
            return Request(kind="network", subject=urlsplit(given["url"]).hostname or given["url"])
        case "ExitPlanMode":
            return Request(kind="plan", subject=given.get("plan") or "The plan is empty.")
    return Request(kind="tool", subject=tool, detail=json.dumps(given))


async def _may_fetch(host: str, io: DriverIO) -> bool:
    """Returns whether all of an allowed host's addresses may be reached.

    Claude Code fetches without Ringback's proxy, which would otherwise see to that.
    """

    async def allows(subject: str) -> bool:
        return (await io.ask(Request(kind="network", subject=subject))).allow

    try:
        addresses = await addresses_of(host)
    except (OSError, ValueError):
        return True  # The fetch will say why, unless the owner's own proxy knows the name.
    for address in addresses:
        if not await may_reach(host, address, allows):
            return False
    return True


async def _put_questions(given: Input, io: DriverIO) -> Input | Refusal:
    """Asks the owner an AskUserQuestion call's questions, and adds the answers to its input."""
    try:
        asked = questions_in(given, extra="ignore")
    except (LookupError, TypeError, ValueError) as error:
        return Refusal(f"The questions could not be read: {error}")
    if not (decision := await io.ask(*asked)).allow:
        return Refusal(decision.reason)
    replies = zip(asked, decision.replies, strict=True)
    return given | {"answers": {each.subject: for_agent(each, reply) for each, reply in replies}}
