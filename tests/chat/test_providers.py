"""What must hold on every provider, by every transport."""

import random
import re

import pytest

from ringback_runtime.policy.request import Request
from ringback_runtime.store.files import LARGEST_FILE
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.task import State
from tests.support.chat import code_of

ZERO_WIDTH = "\u200b\u2060\u200d"


def answer(world, chat, markdown):
    """The messages that an agent's answer becomes."""
    chat.say("do some work")
    world.sleep(3)
    claim = world.claim("1")
    world.sleep(3)
    before = len(chat.messages)
    world.finish(claim, markdown)
    world.sleep(60)
    return chat.messages[before:]


def as_read(text):
    return re.sub(f"[{ZERO_WIDTH}]", "", text)


def test_an_event_delivered_again_later_takes_effect_once(world, any_chat):
    any_chat.say("bump the version in orchard")
    world.sleep(20 * 60)
    shown = len(any_chat.messages)
    any_chat.redeliver()
    world.sleep(10)
    assert (world.task().followups, world.task(2), len(any_chat.messages)) == ([], None, shown)


def test_text_reaches_the_task_as_it_was_typed(world, any_chat):
    typed = "make n < 3 && ok > 1 &amp; *keep* `a_b` \N{PEAR}\nsee https://x.test/a?b=1&c=2"
    any_chat.say(typed)
    world.sleep(3)
    assert world.task().description == typed


def test_a_reply_goes_to_the_task_that_it_answers(world, any_chat):
    any_chat.say("count the plums")
    first = any_chat.wait_for("Task 1")
    any_chat.say("!new count the pears")
    any_chat.wait_for("Task 2")
    any_chat.say("only the ripe ones", reply_to=first)
    world.sleep(3)
    assert [each.text for each in world.task(1).followups] == ["only the ripe ones"]
    assert world.task(2).followups == []


def test_yes_as_a_reply_allows_and_the_buttons_go(world, any_chat):
    code = world.waiting_task()
    request = any_chat.wait_for("wants to run")
    assert (code_of(request), next(iter(request.buttons))) == (code, "Allow")
    any_chat.say("yes", reply_to=request)
    world.sleep(5)
    assert (world.approval(code).state, request.buttons) == ("allowed", {})


def test_a_strangers_tap_settles_nothing(world, any_chat):
    code = world.waiting_task()
    any_chat.tap(any_chat.wait_for("wants to run"), "Allow", any_chat.stranger)
    assert world.approval(code).state == "pending"


def test_a_question_has_a_button_for_each_option(world, any_chat):
    options = tuple(f"Tree {number}. The one by gate {number}." for number in range(1, 8))
    code = world.waiting_task(Request(kind="question", subject="Which tree?", options=options))
    any_chat.tap(any_chat.wait_for("Which tree"), "Tree 7")
    assert (world.approval(code).state, world.approval(code).choice) == ("allowed", 6)


def test_our_own_mention_is_stripped_from_a_verdict(world, any_chat):
    code = world.waiting_task()
    any_chat.say(f"no {code}", mentions_bot=True)
    assert (world.approval(code).state, world.approval(code).reason) == ("denied", "")


def test_a_group_that_needs_a_mention_is_answered_in_the_group(world, any_chat):
    any_chat.add_group(needs_mention=True)
    any_chat.say("lunch, anyone?", group=any_chat.group)
    world.sleep(5)
    assert world.task() is None
    any_chat.say("count the plums", group=any_chat.group, mentions_bot=True)
    assert any_chat.wait_for("Task 1").chat == any_chat.group
    assert world.task().description == "count the plums"


def test_a_long_command_is_shown_whole_before_its_buttons(world, any_chat):
    command = "".join(f"touch notes/{number}.md && " for number in range(235)) + "rm -r notes/"
    world.sleep(5)
    before = len(any_chat.messages)
    world.waiting_task(Request(kind="command", subject=command))
    world.sleep(30)
    *earlier, last = parts = any_chat.messages[before:]
    assert len(command) > 5000
    assert "".join(block for part in parts for block in part.blocks) == command
    assert "Allow" in last.buttons
    assert not any(part.buttons for part in earlier)


