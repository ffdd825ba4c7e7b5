"""Renders styled text as Discord's Markdown, escaping all markup that Ringback did not add."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ringback_runtime.text.spans import Span, merged, utf16_length

SUPPRESS_EMBEDS = 1 << 2

_LONGEST_TEXT = 2000
_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
_SEPARATOR = "\N{ZERO WIDTH SPACE}"
_MARKUP = re.compile(
    r"""
      [\\*_~`|<\[]
    | @(?=everyone|here)
    | :(?=//|[^\s:]+:)  # a link that `_ADDRESS` passed over, or an emoji's name
    """,
    re.VERBOSE,
)
_LINE_MARKUP = re.compile(r"^([^\S\n]*(?:\d+(?=\.\s))?)([#>-]|(?<=\d)\.)", re.MULTILINE)
# Discord reads no escapes in an address, so each goes as it is, between angle brackets.
_ADDRESS = re.compile(
    r"""
    ( https?://[A-Za-z0-9-]++(?>(?:\.[A-Za-z0-9-]++)*(?::[0-9]++)?)(?![\w@]|:\S*@)
      (?: (?=[/?\#]) (?:[\w/?\#@!$&'*+,;=:.~%|-]|\([\w.,%-]*\)|\[\w*\])* (?<![?!'*,;:.]) )?
    )
    """,
    re.VERBOSE,
)


def rendered(spans: Sequence[Span]) -> dict[str, Any]:
    """Returns Discord's JSON for styled text, with mentions and link previews switched off."""
    return {"content": _content(spans), "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS}


def fits(spans: Sequence[Span]) -> bool:
    """Returns whether the text, once rendered, fits in one Discord message."""
    return utf16_length(_content(spans)) <= _LONGEST_TEXT


def _content(spans: Sequence[Span]) -> str:
    """Returns the spans as one string of Discord's Markdown."""
    content, was_marked = "", False
    for text, is_marked in (piece for span in merged(spans) for piece in _pieces(span)):
        if text:  # Marks that touch would be read as one.
            content += _SEPARATOR + text if was_marked and is_marked else text
            was_marked = is_marked
    return content


def _pieces(span: Span) -> Iterator[tuple[str, bool]]:
    """Yields a span's pieces of Markdown, each with whether it begins and ends with markup."""
    if span.is_block:
        yield _block(span), True
    elif span.style == "code" and span.text.strip():
        yield _code(span.text), True
    else:
        # An address stays outside the emphasis, whose mark it may hold.
        for index, text in enumerate(_ADDRESS.split(span.text)):
            if index % 2:
                yield f"<{text}>", False
            else:
                yield from _prose(text, _MARKS.get(span.style))


def _prose(text: str, mark: str | None) -> Iterator[tuple[str, bool]]:
    """Yields text escaped and wrapped in an emphasis mark, with outer whitespace left outside."""
    if not (mark and (words := text.strip())):
        yield _escaped(text), False
        return
    before, _, after = text.partition(words)
    guard = _SEPARATOR if words.endswith(mark[0]) else ""  # An escape does not delay `~~`.
    yield before, False
    yield f"{mark}{_escaped(words)}{guard}{mark}", True
    yield after, False


def _escaped(text: str) -> str:
    """Escapes everything in the text that Discord would read as markup or a mention."""
    return _LINE_MARKUP.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", text))


def _code(text: str) -> str:
    """Returns the text as inline code, even if it contains backticks."""
    if "`" not in text:
        return f"`{text}`"
    # Discord drops one space between the mark and a backtick.
    padded = re.sub(r"\A *`", r" \g<0>", re.sub(r"` *\Z", r"\g<0> ", text))
    return "``" + re.sub("`(?=`)", f"`{_SEPARATOR}", padded) + "``"


def _block(span: Span) -> str:
    """Returns the span as a fenced code block.

    Any three backticks end a block, and there is no longer fence or escape, so they are broken up.
    """
    text = re.sub("``(?=`)", f"``{_SEPARATOR}", span.text)
    if span.style == "literal" or not text.strip("\n"):  # Blank lines at either end are dropped.
        text = re.sub(r"\A(?=\n)|(?<=\n)\Z", _SEPARATOR, text)
    return f"```{span.language}\n{text}\n```"
