"""Drives one run of Claude Code, and reports how it ended."""

import asyncio
import os
import re
import uuid
from contextlib import suppress

from ringback_local.agents import endings
from ringback_local.agents.claude import program, slash_commands, tools
from ringback_local.agents.claude.access import ModelGateway
from ringback_local.agents.claude.commands import Commands
from ringback_local.agents.claude.meter import Meter
from ringback_local.agents.claude.program import ClaudeCode, Content
from ringback_local.agents.claude.room import Options, Room
from ringback_local.agents.claude.settings import read_json
from ringback_local.agents.claude.to_dos import ToDoList
from ringback_local.agents.connection import Declined, Json
from ringback_local.agents.denials import hide_from_git
from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.protocol import Answered, Ended, Remark, Said, Saying, Session
from ringback_local.agents.shell import Shell
from ringback_local.agents.slash_commands import passed_as_words
from ringback_local.agents.tool_calls import text_of
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine.environment import without_git
from ringback_runtime.errors import Killed, RingbackError
from ringback_runtime.settings.agents import DEFAULT_MODEL
from ringback_runtime.tasks.slash_commands import COMPACT
from ringback_runtime.text.wording import sentence

_NO_REPLY = re.compile(
    r"^API Error:.*(connect|socket|network|timed? ?out|stream|overloaded|server error)"
    r"|^Request timed out",
    re.IGNORECASE,
)
_REFUSED_MODEL = re.compile(r"not (found|in the list|a recognized)")
_BY_A_HOOK = re.compile(r"(?:\w+ )?[Oo]peration (?:blocked|stopped) by hook:?\s*(?:\[.*?\]: )?(.*)")
_EARLIER = "\n\n## Said earlier\n\n"


class Driver:
    """Carries out one run of Claude Code."""

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._unanswered_prompts: set[str] = set()
        self._meter, self._to_dos = Meter(io), ToDoList(io)

    async def run(self) -> Ended:
        """Starts Claude Code, follows it until it is done, and returns how the run ended."""
        start = self._io.start
        if not (start.program and start.program.is_file()):
            return _ending_of_problem("the program was not found; check the claude_path setting")
        try:
            words, variables = await self._prepare()
            async with program.started(words, start, variables, self._tools) as claude:
                if isinstance(opening := await self._opening(claude), Ended):
                    return opening
                self._tell(claude, opening)
                obeying = asyncio.create_task(self._obey_worker(claude))
                steering = asyncio.create_task(self._steer(claude))
                ended = await self._follow(claude)
                obeying.cancel()
                steering.cancel()
        except Killed:
            return endings.crashed("Claude Code")
        except (RingbackError, OSError) as error:
            return _ending_of_problem(str(error))
        except (KeyError, TypeError, ValueError) as error:
            return _ending_of_problem(f"it sent a message that Ringback cannot read ({error!r})")
        return self._gateway.explained(ended)

    async def _prepare(self) -> tuple[list[str], dict[str, str]]:
        """Sets up Claude Code's shell, gateway, sandbox and tools.

        Returns the command that starts it, and its variables.
        """
        start, shell = self._io.start, Shell(self._io)
        options, folder = Options.model_validate(start.options), start.run_folder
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
        arguments = program.arguments(start, options.plugins, commands.servers)
        return [str(room.program), *arguments], environment | program.patience_with(
            commands.servers
        )

    async def _opening(self, claude: ClaudeCode) -> Content | Ended:
        """Returns the content of the first message, or the ending if it must not be sent."""
        listed = await claude.greet()
        if problem := await _problem_with_settings(claude):
            words = f"Claude Code refuses one of your settings ({problem}), so nothing was done."
            return Ended(how="aside", account=f"{words} Correct it, and ask again.")
        await self._io.prompted.wait()
        prompt, command = self._io.start.prompt, self._io.start.command
        if command is None:
            return prompt
        if refusal := await slash_commands.refusal(command, listed, self._context):
            return Ended(how="aside", account=refusal)
        if command.name in slash_commands.runnable(listed):
            return slash_commands.content_of(command, prompt)
        self._io.send(Remark(text=passed_as_words(command)))
        return prompt

    async def _follow(self, claude: ClaudeCode) -> Ended:
        """Reports Claude Code's messages to the worker until all is answered or it stops.

        A subagent in the background outlasts its turn, and its result begins another.
        """
        resets_at, is_busy = None, False
        accounts: list[str] = []
        while not accounts or is_busy or self._unanswered_prompts:
            match message := await claude.next_event():
                case {"type": "system", "subtype": "init", "session_id": session}:
                    self._room.session = session
                    self._io.send(Session(id=session))
                case {"type": "system", "subtype": "session_state_changed", "state": state}:
                    is_busy = state != "idle"
                case {"type": "assistant" | "user"}:
                    self._note(message)
                case {"type": "stream_event"}:
                    self._meter.note_event(message)
                    self._note_piece(message)
                case {"type": "rate_limit_event", "rate_limit_info": limits}:
                    resets_at = limits.get("resetsAt")
                    self._meter.note_limits(limits)
                case {"type": "result"}:
                    if ended := self._take_result(message, resets_at):
                        return ended
                    accounts.insert(0, message.get("result") or "")
                    if self._unanswered_prompts:
                        self._io.send(Answered(account=_EARLIER.join(filter(None, accounts))))
                        accounts.clear()
        return self._io.done(_EARLIER.join(filter(None, accounts)))

    def _take_result(self, result: Json, resets_at: int | None) -> Ended | None:
        """Counts a turn's cost and the prompts that it answers, and returns any ending."""
        self._meter.note_result(result)
        # A follow-up may share this result, or get one of its own after it.
        self._unanswered_prompts -= set(
            result.get("user_message_uuids") or self._unanswered_prompts
        )
        if stopped_short := _ending_of_result(result, resets_at):
            return stopped_short
        if self._io.start.command and self._io.start.command.name == COMPACT:
            problem = result.get("result")  # It has one to give only if it could not compact.
            return _ending_of_problem(problem) if problem else self._io.done("")
        return None

    def _note(self, message: Json) -> None:
        """Reports a message's text, tool calls and results, and follows the to-do list."""
        self._to_dos.note(message)
        subagent = message.get("parent_tool_use_id") or ""
        for block in message["message"]["content"]:
            match block:
                case {"type": "text", "text": text} if message["type"] == "assistant":
                    self._io.send(Said(text=text, subagent=subagent))
                case {"type": "tool_use", "id": call, "name": tool}:
                    self._io.calls.begin(call, tool, block.get("input"), subagent)
                case {"type": "tool_result", "tool_use_id": call}:
                    output = text_of(block.get("content"))
                    self._io.calls.end(call, output, is_error=bool(block.get("is_error")))

    def _note_piece(self, streamed: Json) -> None:
        """Reports the agent's own words as the model writes them."""
        match streamed.get("parent_tool_use_id"), streamed["event"]:
            case None, {"type": "content_block_start", "content_block": {"type": "text"}}:
                self._io.send(Saying(text="", is_first=True))
            case None, {"delta": {"type": "text_delta", "text": text}}:
                self._io.send(Saying(text=text))

    async def _obey_worker(self, claude: ClaudeCode) -> None:
        """Passes follow-ups to Claude Code, and interrupts it when the worker says to stop."""
        async for text in self._io.followups():
            self._tell(claude, text)
        # Interrupting lets Claude Code save the session.
        with suppress(RingbackError):
            await claude.control("interrupt")

    async def _steer(self, claude: ClaudeCode) -> None:
        """Passes on each change of plan mode or model. An unknown model is tried first."""
        async for change in self._io.steerings():
            if change.plans is not None:
                await claude.control(
                    "set_permission_mode", mode="plan" if change.plans else "default"
                )
                continue
            model = self._usual_model if change.model == DEFAULT_MODEL else change.model
            try:
                await claude.control("set_model", model=model)
            except Declined as error:
                why = sentence(str(error))
                if _REFUSED_MODEL.search(why):
                    words = f"It could not use the model {model}. {why}"
                    self._io.send(Remark(text=words, refused_model=change.model))
                else:
                    words = f"It could not change to {model} just now, and will in its next run."
                    self._io.send(Remark(text=f"{words} {why}"))

    def _tell(self, claude: ClaudeCode, content: Content) -> None:
        """Sends Claude Code a message, and records its id as unanswered."""
        self._unanswered_prompts.add(prompt_id := str(uuid.uuid4()))
        claude.tell(content, prompt_id)


