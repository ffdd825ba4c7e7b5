"""Reports what Codex says, and the tools that it calls, from its app-server's messages."""

from contextlib import suppress

from ringback_local.agents.codex.configuration import Json
from ringback_local.agents.driver_io import DriverIO
from ringback_local.agents.protocol import Said, Saying
from ringback_local.agents.tool_calls import lines_of, text_of


def narrate(io: DriverIO, thread: str, message: Json) -> None:
    """Reports whatever one message adds to the conversation.

    That is only for show, so a message that cannot be read is passed over, and the run goes on.
    """
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        _report(io, thread, message["method"], message["params"])


def _report(io: DriverIO, thread: str, method: str, params: Json) -> None:
    """Reports words, or a call's start or end. Any thread but `thread` is a subagent's.

    The end of a call to one of Ringback's own tools is reported where it is run.
    """
    subagent = "" if params.get("threadId", thread) == thread else params["threadId"]
    match method, params.get("item"):
        case "item/tool/call", _:
            io.calls.begin(params["callId"], params["tool"], params.get("arguments"), subagent)
        case "item/started", {"type": "agentMessage"} if not subagent:
            io.send(Saying(text="", is_first=True))
        case "item/agentMessage/delta", _ if not subagent:
            io.send(Saying(text=params["delta"]))
        case "item/completed", {"type": "agentMessage", "text": text}:
            io.send(Said(text=text, subagent=subagent))
        case "item/started" | "item/completed", dict(item) if called := _call_in(item):
            call = item["id"]
            io.calls.begin(call, *called, subagent)  # A search has its query only at the end.
            if method == "item/completed":
                io.calls.end(call, _output_of(item), is_error=item.get("status") == "failed")


def _call_in(item: Json) -> tuple[str, object] | None:
    """Returns the tool and arguments of an item, if it is a call that Codex makes by itself."""
    match item:
        case {"type": "mcpToolCall", "server": server, "tool": tool}:
            return f"mcp__{server}__{tool}", item.get("arguments")
        case {"type": "webSearch"}:
            return "WebSearch", item.get("query")
        case {"type": "collabAgentToolCall", "tool": tool}:
            return "Agent", item.get("prompt") or tool
        case {"type": "subAgentActivity", "kind": kind, "agentPath": path}:
            return "Agent", f"{path}: {kind}"
    return None


def _output_of(item: Json) -> str:
    """Returns the result or error of a call that has ended, as text."""
    result = item.get("result") or item.get("error") or {}
    return text_of(result.get("content")) or "\n".join(lines_of(result))
