"""A person's styles reach the agent, and change nothing about a command unless struck out."""

import pytest

from ringback_runtime.schedules.timetable import timetable_of
from ringback_runtime.settings.schema import Project
from ringback_runtime.text.styles import Range, as_markdown, runs_of, unstyled
from tests.support.chat_service import Writing
from tests.support.signal_api import SignalApi
from tests.support.slack_api import EventsApi
from tests.support.slack_workspace import BOT


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


def test_styles_arrive_from_every_provider(world, any_chat):
    styles = {"spaces": "strike", "tabs": "bold", "load_cfg": "code", "only": "italic"}
    any_chat.say("\N{PEAR} use spaces tabs in load_cfg only", styles=styles)
    world.sleep(3)
    assert world.task().description == "\N{PEAR} use ~~spaces~~ **tabs** in `load_cfg` *only*"


def test_a_styled_verdict_counts_and_a_struck_out_one_does_not(world, any_chat):
    code = world.waiting_task()
    request = any_chat.wait_for("wants to run")
    any_chat.say(f"yes {code}", styles={f"yes {code}": "strike"})
    any_chat.say("yes", styles={"yes": "strike"}, reply_to=request)
    any_chat.say(f"yes {code}", styles={code: "strike"}, reply_to=request)
    assert world.approval(code).state == "pending"
    any_chat.say(f"yes {code}", styles={"yes": "bold", code: "code"})
    assert world.approval(code).state == "allowed"


@pytest.mark.parametrize("style", ["bold", "italic", "underline", "code", "pre", "spoiler"])
@pytest.mark.parametrize("text", ["stop it", "/stop 1"])
def test_a_command_works_in_any_style(world, chat, style, text):
    chat.say("count the plums")
    world.sleep(3)
    chat.say(text, styles={text: style})
    assert world.task().state == "cancelled"


@pytest.mark.parametrize(
    ("text", "styles"),
    [
        ("stop", {"stop": "strike"}),
        ("stop it", {"stop it": "strike"}),
        ("/stop 1", {"/stop 1": "strike"}),
        ("please stop", {"stop": "strike"}),
        ("stop", {"stop": "bold", "sto": "strike", "top": "strike"}),
        ("/stop hangs", {"/stop": "code"}),
    ],
)
def test_a_command_that_is_struck_out_or_talked_about_is_for_the_agent(world, chat, text, styles):
    chat.say("count the plums")
    world.sleep(3)
    chat.say(text, styles=styles)
    world.sleep(3)
    assert world.task().state == "queued"
    assert unstyled(world.task().followups[0].text).replace("~~", "") == text


def test_styled_thanks_start_nothing(world, chat):
    chat.say("thanks!", styles={"thanks": "underline"})
    world.sleep(3)
    assert world.task() is None


def test_the_words_after_a_styled_command_keep_their_styles(world, chat):
    chat.say("/new mend load_cfg now", styles={"/new": "bold", "load_cfg": "code"})
    world.sleep(3)
    assert world.task().description == "mend `load_cfg` now"


@pytest.mark.parametrize("style", ["spoiler", "underline", "pre", "strike"])
def test_styled_digits_are_still_not_kept(world, chat, style):
    chat.say("482913", styles={"482913": style})
    chat.wait_for("only digits")
    assert world.task() is None


@pytest.mark.parametrize(
    ("styles", "work"),
    [
        ({"make": "code"}, "run `make`"),
        ({"9am": "bold"}, "run make"),
        ({"vineyard": "code"}, "run make"),
    ],
)
def test_a_styled_schedule_has_the_same_time_and_project(world, chat, tmp_path, styles, work):
    world.home.set_project("vineyard", Project(path=tmp_path / "vineyard"))
    chat.say("every day at 9am, run make in vineyard", styles=styles)
    [schedule] = timetable_of(world.context.read()).schedules.values()
    assert schedule.order.project == "vineyard"
    assert schedule.order.description == work
    chat.wait_for("every day at 9")


@pytest.mark.parametrize("style", ["bold", "code", "spoiler", "underline"])
def test_a_styled_name_is_still_the_place(world, chat, tmp_path, style):
    world.home.set_project("vineyard", Project(path=tmp_path / "vineyard"))
    chat.say("say hello in vineyard", styles={"vineyard": style})
    world.sleep(3)
    assert world.task().project == "vineyard"


def test_a_style_hides_no_secret_from_the_redactor(world, chat):
    key = "Zk3jd92KdlqP0xM3nB7v"
    chat.say(f"set this\nAPI_KEY={key}", styles={"this": "bold", key: "spoiler"})
    world.sleep(3)
    assert world.task().description == "set **this**\nAPI_KEY=[redacted]"


