"""Drives one run of Claude Code through its SDK, and reports how it ended."""

import asyncio
import os
import re
import uuid
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ClaudeSDKError,
    CLINotFoundError,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    RateLimitEvent,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    TextBlock,
    ToolPermissionContext,
    ToolResultBlock,
    UserMessage,
)

from ringback_local.agents import endings
from ringback_local.agents.claude import tools
from ringback_local.agents.claude.commands import Commands
from ringback_local.agents.claude.meter import Meter
from ringback_local.agents.claude.options import options_for
from ringback_local.agents.claude.room import Options, Room
from ringback_local.agents.denials import hide_from_git
from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.gateway import Gateway
from ringback_local.agents.protocol import TOO_LARGE, Answered, Ended, Noted, Session
from ringback_local.agents.shell import Refusal, Shell
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine.environment import without_git

_NO_REPLY = re.compile(
    r"^API Error:.*(connect|socket|network|timed? ?out|stream|overloaded|server error)"
    r"|^Request timed out",
    re.IGNORECASE,
)
_EARLIER = "\n\n## Said earlier\n\n"
_BY_A_SIGNAL = re.compile(r"exit code:? (-\d+|129|1[3-5]\d)\b")


class Driver:
    """Carries out one run of Claude Code."""

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._unanswered_prompts: set[str] = set()
        self._meter = Meter(io)
        self._gateway: Gateway | None = None
        self._stderr: deque[str] = deque(maxlen=3)

    async def run(self) -> Ended:
        """Starts Claude Code, follows it until it is done, and returns how the run ended."""
        start = self._io.start
        try:
            options = await self._prepare()
            async with ClaudeSDKClient(options) as client:
                await client.query(self._prompt(start.prompt))
                obeying = asyncio.create_task(self._obey_worker(client))
                ended = await self._follow(client)
                obeying.cancel()
        except Exception as error:
            return _ending_of_error(error, list(self._stderr))
        return self._gateway.with_retry_time(ended) if self._gateway else ended

    async def _prepare(self) -> ClaudeAgentOptions:
        """Sets up Claude Code's shell, gateway, sandbox and tools, and returns the SDK options."""
        start, shell = self._io.start, Shell(self._io)
        options, folder = Options.model_validate(start.options), start.run_folder
        if not (start.program and start.program.is_file()):
            raise CLINotFoundError
        # The instructions hold the owner's memory, and any user can read a command line.
        (folder / "instructions.md").write_text(start.instructions, "utf-8")
        commands = Commands(self._io, shell, folder / "agent", options.snapshot_project)
        await hide_from_git(shell, start)
        environment = options.environment | {
            "PATH": without_git(folder, os.environ["PATH"]),
            "CLAUDE_CODE_SHELL": str(commands.program),
            "CLAUDE_CODE_SHELL_PREFIX": str(commands.prefix),
            "ANTHROPIC_BASE_URL": options.api_url,
        }
        if start.key:
            self._gateway = gateway = Gateway(options.api_url, start.key)
            await gateway.open()
            environment |= {"ANTHROPIC_BASE_URL": gateway.url, "ANTHROPIC_API_KEY": gateway.token}
        self._room = room = Room(start, options)
        self._tools = tools.Tools(ToolContext(self._io, shell), commands, room)
        return options_for(
            start,
            room.program,
            options.plugins,
            environment,
            self._can_use_tool,
            self._tools.afterwards,
            self._stderr.append,
        )

    async def _follow(self, client: ClaudeSDKClient) -> Ended:
        """Reports Claude Code's messages to the worker until all is answered or it stops.

        A subagent in the background outlasts its turn, and its result begins another.
        """
        resets_at, is_busy = None, False
        accounts: list[str] = []
        async for message in client.receive_messages():
            if isinstance(message, SystemMessage) and message.subtype == "init":
                self._room.session = message.data["session_id"]
                self._io.send(Session(id=self._room.session))
            elif isinstance(message, SystemMessage) and message.subtype == "session_state_changed":
                is_busy = message.data["state"] != "idle"
            elif isinstance(message, AssistantMessage | UserMessage):
                self._note(message)
            elif isinstance(message, StreamEvent):
                self._meter.note_event(message)
            elif isinstance(message, RateLimitEvent):
                resets_at = message.rate_limit_info.resets_at
            elif isinstance(message, ResultMessage):
                self._meter.note_result(message)
                # A follow-up may share this result, or get one of its own after it.
                answered = message.user_message_uuids or self._unanswered_prompts
                self._unanswered_prompts = self._unanswered_prompts - set(answered)
                if stopped_short := _ending_of_result(message, resets_at):
                    return stopped_short
                accounts.insert(0, message.result or "")
                if self._unanswered_prompts:
                    self._io.send(Answered(account=_EARLIER.join(filter(None, accounts))))
                    accounts.clear()
            if accounts and not (is_busy or self._unanswered_prompts):
                return self._io.done(_EARLIER.join(filter(None, accounts)))
        return _ending_of_problem(" ".join(self._stderr) or "it gave no result")

    def _note(self, message: AssistantMessage | UserMessage) -> None:
        """Sends a message's text and tool results to the transcript."""
        for block in message.content:
            if isinstance(block, TextBlock) and isinstance(message, AssistantMessage):
                self._io.send(Noted(speaker="agent", text=block.text))
            elif isinstance(block, ToolResultBlock) and block.content:
                self._io.send(Noted(speaker="tool", text=_text_of(block.content)))

    async def _obey_worker(self, client: ClaudeSDKClient) -> None:
        """Passes follow-ups to Claude Code, and interrupts it when the worker says to stop."""
        async for text in self._io.followups():
            await client.query(self._prompt(text))
        # Interrupting lets Claude Code save the session.
        with suppress(Exception):
            await client.interrupt()

    def _prompt(self, text: str) -> AsyncIterator[dict[str, Any]]:
        """Wraps text as a user message for the SDK, and records its id as unanswered."""
        self._unanswered_prompts.add(prompt_id := str(uuid.uuid4()))

        async def messages() -> AsyncIterator[dict[str, Any]]:
            content = {"role": "user", "content": text}
            yield {
                "type": "user",
                "uuid": prompt_id,
                "message": content,
                "parent_tool_use_id": None,
            }

        return messages()

    async def _can_use_tool(
        self, tool: str, given: tools.Input, context: ToolPermissionContext
    ) -> PermissionResult:
        """Answers the SDK's permission callback with a denial, or the input for the tool."""
        vetted = await self._tools.vet(tool, given, context.tool_use_id or "")
        if isinstance(vetted, Refusal):
            return PermissionResultDeny(message=vetted.reason)
        return PermissionResultAllow(updated_input=vetted)


