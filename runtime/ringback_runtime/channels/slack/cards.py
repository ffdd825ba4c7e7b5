"""Reads what a Slack message shows beside its text: pasted tables, and the cards of other apps.

These come in many shapes, so they are read leniently, and one odd part loses none of the others.
"""

from collections.abc import Iterator
from typing import Any

from ringback_runtime.channels.slack.words import as_typed

Json = dict[str, Any]

_WITH_WORDS = ("header", "section", "context", "markdown")


def tables_in(message: Json) -> list[str]:
    """Returns each table in a message, with a line for each row."""
    holders = [message, *_objects(message.get("attachments"))]
    blocks = (block for each in holders for block in _objects(each.get("blocks")))
    return [table for each in blocks if each.get("type") == "table" and (table := _table(each))]


def cards_in(message: Json) -> list[str]:
    """Returns the lines of a message's cards, apart from their tables and their plain text."""
    holders = [message, *_objects(message.get("attachments"))]
    return [line for each in holders for line in _lines(each)]


def _lines(holder: Json) -> list[str]:
    title, link = holder.get("title"), holder.get("title_link")
    lines = [holder.get("pretext"), f"<{link}|{title}>" if title and link else title]
    for block in _objects(holder.get("blocks")):
        lines += _texts(block) if block.get("type") in _WITH_WORDS else ()
    for field in _objects(holder.get("fields")):
        lines.append(": ".join(str(field[key]) for key in ("title", "value") if field.get(key)))
    return [as_typed(each) for each in lines if each and isinstance(each, str)]


def _table(block: Json) -> str:
    rows = block.get("rows")
    cells = (row for row in rows if isinstance(row, list)) if isinstance(rows, list) else ()
    return "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in cells)


def _cell(cell: object) -> str:
    return " ".join("".join(_texts(cell)).split()).replace("|", "\\|")


def _texts(part: object) -> Iterator[str]:
    """Yields the words in a block or any part of one, in order."""
    if isinstance(part, str | int | float):
        yield str(part)
    elif isinstance(part, list):
        for each in part:
            yield from _texts(each)
    elif isinstance(part, dict):
        text, url = part.get("text"), part.get("url")
        if part.get("type") == "link":
            yield f"{text} ({url})" if text and text != url else str(url)
        elif part.get("type") == "emoji":
            yield f":{part.get('name')}:"
        else:
            own = text or part.get("value", part.get("user_id"))
            yield from _texts([own, part.get("fields"), part.get("elements")])
        if part.get("type") == "rich_text_section":
            yield " "


def _objects(given: object) -> list[Json]:
    return [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []
