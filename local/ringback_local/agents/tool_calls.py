"""Reports an agent's tool calls to the worker, in one form whichever agent makes them."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from ringback_local.agents.protocol import CallBegan, CallEnded, FromAgent
from ringback_local.machine.guarded_files import ToolError

_NAMES = {
    **dict.fromkeys(("Bash", "exec_command", "execute"), "Run"),
    **dict.fromkeys(("Agent", "delegate", "spawn_agent"), "Subagent"),
    **dict.fromkeys(("AskUserQuestion", "ask_owner"), "Ask"),
    **dict.fromkeys(("ExitPlanMode", "submit_plan"), "Plan"),
    **dict.fromkeys(("TodoWrite", "TaskUpdate", "to_do"), "Update to-dos"),
    **dict.fromkeys(("TaskGet", "TaskList"), "Read to-dos"),
    "TaskCreate": "Add to-do",
    "apply_patch": "Edit",
    "write_stdin": "Type",
    "Grep": "Search",
    "Glob": "Find",
    "WebFetch": "Fetch",
    "WebSearch": "Web search",
}
_SUBJECTS = (
    *("command", "cmd", "pattern", "file_path", "notebook_path", "path", "url", "query"),
    *("question", "plan", "skill", "subject", "description", "task", "chars"),
)
"""The arguments that can say what a call is about, in order of preference."""
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)
_ENDING_OF_COMMAND = re.compile(r"^(?:Exit status (-?\d+)|It ran out of time)\.$", re.MULTILINE)
_MOST_REFUSALS = 50


class ToolCalls:
    """Sends the start and end of each call, and tells one that was denied from one that failed."""

    def __init__(self, send: Callable[[FromAgent], None], project: Path) -> None:
        self._send, self._project = send, project
        self._refusals: deque[str] = deque(maxlen=_MOST_REFUSALS)

    def begin(self, call: str, tool: str, arguments: object, subagent: str = "") -> None:
        """Reports a call, with a subject that is taken from its real arguments."""
        subject = self._subject_of(tool, arguments)
        self._send(CallBegan(id=call, tool=_name_of(tool), subject=subject, subagent=subagent))

    def note_refusal(self, reason: str) -> None:
        """Remembers why something was refused. A call that fails with those words was denied."""
        if reason := reason.strip():
            self._refusals.append(reason)

    def refusal(self, reason: str) -> ToolError:
        """Returns the error for a call that is denied without the worker's being asked."""
        self.note_refusal(reason)
        return ToolError(reason)

    def end(self, call: str, output: str, *, is_error: bool) -> None:
        """Reports what a call gave the agent."""
        self._send(
            CallEnded(
                id=call, state=self.state_of_error(output) if is_error else "done", output=output
            )
        )

    def state_of_error(self, error: str) -> Literal["failed", "denied"]:
        return "denied" if any(each in error for each in self._refusals) else "failed"

    def _subject_of(self, tool: str, arguments: object) -> str:
        """Returns a call's command, file or the like, or else all of its arguments."""
        if isinstance(arguments, dict) and not tool.startswith("mcp__"):
            if tool == "apply_patch":
                files = _PATCHED_FILE.findall(str(arguments.get("input")))
                return ", ".join(map(self._relative, files))
            if tool == "TaskUpdate" and arguments.keys() == {"taskId", "status"}:
                return "item {taskId} is {status}".format_map(arguments).replace("_", " ")
            if _name_of(tool) == "Ask" and isinstance(asked := arguments.get("questions"), list):
                return "\n".join(self._subject_of("", each) for each in asked)
            for name in _SUBJECTS:
                if isinstance(value := arguments.get(name), str) and value:
                    return self._relative(value) if name.endswith("path") else value
        return "\n".join(lines_of(arguments))

    def _relative(self, path: str) -> str:
        return path.removeprefix(f"{self._project}/")


def tells_of_failure(tool: str, output: str) -> bool:
    """Returns whether a command that one of Ringback's own tools ran for the model has failed."""
    endings = _ENDING_OF_COMMAND.findall(output) if _name_of(tool) in ("Run", "Type") else []
    return bool(endings) and endings[-1] != "0"


def lines_of(value: object, name: str = "") -> Iterator[str]:
    """Yields each value in some JSON after its name. JSON's escapes would disguise a secret."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from lines_of(each, str(key))
    elif isinstance(value, list):
        for each in value:
            yield from lines_of(each, name)
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)


def text_of(content: object) -> str:
    """Returns a tool's result as text, with a word such as [image] for a part that is not."""
    if not isinstance(content, list):
        return str(content or "")
    return "\n".join(str(part.get("text", f"[{part.get('type')}]")) for part in content)


def _name_of(tool: str) -> str:
    """Returns the name under which the owner sees a tool."""
    if tool.startswith("mcp__"):
        return tool.removeprefix("mcp__").replace("__", ": ", 1)
    return _NAMES.get(tool) or (tool.replace("_", " ").capitalize() if tool.islower() else tool)
