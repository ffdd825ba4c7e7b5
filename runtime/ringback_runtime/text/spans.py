"""Defines styled text, which each chat provider renders in its own way."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

Style = Literal["plain", "bold", "italic", "strike", "code", "block", "literal"]
"""A span's style. `block` is a code block. `literal` is one up for approval, so must look exact."""


@dataclass(frozen=True)
class Span:
    """A stretch of text in one style. A code block may name its language."""

    text: str
    style: Style = "plain"
    language: str = ""

    @property
    def is_block(self) -> bool:
        return self.style in ("block", "literal")


def text_of(spans: Iterable[Span]) -> str:
    """Returns the spans' text, joined and without styles."""
    return "".join(span.text for span in spans)


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def merged(spans: Iterable[Span]) -> list[Span]:
    """Joins neighbouring spans of the same style, except blocks, and drops empty ones."""
    joined: list[Span] = []
    for span in spans:
        if joined and joined[-1].style == span.style and not span.is_block:
            joined[-1] = replace(span, text=joined[-1].text + span.text)
        elif span.text:
            joined.append(span)
    return joined
