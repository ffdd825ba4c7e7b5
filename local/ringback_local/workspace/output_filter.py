"""Runs a command for an agent, and gives it only the parts of the output that may matter."""

import os
import re
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from secrets import token_hex
from tempfile import NamedTemporaryFile, TemporaryFile

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.shell import run_command

_HEAD, _TAIL, _MOST_TROUBLE = 15, 30, 45
_LONGEST_LINE = 300
_MOST_KEPT = 50
_LARGEST_READ = 256 << 20
_TIMED_OUT = 124
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TROUBLE = re.compile(r"(?i)error|\bfail|\bfatal|\bpanic|traceback|exception|^E {2}|^not ok")
_WARNING = re.compile(r"(?i)\bwarn")


def run_shortened(workspace: Workspace, command: str, folder: Path) -> tuple[int, str]:
    """Runs a shell command, and returns its exit status and its shortened, redacted output.

    If anything was cut, the full text is saved in a file, which the output names.
    """
    with TemporaryFile() as file:
        status = run_command(command, folder, workspace.config.timeout_seconds, file.fileno())
        is_whole = file.seek(0, os.SEEK_END) <= _LARGEST_READ
        file.seek(0)
        whole = workspace.redact(file.read(_LARGEST_READ).decode(errors="replace"))
    shown = shortened_output(whole)
    if shown != "\n".join(_lines(whole)):
        extent = "The full text is" if is_whole else f"The first {_LARGEST_READ >> 20} MB are"
        shown += f"\n[{extent} in {_save_output(workspace, whole.encode())}]"
    if status is None:
        return _TIMED_OUT, f"{shown}\n[It ran out of time.]"
    return status if status >= 0 else 128 - status, shown


def shortened_output(text: str) -> str:
    """Cuts long output down to its start, its end, and the errors and warnings between."""
    lines = _lines(text)
    if len(lines) <= _HEAD + _TAIL + _MOST_TROUBLE:
        return "\n".join(map(_clipped, lines))
    middle = range(_HEAD, len(lines) - _TAIL)
    notable: dict[str, int] = {}
    for pattern in (_TROUBLE, _WARNING):
        for number in (n for n in middle if pattern.search(lines[n])):
            notable.setdefault(re.sub(r"\d+", "", lines[number]), number)  # Not its near repeats.
    kept = set(list(notable.values())[:_MOST_TROUBLE])
    shown = []
    for is_kept, run in groupby(range(len(lines)), lambda n: n in kept or n not in middle):
        numbers = list(run)
        gap = f"[Lines {numbers[0] + 1} to {numbers[-1] + 1} are left out.]"
        shown += [_clipped(lines[n]) for n in numbers] if is_kept else [gap]
    return "\n".join(shown)


def _lines(text: str) -> list[str]:
    """Splits output into lines as a terminal would show them, so a progress bar is one line."""
    lines = _ESCAPES.sub("", text).rstrip().split("\n")
    return [line.rstrip("\r").rpartition("\r")[2] for line in lines]


def _clipped(line: str) -> str:
    """Cuts a line that is too long, and marks the cut."""
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}[...]"


def _save_output(workspace: Workspace, content: bytes) -> Path:
    """Saves a command's full output in `data/`, or else a temporary file, and returns the path.

    Only the newest few are kept in `data/`.
    """
    if file := workspace.write_cache(f"output/{token_hex(4)}.txt", content):
        with suppress(OSError):
            for old in sorted(file.parent.glob("*.txt"), key=os.path.getmtime)[:-_MOST_KEPT]:
                old.unlink()
        return file
    with NamedTemporaryFile(prefix="output-", suffix=".txt", delete=False) as fallback:
        fallback.write(content)
    return Path(fallback.name)