def test_the_bots_name_leaves_no_marks_behind(world, chat):
    chat.add_group(needs_mention=True)
    styles = {"@fern_bot count": "bold"}
    chat.say("count the plums", group=chat.group, mentions_bot=True, styles=styles)
    world.sleep(3)
    assert world.task().description == "**count** the plums"


def test_forwards_and_quotations_on_telegram_keep_their_links_and_styles(world, chat):
    styles = [entity("text_link", 4, 4, url="https://x.test/a"), entity("strikethrough", 9, 3)]
    for text, is_forwarded, more in (
        ("see this old", True, []),
        ("see this old\nwhy?", False, [entity("blockquote", 0, 12)]),
    ):
        message = chat.service.message_for(Writing(text, chat.owner, is_forwarded=is_forwarded))
        chat.service.push(message=message | {"entities": more + styles})
    world.sleep(5)
    enclosed = [each.text for origin in world.task().origins for each in origin.enclosures]
    assert enclosed == ["see this (https://x.test/a) ~~old~~"] * 2


@pytest.mark.slow
def test_slacks_lists_quotations_links_and_mentions_survive_beside_a_style(world, stand_in):
    def text(words, **style):
        return {"type": "text", "text": words, "style": style}

    def block(kind, *elements, **more):
        return {"type": f"rich_text_{kind}", "elements": elements, **more}

    chat = world.add_chat(stand_in(EventsApi())).pair()
    link = {"type": "link", "url": "https://x.test/?a&b", "text": "docs", "style": {"strike": True}}
    pear = {"type": "emoji", "name": "pear", "unicode": "1f350"}
    us = {"type": "user", "user_id": BOT, "style": {"bold": True}}
    paragraphs = [
        block("section", us, text(" 删除"), text("旧的", strike=True), text(" ~/a <b> "), pear),
        block("list", block("section", link), block("section", text("x", underline=True)))
        | {"style": "ordered"},
        block("quote", text("it "), text("broke", italic=True)),
        block("preformatted", text("> a && b")),
    ]
    blocks = [{"type": "rich_text", "elements": paragraphs}]
    chat.cause(lambda: chat.service.write(Writing("other words", chat.owner), blocks=blocks))
    world.sleep(3)
    assert world.task().description == (
        "删除~~旧的~~ ~/a <b> \N{PEAR}\n"
        "1. ~~docs (https://x.test/?a&b)~~\n2. <u>x</u>\n```\n> a && b\n```"
    )
    assert [each.text for each in world.task().origin.enclosures] == ["it *broke*"]


@pytest.mark.slow
def test_signals_styles_stay_in_place_after_a_mention_and_in_a_long_text(world, stand_in):
    chat, long = world.add_chat(stand_in(SignalApi())).pair(), "plums " * 400
    styles = {"key": "spoiler", "a = 1\nb = 2": "code"}
    chat.say(f"{long}key a = 1\nb = 2", mentions_bot=True, styles=styles)
    world.sleep(3)
    assert world.task().description == f"{long}||key|| \n```\na = 1\nb = 2\n```"


@pytest.mark.parametrize(
    ("text", "ranges", "markdown"),
    [
        ("a b c", [("bold", 0, 3), ("italic", 2, 3)], "**a *b*** *c*"),
        ("a \n\nb", [("strike", 0, 5)], "~~a~~ \n\n~~b~~"),
        ("a`b", [("code", 0, 3)], "`` a`b ``"),
        ("do x = 1 now", [("block", 3, 5, "py")], "do \n```py\nx = 1\n```\n now"),
        ("```", [("block", 0, 3, "not a language")], "````\n```\n````"),
        ("a b", [("link", 0, 3, "https://x.test"), ("bold", 2, 1)], "a **b** (https://x.test)"),
        ("\N{PEAR}b", [("bold", 1, 99), ("italic", -5, 2), ("code", 1, -1)], "\N{PEAR}**b**"),
        ("a b", [("bold", 1, 1)], "a b"),
    ],
)
def test_ranges_become_markdown(text, ranges, markdown):
    assert as_markdown(runs_of(text, [Range(*each) for each in ranges])) == markdown


@pytest.mark.parametrize(
    "text", ["__init__.py", "src/*/a/*.py", "a_b_c", "2 * 3 * 4", "a || b || c"]
)
def test_signs_in_code_are_not_taken_for_styles(text):
    assert unstyled(text) == text
