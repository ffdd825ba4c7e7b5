"""Drives one run of Codex through its app-server: signs in, opens a thread and takes turns."""

import asyncio
import json
import os
import re
import uuid
from contextlib import suppress
from pathlib import Path

from ringback_local.agents import endings
from ringback_local.agents.codex import app_server, configuration, controls, tools
from ringback_local.agents.codex.app_server import AppServer
from ringback_local.agents.codex.configuration import NO_MACHINE, Json
from ringback_local.agents.codex.guidance import mentioned
from ringback_local.agents.codex.narration import narrate
from ringback_local.agents.codex.sessions import give_history
from ringback_local.agents.codex.set_up import SetUp
from ringback_local.agents.codex.tools import Tools
from ringback_local.agents.connection import Declined
from ringback_local.agents.denials import hide_from_git
from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.endings import SESSION_MISSING
from ringback_local.agents.gateway import Gateway
from ringback_local.agents.mcp.endpoint import Endpoint
from ringback_local.agents.mcp.servers import Servers
from ringback_local.agents.protocol import Answered, Ended, Session, Spent, Start
from ringback_local.agents.shell import Shell
from ringback_runtime.errors import Killed, RingbackError

# All are switched off, so one of these means a Codex that no longer heeds its settings.
_OWN_TOOLS = ("commandExecution", "fileChange", "imageView")
_NEW_RUN = "This is a new run. These instructions replace Ringback's earlier ones."
_PRESENT = "What follows is the owner's present set-up, which replaces any that came earlier."
_INTERRUPT_SECONDS = 0.5

_NOT_SIGNED_IN = Ended(
    how="outage", account="Codex has no sign-in or key, which you can give it on your computer."
)

_SERVICE = "OpenAI"
_STATUSES = {
    "usageLimitExceeded": 429,
    "rateLimitExceeded": 429,
    "unauthorized": 401,
    "serverOverloaded": 503,
    "internalServerError": 500,
}


async def _run(io: DriverIO) -> Ended:
    """Starts Codex, opens the run's thread, converses in it, and returns how the run ended."""
    start = io.start
    assert start.program
    set_up, gateway = SetUp.model_validate(start.options["set_up"]), None
    if start.key:
        gateway = Gateway(start.options["api_url"], start.key, start.route)
        await gateway.open()
    shell = Shell(io)
    await (endpoint := Endpoint(Servers(io, shell))).open()
    arguments = configuration.arguments(start, gateway)
    environment = configuration.environment(start, os.environ)
    try:
        async with app_server.started(start.program, arguments, environment) as server:
            if not await _greet(server, gateway.token if gateway else None):
                return _NOT_SIGNED_IN
            await io.prompted.wait()
            start.model = await controls.model_id(server, set_up, start.model)
            if not (opened := await _open_thread(server, start, set_up, endpoint)):
                return SESSION_MISSING
            io.send(Session(id=opened["thread"]["id"]))
            ended = await Driver(io, server, opened, set_up, shell).converse()
            return gateway.with_retry_time(ended) if gateway else ended
    except Killed:
        return endings.crashed("Codex")
    except RingbackError as error:
        return _ending_of_problem(str(error))
    except (KeyError, TypeError) as error:
        return _ending_of_problem(f"it sent a message that Ringback cannot read ({error!r})")


async def _greet(server: AppServer, token: str | None) -> bool:
    """Initialises Codex, and signs it in with the gateway's token if there is one.

    Returns False if its provider needs a key or a sign-in and it has neither.
    """
    await server.greet()
    if token:
        await server.call("account/login/start", type="apiKey", apiKey=token)
        return True
    status = await server.call("account/read")
    return bool(status["account"]) or not status["requiresOpenaiAuth"]


async def _open_thread(
    server: AppServer, start: Start, set_up: SetUp, endpoint: Endpoint
) -> Json | None:
    """Starts, resumes or forks the run's thread, and returns Codex's reply. None if it is lost."""
    loaded = await server.call("config/read", cwd=str(start.project), includeLayers=True)
    features = (await server.call("experimentalFeature/list", limit=10_000))["data"]
    options = configuration.thread_options(start, loaded, features, set_up.settings, endpoint)
    guidance = f"{_PRESENT}\n\n{set_up.guidance or 'The owner has set up nothing more.'}"
    options["developerInstructions"] = f"{start.instructions}\n{guidance}"
    options["baseInstructions"] = set_up.base_instructions
    if not start.session:
        options |= configuration.NO_MACHINE | {"dynamicTools": tools.declared()}
        opened = await server.call("thread/start", **options)
        await give_history(server, opened["thread"]["id"], start)
        return opened
    method = "thread/fork" if start.forks else "thread/resume"
    try:
        opened = await server.call(method, threadId=start.session, excludeTurns=True, **options)
    except Declined as error:
        if "no rollout found" in str(error):
            return None
        raise
    # A thread keeps its first instructions, which name folders that have since gone.
    present = [f"{_NEW_RUN}\n\n{start.instructions}"]
    if not _was_last_told(opened["thread"], guidance):
        present.append(guidance)
    await _tell(server, opened["thread"]["id"], present)
    return opened


