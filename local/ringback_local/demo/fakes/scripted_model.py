"""Fakes Anthropic's Messages API with scripted replies, for the voice model and for agents."""

import json
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ringback_local.demo.fakes.loopback import Exchange, LoopbackServer

Json = dict[str, Any]
Event = tuple[str, Json]
"""The name and the fields of one event in a streamed reply."""

API_KEY = "rehearsal-model-key"
USAGE = {"input_tokens": 1000, "output_tokens": 100}

_DEFAULT_REPLY = "Okay."
_NOTHING_TO_REMEMBER = json.dumps({"add": [], "remove": []})


@dataclass(frozen=True)
class Use:
    """A scripted reply in which the model calls a tool."""

    tool: str
    input: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Pieces:
    """A scripted text that is sent in these pieces, each as soon as it is produced."""

    texts: Iterable[str]


Reply = str | Use | Pieces


class DemoModel(LoopbackServer):
    """A model server that picks each reply from a script, by a cue in the conversation."""

    def __init__(self) -> None:
        super().__init__()
        self._voice: dict[str, Sequence[Reply]] = {}
        self._agent: dict[str, Sequence[Reply]] = {}

    def voice(self, cue: str, *replies: Reply) -> None:
        """Scripts the voice model's replies, in order, to a caller's words that contain the cue."""
        self._voice[cue] = replies

    def agent(self, cue: str, *replies: Reply) -> None:
        """Scripts an agent's replies, in order, from the last message that contains the cue."""
        self._agent[cue] = replies

    def answer(self, exchange: Exchange) -> None:
        bearer = exchange.headers.get("Authorization", "").removeprefix("Bearer ")
        if API_KEY in (bearer, exchange.headers.get("x-api-key")):
            self._respond(exchange, json.loads(exchange.body))
        else:
            fail(exchange, 401, "invalid API key")

    def _respond(self, exchange: Exchange, request: Json) -> None:
        """Streams the reply to a request that came with the right key."""
        reply = self._choose_reply(request, is_agent=is_from_claude_code(exchange))
        block = block_events(0, *encode_block(reply))
        ending = closing_events("tool_use" if isinstance(reply, Use) else "end_turn", USAGE)
        stream(exchange, [opening_event(request), *block, *ending])

    def _choose_reply(self, request: Json, *, is_agent: bool) -> Reply:
        """Returns the scripted reply, or a stock one to a memory update or a request with no tools.

        A request with no tools is a side question, such as Claude Code's for a session's title.
        """
        if not is_agent and is_memory_update(request):
            return _NOTHING_TO_REMEMBER
        if not request.get("tools"):
            return _DEFAULT_REPLY
        return self._scripted_reply(request, is_agent=is_agent)

    def _scripted_reply(self, request: Json, *, is_agent: bool) -> Reply:
        """Returns the next reply in the script whose cue came last, or "Okay." if there is none."""
        scripts = self._agent if is_agent else self._voice
        replies_given = 0
        for message in reversed(request["messages"]):
            if message["role"] == "assistant":
                replies_given += 1
                continue
            text = json.dumps(message) if is_agent else "".join(texts_of(message)[-1:])
            for cue, replies in reversed(scripts.items()):
                if cue in text:
                    return (
                        replies[replies_given] if replies_given < len(replies) else _DEFAULT_REPLY
                    )
            if text and not is_agent:
                break
        return _DEFAULT_REPLY


def bash(command: str, *, outside_sandbox: bool = False) -> Use:
    """Returns a reply that has Claude Code run a shell command."""
    options = {"dangerouslyDisableSandbox": True} if outside_sandbox else {}
    return Use("Bash", {"command": command, **options})


def is_from_claude_code(exchange: Exchange) -> bool:
    return "claude-cli" in exchange.headers.get("User-Agent", "")


def is_memory_update(request: Json) -> bool:
    """Returns whether the request's system prompt is the one for updating Ringback's memory."""
    return "Ringback's memory" in str(request.get("system"))[:40]


def blocks_of(message: Json) -> list[Json]:
    """Returns a message's content blocks. Content that is a plain string is one text block."""
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def texts_of(message: Json) -> list[str]:
    """Returns the text of each of a message's text blocks."""
    return [block["text"] for block in blocks_of(message) if block["type"] == "text"]


def fail(exchange: Exchange, status: int, message: str, headers: Mapping[str, str] = {}) -> None:
    """Answers with an error in the API's format."""
    error = {"type": "api_error", "message": message}
    exchange.reply(status, {"type": "error", "error": error}, headers)


def stream(exchange: Exchange, events: Iterable[Event]) -> None:
    """Answers with server-sent events, sending each as soon as it is produced."""
    exchange.send_response(200)
    exchange.send_header("Content-Type", "text/event-stream")
    exchange.send_header("Transfer-Encoding", "chunked")
    exchange.end_headers()
    for name, fields in events:
        event = f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode()
        exchange.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
    exchange.wfile.write(b"0\r\n\r\n")


def opening_event(request: Json) -> Event:
    """Returns the event that starts the reply to a request."""
    message = {"type": "message", "role": "assistant", "content": [], "usage": USAGE}
    return "message_start", {"message": message | {"id": _id("msg"), "model": request["model"]}}


def encode_block(block: Reply) -> tuple[Json, Iterable[Json]]:
    """Returns text or a tool call as an empty content block, and the deltas that fill it in."""
    if isinstance(block, Use):
        opening = {"type": "tool_use", "id": _id("toolu"), "name": block.tool, "input": {}}
        return opening, [{"type": "input_json_delta", "partial_json": json.dumps(block.input)}]
    # Tokens do not respect words.
    pieces = block.texts if isinstance(block, Pieces) else re.findall(r"\s*\S{1,6}|\s+", block)
    return {"type": "text", "text": ""}, ({"type": "text_delta", "text": each} for each in pieces)


def block_events(index: int, opening: Json, deltas: Iterable[Json]) -> Iterator[Event]:
    """Yields the events that start one content block, fill it in and end it."""
    yield "content_block_start", {"index": index, "content_block": opening}
    for delta in deltas:
        yield "content_block_delta", {"index": index, "delta": delta}
    yield "content_block_stop", {"index": index}


def closing_events(stop_reason: str | None, usage: Json) -> Iterator[Event]:
    """Yields the events that end a reply."""
    yield "message_delta", {"delta": {"stop_reason": stop_reason}, "usage": usage}
    yield "message_stop", {}


def _id(prefix: str) -> str:
    """Returns a new random id, such as `msg_` and 32 hex digits."""
    return f"{prefix}_{uuid.uuid4().hex}"
