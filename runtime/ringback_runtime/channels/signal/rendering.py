"""Renders styled text for Signal, as plain text plus style ranges.

Signal reads no markup or mentions out of the text, so nothing needs escaping.
"""

from collections.abc import Sequence
from typing import Any

from ringback_runtime.text.spans import Span, text_of, utf16_length

_MOST_BYTES = 2000  # Any more goes as an attachment, hidden behind "Read more".
_MOST_RANGES = 250  # Signal Desktop drops the rest.
_STYLES = {
    "bold": "BOLD",
    "italic": "ITALIC",
    "strike": "STRIKETHROUGH",
    "code": "MONOSPACE",
    "block": "MONOSPACE",
    "literal": "MONOSPACE",
}


def rendered(spans: Sequence[Span]) -> dict[str, Any]:
    """Returns the daemon's parameters for a message's text and styles."""
    ranges, start = [], 0
    for span in spans:
        length = utf16_length(span.text)
        if length and span.style in _STYLES:
            ranges.append(f"{start}:{length}:{_STYLES[span.style]}")
        start += length
    return {"message": text_of(spans)} | ({"textStyle": ranges} if ranges else {})


def fits(spans: Sequence[Span]) -> bool:
    """Returns whether the text and its styles fit in one Signal message."""
    payload = rendered(spans)
    is_short = len(payload["message"].encode()) <= _MOST_BYTES
    return is_short and len(payload.get("textStyle", ())) <= _MOST_RANGES
