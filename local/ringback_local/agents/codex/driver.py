"""Drives one run of Codex through its app-server: signs in, opens a thread and takes turns."""

import asyncio
import json
import os
import re
import uuid
from contextlib import suppress
from importlib.metadata import version

from ringback_local.agents import endings
from ringback_local.agents.codex import app_server, configuration, tools
from ringback_local.agents.codex.app_server import AppServer, Declined
from ringback_local.agents.codex.configuration import NO_MACHINE, Json
from ringback_local.agents.codex.sessions import give_history
from ringback_local.agents.codex.tools import Tools
from ringback_local.agents.driver_io import DriverIO, drive
from ringback_local.agents.endings import SESSION_MISSING
from ringback_local.agents.gateway import Gateway
from ringback_local.agents.protocol import Answered, Ended, Noted, Session, Spent, Start
from ringback_runtime.errors import Killed, RingbackError

# All are switched off, so one of these means a Codex that no longer heeds its settings.
_OWN_TOOLS = ("commandExecution", "fileChange", "imageView", "webSearch", "collabAgentToolCall")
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
    gateway = None
    if start.key:
        gateway = Gateway(start.options["api_url"], start.key)
        await gateway.open()
    arguments = configuration.arguments(start, gateway)
    environment = configuration.environment(start, os.environ)
    try:
        async with app_server.started(start.program, arguments, environment) as server:
            if not await _greet(server, gateway.token if gateway else None):
                return _NOT_SIGNED_IN
            if not (thread := await _open_thread(server, start)):
                return SESSION_MISSING
            io.send(Session(id=thread))
            ended = await Driver(io, server, thread).converse()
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
    client = {"name": "ringback", "version": version("ringback")}
    hello = await server.call(
        "initialize", clientInfo=client, capabilities={"experimentalApi": True}
    )
    configuration.require_recent(hello["userAgent"])
    server.notify("initialized")
    if token:
        await server.call("account/login/start", type="apiKey", apiKey=token)
        return True
    status = await server.call("account/read")
    return bool(status["account"]) or not status["requiresOpenaiAuth"]


async def _open_thread(server: AppServer, start: Start) -> str | None:
    """Starts, resumes or forks the run's thread, and returns its id, or None if it is lost."""
    config = (await server.call("config/read", cwd=str(start.project)))["config"]
    features = (await server.call("experimentalFeature/list", limit=10_000))["data"]
    options = configuration.thread_options(start, config, features)
    if not start.session:
        options |= configuration.NO_MACHINE | {"dynamicTools": tools.declared()}
        thread = str((await server.call("thread/start", **options))["thread"]["id"])
        await give_history(server, thread, start)
        return thread
    method = "thread/fork" if start.forks else "thread/resume"
    try:
        opened = await server.call(method, threadId=start.session, excludeTurns=True, **options)
    except Declined as error:
        if "no rollout found" in str(error):
            return None
        raise
    # A thread keeps its first instructions, which name folders that have since gone.
    text = {"type": "input_text", "text": start.instructions}
    reminder = {"type": "message", "role": "developer", "content": [text]}
    await server.call("thread/inject_items", threadId=opened["thread"]["id"], items=[reminder])
    return str(opened["thread"]["id"])


class Driver:
    """Carries out one run's turns in an open Codex thread."""

    def __init__(self, io: DriverIO, server: AppServer, thread: str) -> None:
        self._io, self._server, self._thread = io, server, thread
        self._tools = Tools(io)
        self._jobs: set[asyncio.Task[None]] = set()
        self._turn: str | None = None
        self._unheard: dict[str, str] = {}
        """Follow-ups that the model has not yet been given, by their ids."""
        self._report = ""
        self._thread_tokens = 0
        self._limits: Json = {}

    async def converse(self) -> Ended:
        """Takes turns until no follow-up is left or one fails, and returns how the run ended."""
        prompt = self._io.start.prompt
        try:
            while not (ended := ending_of_turn(await self._take_turn(prompt), self._limits)):
                if not self._unheard:
                    return self._io.done(self._report)
                prompt, self._unheard = "\n\n".join(self._unheard.values()), {}
            return ended
        finally:
            await self._interrupt()

    async def _take_turn(self, prompt: str) -> Json:
        """Runs one turn from this prompt, passing on follow-ups, and returns the ended turn."""
        given = {"threadId": self._thread, "input": _input(prompt)} | NO_MACHINE
        self._turn = (await self._server.call("turn/start", **given))["turn"]["id"]
        steering = asyncio.create_task(self._steer())
        try:
            return await self._follow()
        finally:
            steering.cancel()

    async def _follow(self) -> Json:
        """Handles Codex's tool calls and notifications until the turn completes, and returns it."""
        while True:
            event = await self._server.next_event()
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
        """Handles a notification from Codex: a message, a tool starting, usage or rate limits."""
        match method, params.get("item"):
            case "item/started", {"type": kind} if kind in _OWN_TOOLS:
                raise RingbackError(f"it used a tool that Ringback had switched off ({kind})")
            case "item/started", {"type": "dynamicToolCall"}:
                self._report = ""  # What it said before was not its answer.
            case "item/started", {"type": "userMessage", **message}:
                self._unheard.pop(str(message.get("clientId")), None)
                if self._report:
                    self._io.send(Answered(account=self._report))
                    self._report = ""
            case "item/completed", {"type": "agentMessage", "text": text, **message}:
                self._io.send(Noted(speaker="agent", text=text))
                if message.get("phase") != "commentary":
                    self._report = text
            case "thread/tokenUsage/updated", _:
                self._report_spend(params)
            case "account/rateLimits/updated", _:
                self._limits = params["rateLimits"]

    def _report_spend(self, update: Json) -> None:
        """Sends the worker the tokens that the latest request to the model used.

        The total is for the whole thread, across runs, and may be reported more than once.
        """
        total, last = (update["tokenUsage"][each]["totalTokens"] for each in ("total", "last"))
        if update["turnId"] == self._turn and total != self._thread_tokens:
            self._io.send(Spent(tokens=last, usd=None))
        self._thread_tokens = total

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
                    input=_input(text),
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


def _input(text: str) -> list[Json]:
    """Wraps text as the input of a turn."""
    return [{"type": "text", "text": text}]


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
