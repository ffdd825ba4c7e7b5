"""Finds a project's instructions, rules, skills, commands and subagents in the owner's folder.

An agent loads these from there and never from the copy, where a task could have written them.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ringback_local.copies.trees import paths_in

if TYPE_CHECKING:  # Every driver loads this module, and would start a fifth later.
    from ringback_local.copies.survey import Survey

AGENT_FILE = re.compile(
    r"(?:^|/)(?:(?:CLAUDE(?:\.local)?|AGENTS(?:\.override)?)\.md$|\.(?:claude|agents|codex)(/|$))"
)
_NOT_SET_UP = re.compile(
    r"(?:^|/)(?:\.claude/(?:worktrees|logs|[\w-]*cache)|node_modules|\.venv|\.git)/"
)
_IMPORT = re.compile(r"(?:^|\s)@((?:[^\s\\#]|\\ )+)")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)


def agent_files(top: Path, found: "Survey", *, is_shared: bool) -> dict[str, Path]:
    """Maps the path of each such file, and of each that one imports, to its real file.

    A link or an import counts only if it leads to a file that the copy holds. The exception is a
    link in an agent's own folder, which no task can change unasked. A shared task gets neither
    that nor the owner's local files.
    """

    def is_in_copy(real: Path) -> bool:
        path = os.path.relpath(real, top)
        return path in found.files and not (is_shared and _is_local(path, found))

    # The quick test comes first, since there may be a million paths.
    likely = (path for path in found.files if "/." in path or path[0] == "." or path[-1] == "d")
    left = [path for path in likely if AGENT_FILE.search(path)]
    left += [each[:-1] for each in found.layers if AGENT_FILE.search(each) and not is_shared]
    files: dict[str, Path] = {}
    while left:
        path = left.pop()
        if path in files or _NOT_SET_UP.search(path) or (is_shared and _is_local(path, found)):
            continue
        real, named = Path(os.path.realpath(top / path)), AGENT_FILE.search(path)
        is_guarded = named is not None and named[1] is not None
        if real.is_dir() and is_guarded and not top.is_relative_to(real):
            left += _files_in(path, real)
        elif real.is_file() and (is_in_copy(real) or (is_guarded and not is_shared)):
            files[path] = real
            if path.endswith(".md") or not named:
                imported = (os.path.join(path, "..", name) for name in imports_of(real))  # noqa: PTH118
                left += [each for each in map(os.path.normpath, imported) if each in found.files]
    return {path: real for path, real in files.items() if not _is_withheld(real, top, found)}


def imports_of(file: Path) -> Iterator[str]:
    """Yields each `@path` that a file of instructions names outside code, as it is written."""
    with suppress(OSError):
        text = _CODE.sub("", file.read_text("utf-8", "replace"))
        yield from (name.replace("\\ ", " ") for name in _IMPORT.findall(text))


def _files_in(path: str, real: Path) -> list[str]:
    """Lists the files and links in a folder that is seen at `path`."""
    if Path(path).parts.count(Path(path).name) > 2:  # A link has led back to itself.
        return []
    listed = paths_in(real, lambda folder: not _NOT_SET_UP.search(f"{path}/{folder}"))
    return [f"{path}/{each}" for each in listed.files]


def _is_local(path: str, found: "Survey") -> bool:
    """Returns whether a file is the owner's own, and not one that the project shares."""
    return path in found.ignored or ".local." in path.rpartition("/")[2]


def _is_withheld(real: Path, top: Path, found: "Survey") -> bool:
    return bool(found.withheld) and os.path.relpath(real, top) in found.withheld
