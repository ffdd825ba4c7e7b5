"""Finds the web addresses in a text that are safe to make into links.

A link's text is its whole address, and its host is what it looks like: plain ASCII, with no name or
password before it.
"""

import re
from collections.abc import Iterator

from ringback_runtime.text.scripts import is_unspaced

_ADDRESS = re.compile(
    r"(?<![A-Za-z0-9])(?ai:https?)://(?P<host>[^\s/?#<>\"'`()|*,;!\u3000-\u303f\uff00-\uff65]*)"
    r"(?P<rest>[/?#][\w\-.~:/?#\[\]@!$&'(),;=%*+]*)?"
)
_HOST = re.compile(r"(?:[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?")
_WHERE_PROSE_MAY_RESUME = re.compile(r"(?<=[A-Za-z0-9])[^\x00-\x7f]")
_CLOSES = {")": "(", "]": "["}
_LONGEST = 2000


def split_at_links(text: str) -> Iterator[tuple[str, bool]]:
    """Yields the text in stretches, each with whether it is an address."""
    done = 0
    for found in _ADDRESS.finditer(text):
        if address := _address_in(found[0]):
            if found.start() > done:
                yield text[done : found.start()], False
            yield address, True
            done = found.start() + len(address)
    if done < len(text):
        yield text[done:], False


def _address_in(candidate: str) -> str | None:
    """Returns an address less the prose that clings to its end, or None if it could mislead."""
    if len(candidate) > _LONGEST or "[redacted]" in candidate:
        return None
    ends = (each for each in _WHERE_PROSE_MAY_RESUME.finditer(candidate) if is_unspaced(each[0]))
    address = candidate[: end.start()] if (end := next(ends, None)) else candidate
    while _is_prose(address):
        address = address[:-1]
    found = _ADDRESS.fullmatch(address)
    return address if found and _HOST.fullmatch(found["host"]) else None


def _is_prose(address: str) -> bool:
    """Returns whether the last character is punctuation, or closes a bracket opened before it."""
    last = address[-1]
    is_unmatched = last in _CLOSES and address.count(last) > address.count(_CLOSES[last])
    return is_unmatched or last in ".,:;!?'*\u2019\u201d\u2026\u00bb"
