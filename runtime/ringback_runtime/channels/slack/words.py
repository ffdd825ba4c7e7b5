"""Turns a message's text, as Slack rewrote it, back into what was typed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from ringback_runtime.channels.slack.rich_text import Element, walk

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
# Inside a block of code, a line that starts with > is not a quotation.
_CODE_OR_QUOTATION = re.compile(
    r"```.*?```|(?P<quotation>^(?:&gt;){3}.*|(?:^&gt;(?:```.*?```|[^\n])*\n?)+)",
    re.DOTALL | re.MULTILINE,
)
# It only looks ahead, since the colon that ends a false start may begin a real code.
_EMOJI_CODE = re.compile(r"(?=((:[^:\s]+:)(?::skin-tone-[0-9]:)?))")


def without_quotations(text: str, blocks: Sequence[Element]) -> tuple[str, list[str]]:
    """Splits text into the sender's own words and what they quoted, both still in Slack's form."""
    if blocks and not any(e.type == "rich_text_quote" or e.border for e in walk(blocks)):
        return text, []
    quotations = []

    def set_aside(found: re.Match[str]) -> str:
        if not found["quotation"]:
            return found[0]
        quotations.append(re.sub(r"(?m)^(&gt;)+ ?", "", found[0]).strip())
        return ""

    return _CODE_OR_QUOTATION.sub(set_aside, text), quotations


def without_mention(text: str, user: str) -> str:
    """Removes each mention of the user with this id from the text."""
    return re.sub(rf"<@{re.escape(user)}(\|[^<>]*)?>[,:]? ?", "", text)


def emoji_in(blocks: Sequence[Element]) -> dict[str, str]:
    """Returns a map from each emoji code in the blocks, such as ":smile:", to its characters."""
    return dict(_emoji(blocks))


def as_typed(text: str, emoji: Mapping[str, str] = {}) -> str:
    """Undoes Slack's rewriting of links, mentions, HTML entities and the given emoji."""
    text = re.sub(r"<([^<>|]+)(?:\|([^<>]*))?>", lambda found: _unwrapped(*found.groups()), text)
    text = re.sub("|".join(_ENTITIES), lambda found: _ENTITIES[found[0]], text)
    return _with_emoji(text, emoji)


def _with_emoji(text: str, emoji: Mapping[str, str]) -> str:
    """Replaces each known emoji code in the text with its characters."""
    shown, read = [], 0
    for found in _EMOJI_CODE.finditer(text):
        code = found[1] if found[1] in emoji else found[2]
        if found.start() >= read and code in emoji:
            shown += [text[read : found.start()], emoji[code]]
            read = found.start() + len(code)
    return "".join([*shown, text[read:]])


def _unwrapped(target: str, label: str | None) -> str:
    """Returns the plain text for a link or mention that Slack wrote as `<target|label>`."""
    if target[0] in "@#!":
        sign = "#" if target[0] == "#" else "@"
        return sign + (label or target[1:]).removeprefix(sign)
    # Slack makes a link of whatever looks like an address, such as setup.py.
    if label and target in (label, f"http://{label}", f"https://{label}", f"mailto:{label}"):
        return label
    if label and target.startswith("tel:"):
        return label
    return f"{label} ({target})" if label else target


def _emoji(blocks: Sequence[Element]) -> Iterator[tuple[str, str]]:
    """Yields the code and the characters of each standard emoji in the blocks."""
    for each in walk(blocks):
        if each.type == "emoji":
            with suppress(ValueError, OverflowError):  # A workspace's own emoji has only a name.
                points = [int(point, 16) for point in each.unicode.split("-")]
                yield each.emoji_code, "".join(map(chr, points))