def _was_last_told(thread: Json, guidance: str) -> bool:
    """Returns whether a thread's latest guidance is this, which is too long to repeat each run."""
    last = ""
    with suppress(OSError, ValueError), Path(thread["path"] or "").open(encoding="utf-8") as saved:
        for line in saved:
            if _PRESENT in line and '"role":"developer"' in line:
                last = line
    return json.dumps(guidance, ensure_ascii=False)[1:] in last


async def _tell(server: AppServer, thread: str, texts: list[str]) -> None:
    """Adds developer instructions to a thread, for its next turn."""
    if content := [{"type": "input_text", "text": text} for text in texts]:
        message = {"type": "message", "role": "developer", "content": content}
        await server.call("thread/inject_items", threadId=thread, items=[message])


class Driver:
    """Carries out one run's turns in an open Codex thread."""

    def __init__(
        self, io: DriverIO, server: AppServer, opened: Json, set_up: SetUp, shell: Shell
    ) -> None:
        self._io, self._server, self._thread = io, server, opened["thread"]["id"]
        self._tools = Tools(io, set_up, opened, shell)
        self._hooks, self._set_up = self._tools.hooks, set_up
        self._jobs: set[asyncio.Task[None]] = set()
        self._turn: str | None = None
        self._unheard: dict[str, str] = {}
        """Follow-ups that the model has not yet been given, by their ids."""
        self._report = ""
        self._turns: set[str] = set()
        """The ids of this run's turns, its subagents' among them."""
        self._thread_tokens: dict[str, int] = {}
        self._limits: Json = {}

    async def converse(self) -> Ended:
        """Takes turns until no follow-up is left or one fails, and returns how the run ended."""
        start = self._io.start
        if start.command:  # Only `/compact` is left to Codex itself.
            self._turn = await controls.start_compacting(self._server, self._thread)
            self._turns.add(self._turn)
            return ending_of_turn(await self._follow(), self._limits) or self._io.done("")
        source = "fork" if start.forks else "resume" if start.session else "startup"
        await hide_from_git(self._tools.shell, start)
        said = await self._hooks.run("SessionStart", [source], source=source)
        await _tell(self._server, self._thread, said.context)
        texts, was_held = await self._texts_for(start.prompt), False
        try:
            while not (ended := ending_of_turn(await self._take_turn(texts), self._limits)):
                said = await self._hooks.run(
                    "Stop", last_assistant_message=self._report, stop_hook_active=was_held
                )
                if was_held := bool(said.objections):
                    texts, self._report = said.objections, ""
                elif self._unheard:
                    prompt, self._unheard = "\n\n".join(self._unheard.values()), {}
                    texts = await self._texts_for(prompt)
                else:
                    await self._hooks.run("SessionEnd", reason="other")
                    return self._io.done(self._report)
            return ended
        finally:
            await self._interrupt()

    async def _texts_for(self, message: str) -> list[str]:
        """Returns a message with the skills it names and what hooks add, unless one objects."""
        said = await self._hooks.run("UserPromptSubmit", prompt=message)
        if said.objections:
            raise RingbackError(f"one of your hooks refused the message: {said.objections[0]}")
        return [message, *mentioned(message, self._set_up.skills), *said.context]

    async def _take_turn(self, texts: list[str]) -> Json:
        """Runs one turn from these texts, passing on follow-ups, and returns the ended turn."""
        given = {"threadId": self._thread, "input": _input(texts)} | NO_MACHINE
        given["model"] = await controls.model_id(self._server, self._set_up, self._io.model)
        self._turn = (await self._server.call("turn/start", **given))["turn"]["id"]
        obeying = asyncio.create_task(self._steer())
        changing = asyncio.create_task(
            controls.follow_model(self._io, self._server, self._set_up, self._thread, self._turn)
        )
        try:
            return await self._follow()
        finally:
            obeying.cancel()
            changing.cancel()

    async def _follow(self) -> Json:
        """Handles Codex's tool calls and notifications until the turn completes, and returns it."""
        while True:
            event = await self._server.next_event()
            narrate(self._io, self._thread, event)
            match event:
                case {"id": _, "method": "item/tool/call"}:
                    self._jobs.add(job := asyncio.create_task(self._answer(event)))
                    job.add_done_callback(self._jobs.discard)
                case {"id": _}:
                    self._server.refuse(event)
                case {"method": "turn/completed", "params": {"turn": turn}}:
                    if turn["id"] == self._turn:
                        self._turn = None
                        return dict(turn)
                case {"method": method, "params": dict(params)}:
                    self._notice(method, params)

    def _notice(self, method: str, params: Json) -> None:
        """Handles a notification from Codex: a message, a tool, its to-do list or usage."""
        match method, params.get("item"):
            case "item/started", {"type": kind} if kind in _OWN_TOOLS:
                raise RingbackError(f"it used a tool that Ringback had switched off ({kind})")
            case "turn/started", _:
                self._turns.add(params["turn"]["id"])
            case "thread/tokenUsage/updated", _:
                self._report_spend(params)
            case _ if params.get("threadId", self._thread) != self._thread:
                pass  # A subagent's words are for the agent, and are no report.
            case "item/started", {"type": "dynamicToolCall" | "mcpToolCall"}:
                self._report = ""  # What it said before was not its answer.
            case "item/started", {"type": "userMessage", **message}:
                self._unheard.pop(str(message.get("clientId")), None)
                if self._report:
                    self._io.send(Answered(account=self._report))
                    self._report = ""
            case "item/completed", {"type": "agentMessage", "text": text, **message}:
                if message.get("phase") != "commentary":
                    self._report = text
            case "turn/plan/updated", _:
                self._io.report_to_dos(
                    (each["step"], each["status"].replace("inProgress", "in_progress"))
                    for each in params["plan"]
                )
            case "account/rateLimits/updated", _:
                self._limits = params["rateLimits"]
                controls.report_usage(self._io, self._limits)

    def _report_spend(self, update: Json) -> None:
        """Sends the worker the tokens that the latest request to the model used.

        The total is for the whole thread, across runs, and may be reported more than once.
        """
        total, last = (update["tokenUsage"][each]["totalTokens"] for each in ("total", "last"))
        if update["turnId"] in self._turns and total != self._thread_tokens.get(update["threadId"]):
            self._io.send(Spent(tokens=last, usd=None))
        self._thread_tokens[update["threadId"]] = total

    async def _answer(self, request: Json) -> None:
        """Runs the tool that Codex called, and sends back the result."""
        self._server.answer(request, await self._tools.answer(request["params"]))

    async def _steer(self) -> None:
        """Passes each follow-up into the running turn. One that misses it starts the next turn."""
        async for text in self._io.followups():
            message_id = str(uuid.uuid4())
            self._unheard[message_id] = text
            with suppress(RingbackError):
                await self._server.call(
                    "turn/steer",
                    threadId=self._thread,
                    expectedTurnId=self._turn,
                    clientUserMessageId=message_id,
                    input=_input(await self._texts_for(text)),
                )

    async def _interrupt(self) -> None:
        """Cancels running tool calls and interrupts the turn, leaving the thread fit to resume."""
        for job in self._jobs:
            job.cancel()
        if self._turn:
            interrupt = self._server.call(
                "turn/interrupt", threadId=self._thread, turnId=self._turn
            )
            with suppress(RingbackError, TimeoutError):
                await asyncio.wait_for(interrupt, _INTERRUPT_SECONDS)


