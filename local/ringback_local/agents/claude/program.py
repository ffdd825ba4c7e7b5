"""Starts Claude Code so that every tool call goes through the policy, and speaks its protocol.

That is the protocol of Claude Code's SDK, which takes three times as long to import as the program
takes to answer.
"""

import asyncio
import json
import os
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from ringback_local.agents.claude.tools import TOOLS, Tools
from ringback_local.agents.connection import Connection, Declined, Json, running
from ringback_local.agents.mcp.servers import LONGEST_CALL_SECONDS, Servers
from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import Refusal
from ringback_runtime.errors import RingbackError

Content = str | list[dict[str, str]]
"""Words that are sent as they are, or the blocks of a slash command."""

_REPLY_SECONDS, _EXIT_SECONDS = 60, 5
_BEFORE, _AFTER = "before", "after"
_AFTERWARDS = {
    "matcher": "Bash|Edit|Write|NotebookEdit",
    "hookCallbackIds": [_AFTER],
    "timeout": LONGEST_CALL_SECONDS,
}
_HOOKS = {
    "PreToolUse": [{"matcher": None, "hookCallbackIds": [_BEFORE], "onFailure": "block"}],
    "PostToolUse": [_AFTERWARDS],
    "PostToolUseFailure": [_AFTERWARDS],
}
# Without this, calls that Claude Code thinks harmless are never put to the driver.
_ALWAYS_ASK = {"hookEventName": "PreToolUse", "permissionDecision": "ask"}


class ClaudeCode(Connection):
    """A connection to a running Claude Code, whose tool calls are decided by `tools`."""

    def __init__(self, process: Process, tools: Tools) -> None:
        super().__init__(process)
        self._tools = tools
        self._answering: dict[str, asyncio.Task[None]] = {}

    async def greet(self) -> list[Json]:
        """Registers the driver's hooks, and returns the slash commands that Claude Code has.

        It raises unless a hook that fails will block its tool call.
        """
        said = await self.control("initialize", hooks=_HOOKS)
        if not said.get("hook_on_failure_supported") or said.get("hooks_applied") is False:
            raise RingbackError(
                "it is too old to block a tool whose hook fails. Update Claude Code"
            )
        return list(said.get("commands", []))

    async def control(self, subtype: str, **fields: Any) -> Json:
        """Sends a request and returns the reply. Raises `Declined` for an error, or no reply."""
        request_id = str(next(self._ids))
        self._send(
            type="control_request", request_id=request_id, request={"subtype": subtype} | fields
        )
        try:
            async with asyncio.timeout(_REPLY_SECONDS):
                reply = await self._reply_to(request_id)
        except TimeoutError:
            raise Declined(f"it did not answer {subtype} in time") from None
        if reply["subtype"] == "error":
            raise Declined(str(reply.get("error")))
        return dict(reply.get("response") or {})

    def tell(self, content: Content, message_id: str) -> None:
        """Sends a message of the owner's, which the result that answers it will name."""
        self._send(
            type="user",
            uuid=message_id,
            message={"role": "user", "content": content},
            # Otherwise "@/some/file" or "/command" in it would be acted on unrated.
            client_composed=isinstance(content, str),
            parent_tool_use_id=None,
        )

    def stop_answering(self) -> None:
        """Gives up on each of Claude Code's requests that is still being decided."""
        for answering in self._answering.values():
            answering.cancel()

    def _receive(self, message: Json) -> None:
        match message:
            case {"type": "control_response", "response": reply}:
                self._settle(reply["request_id"], reply)
            case {"type": "control_request", "request_id": request_id, "request": request}:
                self._answering[request_id] = asyncio.create_task(self._answer(request_id, request))
            case {"type": "control_cancel_request", "request_id": request_id}:
                self._answering.pop(request_id).cancel()
            case _:
                self._events.put_nowait(message)

    async def _answer(self, request_id: str, request: Json) -> None:
        """Answers one of Claude Code's requests. It takes an error for a refusal."""
        try:
            reply = {"subtype": "success", "response": await self._response_to(request)}
        except Exception as error:
            reply = {"subtype": "error", "error": str(error)}
        self._send(type="control_response", response=reply | {"request_id": request_id})
        del self._answering[request_id]

    async def _response_to(self, request: Json) -> Json:
        """Decides a tool call, or runs one of the driver's hooks."""
        call = request.get("tool_use_id") or ""
        if request["subtype"] == "can_use_tool":
            vetted = await self._tools.vet(request["tool_name"], request["input"], call)
            if isinstance(vetted, Refusal):  # The API refuses a result with no words.
                return {"behavior": "deny", "message": vetted.reason.strip() or "Refused."}
            return {"behavior": "allow", "updatedInput": vetted}
        if request["subtype"] != "hook_callback":
            raise RingbackError("Ringback does not allow this.")
        if request["callback_id"] == _BEFORE:
            return {"hookSpecificOutput": _ALWAYS_ASK}
        event = request["input"]["hook_event_name"]
        if text := await self._tools.afterwards(call, event == "PostToolUse"):
            return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
        return {}


@asynccontextmanager
async def started(
    words: list[str], start: Start, variables: dict[str, str], tools: Tools
) -> AsyncIterator[ClaudeCode]:
    """Runs Claude Code's command for the length of the block, and yields a connection to it."""
    inherited = {name: value for name, value in os.environ.items() if name != "CLAUDECODE"}
    own = {"CLAUDE_CODE_ENTRYPOINT": "sdk-py", "PWD": str(start.project)}
    async with running(words, inherited | variables | own, start.project, _EXIT_SECONDS) as process:
        try:
            yield (claude := ClaudeCode(process, tools))
        finally:
            claude.stop_answering()


def arguments(start: Start, plugins: list[Path], servers: Servers) -> list[str]:
    """Returns Claude Code's arguments. It has only the settings that `launch` chose."""
    tickets = {name: {"command": ticket} for name, ticket in servers.tickets.items()}
    values = {
        "input-format": "stream-json",
        "output-format": "stream-json",
        "resume": start.session,
        "model": start.model,
        "max-budget-usd": start.budget_usd,
        "append-system-prompt-file": start.run_folder / "instructions.md",
        "system-prompt-snapshot": "off",  # Or it would keep its first run's instructions.
        "tools": ",".join(TOOLS),
        "permission-mode": "plan" if start.plans else "default",
        "permission-prompt-tool": "stdio",
        "settings": start.run_folder / "settings.json",
        "setting-sources": "project,local",  # Both lead to the snapshot.
        "mcp-config": json.dumps({"mcpServers": tickets}) if tickets else None,
    }
    return [
        *(f"--{name}={value}" for name, value in values.items() if value is not None),
        *(f"--plugin-dir={each}" for each in plugins),
        *(["--fork-session"] if start.forks else []),
        "--verbose",
        "--strict-mcp-config",
        "--include-partial-messages",  # For a reply's words as they come, and its tokens.
    ]


def patience_with(servers: Servers) -> dict[str, str]:
    """Returns the variables that make Claude Code wait for MCP servers, and so for the owner."""
    if not servers.tickets:
        return {}
    start, call = str(int(servers.longest_start + 5) * 1000), str(LONGEST_CALL_SECONDS * 1000)
    return {
        **dict.fromkeys(("MCP_TIMEOUT", "CLAUDE_CODE_MCP_STARTUP_WAIT_MS"), start),
        **dict.fromkeys(("MCP_TOOL_TIMEOUT", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"), call),
        "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": call,
    }
