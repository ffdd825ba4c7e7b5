"""Reads and applies the patch format that Codex's models write. It touches no file.

Carries out a patch. Nothing is written unless all of it is allowed, and all of it fits.
"""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ringback_local.agents.codex import patches
from ringback_local.agents.toolkit import documents
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError

_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_MOVE, _END_OF_FILE = "*** Move to: ", "*** End of File"


@dataclass
class Change:
    action: str
    path: str
    moves_to: str | None = None
    lines: list[str] = field(default_factory=list)


@dataclass
class _Hunk:
    anchor: str = ""
    """A line that comes somewhere before it."""
    lines: list[str] = field(default_factory=list)
    is_at_end: bool = False


def parse(patch: str) -> list[Change]:
    lines = re.split(r"\r?\n", patch.strip())
    if len(lines) < 3 or (lines[0], lines[-1]) != ("*** Begin Patch", "*** End Patch"):
        raise ToolError("A patch has its changes between *** Begin Patch and *** End Patch.")
    changes: list[Change] = []
    for line in lines[1:-1]:
        if header := _HEADER.fullmatch(line.rstrip()):
            changes.append(Change(header[1], header[2]))
        elif not changes or not _belongs(line, changes[-1]):
            raise ToolError(f"This line does not belong where it is: {line}")
        elif line.startswith(_MOVE):
            changes[-1].moves_to = line.removeprefix(_MOVE).strip()
        else:
            changes[-1].lines.append(line)
    return changes


def _belongs(line: str, change: Change) -> bool:
    if change.action == "Update":
        return not line or line.startswith((" ", "+", "-", "@@", _MOVE, _END_OF_FILE))
    return change.action == "Add" and line.startswith("+")


def added(change: Change) -> str:
    return "".join(f"{line[1:]}\n" for line in change.lines)


def updated(text: str, change: Change) -> str:
    """Lines that it does not change keep their spaces and their endings."""
    ending = "\r\n" if "\r\n" in text else "\n"
    lines, position = re.findall(r"[^\n]*\n|[^\n]+", text), 0
    for hunk in _hunks(change):
        if hunk.anchor:
            position = _find([hunk.anchor], lines, position, change) + 1
        old = [line[1:] for line in hunk.lines if not line.startswith("+")]
        if hunk.is_at_end or (hunk.lines and not old):  # With no context, it adds to the end.
            position = max(position, len(lines) - len(old))
        position = _find(old, lines, position, change)
        for line in hunk.lines:
            if line.startswith("-"):
                del lines[position]
                continue
            if line.startswith("+"):
                if position and not lines[position - 1].endswith("\n"):
                    lines[position - 1] += ending
                lines.insert(position, line[1:] + ending)
            position += 1
    return "".join(lines)


def _hunks(change: Change) -> list[_Hunk]:
    hunks = [_Hunk()]
    for line in change.lines:
        if line.startswith("@@"):
            hunks.append(_Hunk(line.removeprefix("@@").removeprefix(" ")))
        elif line.startswith(_END_OF_FILE):
            hunks[-1].is_at_end = True
        else:
            hunks[-1].lines.append(line)
    for hunk in hunks:
        while hunk.lines[-1:] == [""]:  # A gap before the next hunk, not a line of the file.
            hunk.lines.pop()
    return hunks


def _find(wanted: list[str], lines: list[str], start: int, change: Change) -> int:
    """An exact match is preferred to one that differs in the spaces at either end."""
    for tidy in (lambda line: line.rstrip("\r\n"), str.rstrip, str.strip):
        sought, tidied = list(map(tidy, wanted)), list(map(tidy, lines))
        for index in range(start, len(lines) - len(wanted) + 1):
            if tidied[index : index + len(wanted)] == sought:
                return index
    raise ToolError("\n".join([f"These lines were not found in {change.path}:", *wanted]))


@dataclass(frozen=True)
class _Draft:
    content: bytes
    like: Path
    """The file whose permissions it takes."""


async def apply(patch: str, bench: ToolContext) -> None:
    steps = [(change, *await _permitted(change, bench)) for change in patches.parse(patch)]
    drafts: dict[Path, _Draft | None] = {}
    for change, source, target in steps:
        if change.action == "Add":
            drafts[target] = _Draft(patches.added(change).encode(), like=target)
            continue
        was = (
            drafts[source] if source in drafts else _Draft(guarded_files.read(source), like=source)
        )
        if was is None:
            raise ToolError(f"The patch has already removed {change.path}.")
        drafts[source] = None
        if change.action == "Update":
            content = documents.edited(was.content, partial(patches.updated, change=change))
            drafts[target] = _Draft(content, was.like)
    # Deletions come last, so that a move which fails loses nothing.
    for path, draft in sorted(drafts.items(), key=lambda each: each[1] is None):
        if draft:
            guarded_files.write(path, draft.content, like=draft.like)
        else:
            guarded_files.remove(path)


async def _permitted(change: patches.Change, bench: ToolContext) -> tuple[Path, Path]:
    """Where the file is, and where it ends up."""
    removes = change.action == "Delete" or change.moves_to
    if removes and bench.places.forms(change.path)[0].is_symlink():
        raise ToolError(f"{change.path} is a link. Move or remove it with a command.")
    source = await bench.permitted("write", change.path, shown := _shown(change))
    if not change.moves_to:
        return source, source
    return source, await bench.permitted("write", change.moves_to, shown)


def _shown(change: patches.Change) -> str:
    if change.action == "Add":
        return patches.added(change)
    if change.action == "Delete":
        return "(The file is deleted.)"
    move = [f"({change.path} is moved to {change.moves_to}.)"] if change.moves_to else []
    return "\n".join([*move, *change.lines])
