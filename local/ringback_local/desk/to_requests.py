"""Turns a program's prompt into requests, unless they would not say all that a yes would do."""

import json
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ringback_local.agents.claude import tools
from ringback_local.agents.protocol import Start
from ringback_local.agents.shell import run_in
from ringback_local.desk.events import PLAN, QUESTIONS, Event
from ringback_local.desk.programs import CLAUDE
from ringback_local.desk.project import Whereabouts
from ringback_runtime.policy.request import Request

# Looser than Codex's own parser, so that it misses no file.
_PATCHED_FILE = re.compile(r"^\s*\*\*\* (?:\w+ File|Move to):(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Ask:
    request: Request
    """What the owner is shown."""
    rated_as: tuple[Request, ...] = ()
    """What it amounts to, where the policy could not tell that from the request."""


class _Option(BaseModel):
    model_config = ConfigDict(extra="forbid")  # Such as a preview, which only the screen shows.

    label: str
    description: str = ""


class _Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str
    header: str = ""
    options: list[_Option] = Field(min_length=1)
    takes_several: Literal[False] = Field(False, alias="multiSelect")


def asks_in(prompt: Event, where: Whereabouts) -> list[Ask]:
    """Empty when it has to stay on the screen."""
    translate = _of_claude if prompt.source is CLAUDE else _of_codex
    try:
        return translate(prompt, where)
    except (LookupError, TypeError, ValueError):
        return []


def label_of(prompt: Event, question: int, choice: int) -> str:
    return _questions(prompt)[question].options[choice].label


def _of_claude(prompt: Event, where: Whereabouts) -> list[Ask]:
    tool, given = prompt.tool_name, prompt.tool_input
    if tool == "Bash":
        command = given["command"]
        return [_command(command, where)] if isinstance(command, str) else []
    if tool == QUESTIONS:
        return [Ask(_question(each)) for each in _questions(prompt)]
    if tool == PLAN and {name for name in given if given[name]} - {"planFilePath"} != {"plan"}:
        return []  # There is no plan, or something comes with it.
    if tool not in (PLAN, "Read", "Write", "Edit", "NotebookEdit"):
        return [_other_tool(prompt, where)]
    start = Start(project=where.folder, run_folder=where.folder, prompt="", sandbox=None)
    request = tools.request_of(tool, given, start)
    return [Ask(request)] if tool == PLAN or PurePath(request.subject).is_absolute() else []


def _of_codex(prompt: Event, where: Whereabouts) -> list[Ask]:
    match prompt.tool_name, prompt.tool_input:
        case "Bash", {"description": str(why)} if why.startswith("network-access"):
            return []  # It names the command, but a yes would open the network to it.
        case "Bash", {"command": str(command), **rest} if set(rest) <= {"description"}:
            return [_command(command, where)]
        case "apply_patch", {"command": str(patch)}:
            return _patch(patch)
    return [_other_tool(prompt, where)] if prompt.tool_name.startswith("mcp__") else []


def _command(command: str, where: Whereabouts) -> Ask:
    """The hook is not told whether a sandbox will hold it, so none is assumed."""
    folder, top = where.folder, where.places.project
    shown = Request(kind="command", subject=command, detail="" if folder == top else str(folder))
    return Ask(shown, (Request(kind="command", subject=run_in(str(folder), command, top)),))


def _questions(prompt: Event) -> list[_Question]:
    questions = [_Question.model_validate(each) for each in prompt.tool_input["questions"]]
    if len({each.question for each in questions}) < len(questions):
        raise ValueError("answers are told apart by their questions' text")
    return questions


def _question(asked: _Question) -> Request:
    options = tuple(f"{each.label}. {each.description}".strip() for each in asked.options)
    return Request(kind="question", subject=asked.question, options=options)


def _patch(patch: str) -> list[Ask]:
    paths = [path.strip() for path in _PATCHED_FILE.findall(patch)]
    if not paths or not all(PurePath(path).is_absolute() for path in paths):
        return []  # Codex may apply it in another folder than the one that it names to the hook.
    if len(paths) == 1:
        return [Ask(Request(kind="write", subject=paths[0], detail=patch))]
    writes = tuple(Request(kind="write", subject=path) for path in paths)
    shown = Request(kind="tool", subject="apply_patch", detail=patch)
    return [Ask(shown, (shown, *writes))]


def _other_tool(prompt: Event, where: Whereabouts) -> Ask:
    """Shown with all of its input. A fetch is too, since its address can carry data out."""
    given = prompt.tool_input
    paths = (given[name] for name in ("path", "file_path") if isinstance(given.get(name), str))
    implied = [Request(kind="read", subject=_from(where, path)) for path in paths]
    detail = json.dumps(given, ensure_ascii=False)
    if isinstance(command := given.get("command"), str):
        implied += _command(command, where).rated_as
    if implied and where.folder != where.places.project:
        detail += f"\nin {where.folder}"
    shown = Request(kind="tool", subject=prompt.tool_name, detail=detail)
    return Ask(shown, (shown, *implied))


def _from(where: Whereabouts, path: str) -> str:
    return str(where.places.forms(path, where.folder)[0])
