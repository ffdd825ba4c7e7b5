"""Renders styled text as Slack's rich text, in which Slack looks for no markup, mention or link."""

import html
import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from ringback_runtime.channels.chat import Button
from ringback_runtime.text.spans import Span, text_of, utf16_length

Json = dict[str, Any]

_LONGEST_TEXT = 3000
_LARGEST_FALLBACK = 4000
_LARGEST_RICH_TEXT = 8000  # Slack refuses blocks at about 13,000 in all, and buttons need room.
_BUTTONS_IN_A_BLOCK = 25


def rendered(spans: Sequence[Span], buttons: Sequence[Button] = ()) -> Json:
    """Returns Slack's JSON for a message's text and buttons, with link previews switched off."""
    return {
        "blocks": [{"type": "rich_text", "elements": [*_elements(spans)]}, *_actions(buttons)],
        # For notifications and screen readers. Unlike the blocks, it is searched for mentions.
        "text": html.escape(text_of(spans), quote=False),
        "mrkdwn": False,
        "parse": "none",
        "link_names": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def fits(spans: Sequence[Span]) -> bool:
    """Returns whether the text, once rendered, fits in one Slack message."""
    payload = rendered(spans)
    return (
        utf16_length(text_of(spans)) <= _LONGEST_TEXT
        and len(payload["text"].encode()) <= _LARGEST_FALLBACK
        and len(json.dumps(payload["blocks"])) <= _LARGEST_RICH_TEXT
    )


def _elements(spans: Sequence[Span]) -> Iterator[Json]:
    """Yields the rich-text elements for the spans: code blocks, and the sections between them."""
    runs = [list(run) for _, run in groupby(spans, key=lambda span: span.is_block)]
    for position, run in enumerate(runs):
        if run[0].is_block:
            for span in run:
                yield {"type": "rich_text_preformatted", "elements": [_text(span.text)]}
            continue
        # A block of code brings its own line breaks.
        texts = [span.text for span in run]
        if position > 0:
            texts[0] = texts[0].removeprefix("\n")
        if position < len(runs) - 1:
            texts[-1] = texts[-1].removesuffix("\n")
        pieces = [_text(text, span.style) for text, span in zip(texts, run, strict=True) if text]
        if pieces:
            yield {"type": "rich_text_section", "elements": pieces}


def _text(text: str, style: str = "plain") -> Json:
    """Returns the rich-text element for one piece of text in one style."""
    return {"type": "text", "text": text} | ({} if style == "plain" else {"style": {style: True}})


def _actions(buttons: Sequence[Button]) -> Iterator[Json]:
    """Yields the blocks that hold the buttons, as many to a block as Slack allows."""
    elements = [
        {
            "type": "button",
            "action_id": f"button-{number}",
            "text": {"type": "plain_text", "text": button.label, "emoji": False},
            "value": button.says,
        }
        for number, button in enumerate(buttons)
    ]
    for start in range(0, len(elements), _BUTTONS_IN_A_BLOCK):
        yield {"type": "actions", "elements": elements[start : start + _BUTTONS_IN_A_BLOCK]}