async def _problem_with_settings(claude: ClaudeCode) -> str | None:
    """Returns why Claude Code has dropped the settings that it was given, if it has.

    For one value that it cannot use it drops them all, `deny` rules included, and carries on.
    """
    said = await claude.control("get_settings")
    is_loaded = any(each["source"] == "flagSettings" for each in said.get("sources", ()))
    if is_loaded or not said.get("errors"):
        return None
    return "{path}: {message}".format_map(said["errors"][-1])


def _ending_of_result(result: Json, resets_at: int | None) -> Ended | None:
    """Returns the ending for a result that is an error or a limit, or None for a success."""
    said = result.get("result") or "; ".join(result.get("errors") or [])
    if result["subtype"] == "error_max_budget_usd":
        return endings.OVER_BUDGET
    if result.get("terminal_reason") == "hook_stopped":
        return Ended(how="limit", account="One of your hooks stopped it.")
    if not result.get("num_turns") and (refusal := _BY_A_HOOK.match(said)):
        return Ended(how="failed", account=f"One of your hooks refused the message: {refusal[1]}")
    if not result["is_error"]:
        return None
    # An error of the API's with no status means that no reply came.
    status = result.get("api_error_status") or (503 if _NO_REPLY.search(said) else 0)
    _, _, reset = said.partition("reset")
    if status == 429 and reset and not resets_at:
        when = reset.splitlines()[0].rstrip(".")
        return Ended(how="outage", account=f"It reached Claude's usage limit, which reset{when}.")
    if "/login" in said:  # With no sign-in at all, no request is made, so there is no status.
        return endings.signed_out("Claude")
    return endings.of_status("Claude", status, said, resets_at) or _ending_of_problem(
        said or result["subtype"]
    )


def _ending_of_problem(problem: str) -> Ended:
    """Returns the ending for an error message: a missing session, or else a failure."""
    if "No conversation found with session ID" in problem:
        return endings.SESSION_MISSING
    return endings.error("Claude Code", problem)


if __name__ == "__main__":
    drive(lambda io: Driver(io).run())
