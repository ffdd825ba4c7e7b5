"""Asks the model for one reply, within the budget.

Retries are made here, since the SDK's own retries sleep for as long as a 429 asks, even for hours,
and do not cover a stream that breaks.
"""

import asyncio
import itertools
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import anthropic
import httpx2
from anthropic.types import Message

from ringback_local.agents import endings
from ringback_local.agents.builtin.budget import Budget, StoppedShort
from ringback_local.agents.builtin.conversation import Json
from ringback_local.agents.models import Tokens

_LONGEST_REPLY_TOKENS = 32_000
_LONGEST_PAUSE_SECONDS = 60
_CACHED = {"type": "ephemeral"}
_OVERFLOW = re.compile(r"prompt is too long|exceeds? (the )?context (limit|window)")
_REPLAYED_FIELDS = {
    "text": {"type", "text"},
    "tool_use": {"type", "id", "name", "input"},
    "thinking": {"type", "thinking", "signature"},
    "redacted_thinking": {"type", "data"},
}

Listener = Callable[[str, bool], None]
"""Takes each piece of a reply's text as it arrives, and whether it is the first of a new try."""


class Failed(StoppedShort):
    """Raised when one conversation fails. Unlike a limit, it need not stop a parent agent."""

    def __init__(self, problem: str) -> None:
        super().__init__(endings.error("The built-in agent", problem))


class TooLong(Failed):
    """Raised when the conversation no longer fits in the model's context."""

    def __init__(self) -> None:
        super().__init__("its conversation is too long for the model")


class StaleThinking(Failed):
    """Raised when the API rejects the conversation's earlier thinking blocks.

    Thinking is signed for one account, and for the tools as they were then described.
    """


class _BrokenStream(Exception):
    """Raised when a reply's stream ends before the reply is complete."""


@dataclass(frozen=True)
class Reply:
    """One reply from the model, as content blocks that can be sent back to it."""

    blocks: list[Json]
    is_cut_off: bool
    tokens: int
    """The size of the conversation in tokens, including this reply."""

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")

    @property
    def calls(self) -> list[Json]:
        return [block for block in self.blocks if block["type"] == "tool_use"]


class Model:
    """A client for one Claude model, which retries failures and charges each reply to a budget."""

    def __init__(
        self, name: Callable[[], str], budget: Budget, *, key: str, url: str, retries: int
    ) -> None:
        self._name, self._budget, self._retries = name, budget, retries
        headers = {"User-Agent": f"ringback-agent anthropic/{anthropic.__version__}"}
        self._client = anthropic.AsyncAnthropic(
            api_key=key, base_url=url, max_retries=0, default_headers=headers
        )

    async def reply(
        self, system: str, messages: list[Json], tools: list[Json], hear: Listener | None = None
    ) -> Reply:
        """Sends the conversation, and returns the model's reply, or raises `StoppedShort`."""
        request: Json = {"system": system, "messages": messages}
        if tools:  # Without them there is no next request, to read what was cached.
            request["system"] = [{"type": "text", "text": system, "cache_control": _CACHED}]
            request |= {"tools": tools, "cache_control": _CACHED}
        message = await self._with_retries(request, hear)
        if message.stop_reason == "refusal":
            raise Failed("the model declined to go on with this request")
        if message.stop_reason == "model_context_window_exceeded":
            raise TooLong
        is_cut_off = message.stop_reason == "max_tokens"
        return Reply(_replayable(message), is_cut_off, sum(_tokens(message)))

    async def _with_retries(self, request: Json, hear: Listener | None) -> Message:
        """Sends a request, retrying with a pause after rate limits, outages and broken streams."""
        tries = itertools.count()
        while True:
            self._budget.take_step()
            try:
                return await self._stream(request, hear)
            except anthropic.APIStatusError as error:
                ending, pause = _ending_of(error), _pause_asked_by(error)
            except (anthropic.APIError, httpx2.HTTPError, _BrokenStream):
                ending, pause = StoppedShort(endings.overloaded("Claude")), 0
            retried = next(tries)
            if pause is None or pause > _LONGEST_PAUSE_SECONDS or retried >= self._retries:
                raise ending
            await asyncio.sleep(pause or min(2**retried, _LONGEST_PAUSE_SECONDS))

    async def _stream(self, request: Json, hear: Listener | None) -> Message:
        """Streams one reply to its end, and charges its tokens to the budget."""
        message: Message | None = None
        is_first = True
        model = self._name()  # The owner may change it between requests.
        async with self._client.messages.stream(
            model=model, max_tokens=_LONGEST_REPLY_TOKENS, **request
        ) as stream:
            try:
                with suppress(ValueError):  # A call that is not JSON leaves the reply unfinished.
                    async for event in stream:
                        message = stream.current_message_snapshot
                        if hear and event.type == "text":
                            hear(event.text, is_first)
                            is_first = False
            finally:
                if message:  # Even a reply that breaks off is paid for.
                    self._budget.charge(model, _tokens(message))
        if not message or not message.stop_reason:
            raise _BrokenStream
        return message


def _tokens(message: Message) -> Tokens:
    usage = message.usage
    cached = usage.cache_creation_input_tokens or 0, usage.cache_read_input_tokens or 0
    return Tokens(usage.input_tokens, *cached, usage.output_tokens)


def _replayable(message: Message) -> list[Json]:
    """Returns a reply's content blocks in the form that the API accepts back.

    It refuses blank text, and a message that ends in thinking.
    """
    blocks = [
        block.model_dump(include=_REPLAYED_FIELDS[block.type])
        for block in message.content
        if block.type in _REPLAYED_FIELDS and (block.type != "text" or block.text.strip())
    ]
    while blocks and blocks[-1]["type"].endswith("thinking"):
        blocks.pop()
    return blocks


def _ending_of(error: anthropic.APIStatusError) -> StoppedShort:
    """Returns the exception that should end the conversation after this API error."""
    status, problem = _status_of(error), error.message
    match error.body:
        case {"error": {"message": str(said)}}:
            problem = said
    if status == 413 or (status == 400 and _OVERFLOW.search(problem)):
        return TooLong()
    if status == 400 and re.search("Invalid .* in `(redacted_)?thinking` block", problem):
        return StaleThinking(problem)
    pause = _pause_asked_by(error)
    limit = endings.of_status("Claude", status, problem, time.time() + pause if pause else None)
    return StoppedShort(limit) if limit else Failed(problem[:500])


def _status_of(error: anthropic.APIStatusError) -> int:
    """Returns an API error's HTTP status, or 500 for an error in the middle of a stream.

    Such an error carries the 200 with which the stream began.
    """
    return 500 if error.status_code == 200 else error.status_code


def _pause_asked_by(error: anthropic.APIStatusError) -> int | None:
    """Returns the seconds to wait before retrying: 0 if not stated, None if a retry cannot help."""
    if (status := _status_of(error)) != 429 and status < 500:
        return None
    seconds = re.fullmatch(r"(\d{1,8})(\.\d*)?", error.response.headers.get("retry-after", ""))
    return int(seconds[1]) if seconds else 0
