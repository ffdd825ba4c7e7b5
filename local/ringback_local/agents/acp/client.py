"""Implements Ringback's side of ACP: it follows a turn, meters it, and answers for permissions.

The protocol's file and terminal services are not offered. The program has a sandbox of its own,
where it can use its own tools.
"""

import asyncio
from collections import defaultdict
from typing import Any

from acp import Agent
from acp.schema import (
    AgentMessageChunk,
    AgentPlanUpdate,
    AllowedOutcome,
    DeniedOutcome,
    PermissionOption,
    RequestPermissionResponse,
    TextContentBlock,
    ToolCallProgress,
    ToolCallStart,
    ToolCallUpdate,
    Usage,
    UsageUpdate,
)

from ringback_local.agents.acp.calls import Call, path_question_in
from ringback_local.agents.acp.hosts import Hosts
from ringback_local.agents.acp.permissions import Instead, Permissions
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import CallEnded, Said, Saying, Spent
from ringback_local.agents.shell import Shell

_LONGEST_SAID = 200_000
_MOST_CALLS_UNTOLD = 5
_NOT_MADE = "The calls that you made after that were not carried out."
_UNREADABLE = "A call was refused, because Ringback could not read it."
_NO_SINGLE_YES = "A call was refused, because your program offers no way to allow it just once."


class Client:
    """Receives an ACP program's updates, and decides its requests for permission."""

    def __init__(self, io: DriverIO, hosts: Hosts, shell: Shell, permissions: Permissions) -> None:
        self.meter = Meter(io)
        self._io, self._hosts, self._shell = io, hosts, shell
        self._permissions = permissions
        self._calls: defaultdict[str, Call] = defaultdict(Call)
        self._taken_over: set[str] = set()
        """The calls that Ringback refused or made itself, which the program thinks have failed."""
        self._deciding = asyncio.Lock()
        self._is_in_turn = False
        self._saying = self._report = ""
        self._news: list[str] = []

    def on_connect(self, agent: Agent) -> None:
        """Keeps the connection to the program. The `acp` library calls this."""
        self._agent = agent

    def begin_turn(self) -> None:
        """Starts heeding the program's updates and requests.

        Outside a turn they are ignored, since loading a session replays all of it.
        """
        self._is_in_turn, self._report = True, ""

    async def end_turn(self) -> tuple[str, str]:
        """Ends the turn, and returns the agent's last message and what it must still be told."""
        self._is_in_turn = False
        self._note_said()
        async with self._deciding:
            news, self._news = self._news, []
        self._calls.clear()
        self._taken_over.clear()
        news.append(await self._hosts.late_verdicts())
        news.append((await self._shell.aftermath()).in_words)
        return self._report, "\n\n".join(filter(None, dict.fromkeys(news)))

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        """Records a piece of the agent's message, a tool call, its to-do list or its usage."""
        if not self._is_in_turn:
            return
        match update:
            case AgentMessageChunk(content=TextContentBlock(text=text)):
                if text := text[: _LONGEST_SAID - len(self._saying)]:
                    self._io.send(Saying(text=text, is_first=not self._saying))
                    self._saying += text
            case ToolCallStart() | ToolCallProgress() as progress:
                # News of a call that is under way can come in the middle of a word, or a secret.
                if progress.tool_call_id not in self._calls or _ends_a_sentence(self._saying):
                    self._note_said()
                call = self._follow(progress)
                if progress.status in ("completed", "failed"):
                    self._hosts.note_call_ended()
                    del self._calls[progress.tool_call_id]
                    if progress.tool_call_id not in self._taken_over:
                        has_failed = progress.status == "failed"
                        self._io.calls.end(progress.tool_call_id, call.text, is_error=has_failed)
            case AgentPlanUpdate(entries=entries):
                self._io.report_to_dos((each.content, each.status) for each in entries)
            case UsageUpdate() as usage:
                self.meter.note_reply(usage)

    async def request_permission(
        self, session_id: str, tool_call: ToolCallUpdate, options: list[PermissionOption], **_: Any
    ) -> RequestPermissionResponse:
        """Answers the program's request to make a tool call: allow once, reject or cancel.

        The reason for a rejection is saved for the next prompt. The whole turn is cancelled if the
        budget is spent or too many reasons are waiting.
        """
        self._note_said()
        offered = {each.kind: each.option_id for each in options}
        call = path_question_in(tool_call) or self._follow(tool_call)
        async with self._deciding:
            if self.meter.is_over_budget or len(self._news) > _MOST_CALLS_UNTOLD:
                await self._agent.cancel(session_id=session_id)
            elif self._is_in_turn:
                instead = await self._instead_of(call, can_allow="allow_once" in offered)
                if instead is None:
                    return _choosing(offered["allow_once"])
                self._news.append(instead.news)
                self._taken_over.add(call_id := tool_call.tool_call_id)
                output = instead.output or instead.news
                self._io.send(CallEnded(id=call_id, state=instead.state, output=output))
                if "reject_once" in offered:
                    return _choosing(offered["reject_once"])
        return RequestPermissionResponse(outcome=DeniedOutcome(outcome="cancelled"))

    def _follow(self, update: ToolCallStart | ToolCallProgress | ToolCallUpdate) -> Call:
        """Adds an update to its call, reports what is new of the call's subject, and returns it."""
        call = self._calls[update.tool_call_id]
        before = call.outline
        call.add(update)
        if call.outline != before and update.tool_call_id not in self._taken_over:
            self._io.calls.begin(update.tool_call_id, *call.outline)
        return call

    async def _instead_of(self, call: Call, *, can_allow: bool) -> Instead | None:
        """Returns None if the call may go ahead, or else what to tell the agent in its place."""
        if self._news:  # It has not heard what happened, and might have the same thing done twice.
            return Instead(_NOT_MADE)
        if not can_allow:
            return Instead(_NO_SINGLE_YES)
        try:
            return await self._permissions.instead_of(call)
        except ValueError:
            return Instead(_UNREADABLE)

    def _note_said(self) -> None:
        """Sends the agent's buffered text to the worker, and keeps it as the latest report."""
        said, self._saying = self._saying.strip(), ""
        if said:
            self._report = said
            self._io.send(Said(text=said))


