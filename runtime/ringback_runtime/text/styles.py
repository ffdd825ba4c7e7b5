"""Writes the styles of a person's message as Markdown, and takes such marks off again.

The agent reads the Markdown. Nothing is escaped, so that what was typed stays as it was.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

Kind = Literal["quote", "strike", "block", "spoiler", "underline", "bold", "italic", "link", "code"]

# Outermost first, so that each struck-out line starts with the mark that no reader takes off.
_NESTING: Sequence[Kind] = (
    *("strike", "block", "link", "spoiler"),
    *("underline", "bold", "italic", "code"),
)
_MARKS = {
    "strike": ("~~", "~~"),
    "spoiler": ("||", "||"),
    "underline": ("<u>", "</u>"),
    "bold": ("**", "**"),
    "italic": ("*", "*"),
}
_MARKED = re.compile(
    r"""
      ```(?:[\w+#.-]{1,20}\n|\n)?(?P<block>[^`]{1,200}?)\n?```
    | (?<!`)`(?P<code>[^`\n]{1,200})`
    | <u>(?P<underline>.{1,200}?)</u>
    | (?<![A-Za-z0-9_/*|])(?P<mark>\*{1,3}|_|\|\|)(?![\s_])
      (?P<emphasis>.{1,200}?)
      (?<![\s/])(?P=mark)(?![A-Za-z0-9_/*|]|\.\w)
    """,
    re.VERBOSE,
)
_READ_CHARACTERS = 1000


class Range(NamedTuple):
    """A style over part of a message, measured in UTF-16 units."""

    kind: Kind
    start: int
    length: int
    detail: str = ""
    """A link's address, or a block's language."""


class Run(NamedTuple):
    """A stretch of a message in which no style starts or ends, with the detail of each style."""

    text: str
    styles: Mapping[Kind, str] = {}


def runs_of(text: str, ranges: Iterable[Range]) -> list[Run]:
    """Cuts text wherever a style starts or ends. Ranges may nest, overlap or be out of bounds."""
    offsets = list(accumulate((1 + (each > "\uffff") for each in text), initial=0))
    starts, ends = defaultdict(list), defaultdict(list)
    for each in ranges:
        start, end = (bisect_left(offsets, at) for at in (each.start, each.start + each.length))
        if start < (end := min(end, len(text))):
            starts[start].append(each)
            ends[end].append(each)
    runs, details = [], dict[Kind, str]()
    depths = defaultdict[Kind, int](int)
    for start, end in pairwise(sorted({0, len(text), *starts, *ends})):
        for each in ends[start]:
            depths[each.kind] -= 1
        for each in starts[start]:
            depths[each.kind] += 1
            details[each.kind] = each.detail
        runs.append(Run(text[start:end], {k: v for k, v in details.items() if depths[k]}))
    return runs


def as_markdown(runs: Iterable[Run]) -> str:
    """Returns styled text as Markdown, with `||` for a spoiler and `<u>` for underlining."""
    return _written([*_with_blocks(each for each in runs if each.text)], _NESTING)


def unstyled(markdown: str, *, words: int | None = None) -> str:
    """Returns a message as it reads, without the marks of the styles in its opening.

    With `words`, only those that start in that many words go. Struck-out words keep their marks,
    since the sender took them back.
    """
    opening = markdown[:_READ_CHARACTERS]

    def bare(found: re.Match[str]) -> str:
        if words is not None and len(f"{opening[: found.start()]}.".split()) > words:
            return found[0]
        return found["block"] or found["code"] or unstyled(found["underline"] or found["emphasis"])

    return _MARKED.sub(bare, opening) + markdown[_READ_CHARACTERS:]


def with_secrets_bare(markdown: str, redact: Callable[[str], str]) -> str:
    """Returns the text without the styles of any line in which they would hide a secret.

    The redactor finds `KEY=value`, but not the same with the value in a spoiler.
    """

    def bare_if_needed(line: str) -> str:
        if (plain := unstyled(line)) == line or (redacted := redact(plain)) == plain:
            return line
        return line if unstyled(redact(line)) == redacted else plain

    return "\n".join(map(bare_if_needed, markdown.split("\n")))


def _with_blocks(runs: Iterable[Run]) -> Iterator[Run]:
    """Yields the runs, with code of several lines made a block. Signal has one style for both."""
    for is_code, group in groupby(runs, key=lambda each: "code" in each.styles):
        same = list(group)
        is_block = is_code and "\n" in "".join(each.text for each in same).strip()
        yield from (Run(e.text, {"block": "", **e.styles}) if is_block else e for e in same)


def _written(runs: Sequence[Run], kinds: Sequence[Kind]) -> str:
    """Returns the runs with the marks of these styles, of which the first goes outermost."""
    if not (kinds and any(each.styles for each in runs)):
        return "".join(each.text for each in runs)
    kind, pieces = kinds[0], []
    for detail, group in groupby(runs, key=lambda each: each.styles.get(kind)):
        is_block = kind == "block" and detail is not None
        text = _written(list(group), () if is_block else kinds[1:])
        is_marked = detail is not None and bool(text.strip())
        pieces.append((_marked(text, kind, detail or "") if is_marked else text, is_block))
    return "".join(_with_blocks_apart(pieces))


def _with_blocks_apart(pieces: Sequence[tuple[str, bool]]) -> Iterator[str]:
    """Yields each piece's text, with a line break wherever a block would share a line."""
    last, was_block = "\n", False
    for text, is_block in pieces:
        if (is_block or was_block) and "\n" not in (last, text[0]):
            yield "\n"
        yield text
        last, was_block = text[-1], is_block


def _marked(text: str, kind: Kind, detail: str) -> str:
    """Returns the text in one style. Only a block's marks reach over more than a line."""
    if kind == "link":
        return _around(text, "", "" if text.strip() == detail else f" ({detail})")
    if kind in _MARKS:
        return "\n".join(_around(line, *_MARKS[kind]) for line in text.split("\n"))
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    if kind == "block":
        fence, ending = ticks.ljust(3, "`"), "\n" * text.endswith("\n")
        language = detail if re.fullmatch(r"[\w+#.-]{1,20}", detail) else ""
        return "\n".join([fence + language, text.removesuffix("\n"), fence + ending])
    gap = " " * ("`" in text)
    return _around(text, ticks + gap, gap + ticks)


def _around(text: str, opening: str, closing: str) -> str:
    """Puts marks around the text, leaving the white space at its ends outside them."""
    if not (words := text.strip()):
        return text
    before, _, after = text.partition(words)
    return f"{before}{opening}{words}{closing}{after}"
