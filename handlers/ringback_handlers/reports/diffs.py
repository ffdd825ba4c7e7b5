"""Splits a patch into its files, for a page to show."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class FileDiff:
    """One file's part of a patch: its name, and the lines to show."""

    name: str
    lines: list[str]


def files_in(patch: str) -> list[FileDiff]:
    """Splits a git patch into one diff for each file."""
    each_file = filter(None, re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE))
    return [_file(each) for each in each_file]


def _file(patch: str) -> FileDiff:
    """Parses one file's part of a git patch, without its `index`, `---` and `+++` header lines."""
    heading, *lines = patch.removesuffix("\n").split("\n")
    same_name = re.fullmatch(r'diff --git "?a/(.*) "?b/\1', heading)
    start = next((at for at, line in enumerate(lines) if line.startswith("@@")), len(lines))
    remarks = [line for line in lines[:start] if not line.startswith(("index ", "--- ", "+++ "))]
    name = same_name[1].removesuffix('"') if same_name else heading
    return FileDiff(name, remarks + lines[start:])
