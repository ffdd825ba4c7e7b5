"""What `model`, `plan`, `/compact`, `status` and a usage limit do in a chat."""

from datetime import date
from functools import partial

import pytest

from ringback_runtime.access.origin import API, Origin, Place
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.plan_usage import record_usage
from ringback_runtime.tasks.progress import Window
from ringback_runtime.tasks.slash_commands import SlashCommand, command_in
from ringback_runtime.tasks.spend import record_spend, spent_since
from ringback_runtime.tasks.task import State

LIMIT = "It reached Claude's usage limit."


@pytest.fixture
def world(relay):
    return relay


@pytest.fixture
def chat(relay, pair):
    return pair(relay)


@pytest.fixture
def ask(world, chat):
    def say(*texts, **details):
        before = len(chat.texts)
        for text in texts:
            chat.say(text, **details)
        world.sleep(5)
        return "\n".join(chat.texts[before:])

    return say


def followups(world):
    return [each.text for each in world.task().followups]


def test_sentences_and_the_agents_own_commands_are_passed_on_whole(world, ask):
    ask("plan the migration and do it")
    sentences = ["model the users table", "model it", "compact the log", "switch 2 tabs", "/deploy"]
    for text in (*sentences, "//check the rows"):
        ask(text)
    ask("first this", "/deploy staging", "and quickly")
    assert (world.task().is_planning, world.task().model) == (False, None)
    assert followups(world) == [
        *sentences,
        *("/check the rows", "first this", "/deploy staging", "and quickly"),
    ]


def test_only_the_start_of_a_senders_own_message_is_a_command():
    from_api = Origin(place=Place(bot=API, chat="token"), sender="token", at=0)
    assert command_in("/fix:tests all\nof them") == SlashCommand("fix:tests", "all\nof them")
    assert command_in("/deploy", from_api) is None
    assert list(map(command_in, ["run /deploy", "/etc/hosts is wrong"])) == [None, None]


def test_model_and_plan_reach_the_next_task_alone_and_then_the_current_one(world, ask):
    assert "new task that you ask for here will use opus" in ask("Model Opus.")
    assert "changes nothing until a plan is approved" in ask("plan: sort the plums")
    task = world.task()
    assert (task.description, task.model, task.is_planning) == ("sort the plums", "opus", True)
    claim = world.claim("1")
    assert "will use haiku from its next request" in ask("model haiku")
    assert "Its model is haiku. It is in plan mode" in ask("status")
    assert "out of plan mode" in ask("plan off")
    world.finish(claim)
    assert "will use opus when it next runs" in ask("model opus")
    assert "holds from your next message" in ask("plan")
    assert (world.task().state, world.task().is_planning, followups(world)) == ("done", True, [])
    ask("/new count the pears")
    ask("/new /plan count the figs")
    assert [world.task(key).is_planning for key in (2, 3)] == [False, True]
    assert world.task(2).model is None


def test_a_group_may_ask_for_a_plan_but_not_end_it_or_choose_a_model_or_see_usage(world, chat, ask):
    windows = [
        Window(minutes=300, percent=42, resets_at=world.now + 3600),
        Window(minutes=10080, percent=7, resets_at=world.now + 60),
    ]
    world.context.transact(lambda tx: record_usage(tx, "claude", None, windows))
    world.now += 150
    chat.add_group(senders=[chat.stranger.id])
    in_group = partial(ask, sender=chat.stranger, group=chat.group)
    in_group("count the plums")
    in_group("plan")
    assert "Only my owner can end plan mode" in in_group("plan off")
    assert "Only a paired sender" in in_group("model opus")
    assert (world.task().is_planning, world.task().model) == (True, None)
    assert "%" not in ask("status", group=chat.group)
    said = ask("status")
    assert "claude, as read 2 minutes ago: 42% of the 5-hour limit used, which resets at" in said
    assert "7% of the 7-day limit used, which has since reset" in said


def test_a_run_that_did_no_work_leaves_the_task_as_it_had_ended(world, chat, ask):
    world.limited_task(world.task_from(chat))
    world.sleep(1)
    ask("/compact the plums matter")
    claim = world.claim("1")
    world.context.transact(partial(runs.set_aside, claim=claim, index=0))
    aside = runs.Outcome(State.FAILED, "Its conversation is compacted.", is_aside=True)
    world.context.transact(partial(runs.finish, claim=claim, outcome=aside))
    world.sleep(2)
    assert (world.task().state, world.task().summary) == ("interrupted", "It met a limit.")
    assert chat.texts[-1] == "Task 1 in orchard: Its conversation is compacted."


def test_a_tap_at_a_usage_limit_hands_over_even_during_a_try(world, chat, ask):
    claim = world.task_from(chat)
    assert "stays with claude" in ask("switch 1 codex")
    world.set_back(claim, "outage", LIMIT, other_agents=("codex",))
    offer = chat.wait_for("Or I can have codex carry it on now")
    assert list(offer.buttons) == ["Carry on with codex"]
    assert "codex can" in ask("switch 1 builtin")
    world.now += 20
    trying = world.claim("1")
    chat.tap(offer, "Carry on with codex")
    with pytest.raises(runs.ClaimLost):
        world.finish(trying)
    today = date(2027, 1, 1)
    world.context.transact(lambda tx: record_spend(tx, "1", today, 9, 2, 5, agent="claude"))
    task, [spend] = world.task(), spent_since(world.context.read(), today)
    assert (task.agents, task.cost_usd, task.session_usd) == (["claude", "codex"], 2, 0)
    assert spend.agent == "claude"
    assert world.claim("1")
