"""Follows Claude Code's to-do list, which it changes by tool calls and never reports whole."""

from ringback_local.agents.connection import Json
from ringback_local.agents.driver_io import DriverIO

_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate", "TaskList")


class ToDoList:
    """Reports the list after each call that changes it. A call that fails changes nothing."""

    def __init__(self, io: DriverIO) -> None:
        self._io = io
        self._calls: dict[str, Json] = {}
        self._items: dict[object, tuple[str, str]] = {}
        """The text and status of each item, by its id."""

    def note(self, message: Json) -> None:
        """Remembers a message's calls to the list's tools, and applies those that it answers."""
        for block in message["message"]["content"]:
            match block:
                case {"type": "tool_use", "id": call_id, "name": name} if name in _TOOLS:
                    self._calls[call_id] = block
                case {"type": "tool_result", "tool_use_id": call_id} if call_id in self._calls:
                    call = self._calls.pop(call_id)
                    # Only with this tool has a subagent a list of its own.
                    is_apart = call["name"] == "TodoWrite" and message.get("parent_tool_use_id")
                    if not (block.get("is_error") or is_apart):
                        self._apply(call["name"], call["input"], message.get("tool_use_result"))
                        self._io.report_to_dos(self._items.values())

    def _apply(self, tool: str, given: Json, result: object) -> None:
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
