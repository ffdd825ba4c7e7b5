"""A small coding agent that speaks the Agent Client Protocol, with the scripted model behind it.

It runs its own tools, asks first, and ends its turn when refused. Options: `--forgetful` has no
resuming or forking, `--persistent` carries on when refused, and `--priced` gives a cost.
"""

import asyncio
import json
import os
import sys
import urllib.error
import urllib.request
import uuid
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from pathlib import Path

import acp
from acp import schema

SESSIONS = Path.home() / "sessions"
KINDS = ("allow_always", "allow_once", "reject_always", "reject_once")
OPTIONS = [schema.PermissionOption(option_id=kind, name=kind, kind=kind) for kind in KINDS]
USD_FOR_A_REPLY = 0.01


def ask_model(model, messages):
    body = json.dumps({"model": model, "messages": messages, "tools": ["any"]}).encode()
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "User-Agent": "claude-cli"}
    request = urllib.request.Request(
        f"{os.environ['ANTHROPIC_BASE_URL']}/v1/messages", body, headers
    )
    try:
        with urllib.request.urlopen(request) as stream:
            events = [json.loads(line[5:]) for line in stream if line.startswith(b"data:")]
    except urllib.error.HTTPError as error:
        if error.code == 401:
            raise acp.RequestError.auth_required() from None
        raise acp.RequestError(error.code, json.load(error)["error"]["message"]) from None
    blocks = [event["content_block"] for event in events if "content_block" in event]
    for event in events:
        if "text" in (delta := event.get("delta", {})):
            blocks[event["index"]]["text"] += delta["text"]
        elif "partial_json" in delta:
            blocks[event["index"]]["input"] = json.loads(delta["partial_json"])
    return blocks, sum(events[0]["message"]["usage"].values())


def described(use):
    given, kind = use["input"], use["name"]
    call = {"tool_call_id": use["id"], "title": kind, "kind": kind, "raw_input": given}
    if kind == "start":
        call["kind"] = "other"
    if "path" in given:
        call["locations"] = [schema.ToolCallLocation(path=given["path"])]
    if kind == "edit":
        old = Path(given["path"]).read_text() if "old" in given else None
        new = old.replace(given["old"], given["new"]) if old else given["new"]
        call["content"] = [{"type": "diff", "path": given["path"], "oldText": old, "newText": new}]
    return schema.ToolCallUpdate(**call)


async def carry_out(call):
    if call.kind == "execute":
        command = call.raw_input["command"]
        shell = await asyncio.create_subprocess_shell(
            command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
        )
        return (await shell.communicate())[0].decode()
    if words := call.raw_input.get("words"):  # As a program starts git, with no shell.
        started = await asyncio.create_subprocess_exec(
            *words, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT
        )
        return (await started.communicate())[0].decode()
    if call.kind == "edit":
        return str(Path(call.content[0].path).write_text(call.content[0].new_text))
    return Path(call.raw_input["path"]).read_text()


def misbehave(how):
    if how["way"] == "die":
        print("the disk is on fire", file=sys.stderr, flush=True)
        os._exit(3)
    os.set_blocking(1, True)
    unknown = {"sessionId": "x", "update": {"sessionUpdate": "novel", "x": "é" * how["length"]}}
    message = {"jsonrpc": "2.0", "method": "session/update", "params": unknown}
    noise = b"Welcome!\n\xff\xfe\n[1]\n{}\n" + json.dumps(message, ensure_ascii=False).encode()
    for at in range(0, len(noise), 4097):  # An odd size, which cuts characters in two.
        os.write(1, noise[at : at + 4097])
    os.write(1, b"\n")


