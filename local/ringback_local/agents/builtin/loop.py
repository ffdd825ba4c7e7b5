"""Runs the built-in agent's loop: ask the model, run its calls, and repeat until it answers."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ringback_local.agents.builtin.api import Failed, Listener, Model, Reply, StaleThinking, TooLong
from ringback_local.agents.builtin.conversation import (
    Conversation,
    Instructed,
    Json,
    Prompted,
    Replied,
    Result,
    Summarised,
    ThinkingDropped,
    without_thinking,
)
from ringback_local.agents.builtin.history import History
from ringback_local.agents.builtin.tools import TOOLS, Delegate, ListToDos
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.instructions import text_of
from ringback_local.agents.protocol import Said, Saying
from ringback_local.agents.shell import Shell
from ringback_local.agents.tool_calls import tells_of_failure
from ringback_local.agents.toolkit.text import clipped
from ringback_local.agents.toolkit.tool import Tool, ToolContext
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.tasks.untrusted_text import untrusted
from ringback_runtime.text.literal import encodable

_DEEPEST_USER: dict[type[Tool], int] = {ListToDos: 0, Delegate: 1}
"""The depth of the last agent that gets each of these tools. The main agent's is 0."""
_CUT_OFF = "Your reply was cut off at its greatest length."

MOST_TOKENS = 150_000
"""The size above which a conversation is summarised.

The smallest context of a current model is 200,000 tokens, which must also hold a reply.
"""

_LONGEST_RESULT = 4000
_LONGEST_TRANSCRIPT = 300_000


@dataclass(frozen=True)
class Run:
    """What an agent shares with its children: one policy, one sandbox and one budget."""

    io: DriverIO
    shell: Shell
    model: Model
    histories: Path


class Agent:
    """One conversation with the model and its tools: the main agent, or a child at some `depth`."""

    def __init__(
        self,
        run: Run,
        history: History,
        tools: Sequence[type[Tool]] = TOOLS,
        depth: int = 0,
        role: str = "builtin",
        started_by: str = "",
    ) -> None:
        """`started_by` is the id of the call that started a child."""
        self._started_by, self._call_in_hand = started_by, ""
        self._run, self._history, self._depth = run, history, depth
        self._tools = {t.name: t for t in tools if depth <= _DEEPEST_USER.get(t, depth)}
        self._context = ToolContext(run.io, run.shell, self._delegate)
        start = run.io.start
        parts = [
            text_of(role),
            f"The project's folder is {start.project}.\n",
            start.instructions,
        ]
        if depth:
            parts.append(text_of("builtin_child"))
        history.add(Instructed(text="\n".join(parts)))

    def tell(self, text: str) -> None:
        """Adds a message to the conversation, for the model to see in its next request."""
        self._history.add(Prompted(text=text))

    async def answer(self, followups: Callable[[], list[str]] = list) -> str:
        """Asks the model and runs its tool calls until it gives a final answer, and returns that.

        `followups` returns what the owner has said since it was last called.
        """
        unfinished = ""
        while True:
            reply = await self._reply(partial(self._note_piece, unfinished))
            is_answer = not reply.calls and not reply.is_cut_off
            self._history.add(
                Replied(blocks=reply.blocks, tokens=reply.tokens, is_answer=is_answer)
            )
            said = unfinished + reply.text
            if said and (is_answer or reply.calls):  # Or it was cut off, perhaps within a secret.
                self._run.io.send(Said(text=said, subagent=self._started_by))
            if is_answer:
                return said
            unfinished = "" if reply.calls else said
            for call in reply.calls:
                await self._carry_out(call, reply)
            if not reply.calls:
                self.tell(f"{_CUT_OFF} Go on from exactly where it stopped.")
            for text in followups():
                self.tell(text)

    async def _reply(self, hear: Listener) -> Reply:
        """Gets the model's next reply, summarising or dropping stale thinking if necessary.

        Each of those remedies is tried once.
        """
        conversation, model = self._history.conversation, self._run.model
        tools = [tool.declaration("input_schema") for tool in self._tools.values()]
        must_shorten = conversation.tokens > MOST_TOKENS
        has_shortened = has_dropped_thinking = False
        while True:
            if must_shorten and not has_shortened:
                self._history.add(await _summary_of(conversation, model))
                has_shortened = True
            try:
                return await model.reply(conversation.system, conversation.messages, tools, hear)
            except TooLong:
                if has_shortened:
                    raise
                must_shorten = True
            except StaleThinking:
                if has_dropped_thinking:
                    raise
                self._history.add(ThinkingDropped())
                has_dropped_thinking = True

    def _note_piece(self, unfinished: str, text: str, is_first: bool) -> None:
        """Reports a piece of the main agent's reply, which goes on from any that was cut off."""
        if not self._depth:
            self._run.io.send(
                Saying(text=unfinished + text if is_first else text, is_first=is_first)
            )

    async def _carry_out(self, call: Json, reply: Reply) -> None:
        """Runs one tool call from a reply, reports it, and adds its result to the history."""
        calls, self._call_in_hand = self._run.io.calls, call["id"]
        calls.begin(call["id"], call["name"], call["input"], self._started_by)
        self._history.add(result := await self._result_of(call, reply))
        has_failed = result.is_error or tells_of_failure(call["name"], result.text)
        calls.end(call["id"], result.text, is_error=has_failed)

    async def _result_of(self, call: Json, reply: Reply) -> Result:
        """Runs one tool call from a reply, and returns its result or error."""
        try:
            if reply.is_cut_off:  # Half of a command or a file can still be valid arguments.
                raise ToolError(f"{_CUT_OFF} None of its calls ran. Take smaller steps.")
            if call["name"] not in self._tools:
                raise ToolError(f"You have no such tool. Yours are: {', '.join(self._tools)}.")
            text = await self._tools[call["name"]].call(call["input"], self._context)
        except ToolError as error:
            return Result(call=call["id"], text=encodable(str(error)), is_error=True)
        return Result(call=call["id"], text=encodable(text) or "(Nothing.)")

    async def _delegate(self, task: str, wanted: Sequence[str] | None) -> str:
        """Has a child agent do `task` with the `wanted` tools, or all, and returns its answer."""
        if lacking := set(wanted or ()) - set(self._tools):
            raise ToolError(f"You cannot pass on what you lack: {', '.join(sorted(lacking))}.")
        tools = [tool for name, tool in self._tools.items() if wanted is None or name in wanted]
        child = Agent(
            self._run, self._history.child(), tools, self._depth + 1, started_by=self._call_in_hand
        )
        child.tell(task)
        try:
            return await child.answer()
        except Failed as failure:
            raise ToolError(failure.ended.account) from None


async def _summary_of(conversation: Conversation, model: Model) -> Summarised:
    """Asks the model to summarise a conversation.

    The conversation is sent as a clipped transcript, since it may no longer fit.
    """
    lines = []
    for message in conversation.messages:
        for block in without_thinking(message["content"]):
            line = json.dumps({"role": message["role"], **block}, ensure_ascii=False)
            lines.append(line if block["type"] == "text" else clipped(line, _LONGEST_RESULT))
    transcript = untrusted(clipped("\n".join(lines), _LONGEST_TRANSCRIPT), kind="conversation")
    request = {"role": "user", "content": f"{transcript}\n\nWrite the notes."}
    reply = await model.reply(text_of("builtin_summary"), [request], tools=[])
    if not reply.text:
        raise Failed("the model gave no summary of its long conversation")
    return Summarised(text=reply.text)