def _input(texts: list[str]) -> list[Json]:
    """Wraps texts as the input of a turn."""
    return [{"type": "text", "text": text} for text in texts]


def ending_of_turn(turn: Json, limits: Json) -> Ended | None:
    """Returns the ending for a turn that failed or hit a limit, or None if it completed."""
    if turn["status"] == "completed":
        return None
    error = turn.get("error") or {"message": f"its turn ended as {turn['status']}"}
    status, resets_at = _status(error.get("codexErrorInfo")), _reset_time(limits)
    if (
        status == 429
        and not resets_at
        and (when := re.search(r"again at (.+?)\.?$", error["message"]))
    ):
        account = f"It reached {_SERVICE}'s usage limit, which resets at {when[1]}."
        return Ended(how="outage", account=account)
    problem = error["message"]
    if not status and problem.startswith("stream disconnected"):
        status = 503
    return endings.of_status(_SERVICE, status, problem, resets_at) or _ending_of_problem(problem)


def _ending_of_problem(problem: str) -> Ended:
    """Returns a failed ending for an error message, unwrapping it if it is the API's JSON."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):  # It may be the API's reply.
        problem = str(json.loads(problem)["error"]["message"])
    return endings.error("Codex", problem)


def _status(kind: str | Json | None) -> int:
    """Returns the HTTP status that Codex's `codexErrorInfo` stands for, or 0."""
    if not isinstance(kind, dict):
        return _STATUSES.get(kind or "", 0)
    statuses = [each["httpStatusCode"] for each in kind.values() if "httpStatusCode" in each]
    return (statuses[0] or 503) if statuses else 0  # With no status, it could not connect.


def _reset_time(limits: Json) -> float | None:
    """Returns when the last of the exhausted rate limits resets, or None if that is unknown.

    There is a short window and a long one, and work needs capacity in both.
    """
    windows = filter(None, (limits.get("primary"), limits.get("secondary")))
    full = (each.get("resetsAt") for each in windows if each["usedPercent"] >= 100)
    return max(filter(None, full), default=None)


if __name__ == "__main__":
    drive(lambda io: io.until_stopped(_run(io)))
