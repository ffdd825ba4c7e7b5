"""Seeded properties of reading Markdown, splitting it, and rendering it for Telegram."""

import random
import re

import pytest

from ringback_runtime.channels.telegram.rendering import fits, rendered
from ringback_runtime.text.markup import parse
from ringback_runtime.text.spans import Span, text_of, utf16_length
from ringback_runtime.text.split import split

WORDS = ["plum", "load_user_cfg", "https://x.test/a_b", "\N{PEAR}", "é", "@magpie", "x" * 90]
MARKUP = [
    *"*_~`>#-[]()<&\\|",
    "**",
    "```",
    "\n```\n",
    "\n",
    "\n\n",
    "\n- ",
    "1. ",
    '[a](b "plum")',
    *" " * 12,
]
STYLES = ["plain", "bold", "italic", "strike", "code", "block", "literal"]


def noise(rng, length):
    return "".join(rng.choices(WORDS + MARKUP, k=length))


def blocks(spans):
    return "".join(span.text for span in spans if span.is_block)


@pytest.mark.parametrize("seed", range(20))
def test_parts_fit_and_lose_nothing_but_the_space_between_them(seed):
    rng = random.Random(seed)
    for _ in range(20):
        limit = rng.choice([40, 200, 1000])
        spans = [Span(f"a{noise(rng, rng.randrange(80))}z", rng.choice(STYLES)) for _ in range(8)]
        parts = split(spans, lambda part, most=limit: utf16_length(text_of(part)) <= most)
        whole = [span for part in parts for span in part]
        assert all(0 < utf16_length(text_of(part)) <= limit for part in parts)
        assert "".join(text_of(whole).split()) == "".join(text_of(spans).split())
        assert blocks(whole) == blocks(spans)


@pytest.mark.parametrize("seed", range(20))
def test_markdown_hides_no_word(seed):
    rng = random.Random(seed)
    for _ in range(50):
        markdown = re.sub("plum", lambda _: f"w{rng.randrange(10**6)}w", noise(rng, 60))
        shown = text_of(parse(markdown))
        languages = [span.language for span in parse(markdown)]
        words = re.findall(r"w\d+w", markdown)
        assert [word for word in words if word not in shown + str(languages)] == [], markdown


@pytest.mark.parametrize("seed", range(10))
def test_telegrams_entities_cover_exactly_the_styled_text(seed):
    for part in split(parse(noise(random.Random(seed), 3000)), fits):
        payload = rendered(part)
        units, entities = payload["text"].encode("utf-16-le"), payload.get("entities", [])
        covered = [
            units[2 * each["offset"] :][: 2 * each["length"]].decode("utf-16-le")
            for each in entities
            if each["type"] == "pre"
        ]
        assert covered == [span.text for span in part if span.is_block and span.text.strip()]
        assert (len(units) <= 2 * 4096, len(entities) <= 100) == (True, True)


def test_a_block_that_fits_one_message_is_never_cut():
    code = "\n".join(f"+ line {number}" for number in range(300))
    parts = split(parse(f"{'word ' * 700}\n\n```diff\n{code}\n```"), fits)
    assert parts[-1] == [Span(code, "block", "diff")]


@pytest.mark.parametrize("text", ["call handlers[name](event) first", "+ added\n+ also"])
def test_code_outside_a_fence_keeps_its_signs(text):
    assert text_of(parse(text)) == text