def test_hidden_characters_and_fences_stay_inside_one_literal_block(world, any_chat):
    world.waiting_task(Request(kind="command", subject="git commit -m 'a\u200bb\rc ``` *d* <!e>'"))
    [block] = any_chat.wait_for("wants to run").blocks
    assert as_read(block) == "git commit -m 'a<U+200B>b<U+000D>c ``` *d* <!e>'"


def test_paths_links_and_stray_markup_arrive_unchanged(world, any_chat):
    text = "See https://git.example.test/a_b and load_user_cfg in *.py, __init__.py or `half"
    [result] = answer(world, any_chat, text)
    assert as_read(result.text).endswith(text)


def test_nobody_is_pinged(world, any_chat):
    text = "@everyone @here <!channel> <@U04AB12CD3E> <@81384788765712384> @magpie n < 3 && ok"
    [result] = answer(world, any_chat, f"{text}\n\n**{text}**")
    assert as_read(result.text).endswith(f"{text}\n\n{text}")
    assert result.pings == []


def test_a_long_diff_rejoins_to_the_original(world, any_chat):
    diff = "\n".join(f"+    crates[{n}] = n < 3 && ok" for n in range(250))
    parts = answer(world, any_chat, f"Here:\n\n```diff\n{'+' * 4500}\n{diff}\n```\n\nDone.")
    shown = "".join(block for part in parts for block in part.blocks)
    assert shown.replace("\n", "") == "+" * 4500 + diff.replace("\n", "")
    assert parts[-1].text.endswith("Done.")


@pytest.mark.parametrize("seed", range(3))
def test_random_text_is_shown_exactly(world, any_chat, seed):
    """Each line is put up for approval as it stands, so any change to it is a fault."""
    rng = random.Random(seed)
    atoms = [*"*_~`|\\<>&#-[]()@:!. a1\n", "```", "\N{PEAR}", "&lt;", "<!here>", "https://x.test/_"]
    for _ in range(8):
        subject = "x" + "".join(rng.choices(atoms, k=rng.choice([5, 60, 400]))) + "x"
        world.sleep(10)
        before = len(any_chat.messages)
        world.waiting_task(Request(kind="question", subject=subject, options=("Yes",)))
        world.waiting_task(Request(kind="command", subject=subject))
        world.sleep(10)
        question, command = any_chat.messages[before:]
        assert f"has a question:\n{subject}\n1: Yes" in as_read(question.text)
        assert [as_read(block) for block in command.blocks] == [subject]
        assert question.pings == command.pings == []


def test_a_file_comes_in_and_one_goes_out(world, any_chat):
    any_chat.say("what is this?", files={"../crash log.txt": b"\x00plum"})
    world.sleep(3)
    [key] = world.task().files
    assert (key.partition("-")[2], world.context.files.get(key)) == ("crash log.txt", b"\x00plum")
    claim, outcome = world.claim("1"), runs.Outcome(State.DONE, "Here.", files=(key,))
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
    world.sleep(10)
    assert any_chat.messages[-1].file == ("crash log.txt", b"\x00plum")


def test_a_file_over_the_limit_is_refused_by_name(world, any_chat):
    any_chat.say("what is this?", files={"core.bin": bytes(LARGEST_FILE + 1)})
    any_chat.wait_for("core.bin, because it is over the limit of 20 MB")
    world.sleep(3)
    assert (world.task().files, world.task().origin.lost_files) == ([], 1)


@pytest.mark.parametrize("mishap", ["rate_limited", "unavailable"])
def test_a_message_that_was_turned_away_is_sent_once_later(world, any_chat, mishap):
    world.sleep(5)
    any_chat.service.mishaps.append(mishap)
    began = world.now
    any_chat.say("tasks")
    world.sleep(120)
    [reply] = [each for each in any_chat.messages if "no tasks" in each.text]
    assert reply.at - began >= (7 if mishap == "rate_limited" else 1)


def test_many_messages_keep_within_the_rate_limit_and_in_order(world, any_chat):
    any_chat.add_group()
    for number in range(100, 130):
        any_chat.say(f"!status {number}", group=any_chat.group, mentions_bot=True)
    world.sleep(180)
    assert re.findall(r"no task (\d+)", " ".join(any_chat.texts)) == [*map(str, range(100, 130))]
