"""Stands in for OpenAI's Responses API, with the scripts that `ScriptedModel` takes."""

import json
import uuid
from dataclasses import dataclass

from ringback_local.demo.fakes.scripted_model import API_KEY, Pieces, Use, stream
from tests.support.scripted_model import Failure, ScriptedModel

USAGE = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}


@dataclass(frozen=True, kw_only=True)
class UsageLimit(Failure):
    """How a ChatGPT plan says that it is used up."""

    resets_at: int


class ScriptedCodex(ScriptedModel):
    """A tool is `NAMESPACE.NAME` or a bare name. A free-form one takes text as its input."""

    def answer(self, exchange):
        if exchange.command != "POST":
            exchange.reply(426, {})  # Codex tries a WebSocket first.
        elif exchange.headers.get("Authorization") != f"Bearer {API_KEY}":
            _fail(exchange, Failure(401))
        elif exchange.path.endswith("/search"):
            is_live = json.loads(exchange.body)["settings"]["external_web_access"]
            exchange.reply(200, {"output": "From the web." if is_live else "From the index."})
        else:
            self.agent_requests.append(request := json.loads(exchange.body))
            reply = self._scripted_reply(
                {"tools": True, "messages": _turns(request)}, is_agent=True
            )
            if request["input"][-1]["type"] == "compaction_trigger":
                _stream(exchange, request, [{"type": "compaction", "encrypted_content": "brief"}])
            elif isinstance(reply, Failure):
                _fail(exchange, reply)
            else:
                _stream(exchange, request, reply if isinstance(reply, list | tuple) else [reply])


def tool_outputs(request):
    outputs = (item["output"] for item in request["input"] if "output" in item)
    return [each if isinstance(each, str) else json.dumps(each) for each in outputs]


def _turns(request):
    """One reply of the model's can be several items."""
    turns = []
    for item in request["input"]:
        is_models = item.get("role") == "assistant" or item["type"].endswith("_call")
        if not (is_models and turns and turns[-1]["role"] == "assistant"):
            content = item if item.get("role") == "user" else None
            turns.append({"role": "assistant" if is_models else "user", "content": content})
    return turns


def _fail(exchange, failure):
    error, headers = {"message": failure.message}, {}
    if isinstance(failure, UsageLimit):
        error |= {"type": "usage_limit_reached", "resets_at": failure.resets_at}
        headers["x-codex-primary-used-percent"] = "100"
        headers["x-codex-primary-reset-at"] = str(failure.resets_at)
    exchange.reply(failure.status, {"error": error}, headers)


def _stream(exchange, request, blocks):
    resolved = [block(request) if callable(block) else block for block in blocks]
    stream(exchange, _events(filter(None, resolved)))


def _events(blocks):
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    yield "response.created", {"response": response}
    for block in blocks:
        if isinstance(block, Pieces):
            named, text = {"id": f"msg_{uuid.uuid4().hex}"}, ""
            yield "response.output_item.added", {"item": _item("") | named}
            for piece in block.texts:
                text += piece
                yield "response.output_text.delta", {"delta": piece}
            yield "response.output_item.done", {"item": _item(text) | named}
        else:
            yield "response.output_item.done", {"item": _item(block)}
    yield "response.completed", {"response": response | {"usage": USAGE}}


def _item(block):
    if isinstance(block, dict):
        return block
    if not isinstance(block, Use):
        content = [{"type": "output_text", "text": block}]
        return {"type": "message", "role": "assistant", "content": content}
    namespace, _, name = block.tool.rpartition(".")
    call = {"call_id": f"call_{uuid.uuid4().hex}", "name": name, "namespace": namespace or None}
    if isinstance(block.input, str):
        return call | {"type": "custom_tool_call", "input": block.input}
    return call | {"type": "function_call", "arguments": json.dumps(block.input)}