class Meter:
    """Turns a program's usage reports into `Spent` messages, and tracks the dollar budget."""

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._session_usd = io.start.session_usd
        self._turn_tokens = 0

    @property
    def is_over_budget(self) -> bool:
        """Whether the run has spent its dollars. The worker watches the budget in tokens."""
        start = self._io.start
        return self._session_usd - start.session_usd >= start.budget_usd

    def note_reply(self, update: UsageUpdate) -> None:
        """Reports the tokens and cost of one reply from the model.

        The context's size is what that one request used. The cost is a total for the session.
        """
        cost = update.cost.amount if update.cost and update.cost.currency == "USD" else 0
        self._turn_tokens += update.used
        self._spend(update.used, max(self._session_usd, cost))

    def note_turn(self, usage: Usage | None) -> None:
        """Reports any of a finished turn's tokens that its replies did not account for."""
        uncounted = (usage.total_tokens if usage else 0) - self._turn_tokens
        self._turn_tokens = 0
        if uncounted > 0:
            self._spend(uncounted, self._session_usd)

    def _spend(self, tokens: int, session_usd: float) -> None:
        """Sends the worker a `Spent` with these tokens and the rise in the session's cost."""
        # A price of nothing, as under a subscription, would leave the run with no budget at all.
        usd = session_usd - self._session_usd if session_usd else None
        self._session_usd = session_usd
        self._io.send(Spent(tokens=tokens, usd=usd, session_usd=session_usd))


def _ends_a_sentence(text: str) -> bool:
    return text.rstrip().endswith((".", "!", "?", ":"))


def _choosing(option: str) -> RequestPermissionResponse:
    """Builds the permission response that selects this option."""
    return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=option))
