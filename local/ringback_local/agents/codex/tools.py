"""Defines the tools that Codex is given in place of its own, in the shapes that its models know."""

import asyncio
import base64
import mimetypes
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, cast

from pydantic import Field

from ringback_local.agents.codex import patches, rules
from ringback_local.agents.codex.configuration import NAMESPACE, Json
from ringback_local.agents.codex.hooks import Hooks
from ringback_local.agents.codex.set_up import SetUp
from ringback_local.agents.codex.terminals import INTERRUPT, Terminals
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.shell import Shell, command_request, run_in
from ringback_local.agents.tool_calls import tells_of_failure
from ringback_local.agents.toolkit.common import AskOwner, Read, SubmitPlan
from ringback_local.agents.toolkit.tool import PathName, Tool, ToolContext, Words
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.text.literal import encodable

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True, kw_only=True)
class _Context(ToolContext):
    """A tool's context in which the owner's Codex rules hold, as well as the policy."""

    set_up: SetUp
    terminals: Terminals

    async def permitted(self, kind: Literal["read", "write"], path: str, detail: str = "") -> Path:
        denied, places = self.set_up.denied, self.places
        if any(rules.is_denied(form, denied, places.top) for form in places.forms(path)):
            raise self.io.calls.refusal("The owner's Codex settings deny access to this path.")
        return await super().permitted(kind, path, detail)

    async def require_allowed(self, command: str) -> None:
        """Raises ToolError unless the policy lets this command run in the sandbox."""
        if not (decision := await self.io.ask(command_request(self.io.start, command))).allow:
            raise ToolError(decision.reason)


class Command(Tool):
    """Runs a bash command. Without `yield_time_ms` or `tty`, it runs to its end with no input."""

    name: ClassVar = "exec_command"
    cmd: Words
    workdir: str = ""
    """By default, the project's folder."""
    timeout_seconds: int = Field(600, ge=1, le=3600)
    sandbox_permissions: Literal["use_default", "require_escalated"] = "use_default"
    """require_escalated asks the owner to run it outside the sandbox, to its end with no input."""
    yield_time_ms: int = Field(0, ge=0)
    """If it is still running after this long, it is left running, and you get a session ID."""
    tty: bool = False
    """Gives it a terminal, into which `write_stdin` can type."""

    async def use(self, context: ToolContext) -> str:
        own, start = cast(_Context, context), context.io.start
        command = run_in(self.workdir, self.cmd, start.project)
        await rules.require_permitted(command, own.set_up.rules, context.io)
        leaves = self.sandbox_permissions == "require_escalated"
        if leaves or not start.sandbox or not (self.yield_time_ms or self.tty):
            return await context.run(command, seconds=self.timeout_seconds, leaves=leaves)
        await own.require_allowed(command)
        number = own.terminals.start(command, has_input=self.tty)
        return await own.terminals.attend(number, "", _seconds(self.yield_time_ms or 10_000))


class WriteStdin(Tool):
    """Types into a command that was left running, and gives its new output. Ctrl-C stops it."""

    name: ClassVar = "write_stdin"
    session_id: int
    chars: str = Field("", pattern=r"^[^\x00]*$")
    """Leave it out to wait for more output."""
    yield_time_ms: int = Field(2000, ge=0)

    async def use(self, context: ToolContext) -> str:
        own = cast(_Context, context)
        if self.chars.strip() and INTERRUPT not in self.chars:  # It may be typed into a shell.
            await rules.require_permitted(self.chars, own.set_up.rules, context.io)
            await own.require_allowed(self.chars)
        return await own.terminals.attend(self.session_id, self.chars, _seconds(self.yield_time_ms))


def _seconds(milliseconds: int) -> float:
    """Returns how long to wait for a command's output, within Codex's own bounds."""
    return min(max(milliseconds, 250), 300_000) / 1000


class Patch(Tool):
    """Adds, updates, moves and deletes files."""

    name: ClassVar = "apply_patch"
    input: str
    """In apply_patch format, from *** Begin Patch to *** End Patch."""

    async def use(self, context: ToolContext) -> str:
        await patches.apply(self.input, context)
        return "Done."


