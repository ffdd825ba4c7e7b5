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
from ringback_local.agents.claude import slash_commands, tools
from ringback_local.agents.claude.access import ModelGateway
from ringback_local.agents.claude.commands import Commands
from ringback_local.agents.claude.meter import Meter
from ringback_local.agents.claude.options import options_for
from ringback_local.agents.claude.room import Options, Room
from ringback_local.agents.claude.settings import read_json
from ringback_local.agents.claude.to_dos import ToDoList
from ringback_local.agents.denials import hide_from_git
from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.protocol import TOO_LARGE, Answered, Ended, Noted, Remark, Session
from ringback_local.agents.shell import Refusal, Shell
from ringback_local.agents.slash_commands import passed_as_words
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine.environment import without_git
from ringback_runtime.tasks.slash_commands import COMPACT
from ringback_runtime.tasks.task import DEFAULT_MODEL
from ringback_runtime.text.wording import sentence

Content = str | list[dict[str, str]]
"""Words that are sent as they are, or the blocks of a slash command."""

_NO_REPLY = re.compile(
    r"^API Error:.*(connect|socket|network|timed? ?out|stream|overloaded|server error)"
    r"|^Request timed out",
    re.IGNORECASE,
)
_REFUSED_MODEL = re.compile(r"not (found|in the list|a recognized)")
_BY_A_HOOK = re.compile(r"(?:\w+ )?[Oo]peration (?:blocked|stopped) by hook:?\s*(?:\[.*?\]: )?(.*)")
_EARLIER = "\n\n## Said earlier\n\n"
_BY_A_SIGNAL = re.compile(r"exit code:? (-\d+|129|1[3-5]\d)\b")


