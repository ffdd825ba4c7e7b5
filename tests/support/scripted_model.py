"""Extends the demo's model with richer scripts, a record of requests, and the API's own checks."""

import hashlib
import json
from dataclasses import dataclass, field

from ringback_local.demo.fakes.scripted_model import (
    USAGE,
    DemoModel,
    Use,
    block_events,
    blocks_of,
    closing_events,
    encode_block,
    fail,
    is_from_claude_code,
    is_memory_update,
    opening_event,
    stream,
    texts_of,
)


@dataclass(frozen=True)
class Failure:
    status: int
    message: str = "scripted failure"
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Thought:
    """Its signature holds only while all that came before it is sent unchanged."""

    text: str


@dataclass(frozen=True)
class Stop:
    """Ends a reply for this reason, with these counts of tokens."""

    reason: str | None
    usage: dict = field(default_factory=dict)


class ScriptedModel(DemoModel):
    """A reply is a `Failure`, one block, or a list of blocks.

    A block is text, a `Use`, a `Thought`, a `Stop` or a function. A function is called mid-stream
    with the request, so it can stall or work out what to say.
    """

    def __init__(self):
        super().__init__()
        self.voice_requests = []
        self.agent_requests = []
        self.memory_requests = []
        self.memory_replies = []
        """For the next updates of the memory. After these, there is nothing to add."""
        self.rejected = []

    def _respond(self, exchange, request):
        is_claude_code = is_from_claude_code(exchange)
        is_builtin = "ringback-agent" in exchange.headers.get("User-Agent", "")
        is_agent = is_claude_code or is_builtin
        is_for_memory = not is_agent and is_memory_update(request)
        others = self.agent_requests if is_agent else self.voice_requests
        (self.memory_requests if is_for_memory else others).append(request)
        if is_claude_code and not request.get("stream") and not request.get("tools"):
            # It tries a model that it is changed to.
            exchange.reply(200, opening_event(request)[1]["message"])
            return
        if not is_claude_code and (problem := _invalid(request["messages"]) or _unbound(request)):
            self.rejected.append(problem)
            fail(exchange, 400, problem)
            return
        if is_for_memory and self.memory_replies:
            reply = self.memory_replies.pop(0)
        elif is_builtin:  # It follows the script even when it has no tools.
            reply = self._scripted_reply(request, is_agent=True)
        else:
            reply = self._choose_reply(request, is_agent=is_agent)
        if isinstance(reply, Failure):
            fail(exchange, reply.status, reply.message, reply.headers)
        else:
            blocks = reply if isinstance(reply, list | tuple) else [reply]
            stream(exchange, _events(request, blocks))


def memory_update(*add, remove=()):
    return json.dumps({"add": add, "remove": remove})


def tool_results(request):
    blocks = (block for message in request["messages"] for block in blocks_of(message))
    return [str(block["content"]) for block in blocks if block["type"] == "tool_result"]


def _invalid(messages):
    """The API's documented demands of a conversation."""
    if not messages or messages[0]["role"] != "user" or messages[-1]["role"] != "user":
        return "the conversation must start and end with the user"
    awaited: list[str] = []
    for message in messages:
        blocks = blocks_of(message)
        if not blocks or not all(text.strip() for text in texts_of(message)):
            return "content must not be empty"
        if blocks[-1]["type"] == "thinking":
            return "a message must not end with a thinking block"
        results = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
        leading = [block.get("tool_use_id") for block in blocks[: len(awaited)]]
        if not awaited == results == leading:
            return "each tool_use needs its tool_result at the start of the next message"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return None


def _unbound(request):
    for index, message in enumerate(request["messages"]):
        for block in blocks_of(message):
            if block["type"] != "thinking":
                continue
            if block["signature"] != _signature(request, index, block["thinking"]):
                return "Invalid `signature` in `thinking` block"
    return None


def _signature(request, messages_before, thought):
    prefix = (request.get("system"), request.get("tools"), request["messages"][:messages_before])
    return hashlib.sha256(json.dumps([prefix, thought], sort_keys=True).encode()).hexdigest()


def _events(request, blocks):
    yield opening_event(request)
    stop_reason, usage = "end_turn", USAGE
    resolved = (block(request) if callable(block) else block for block in blocks)
    for index, block in enumerate(filter(None, resolved)):
        if isinstance(block, Stop):
            stop_reason, usage = block.reason, usage | block.usage
            break
        if isinstance(block, Use):
            stop_reason = "tool_use"
        if isinstance(block, Thought):
            yield from block_events(index, *_encode_thought(request, block))
        else:
            yield from block_events(index, *encode_block(block))
    yield from closing_events(stop_reason, usage)


def _encode_thought(request, thought):
    signature = _signature(request, len(request["messages"]), thought.text)
    deltas = [
        {"type": "thinking_delta", "thinking": thought.text},
        {"type": "signature_delta", "signature": signature},
    ]
    return {"type": "thinking", "thinking": "", "signature": ""}, deltas
