"""Seeded properties of reading Markdown, splitting it, and rendering it for Telegram."""

# ruff: noqa: RUF001

import random
import re

import pytest

from ringback_runtime.channels.telegram.rendering import fits, rendered
from ringback_runtime.text.markup import parse
from ringback_runtime.text.spans import Span, text_of, utf16_length
from ringback_runtime.text.split import split
from ringback_runtime.text.wording import shortened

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


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("**结果：**测试全部通过", "<bold>结果：</>测试全部通过"),
        ("**结果：**3个测试，共**12**个文件", "<bold>结果：</>3个测试，共<bold>12</>个文件"),
        ("运行**pytest**后，API**接口**正常", "运行<bold>pytest</>后，API<bold>接口</>正常"),
        (
            "这是*重点*内容，~~旧的（已删）~~方案",
            "这是<italic>重点</>内容，<strike>旧的（已删）</>方案",
        ),
        ("これは**「重要」**です", "これは<bold>「重要」</>です"),
        ("**注意:**README已更新", "<bold>注意:</>README已更新"),
        ("**“全部”**OK", "<bold>“全部”</>OK"),
        ("请改**`a.py`**文件", "请改<code>a.py</>文件"),
        ("**테스트(3개)**가 통과", "<bold>테스트(3개)</>가 통과"),
        ("ผล**การทดสอบ:**ผ่านทั้งหมด", "ผล<bold>การทดสอบ:</>ผ่านทั้งหมด"),
        ("«**готово**» و**تم**", "«<bold>готово</>» و<bold>تم</>"),
        ("详见[文档](https://x.test/a)。", "详见文档 (https://x.test/a)。"),
    ],
)
def test_styles_need_no_spaces_in_a_language_that_has_none(markdown, shown):
    spans = parse(markdown)
    assert (
        "".join(s.text if s.style == "plain" else f"<{s.style}>{s.text}</>" for s in spans) == shown
    )


@pytest.mark.parametrize(
    "text",
    [
        "匹配*.py和*.js文件",
        "用**kwargs和**opts传参",
        "修改了__init__.py文件",
        "路径是源码/*/测试/*/a",
        "体积是长*宽*高",
        "总价=单价*数量*折扣",
        "计算2**3和4**2的值",
        "ширина*высота*глубина",
    ],
)
def test_code_among_such_words_keeps_its_signs(text):
    assert parse(text) == [Span(text)]


def test_chinese_is_split_after_a_sentence():
    sentence = "他说：「测试全部通过，没有问题。」"
    parts = split([Span(sentence * 20)], lambda part: len(text_of(part)) <= 50)
    assert {text_of(part) for part in parts} == {sentence * 2}


@pytest.mark.parametrize("letter", ["ที่", "เก่า", "\U0001f469\U0001f3fd\u200d\U0001f33e"])
def test_text_with_no_break_is_split_between_whole_letters(letter):
    parts = split([Span(letter * 40)], lambda part: len(text_of(part)) <= 23)
    assert {text_of(part).replace(letter, "") for part in parts} == {""}


def test_chinese_is_shortened_at_a_sentence_and_not_at_a_stray_space():
    assert shortened("测试通过。" + "很" * 40, 20) == "测试通过。"
    assert shortened("在 orchard 里" + "很" * 40, 20) == "在 orchard 里" + "很" * 6 + "..."
