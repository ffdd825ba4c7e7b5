"""What other programs print or send, and the lines of Ringback's own files that a kill can tear."""

import asyncio
import json
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlsplit

from acp.schema import ToolCallUpdate
from pydantic import ValidationError

from ringback_local.agents import attachments
from ringback_local.agents.acp.calls import Call
from ringback_local.agents.builtin.history import History
from ringback_local.agents.codex.driver import ending_of_turn
from ringback_local.agents.gateway import Gateway
from ringback_local.machine import log_files
from ringback_local.machine.route import Route
from ringback_local.sandbox.proxy import serve_proxy
from ringback_local.tunnels.programs import PROGRAMS
from ringback_runtime.tasks.task import Task
from tests.fuzz.target import target
from tests.fuzz.targets.settings import written


@target(
    "CONNECT pkg.example.test:443 HTTP/1.1\r\nHost: a\r\n\r\n",
    "GET http://wren@[2001:db8::1]:80/a?b HTTP/1.1\r\n\r\n",
    takes=bytes,
)
def proxy_requests(_, data):
    """Every host is refused, so none is looked up."""
    asked, answers = [], []

    async def allows(host):
        asked.append(host)
        return False

    async def serve():
        (reader := asyncio.StreamReader()).feed_data(data)
        reader.feed_eof()
        await serve_proxy(
            allows, Route(), reader, SimpleNamespace(write=answers.append, close=list)
        )

    asyncio.run(serve())
    assert len(asked) <= len(answers) <= 1
    assert all(each.startswith(b"HTTP/1.1 403") for each in answers)


@target(
    "POST /v1/messages?beta=true HTTP/1.1\r\nHost: a\r\nx-api-key: guess\r\n\r\n{}",
    "GET /v1/models HTTP/1.1\r\nAuthorization: Bearer \r\nUpgrade: websocket\r\n\r\n",
    takes=bytes,
)
def gateway_requests(_, data):
    """None has the token, so none is passed on."""
    answers = []

    async def serve():
        (reader := asyncio.StreamReader()).feed_data(data)
        reader.feed_eof()
        writer = SimpleNamespace(write=answers.append, write_eof=list, close=list)
        await Gateway("", "key", Route()).serve(reader, writer)

    asyncio.run(serve())
    assert all(each.startswith(b"HTTP/1.1 401") for each in answers)


@target(
    "|  https://a-b.trycloudflare.com  |",
    'msg="started tunnel" name=a url=https://a.ngrok.app\n',
    "https://a.b.ts.net/\n",
    examples=40,
)
def tunnel_output(_, line):
    for address in filter(None, (each.address_in(line) for each in PROGRAMS.values())):
        assert address == f"https://{urlsplit(address).hostname}"


@target(
    "Done.\n\nAttach: `harvest.py`\n```\nAttach: a\n```",
    "Attach: ../orchard/.git/config\nAttach: ~/ringback-config/secrets.toml",
)
def attach_lines(rig, account):
    sent = {}
    context = replace(rig.context, files=SimpleNamespace(put=sent.__setitem__))
    answer = attachments.collect(context, context.read().require(Task, "1"), account, rig.places)
    allowed = {each.read_bytes() for each in rig.project.iterdir() if each.is_file()}
    assert {sent[key] for key in answer.files} <= allowed


_EDIT = {"type": "diff", "path": "/a.py", "newText": "a"}


@target(
    {"toolCallId": "1", "kind": "execute", "rawInput": {"command": ["ls", "-l"], "cwd": "src"}},
    {"toolCallId": "2", "kind": "edit", "locations": [{"path": "/a.py"}], "content": [_EDIT]},
    {"toolCallId": "3", "kind": "fetch", "title": "Get", "rawInput": {"url": "https://a.test/b"}},
    takes=bytes,
    examples=80,
)
def acp_tool_calls(rig, data):
    try:
        news = ToolCallUpdate.model_validate_json(data)
    except ValidationError:
        return
    (call := Call()).add(news)
    if call.kind == "execute":
        assert isinstance(call.command(rig.project)[0], str)
    else:  # With none, there would be nothing to refuse.
        assert call.requests()


@target("1800000000 Try again at 5 pm.", '0 {"error": {"message": "It broke"}}', examples=40)
def codex_endings(_, text):
    """Codex's own schema gives the types, and the service behind it the values."""
    number, _, message = text.partition(" ")
    resets_at = int(number) if number.isascii() and number.isdecimal() and len(number) < 20 else 0
    limits = {"primary": {"usedPercent": 100, "resetsAt": resets_at}}
    for kind, how in (("usageLimitExceeded", {"outage"}), ("other", {"failed", "outage"})):
        turn = {"status": "failed", "error": {"message": message, "codexErrorInfo": kind}}
        assert ending_of_turn(turn, limits).how in how


_CONVERSATION = (
    {"type": "prompt", "text": "count"},
    {"type": "reply", "blocks": [{"type": "text", "text": "Ten."}], "tokens": 1, "is_answer": True},
)
_LOGGED = {"at": "2027-01-15T12:00:00Z", "level": "info", "message": "stopped", "task": 1}


@target(*_CONVERSATION, _LOGGED, takes=bytes, examples=40)
def torn_lines(rig, data):
    """Only the start of a line is left, and the next one must still be read."""
    torn = data.partition(b"\n")[0].rstrip(b"} \t\r") + b"\n"
    history = History(written(rig, "history.jsonl", torn + json.dumps(_CONVERSATION[0]).encode()))
    assert "count" in str(history.conversation.messages[-1])
    written(rig, "logs/ringback.jsonl", torn + json.dumps(_LOGGED).encode())
    [line] = log_files.read(rig.scratch, lambda _: True, 1, follow=False)
    assert line.message == "stopped"