class Driver:
    """Carries out one run of Claude Code."""

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._unanswered_prompts: set[str] = set()
        self._meter, self._to_dos = Meter(io), ToDoList(io)
        self._stderr: deque[str] = deque(maxlen=3)

    async def run(self) -> Ended:
        """Starts Claude Code, follows it until it is done, and returns how the run ended."""
        try:
            options = await self._prepare()
            async with ClaudeSDKClient(options) as client:
                if isinstance(opening := await self._opening(client), Ended):
                    return opening
                await client.query(self._prompt(opening))
                obeying = asyncio.create_task(self._obey_worker(client))
                steering = asyncio.create_task(self._steer(client))
                ended = await self._follow(client)
                obeying.cancel()
                steering.cancel()
        except Exception as error:
            return _ending_of_error(error, list(self._stderr))
        return self._gateway.explained(ended)

    async def _prepare(self) -> ClaudeAgentOptions:
        """Sets up Claude Code's shell, gateway, sandbox and tools, and returns the SDK options."""
        start, shell = self._io.start, Shell(self._io)
        options, folder = Options.model_validate(start.options), start.run_folder
        if not (start.program and start.program.is_file()):
            raise CLINotFoundError
        # The instructions hold the owner's memory, and any user can read a command line.
        (folder / "instructions.md").write_text(start.instructions, "utf-8")
        commands = Commands(self._io, shell, folder / "agent", options.snapshot_top)
        await hide_from_git(shell, start)
        environment = options.environment | {
            "PATH": without_git(folder, os.environ["PATH"]),
            "CLAUDE_CODE_SHELL": str(commands.program),
            "CLAUDE_CODE_SHELL_PREFIX": str(commands.prefix),
        }
        self._gateway = ModelGateway(options.access, start.route, self._io.sign)
        self._room = room = Room(start, options)
        environment |= await self._gateway.variables() | room.variables
        self._context = ToolContext(self._io, shell)
        self._tools = tools.Tools(self._context, commands, room)
        chosen = read_json(folder / "settings.json").get("model")
        self._usual_model = environment.get("ANTHROPIC_MODEL") or chosen or DEFAULT_MODEL
        if start.model == DEFAULT_MODEL:
            start.model = self._usual_model
        return options_for(
            start,
            room.program,
            options.plugins,
            commands.servers,
            environment,
            self._can_use_tool,
            self._tools.afterwards,
            self._stderr.append,
        )

    async def _opening(self, client: ClaudeSDKClient) -> Content | Ended:
        """Returns the content of the first message, or the ending if it must not be sent."""
        if problem := await _problem_with_settings(client):
            words = f"Claude Code refuses one of your settings ({problem}), so nothing was done."
            return Ended(how="aside", account=f"{words} Correct it, and ask again.")
        prompt, command = self._io.start.prompt, self._io.start.command
        if command is None:
            return prompt
        listed = (await client.get_server_info() or {}).get("commands", [])
        if refusal := await slash_commands.refusal(command, listed, self._context):
            return Ended(how="aside", account=refusal)
        if command.name in slash_commands.runnable(listed):
            return slash_commands.content_of(command, prompt)
        self._io.send(Remark(text=passed_as_words(command)))
        return prompt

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
                self._meter.note_limits(message.rate_limit_info)
            elif isinstance(message, ResultMessage):
                self._meter.note_result(message)
                # A follow-up may share this result, or get one of its own after it.
                answered = message.user_message_uuids or self._unanswered_prompts
                self._unanswered_prompts = self._unanswered_prompts - set(answered)
                if stopped_short := _ending_of_result(message, resets_at):
                    return stopped_short
                if self._io.start.command and self._io.start.command.name == COMPACT:
                    # It has a result to give only if it could not compact.
                    return (
                        _ending_of_problem(message.result) if message.result else self._io.done("")
                    )
                accounts.insert(0, message.result or "")
                if self._unanswered_prompts:
                    self._io.send(Answered(account=_EARLIER.join(filter(None, accounts))))
                    accounts.clear()
            if accounts and not (is_busy or self._unanswered_prompts):
                return self._io.done(_EARLIER.join(filter(None, accounts)))
        return _ending_of_problem(" ".join(self._stderr) or "it gave no result")

    def _note(self, message: AssistantMessage | UserMessage) -> None:
        """Sends a message's text and tool results to the transcript, and follows the to-do list."""
        self._to_dos.note(message)
        is_subagents = message.parent_tool_use_id is not None
        for block in message.content:
            if isinstance(block, TextBlock) and isinstance(message, AssistantMessage):
                self._io.send(Noted(speaker="agent", text=block.text, is_subagents=is_subagents))
            elif isinstance(block, ToolResultBlock) and block.content:
                self._io.send(Noted(speaker="tool", text=_text_of(block.content)))

    async def _obey_worker(self, client: ClaudeSDKClient) -> None:
        """Passes follow-ups to Claude Code, and interrupts it when the worker says to stop."""
        async for text in self._io.followups():
            await client.query(self._prompt(text))
        # Interrupting lets Claude Code save the session.
        with suppress(Exception):
            await client.interrupt()

    async def _steer(self, client: ClaudeSDKClient) -> None:
        """Passes on each change of plan mode or model. An unknown model is tried first."""
        async for change in self._io.steerings():
            if change.plans is not None:
                await client.set_permission_mode("plan" if change.plans else "default")
                continue
            model = self._usual_model if change.model == DEFAULT_MODEL else change.model
            try:
                await client.set_model(model)
            except Exception as error:  # The SDK raises nothing narrower.
                why = sentence(str(error))
                if _REFUSED_MODEL.search(why):
                    words = f"It could not use the model {model}. {why}"
                    self._io.send(Remark(text=words, refused_model=change.model))
                else:
                    words = f"It could not change to {model} just now, and will in its next run."
                    self._io.send(Remark(text=f"{words} {why}"))

    def _prompt(self, content: Content) -> AsyncIterator[dict[str, Any]]:
        """Wraps content as a user message for the SDK, and records its id as unanswered."""
        self._unanswered_prompts.add(prompt_id := str(uuid.uuid4()))

        async def messages() -> AsyncIterator[dict[str, Any]]:
            yield {
                "type": "user",
                "uuid": prompt_id,
                "message": {"role": "user", "content": content},
                # Otherwise "@/some/file" or "/command" in it would be acted on unrated.
                "client_composed": isinstance(content, str),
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


async def _problem_with_settings(client: ClaudeSDKClient) -> str | None:
    """Returns why Claude Code has dropped the settings that it was given, if it has.

    For one value that it cannot use it drops them all, `deny` rules included, and carries on.
    """
    assert client._query  # The SDK has no method for this request.
    said = await client._query._send_control_request({"subtype": "get_settings"})
    is_loaded = any(each["source"] == "flagSettings" for each in said.get("sources", ()))
    if is_loaded or not said.get("errors"):
        return None
    return "{path}: {message}".format_map(said["errors"][-1])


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
    if result.terminal_reason == "hook_stopped":
        return Ended(how="limit", account="One of your hooks stopped it.")
    if not result.num_turns and (refusal := _BY_A_HOOK.match(said)):
        return Ended(how="failed", account=f"One of your hooks refused the message: {refusal[1]}")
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
