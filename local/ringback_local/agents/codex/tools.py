"""Defines the tools that Codex is given in place of its own, in the shapes that its models know."""

import asyncio
import base64
import mimetypes
from typing import ClassVar, Literal

from pydantic import Field

from ringback_local.agents.codex import patches
from ringback_local.agents.codex.configuration import NAMESPACE, Json
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Noted
from ringback_local.agents.shell import Shell, run_in
from ringback_local.agents.toolkit.common import AskOwner, Read
from ringback_local.agents.toolkit.tool import PathName, Tool, ToolContext, Words
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.text.literal import encodable

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Command(Tool):
    """Runs a bash command to its end, with no input. In the sandbox, `&` leaves a job running."""

    name: ClassVar = "exec_command"
    cmd: Words
    workdir: str = ""
    """By default, the project's folder."""
    timeout_seconds: int = Field(600, ge=1, le=3600)
    sandbox_permissions: Literal["use_default", "require_escalated"] = "use_default"
    """require_escalated asks the owner to run it outside the sandbox."""

    async def use(self, context: ToolContext) -> str:
        command = run_in(self.workdir, self.cmd, context.io.start.project)
        leaves = self.sandbox_permissions == "require_escalated"
        return await context.run(command, seconds=self.timeout_seconds, leaves=leaves)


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


_ALL: tuple[type[Tool], ...] = (Command, Patch, Read, ViewImage, AskOwner)
_TOOLS = {tool.name: tool for tool in _ALL}


def declared() -> list[Json]:
    """Returns the declarations of Ringback's tools, as Codex's `dynamicTools` option takes them."""
    tools = [{"type": "function"} | tool.declaration("inputSchema") for tool in _ALL]
    description = "The way to the project's files, a shell and the owner."
    return [{"type": "namespace", "name": NAMESPACE, "description": description, "tools": tools}]


class Tools:
    """Runs Codex's calls of Ringback's tools, one at a time."""

    def __init__(self, io: DriverIO) -> None:
        self._context = ToolContext(io, Shell(io))
        self._one_at_a_time = asyncio.Lock()  # Commands share the hosts that they wait for.

    async def answer(self, call: Json) -> Json:
        """Runs one tool call, and returns its result or error in the form that Codex expects."""
        tool = _TOOLS.get(call["tool"]) if call.get("namespace") == NAMESPACE else None
        try:
            if not tool:
                raise ToolError("Ringback has no such tool.")
            async with self._one_at_a_time:
                result = await tool.call(call.get("arguments"), self._context)
        except ToolError as error:
            return {"success": False, "contentItems": [self._noted(str(error))]}
        if tool is ViewImage:
            return {"success": True, "contentItems": [{"type": "inputImage", "imageUrl": result}]}
        return {"success": True, "contentItems": [self._noted(result)]}

    def _noted(self, text: str) -> Json:
        """Sends a tool's text to the task's transcript, and returns it as a content item."""
        self._context.io.send(Noted(speaker="tool", text=text))
        return {"type": "inputText", "text": encodable(text)}
