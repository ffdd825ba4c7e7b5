"""Decodes, pages and edits text files, preserving their encoding and line endings."""

import codecs
import re
from collections.abc import Callable

from ringback_local.agents.toolkit.text import clipped
from ringback_local.machine.guarded_files import ToolError

_LONGEST_LINE = 2000
_LONGEST_PAGE = 50_000
_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
# In this order, since the first mark starts with the third.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


def lines_of(content: bytes) -> list[str]:
    """Decodes a text file, and returns its lines without their endings."""
    lines = re.split(r"\r\n|\r|\n", _decoded(content)[2])
    return lines if lines[-1] else lines[:-1]


def page(content: bytes, first: int, count: int) -> str:
    """Returns up to `count` numbered lines from line `first`, cut to a size fit for a model."""
    lines, shown, remaining = lines_of(content), [], _LONGEST_PAGE
    for number, line in enumerate(lines[first - 1 : first - 1 + count], first):
        shown.append(f"{number}\t{clipped(line, _LONGEST_LINE)}")
        if (remaining := remaining - len(shown[-1])) < 0:
            break
    if len(shown) < len(lines) or not lines:
        shown.append(f"[The file has {len(lines)} lines.]")
    return "\n".join(shown)


def edited(content: bytes, change: Callable[[str], str]) -> bytes:
    """Applies `change` to a file's text, and returns the result in the file's own encoding."""
    mark, encoding, text = _decoded(content)
    try:
        return mark + change(text).encode(encoding)
    except UnicodeEncodeError:
        raise ToolError(f"The file is read as {encoding}, which cannot hold that text.") from None


def replaced(content: bytes, old: str, new: str, everywhere: bool) -> bytes:
    """Returns a file's bytes with `old` replaced by `new`.

    Raises ToolError if `old` is missing, or occurs more than once without `everywhere`.
    """
    return edited(content, lambda text: _replaced(text, old, new, everywhere))


def _replaced(text: str, old: str, new: str, everywhere: bool) -> str:
    """Replaces `old` with `new` in text, giving `new` the line endings of the text around it."""
    # The model never sees line endings, so any kind matches.
    wanted = re.compile(_LINE_END.join(map(re.escape, re.split(_LINE_END, old))))
    line_end = re.compile(_LINE_END)

    def replacement(found: re.Match[str]) -> str:
        nearest = line_end.search(text, found.start()) or line_end.search(text)
        return line_end.sub(nearest[0] if nearest else "\n", new)

    if not (count := len(wanted.findall(text))):
        raise ToolError("`old` is not in the file.")
    if count > 1 and not everywhere:
        raise ToolError(f"`old` occurs {count} times. Give more of it, or set `everywhere`.")
    return wanted.sub(replacement, text)


def _decoded(content: bytes) -> tuple[bytes, str, str]:
    """Returns a file's byte-order mark, encoding and text. Raises ToolError if it is binary."""
    mark, encoding = next((each for each in _MARKS if content.startswith(each[0])), (b"", "utf-8"))
    try:
        text = content[len(mark) :].decode(encoding)
    except UnicodeDecodeError:  # Whatever it really is, Latin-1 gives every byte back.
        mark, encoding, text = b"", "latin-1", content.decode("latin-1")
    if "\0" in text:
        raise ToolError("It is not a text file.")
    return mark, encoding, text
