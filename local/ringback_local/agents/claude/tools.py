"""Translates Claude Code's tool calls into requests that the policy can rate."""

import json
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from ringback_local.agents.claude.commands import Commands
from ringback_local.agents.claude.room import Room
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import Refusal, command_request
from ringback_local.agents.toolkit.loans import lend
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.policy.request import Request

Input = dict[str, Any]

# Left out: tools that search past the sandbox, and those that start more agents or later work.
TOOLS = [
    *("Bash", "TaskStop", "Read", "Edit", "Write", "NotebookEdit", "WebFetch"),
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
]
# They only take abilities away, or stop a command of the task's own.
_HARMLESS = ("EnterPlanMode", "TaskStop")


class Tools:
    def __init__(self, bench: ToolContext, commands: Commands, room: Room) -> None:
        self._bench, self._commands, self._room = bench, commands, room
        self._borrowed: dict[str, tuple[Path, Path]] = {}
        """For each call that writes outside the room, the real file and the room's copy."""

    async def vet(self, tool: str, given: Input, call: str) -> Input | Refusal:
        """Returns the input that the tool may run with."""
        link = self._bench.link
        if tool in _HARMLESS:
            return given
        if tool == "AskUserQuestion":
            return await _put_questions(given, link)
        request = request_of(tool, given, link.start)
        if request.kind in ("read", "write"):
            field = "notebook_path" if tool == "NotebookEdit" else "file_path"
            try:
                return given | {field: str(await self._open(request, call))}
            except (ToolError, OSError) as error:
                return Refusal(str(error))
        if not (decision := await link.ask(request)).allow:
            return Refusal(decision.reason)
        if request.kind == "command":
            self._room.share_long_outputs()
            return given | {"command": self._commands.ticket_for(request)}
        return given

    async def _open(self, request: Request, call: str) -> Path:
        writes = request.kind == "write"
        kind: Literal["read", "write"] = "write" if writes else "read"
        path = await self._bench.permitted(kind, request.subject, request.detail)
        seen, copy = self._room.admit(path, writes=writes)
        if copy and writes:
            self._borrowed[call] = path, copy
        elif copy:
            lend(path, self._bench.link.start.sandbox)
        return seen

    async def afterwards(self, call: str, has_worked: bool) -> str:
        """What the model must be told that the tool's own result does not say."""
        if (borrowed := self._borrowed.pop(call, None)) and has_worked:
            path, copy = borrowed
            try:
                guarded_files.write(path, guarded_files.read(copy), like=path)
            except (ToolError, OSError) as error:
                return f"{path} was not written after all. {error}"
            lend(path, self._bench.link.start.sandbox)
        return (await self._bench.shell.aftermath()).in_words


def request_of(tool: str, given: Input, start: Start) -> Request:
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


async def _put_questions(given: Input, link: DriverIO) -> Input | Refusal:
    answers = {}
    for question in given["questions"]:
        choices = question["options"]
        options = tuple(
            f"{each['label']}. {each.get('description', '')}".strip() for each in choices
        )
        decision = await link.ask(
            Request(kind="question", subject=question["question"], options=options)
        )
        if not decision.allow or decision.choice is None:
            return Refusal(decision.reason)
        answers[question["question"]] = choices[decision.choice]["label"]
    return given | {"answers": answers}
