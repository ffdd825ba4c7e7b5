"""Turns a program's prompt into requests, unless they would not say all that a yes would do."""

import json
import re
from dataclasses import dataclass
from pathlib import PurePath

from ringback_local.agents.claude import tools
from ringback_local.agents.claude.questions import questions_in
from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import run_in
from ringback_local.desk.events import PLAN, QUESTIONS, Event
from ringback_local.desk.programs import CLAUDE
from ringback_local.desk.project import Location
from ringback_runtime.policy.request import Request

# Looser than Codex's own parser, so that it misses no file.
_PATCHED_FILE = re.compile(r"^\s*\*\*\* (?:\w+ File|Move to):(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Ask:
    """One thing that a prompt asks for: the request to show, and the requests to rate."""

    request: Request
    """The request that the owner is shown."""
    rated_as: tuple[Request, ...] = ()
    """The requests that the policy rates instead, where `request` would not tell it enough."""


def asks_in(prompt: Event, where: Location) -> list[Ask]:
    """Returns what a prompt asks for, or an empty list if it must be answered on the screen."""
    translate = _of_claude if prompt.source is CLAUDE else _of_codex
    try:
        return translate(prompt, where)
    except (LookupError, TypeError, ValueError):
        return []


def _of_claude(prompt: Event, where: Location) -> list[Ask]:
    """Returns what a prompt from Claude Code asks for, or [] if it cannot be relayed."""
    tool, given = prompt.tool_name, prompt.tool_input
    if tool == "Bash":
        command = given["command"]
        return [_command(command, where)] if isinstance(command, str) else []
    if tool == QUESTIONS:
        return [Ask(each) for each in questions_in(given, extra="forbid")]
    if tool == PLAN and {name for name in given if given[name]} - {"planFilePath"} != {"plan"}:
        return []  # There is no plan, or something comes with it.
    if tool not in (PLAN, "Read", "Write", "Edit", "NotebookEdit"):
        return [_other_tool(prompt, where)]
    start = Start(project=where.folder, run_folder=where.folder, prompt="", sandbox=None)
    request = tools.request_of(tool, given, start)
    return [Ask(request)] if tool == PLAN or PurePath(request.subject).is_absolute() else []


def _of_codex(prompt: Event, where: Location) -> list[Ask]:
    """Returns what a prompt from Codex asks for, or [] if it cannot be relayed."""
    match prompt.tool_name, prompt.tool_input:
        case "Bash", {"description": str(why)} if why.startswith("network-access"):
            return []  # It names the command, but a yes would open the network to it.
        case "Bash", {"command": str(command), **rest} if set(rest) <= {"description"}:
            return [_command(command, where)]
        case "apply_patch", {"command": str(patch)}:
            return _patch(patch)
    return [_other_tool(prompt, where)] if prompt.tool_name.startswith("mcp__") else []


def _command(command: str, where: Location) -> Ask:
    """Returns the `Ask` for a shell command, which is rated as run in the prompt's folder.

    The hook is not told whether a sandbox will hold the command, so none is assumed.
    """
    folder, top = where.folder, where.places.project
    shown = Request(kind="command", subject=command, detail="" if folder == top else str(folder))
    return Ask(shown, (Request(kind="command", subject=run_in(str(folder), command, top)),))


def _patch(patch: str) -> list[Ask]:
    """Returns the `Ask` for a Codex patch, which is rated as a write to each of its files.

    The list is empty if the patch names no file, or names one by a relative path.
    """
    paths = [path.strip() for path in _PATCHED_FILE.findall(patch)]
    if not paths or not all(PurePath(path).is_absolute() for path in paths):
        return []  # Codex may apply it in another folder than the one that it names to the hook.
    if len(paths) == 1:
        return [Ask(Request(kind="write", subject=paths[0], detail=patch))]
    writes = tuple(Request(kind="write", subject=path) for path in paths)
    shown = Request(kind="tool", subject="apply_patch", detail=patch)
    return [Ask(shown, (shown, *writes))]


def _other_tool(prompt: Event, where: Location) -> Ask:
    """Returns the `Ask` for any other tool, which is also rated by any path or command it has.

    The owner is shown all of its input. That goes for a fetch too, since its address can carry data
    out.
    """
    given = prompt.tool_input
    paths = (given[name] for name in ("path", "file_path") if isinstance(given.get(name), str))
    implied = [Request(kind="read", subject=_absolute(where, path)) for path in paths]
    detail = json.dumps(given, ensure_ascii=False)
    if isinstance(command := given.get("command"), str):
        implied += _command(command, where).rated_as
    if implied and where.folder != where.places.project:
        detail += f"\nin {where.folder}"
    shown = Request(kind="tool", subject=prompt.tool_name, detail=detail)
    return Ask(shown, (shown, *implied))


def _absolute(where: Location, path: str) -> str:
    """Returns a tool's path as an absolute one, starting from the prompt's folder."""
    return str(where.places.forms(path, where.folder)[0])
