"""Searches files in a process of its own, which can be killed if a pattern never finishes.

A file that the policy forbids is never opened or named, so that not even the time which a pattern
takes can tell what is in it.
"""

import asyncio
import os
import re
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import BaseModel

from ringback_local.agents.shell import unconfined
from ringback_local.agents.toolkit import documents
from ringback_local.agents.toolkit.text import clipped
from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_local.processes.children import module_command
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Level, Request
from ringback_runtime.policy.rules import rate

_MOST_LINES = 200
_LONGEST_LINE = 240
_UNSEARCHED = {
    *(".git", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox", ".venv"),
    *("__pycache__", "node_modules", "site-packages"),
}


class Query(BaseModel):
    """A search for a regular expression under `root`. An empty pattern lists the files instead."""

    places: Places
    root: Path
    pattern: str
    glob: str = "*"


async def search(query: Query, seconds: float = 30) -> str:
    """Runs a query in a child process for at most `seconds`, and returns text for the model."""
    words = module_command(__name__)
    async with unconfined(words, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process:
        talking = asyncio.create_task(process.communicate(query.model_dump_json().encode()))
        _, is_late = await asyncio.wait([talking], timeout=seconds)
    found = (await talking)[0].decode(errors="replace").strip()
    if is_late:
        return f"{found}\n[It ran out of time. Simplify the pattern, or search fewer files.]"
    if process.returncode:
        raise ToolError(found or "The search failed.")
    return found or "Nothing was found."


def _matches(query: Query) -> Iterator[str]:
    """Yields each matching line as `path:number:text`, or just paths if there is no pattern."""
    pattern, project = re.compile(query.pattern), query.places.project
    for folder, path in _files_under(query.root, query.places):
        under_root = str(path.relative_to(query.root))
        globs = {query.glob, query.glob.replace("**/", "")}
        if not any(fnmatchcase(name, glob) for name in (path.name, under_root) for glob in globs):
            continue
        if _is_forbidden(path, query.places):
            continue
        name = path.relative_to(project) if path.is_relative_to(project) else path
        if not query.pattern:
            yield str(name)
            continue
        try:
            lines = documents.lines_of(guarded_files.read_in(folder, path.name)[0])
        except (OSError, ToolError):
            if path == query.root:
                raise
            continue
        for number, line in enumerate(lines, 1):
            if pattern.search(line):
                yield f"{name}:{number}:{clipped(line, _LONGEST_LINE)}"


def _files_under(root: Path, places: Places) -> Iterator[tuple[int, Path]]:
    """Yields each file to search under `root`, after the descriptor of its open folder.

    `fwalk` follows no link, even one that is swapped in as it goes.
    """
    if root.is_file():
        with guarded_files.folder_at(root.parent) as folder:
            yield folder, root
        return
    with guarded_files.folder_at(root) as top:
        for inside, subfolders, names, folder in os.fwalk(dir_fd=top):
            subfolders[:] = [
                name
                for name in sorted(subfolders)
                if name not in _UNSEARCHED and not _is_forbidden(root / inside / name, places)
            ]
            yield from ((folder, root / inside / name) for name in sorted(names))


def _is_forbidden(path: Path, places: Places) -> bool:
    """Returns whether the policy denies reading a path, or cannot rate it."""
    with suppress(ValueError):
        return rate(Request(kind="read", subject=str(path)), places).level is Level.DENY
    return True


def _print_matches(query: Query) -> int:
    """Prints a query's matches up to the limit, or its error, and returns the exit status."""

    def put(line: str) -> None:
        os.write(1, f"{line}\n".encode(errors="replace"))

    try:
        for count, line in enumerate(_matches(query)):
            if count == _MOST_LINES:
                put("[There is more. Narrow the search.]")
                break
            put(line)
        return 0
    except (re.error, OverflowError, RecursionError) as error:
        put(f"The pattern or a folder cannot be searched: {error}.")
    except OSError as error:
        put(f"It failed: {error.strerror}.")
    except ToolError as error:
        put(str(error))
    return 1


if __name__ == "__main__":
    sys.exit(_print_matches(Query.model_validate_json(sys.stdin.buffer.read())))
