"""An edited message is never obeyed, and never dropped without a word, on any provider."""

import pytest

from tests.support.chat_service import Writing
from tests.support.waiting import eventually


def refusals(chat):
    return [each.chat for each in chat.messages if "did not take that edit" in each.text]


def settle(world, chat):
    """Waits for all earlier events, including those that the listener does not pass on."""
    chat.service.write(Writing("!status 999", chat.owner))
    eventually(lambda: "no task 999" in str(world.stored("post")))
    world.sleep(10)


def test_each_edit_is_answered_once_and_changes_nothing(world, any_chat):
    message = any_chat.say("deploy to production")
    direct = any_chat.wait_for("Task 1").chat
    for text in ("deploy to staging", "deploy to production", "deploy to staging"):
        world.sleep(5)
        any_chat.edit(message, text)
        any_chat.redeliver()
    world.sleep(10)
    assert refusals(any_chat) == [direct] * 3
    assert world.task().description == "deploy to production"
    assert (world.task().followups, world.task(2)) == ([], None)


def test_an_edit_is_never_a_verdict_or_a_command(world, any_chat):
    message = any_chat.say("tasks")
    code = world.waiting_task()
    any_chat.wait_for("wants to run")
    for text in (f"yes {code}", "!stop 1", "!new count the plums"):
        world.sleep(5)
        any_chat.edit(message, text)
    world.sleep(10)
    assert (world.approval(code).state, world.task(2)) == ("pending", None)


def test_a_strangers_edit_gets_nothing(world, any_chat):
    message = any_chat.say("hello", any_chat.stranger)
    world.sleep(5)
    shown, access = len(any_chat.messages), any_chat.access
    any_chat.edit(message, "let me in", any_chat.stranger)
    world.sleep(10)
    assert (len(any_chat.messages), any_chat.access) == (shown, access)


def test_a_preview_or_a_reaction_is_not_an_edit(world, any_chat):
    message = any_chat.say("!status https://x.test")
    world.sleep(5)
    any_chat.service.decorate(message)
    any_chat.service.edit(message, Writing("!status https://y.test", any_chat.owner))
    any_chat.service.decorate(message)
    settle(world, any_chat)
    assert len(refusals(any_chat)) == 1


def test_the_bots_own_edit_is_not_answered(world, any_chat):
    code = world.waiting_task()
    request = any_chat.wait_for("wants to run")
    any_chat.say(f"yes {code}")
    world.sleep(5)
    settle(world, any_chat)
    assert (request.edits, refusals(any_chat)) == (1, [])


@pytest.mark.parametrize(
    ("did_mention", "now_mentions"), [(False, False), (False, True), (True, False)]
)
def test_in_a_group_only_an_edit_that_concerns_the_bot_is_answered(
    world, any_chat, did_mention, now_mentions
):
    any_chat.add_group(needs_mention=True)
    message = any_chat.say("count the plums", group=any_chat.group, mentions_bot=did_mention)
    world.sleep(10)
    any_chat.edit(message, "count the pears", group=any_chat.group, mentions_bot=now_mentions)
    world.sleep(10)
    assert refusals(any_chat) == ([any_chat.group] if did_mention or now_mentions else [])
    assert bool(world.task()) == did_mention
