"""Stands in for Anthropic's Messages API, for the voice model and agents alike."""

import hashlib
import json
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ringback_local.demo.fakes.loopback import Exchange, LoopbackServer

Json = dict[str, Any]

API_KEY = "rehearsal-model-key"


@dataclass(frozen=True)
class Use:
    tool: str
    input: Json = field(default_factory=dict)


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
    usage: Json = field(default_factory=dict)


Block = str | Use | Thought | Stop | Failure | Callable[[Json], "str | Use | None"]
"""A function is called mid-stream with the request, so it can stall or work out what to say."""
Reply = Block | Sequence[Block]


def bash(command: str, *, outside_sandbox: bool = False) -> Use:
    leaves = {"dangerouslyDisableSandbox": True} if outside_sandbox else {}
    return Use("Bash", {"command": command, **leaves})


def memory_update(*add: str, remove: Sequence[str] = ()) -> str:
    return json.dumps({"add": add, "remove": remove})


class ScriptedModel(LoopbackServer):
    def __init__(self) -> None:
        super().__init__()
        self.voice_requests: list[Json] = []
        self.agent_requests: list[Json] = []
        self.memory_requests: list[Json] = []
        self.memory_replies: list[Reply] = []
        """For the next updates of the memory. After these, there is nothing to add."""
        self.rejected: list[str] = []
        self._voice: dict[str, Sequence[Reply]] = {}
        self._agent: dict[str, Sequence[Reply]] = {}

    def voice(self, cue: str, *replies: Reply) -> None:
        """When the caller's latest words contain the cue, these are the replies, in order."""
        self._voice[cue] = replies

    def agent(self, cue: str, *replies: Reply) -> None:
        self._agent[cue] = replies

    def answer(self, exchange: Exchange) -> None:
        bearer = exchange.headers.get("Authorization", "").removeprefix("Bearer ")
        if API_KEY not in (bearer, exchange.headers.get("x-api-key")):
            _fail(exchange, 401, "invalid API key")
            return
        request = json.loads(exchange.body)
        client = exchange.headers.get("User-Agent", "")
        is_claude_code, is_builtin = "claude-cli" in client, "ringback-agent" in client
        is_agent = is_claude_code or is_builtin
        is_for_memory = not is_agent and "Ringback's memory" in str(request.get("system"))[:40]
        others = self.agent_requests if is_agent else self.voice_requests
        (self.memory_requests if is_for_memory else others).append(request)
        if not is_claude_code and (problem := _invalid(request["messages"]) or _unbound(request)):
            self.rejected.append(problem)
            _fail(exchange, 400, problem)
            return
        is_aside = not request.get("tools") and not is_builtin
        reply = "Okay." if is_aside else self._reply_to(request, is_agent=is_agent)
        if is_for_memory:
            reply = self.memory_replies.pop(0) if self.memory_replies else memory_update()
        if isinstance(reply, Failure):
            _fail(exchange, reply.status, reply.message, reply.headers)
        else:
            _stream(exchange, request, reply if isinstance(reply, list | tuple) else [reply])

    def _reply_to(self, request: Json, *, is_agent: bool) -> Reply:
        scripts, replies_given = self._agent if is_agent else self._voice, 0
        for message in reversed(request["messages"]):
            if message["role"] == "assistant":
                replies_given += 1
                continue
            text = json.dumps(message) if is_agent else "".join(_texts(message)[-1:])
            for cue, replies in reversed(scripts.items()):
                if cue in text:
                    return replies[replies_given] if replies_given < len(replies) else "Okay."
            if text and not is_agent:
                break
        return "Okay."


def tool_results(request: Json) -> list[str]:
    blocks = (block for message in request["messages"] for block in _blocks(message))
    return [str(block["content"]) for block in blocks if block["type"] == "tool_result"]


def _blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _texts(message: Json) -> list[str]:
    return [block["text"] for block in _blocks(message) if block["type"] == "text"]


def _invalid(messages: list[Json]) -> str | None:
    """The API's documented demands of a conversation."""
    if not messages or messages[0]["role"] != "user" or messages[-1]["role"] != "user":
        return "the conversation must start and end with the user"
    awaited: list[str] = []
    for message in messages:
        blocks = _blocks(message)
        if not blocks or not all(text.strip() for text in _texts(message)):
            return "content must not be empty"
        if blocks[-1]["type"] == "thinking":
            return "a message must not end with a thinking block"
        results = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
        leading = [block.get("tool_use_id") for block in blocks[: len(awaited)]]
        if not awaited == results == leading:
            return "each tool_use needs its tool_result at the start of the next message"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return None


def _unbound(request: Json) -> str | None:
    for index, message in enumerate(request["messages"]):
        for block in _blocks(message):
            if block["type"] != "thinking":
                continue
            if block["signature"] != _signature(request, index, block["thinking"]):
                return "Invalid `signature` in `thinking` block"
    return None


def _signature(request: Json, messages_before: int, thought: str) -> str:
    prefix = (request.get("system"), request.get("tools"), request["messages"][:messages_before])
    return hashlib.sha256(json.dumps([prefix, thought], sort_keys=True).encode()).hexdigest()


def _fail(exchange: Exchange, status: int, message: str, headers: Mapping[str, str] = {}) -> None:
    error = {"type": "api_error", "message": message}
    exchange.reply(status, {"type": "error", "error": error}, headers)


def _stream(exchange: Exchange, request: Json, blocks: Sequence[Any]) -> None:
    exchange.send_response(200)
    exchange.send_header("Content-Type", "text/event-stream")
    exchange.send_header("Transfer-Encoding", "chunked")
    exchange.end_headers()
    for name, fields in _events(request, blocks):
        event = f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode()
        exchange.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
    exchange.wfile.write(b"0\r\n\r\n")


def _events(request: Json, blocks: Sequence[Any]) -> Iterator[tuple[str, Json]]:
    usage = {"input_tokens": 1000, "output_tokens": 100}
    message = {"type": "message", "role": "assistant", "content": [], "usage": usage}
    yield "message_start", {"message": message | {"id": _id("msg"), "model": request["model"]}}
    stop_reason: str | None = "end_turn"
    resolved = (block(request) if callable(block) else block for block in blocks)
    for index, block in enumerate(filter(None, resolved)):
        opening: Json
        if isinstance(block, Stop):
            stop_reason, usage = block.reason, usage | block.usage
            break
        if isinstance(block, Thought):
            opening = {"type": "thinking", "thinking": "", "signature": ""}
            signature = _signature(request, len(request["messages"]), block.text)
            deltas = [
                {"type": "thinking_delta", "thinking": block.text},
                {"type": "signature_delta", "signature": signature},
            ]
        elif isinstance(block, Use):
            stop_reason = "tool_use"
            opening = {"type": "tool_use", "id": _id("toolu"), "name": block.tool, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block.input)}]
        else:
            opening = {"type": "text", "text": ""}
            pieces = re.findall(r"\s*\S{1,6}|\s+", block)  # Tokens do not respect words.
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces]
        yield "content_block_start", {"index": index, "content_block": opening}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": {"stop_reason": stop_reason}, "usage": usage}
    yield "message_stop", {}


def _id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"