class ViewImage(Tool):
    """Shows a PNG, JPEG, GIF or WebP picture."""

    name: ClassVar = "view_image"
    path: PathName

    async def use(self, context: ToolContext) -> str:
        if (media_type := mimetypes.guess_type(self.path)[0]) not in _PICTURES:
            raise ToolError("It is not named as a picture.")
        content = guarded_files.read(await context.permitted("read", self.path))
        return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


_ALL: tuple[type[Tool], ...] = (Command, WriteStdin, Patch, Read, ViewImage, AskOwner, SubmitPlan)
_TOOLS = {tool.name: tool for tool in _ALL}
_FOR_HOOKS = {
    Command.name: ("cmd", ("Bash",)),
    WriteStdin.name: ("chars", ("Bash",)),
    Patch.name: ("input", ("apply_patch", "Edit", "Write")),
}
"""The argument that a hook is given as `command`, and the names by which hooks know the tool."""


def declared() -> list[Json]:
    """Returns the declarations of Ringback's tools, as Codex's `dynamicTools` option takes them."""
    tools = [{"type": "function"} | tool.declaration("inputSchema") for tool in _ALL]
    description = "The way to the project's files, a shell and the owner."
    return [{"type": "namespace", "name": NAMESPACE, "description": description, "tools": tools}]


class Tools:
    """Runs Codex's calls of Ringback's tools, one at a time."""

    def __init__(self, io: DriverIO, set_up: SetUp, opened: Json, shell: Shell) -> None:
        """`opened` is Codex's account of the thread."""
        self.shell, self._calls = shell, io.calls
        self._context = _Context(io, shell, set_up=set_up, terminals=Terminals(shell))
        self.hooks = Hooks(set_up.hooks, io, shell, opened)
        self._one_at_a_time = asyncio.Lock()  # Commands share the hosts that they wait for.

    async def answer(self, call: Json) -> Json:
        """Runs one tool call, and returns its result or error in the form that Codex expects."""
        tool = _TOOLS.get(call["tool"]) if call.get("namespace") == NAMESPACE else None
        try:
            if not tool:
                raise ToolError("Ringback has no such tool.")
            async with self._one_at_a_time:
                result, *remarks = await self._between_hooks(tool, call)
        except ToolError as error:
            self._calls.end(call["callId"], str(error), is_error=True)
            return {"success": False, "contentItems": [_text_item(str(error))]}
        output = "\n".join(["[image]" if tool is ViewImage else result, *remarks])
        self._calls.end(call["callId"], output, is_error=tells_of_failure(tool.name, result))
        item = (
            {"type": "inputImage", "imageUrl": result} if tool is ViewImage else _text_item(result)
        )
        return {"success": True, "contentItems": [item, *map(_text_item, remarks)]}

    async def _between_hooks(self, tool: type[Tool], call: Json) -> list[str]:
        """Runs a tool unless a hook objects, and returns its result and then what hooks added."""
        arguments = call.get("arguments")
        if not isinstance(arguments, dict):
            raise ToolError("Bad arguments.")
        key, names = _FOR_HOOKS.get(tool.name, ("", (tool.name,)))
        fields = {
            "turn_id": call["turnId"],
            "tool_use_id": call["callId"],
            "tool_name": names[0],
            "tool_input": {"command": arguments.get(key, "")} if key else arguments,
        }
        before = await self.hooks.run("PreToolUse", names, **fields)
        if before.objections:
            objections = " ".join(before.objections)
            raise self._calls.refusal(f"One of the owner's hooks refused it: {objections}")
        if before.command and tool is not WriteStdin and key:
            arguments = arguments | {key: before.command}
        result = await tool.call(arguments, self._context)
        after = await self.hooks.run("PostToolUse", names, tool_response=result, **fields)
        return [result, *before.context, *after.objections, *after.context]


def _text_item(text: str) -> Json:
    return {"type": "inputText", "text": encodable(text)}