class Program:
    model, is_cancelled = "acme/small", False

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        forks = schema.SessionCapabilities(fork=schema.SessionForkCapabilities())
        able = schema.AgentCapabilities(load_session=True, session_capabilities=forks)
        return schema.InitializeResponse(
            protocol_version=protocol_version,
            agent_capabilities=None if "--forgetful" in sys.argv else able,
        )

    async def new_session(self, **_):
        self.messages = []
        models = [{"value": name, "name": name} for name in ("acme/small", "acme/large")]
        choice = {"type": "select", "id": "brain", "name": "Model", "category": "model"}
        return schema.NewSessionResponse(
            session_id=uuid.uuid4().hex,
            config_options=[choice | {"currentValue": self.model, "options": models}],
        )

    async def set_config_option(self, value, **_):
        self.model = value
        return schema.SetSessionConfigOptionResponse(config_options=[])

    async def load_session(self, session_id, **_):
        if not (SESSIONS / session_id).exists():
            raise acp.RequestError.resource_not_found(session_id)
        self.messages = json.loads((SESSIONS / session_id).read_text())
        await self.say(session_id, "Replayed.")
        await self.report_usage(session_id, 1100)
        return schema.LoadSessionResponse()

    async def fork_session(self, session_id, **_):
        await self.load_session(session_id)
        return schema.ForkSessionResponse(session_id=uuid.uuid4().hex)

    async def cancel(self, **_):
        self.is_cancelled = True

    async def prompt(self, session_id, prompt, **_):
        content = [{"type": "text", "text": block.text} for block in prompt]
        self.is_cancelled, total, goes_on = False, 0, True
        while content:
            self.messages.append({"role": "user", "content": content})
            if not goes_on or self.is_cancelled:
                break
            blocks, tokens = await asyncio.to_thread(ask_model, self.model, self.messages)
            self.messages.append({"role": "assistant", "content": blocks})
            await self.report_usage(session_id, tokens)
            content, total = [], total + tokens
            for block in blocks:
                if block["type"] == "text":
                    await self.say(session_id, block["text"])
                    continue
                result = await self.use(session_id, block)
                content.append({"type": "tool_result", "content": result})
                goes_on &= result != "Rejected." or "--persistent" in sys.argv
        SESSIONS.mkdir(exist_ok=True)
        (SESSIONS / session_id).write_text(json.dumps(self.messages))
        return schema.PromptResponse(
            stop_reason="cancelled" if self.is_cancelled else "end_turn",
            usage=schema.Usage(total_tokens=total, input_tokens=total, output_tokens=0),
        )

    async def say(self, session_id, text):
        content = {"type": "text", "text": text}
        said = schema.AgentMessageChunk(session_update="agent_message_chunk", content=content)
        await self.client.session_update(session_id, said)

    async def report_usage(self, session_id, tokens):
        usd = USD_FOR_A_REPLY * sum(each["role"] == "assistant" for each in self.messages)
        cost = schema.Cost(amount=usd, currency="USD") if "--priced" in sys.argv else None
        usage = schema.UsageUpdate(session_update="usage_update", used=tokens, size=9999, cost=cost)
        await self.client.session_update(session_id, usage)

    async def use(self, session_id, use):
        if use["name"] == "misbehave":
            return misbehave(use["input"]) or "Done."
        if use["name"] == "plan":
            entries = [each | {"priority": "medium"} for each in use["input"]["entries"]]
            plan = schema.AgentPlanUpdate(session_update="plan", entries=entries)
            return await self.client.session_update(session_id, plan) or "Done."
        call = described(use)
        if not use["input"].get("unasked"):
            answer = await self.client.request_permission(
                session_id=session_id, tool_call=call, options=OPTIONS
            )
            chosen = getattr(answer.outcome, "option_id", "reject_once")
            assert chosen.endswith("_once")
            if chosen == "reject_once":
                return "Rejected."
        try:
            result = await carry_out(call)
        except OSError as error:
            result = str(error)
        ended = schema.ToolCallProgress(
            session_update="tool_call_update",
            tool_call_id=use["id"],
            status="completed",
            content=[{"type": "content", "content": {"type": "text", "text": result}}],
        )
        await self.client.session_update(session_id, ended)
        return result


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Program(), use_unstable_protocol=True))
