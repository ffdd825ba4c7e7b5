"""Reads the blocks of a Slack message, which alone say for sure how its words are styled.

Slack's plain text has marks of its own, which leave a struck-out word like one typed with tildes.
"""

import html
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from ringback_runtime.text.styles import Kind, Run, as_markdown

_STYLES: Sequence[Kind] = ("bold", "italic", "strike", "underline", "code")
_DEEPEST_INDENT = 8


class Element(BaseModel):
    """A rich-text block, or a part of one. Blocks settle what the plain text leaves in doubt."""

    type: str = ""
    elements: "list[Element]" = []
    style: str | dict[str, Any] = ""
    """The kind of a list, or the styles of a piece of text."""
    text: Any = ""
    border: int = 0
    indent: int = 0
    offset: int = 0
    name: str = ""
    unicode: str = ""
    skin_tone: int | None = None
    url: str = ""
    user_id: str = ""
    usergroup_id: str = ""
    channel_id: str = ""
    range: str = ""
    value: str = ""

    @property
    def styles(self) -> dict[Kind, str]:
        given = self.style if isinstance(self.style, dict) else {}
        return {kind: "" for kind in _STYLES if given.get(kind)}

    @property
    def emoji_code(self) -> str:
        return f":{self.name}:" + (f":skin-tone-{self.skin_tone}:" if self.skin_tone else "")


def restyled(text: str, blocks: Sequence[Element], own_id: str = "") -> str:
    """Returns a message's text with Markdown's marks for its styles, but otherwise in Slack's form.

    It stays as Slack wrote it if nothing is styled, or if a block holds something unknown.
    """
    if not any(each.styles for each in walk(blocks)):
        return text
    try:
        paragraphs = (each for block in blocks for each in block.elements)
        return "\n".join(_paragraph(each, own_id) for each in paragraphs)
    except LookupError:
        return text


def walk(elements: Sequence[Element]) -> Iterator[Element]:
    """Yields each element and all those nested in it."""
    for element in elements:
        yield element
        yield from walk(element.elements)


def _paragraph(element: Element, own_id: str) -> str:
    """Returns a section, list, quotation or block of code, with no line break at its end."""
    if element.type == "rich_text_list":
        indent = "    " * min(element.indent, _DEEPEST_INDENT)
        text = "\n".join(
            f"{indent}{f'{n}.' if element.style == 'ordered' else '•'} {_paragraph(item, own_id)}"
            for n, item in enumerate(element.elements, start=element.offset + 1)
        )
    elif element.type == "rich_text_preformatted":
        text = "```\n{}\n```".format("".join(map(_piece, element.elements)))
    else:
        # The bot's own mention will be removed, and must leave no marks behind.
        runs = (
            Run(_piece(each), {} if own_id and each.user_id == own_id else each.styles)
            for each in element.elements
        )
        # Of the marks, only underlining's could be taken for one of Slack's links.
        text = as_markdown(runs).replace("<u>", "&lt;u&gt;").replace("</u>", "&lt;/u&gt;")
    text = text.removesuffix("\n")
    is_quoted = element.type == "rich_text_quote" or element.border
    return "&gt; " + text.replace("\n", "\n&gt; ") if is_quoted else text


def _piece(element: Element) -> str:
    """Returns words, a link, an emoji or a mention as Slack writes it, or raises `LookupError`."""
    text = html.escape(str(element.text or ""), quote=False)
    address = html.escape(element.url, quote=False)
    return {
        "text": text,
        "link": f"<{address}|{text}>" if text else f"<{address}>",
        "emoji": element.emoji_code,
        "user": f"<@{element.user_id}>",
        "usergroup": f"<!subteam^{element.usergroup_id}>",
        "channel": f"<#{element.channel_id}>",
        "broadcast": f"<!{element.range}>",
        "color": element.value,
    }[element.type]
