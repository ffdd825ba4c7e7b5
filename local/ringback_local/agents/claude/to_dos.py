"""Follows Claude Code's to-do list, which it changes by tool calls and never reports whole."""

from typing import Any

from claude_agent_sdk import AssistantMessage, ToolResultBlock, ToolUseBlock, UserMessage

from ringback_local.agents.driver_io import DriverIO

_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate", "TaskList")


class ToDoList:
    """Reports the list after each call that changes it. A call that fails changes nothing."""

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._calls: dict[str, ToolUseBlock] = {}
        self._items: dict[object, tuple[str, str]] = {}
        """The text and status of each item, by its id."""

    def note(self, message: AssistantMessage | UserMessage) -> None:
        """Remembers a message's calls to the list's tools, and applies those that it answers."""
        for block in message.content:
            if isinstance(block, ToolUseBlock) and block.name in _TOOLS:
                self._calls[block.id] = block
            elif isinstance(block, ToolResultBlock) and isinstance(message, UserMessage):
                call = self._calls.pop(block.tool_use_id, None)
                if not call or block.is_error:
                    continue
                if call.name == "TodoWrite" and message.parent_tool_use_id:
                    continue  # Only with that tool has a subagent a list of its own.
                self._apply(call.name, call.input, message.tool_use_result)
                self._io.report_to_dos(self._items.values())

    def _apply(self, tool: str, given: dict[str, Any], result: object) -> None:
        """Changes the list as one call did, which was `given` this input."""
        match tool, given, result:
            case "TodoWrite", {"todos": list(items)}, _:
                self._items = {n: (each["content"], each["status"]) for n, each in enumerate(items)}
            case "TaskList", _, {"tasks": list(items)}:
                self._items = {each["id"]: (each["subject"], each["status"]) for each in items}
            case "TaskCreate", _, {"task": {"id": key, "subject": text}}:
                self._items[key] = text, "pending"
            case "TaskUpdate", _, {"success": True, "taskId": key} if key in self._items:
                text, status = self._items[key]
                self._items[key] = given.get("subject", text), given.get("status", status)
                if given.get("status") == "deleted":
                    del self._items[key]
