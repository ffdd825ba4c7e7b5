"""Gives rows their tokens: their text with hidden characters made visible, in syntax colours.

Pygments runs in a process of its own. A task chooses its input, some of its patterns take
exponential time, and a thread that is matching one holds up every other. It gives back only classes
and lengths, so it cannot change what a line says.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path

from ringback_handlers.reports.rows import SIDES, Row
from ringback_runtime.text.literal import visible

MOST_SECONDS = 4
_MOST_CHARACTERS = 100_000
_LONGEST_LINE = 2000
_QUOTES = '"""'
_running = threading.Semaphore(2)

Runs = list[tuple[str, int]]


def without_colours(rows: Sequence[Row]) -> None:
    """Gives each row its text as one token."""
    for row in rows:
        _set_tokens(row, [""] * len(row.text))


def colour(files: Sequence[tuple[str, Sequence[Row]]]) -> None:
    """Gives tokens to the rows of these files, each with its path. What takes long stays plain."""
    asked, room = [], _MOST_CHARACTERS
    for path, rows in files:
        without_colours(rows)
        passages = []
        for passage in _passages(rows):
            if len(text := _text_of(path, passage)) <= room:
                passages.append((passage, text))
                room -= len(text)
        if passages:
            asked.append((path.rpartition("/")[2], passages))
    answers = _lexed([(name, [text for _, text in passages]) for name, passages in asked])
    for (_, passages), each_runs in zip(asked, answers, strict=False):
        for (passage, text), runs in zip(passages, each_runs, strict=False):
            classes = [kind for kind, length in runs for _ in range(length)]
            if len(classes) == len(text):
                at = len(text) - sum(len(row.text) + 1 for row in passage)
                for row in passage:
                    _set_tokens(row, classes[at : (at := at + len(row.text) + 1) - 1])


def _passages(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Yields each hunk's lines as they were, if it removes any, and then as they are."""
    for _, group in groupby(rows, key=lambda row: row.kind == "hunk"):
        hunk = [row for row in group if len(row.text) <= _LONGEST_LINE]
        for side, kind in SIDES.items():
            passage = [row for row in hunk if row.kind in ("same", kind)]
            if passage and (side == "new" or any(row.kind == kind for row in passage)):
                yield passage


def _text_of(path: str, passage: list[Row]) -> str:
    """Returns a passage as text. If it seems to begin inside a docstring, that is opened first."""
    text = "".join(f"{row.text}\n" for row in passage)
    before, quotes, after = text.partition(_QUOTES)
    is_closing = quotes and after.startswith("\n") and not before.rstrip().endswith((*":(=,", "\\"))
    is_inside = path.endswith(".py") and is_closing and (passage[0].new or passage[0].old) != 1
    return f"{_QUOTES}{text}" if is_inside and not before.endswith((" r", " f")) else text


def _set_tokens(row: Row, classes: list[str]) -> None:
    """Splits a row's text where the class of its characters changes."""
    if row.text.endswith("\r"):  # Every line of a file from Windows does, so it is drawn faintly.
        classes[-1] = "comment"
    row.tokens, at = [], 0
    for kind, run in groupby(classes):
        row.tokens.append((kind, visible(row.text[at : (at := at + len(list(run)))])))


def _lexed(files: list[tuple[str, list[str]]]) -> list[list[Runs]]:
    """Returns the runs of as many files as `lexer.py` finishes in time."""
    found = find_spec("pygments")
    if not (files and found and found.origin and _running.acquire(timeout=MOST_SECONDS)):
        return []
    program, library = Path(__file__).with_name("lexer.py"), Path(found.origin).parents[1]
    try:
        said = subprocess.run(
            [sys.executable, "-I", "-S", program, library],
            input=json.dumps(files).encode(),
            capture_output=True,
            env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            timeout=MOST_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired as late:
        said = late.stdout or b""
    except OSError:
        return []
    finally:
        _running.release()
    return list(map(json.loads, said.split(b"\n")[:-1]))
