"""Parses and applies the patch format that Codex's models write.

Nothing is written unless all of a patch is allowed, and all of it fits.
"""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ringback_local.agents.toolkit import documents
from ringback_local.agents.toolkit.tool import ToolContext
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError

_HEADER = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_MOVE, _END_OF_FILE = "*** Move to: ", "*** End of File"


@dataclass
class Change:
    """The part of a patch that adds, updates or deletes one file."""

    action: str
    path: str
    moves_to: str | None = None
    lines: list[str] = field(default_factory=list)


@dataclass
class _Hunk:
    """One run of context, removed and added lines in an update."""

    anchor: str = ""
    """A line of the file that comes somewhere before the hunk."""
    lines: list[str] = field(default_factory=list)
    is_at_end: bool = False


@dataclass(frozen=True)
class _Draft:
    """A file's new content, held until the whole patch is known to fit."""

    content: bytes
    like: Path
    """The file whose permissions the new one takes."""


async def apply(patch: str, context: ToolContext) -> None:
    """Asks permission for every change in a patch, and then writes and deletes the files."""
    steps = [(change, *await _permitted(change, context)) for change in parse(patch)]
    drafts: dict[Path, _Draft | None] = {}
    for change, source, target in steps:
        if change.action == "Add":
            drafts[target] = _Draft(added(change).encode(), like=target)
            continue
        was = (
            drafts[source] if source in drafts else _Draft(guarded_files.read(source), like=source)
        )
        if was is None:
            raise ToolError(f"The patch has already removed {change.path}.")
        drafts[source] = None
        if change.action == "Update":
            content = documents.edited(was.content, partial(updated, change=change))
            drafts[target] = _Draft(content, was.like)
    # Deletions come last, so that a move which fails loses nothing.
    for path, draft in sorted(drafts.items(), key=lambda each: each[1] is None):
        if draft:
            guarded_files.write(path, draft.content, like=draft.like)
        else:
            guarded_files.remove(path)


async def _permitted(change: Change, context: ToolContext) -> tuple[Path, Path]:
    """Asks permission for one change, and returns the file's resolved path before and after it."""
    removes = change.action == "Delete" or change.moves_to
    if removes and context.places.forms(change.path)[0].is_symlink():
        raise ToolError(f"{change.path} is a link. Move or remove it with a command.")
    shown = _shown(change)
    source = await context.permitted("write", change.path, shown)
    if not change.moves_to:
        return source, source
    return source, await context.permitted("write", change.moves_to, shown)


def _shown(change: Change) -> str:
    """Returns the text that the owner is shown when asked about a change."""
    if change.action == "Add":
        return added(change)
    if change.action == "Delete":
        return "(The file is deleted.)"
    move = [f"({change.path} is moved to {change.moves_to}.)"] if change.moves_to else []
    return "\n".join([*move, *change.lines])


def parse(patch: str) -> list[Change]:
    """Splits a patch into its changes, raising ToolError if it is malformed."""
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
    """Returns whether a line of a patch is valid in the body of this kind of change."""
    if change.action == "Update":
        return not line or line.startswith((" ", "+", "-", "@@", _MOVE, _END_OF_FILE))
    return change.action == "Add" and line.startswith("+")


def added(change: Change) -> str:
    """Returns the text of the file that an Add change creates."""
    return "".join(f"{line[1:]}\n" for line in change.lines)


def updated(text: str, change: Change) -> str:
    """Returns a file's text with an Update change applied.

    Lines that it does not change keep their spaces and their endings.
    """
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
    """Splits an Update change into hunks at its `@@` lines."""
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
    """Returns the index at which the `wanted` lines occur, from `start` on, or raises ToolError.

    An exact match is preferred to one that differs in the spaces at either end.
    """
    for tidy in (lambda line: line.rstrip("\r\n"), str.rstrip, str.strip):
        sought, tidied = list(map(tidy, wanted)), list(map(tidy, lines))
        for index in range(start, len(lines) - len(wanted) + 1):
            if tidied[index : index + len(wanted)] == sought:
                return index
    raise ToolError("\n".join([f"These lines were not found in {change.path}:", *wanted]))