def _text_of(result: str | list[dict[str, Any]]) -> str:
    """Returns a tool's result as text, with a word such as [image] for a part that is not."""
    if isinstance(result, str):
        return result
    return "\n".join(str(part.get("text", f"[{part.get('type')}]")) for part in result)


def _ending_of_result(result: ResultMessage, resets_at: int | None) -> Ended | None:
    """Returns the ending for a result that is an error or a limit, or None for a success."""
    said = result.result or "; ".join(result.errors or [])
    if result.subtype == "error_max_budget_usd":
        return endings.OVER_BUDGET
    if not result.is_error:
        return None
    # An error of the API's with no status means that no reply came.
    status = result.api_error_status or (503 if _NO_REPLY.search(said) else 0)
    _, _, reset = said.partition("reset")
    if status == 429 and reset and not resets_at:
        when = reset.splitlines()[0].rstrip(".")
        return Ended(how="outage", account=f"It reached Claude's usage limit, which reset{when}.")
    if "/login" in said:  # With no sign-in at all, no request is made, so there is no status.
        return endings.signed_out("Claude")
    return endings.of_status("Claude", status, said, resets_at) or _ending_of_problem(
        said or result.subtype
    )


def _ending_of_error(error: Exception, stderr: list[str]) -> Ended:
    """Returns the ending for an exception that was raised while running Claude Code."""
    if isinstance(error, CLINotFoundError):
        return _ending_of_problem("the program was not found; check the claude_path setting")
    if _BY_A_SIGNAL.search(str(error)):
        return endings.crashed("Claude Code")
    if "maximum buffer size" in str(error):
        return _ending_of_problem(TOO_LARGE)
    detail = " ".join(stderr) if stderr and isinstance(error, ClaudeSDKError) else str(error)
    return _ending_of_problem(detail)


def _ending_of_problem(problem: str) -> Ended:
    """Returns the ending for an error message: a missing session, or else a failure."""
    if "No conversation found with session ID" in problem:
        return endings.SESSION_MISSING
    return endings.error("Claude Code", problem)


if __name__ == "__main__":
    drive(lambda io: Driver(io).run())
