"""Renders styled text for Telegram, as plain text plus entities, which needs no escaping."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ringback_runtime.text.spans import Span, text_of, utf16_length

_LONGEST_TEXT = 4096
_MOST_ENTITIES = 100  # Telegram drops the rest.
_TYPES = {
    "bold": "bold",
    "italic": "italic",
    "strike": "strikethrough",
    "code": "code",
    "block": "pre",
    "literal": "pre",
}
# Telegram finds these in plain text and pings the user, except inside code.
_MENTION = re.compile(r"((?<![\w/])@[A-Za-z0-9_]{3,})")


def rendered(spans: Sequence[Span]) -> dict[str, Any]:
    """Returns Telegram's parameters for a message's text and styles."""
    entities, offset = [], 0
    for span in _without_mentions(spans):
        length = utf16_length(span.text)
        if span.style in _TYPES and span.text.strip():
            language = {"language": span.language} if span.language else {}
            entities.append(
                {"type": _TYPES[span.style], "offset": offset, "length": length, **language}
            )
        offset += length
    return {"text": text_of(spans)} | ({"entities": entities} if entities else {})


def fits(spans: Sequence[Span]) -> bool:
    """Returns whether the text and its styles fit in one Telegram message."""
    payload = rendered(spans)
    is_short = utf16_length(payload["text"]) <= _LONGEST_TEXT
    return is_short and len(payload.get("entities", ())) <= _MOST_ENTITIES


def _without_mentions(spans: Sequence[Span]) -> Iterator[Span]:
    """Yields the spans with each @name styled as code, so that it pings nobody."""
    for span in spans:
        if span.is_block or span.style == "code":
            yield span
        else:
            for index, piece in enumerate(_MENTION.split(span.text)):
                yield Span(piece, "code" if index % 2 else span.style)
