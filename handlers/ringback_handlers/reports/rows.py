"""Turns git's hunks for one file into numbered rows, for the page and the report to draw alike."""

import re
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal

from ringback_runtime.text.redactor import REDACTED

Kind = Literal["hunk", "same", "added", "removed", "remark"]
Token = tuple[str, str]
"""A piece of a line: the class that colours it, which may be empty, and its text."""

_MOST_CHARACTERS = 50_000
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_KINDS: dict[str, Kind] = {"+": "added", "-": "removed", " ": "same"}
SIDES: dict[Literal["old", "new"], Kind] = {"old": "removed", "new": "added"}
"""For each version of a file, the kind of row that only it has."""


@dataclass
class Row:
    """One line of a file's changes, with its number in each version that has it."""

    kind: Kind
    text: str
    old: int | None = None
    new: int | None = None
    tokens: list[Token] = field(default_factory=list)
    """The text as it is drawn, with hidden characters made visible. `colours.py` fills it."""


def rows_in(hunks: str) -> list[Row]:
    """Returns the rows of a file's hunks."""
    each_hunk = filter(None, re.split(r"^(?=@@ )", hunks, flags=re.MULTILINE))
    return [row for hunk in each_hunk for row in _rows(hunk.removesuffix("\n").split("\n"))]


def stretch(rows: list[Row], start: int, most: int) -> list[Row]:
    """Returns up to `most` rows from `start` on, and fewer if they are long, to fit in a reply."""
    wanted = rows[start : start + most]
    totals = accumulate(len(row.text) for row in wanted)
    return wanted[: max(1, sum(total <= _MOST_CHARACTERS for total in totals))]


def _rows(lines: list[str]) -> list[Row]:
    """Returns the rows of one hunk, from its heading on."""
    if not (numbers := _HUNK.match(lines[0])):
        return [Row("remark", line) for line in lines]
    rows = [
        Row(_KINDS[line[0]], line[1:]) if line[:1] in _KINDS else Row("remark", line.lstrip("\\ "))
        for line in lines[1:]
    ]
    for (side, kind), at in zip(SIDES.items(), (1, 3), strict=True):
        own = [row for row in rows if row.kind in ("same", kind)]
        count = int(numbers[at + 1] or 1)
        # A secret of several lines was redacted into one, so what follows it is numbered wrongly.
        hidden = [n for n, row in enumerate(rows) if REDACTED in row.text and len(own) != count]
        doubtful = set(map(id, rows[hidden[0] + 1 :])) if hidden else set()
        for number, row in enumerate(own, int(numbers[at])):
            setattr(row, side, None if id(row) in doubtful else number)
    return [Row("hunk", lines[0]), *rows]
