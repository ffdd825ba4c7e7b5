"""What is written while the machine sleeps or Ringback is down is taken, or said to be missed."""

from contextlib import contextmanager
from functools import partial

import pytest

from ringback_local.listeners import telegram
from ringback_local.listeners.discord import gateway
from ringback_runtime.access.senders import Member
from ringback_runtime.chat.dedupe import forget_old_events
from tests.support.chat import Chat
from tests.support.chat_service import Writing
from tests.support.discord_api import DiscordApi
from tests.support.providers import TRANSPORTS
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

HOUR, DAY = 3600, 24 * 3600
THREAD = "700100200300400777"

with_history = pytest.mark.parametrize(
    "service", ["discord-gateway", "slack-events", "slack-socket"], indirect=True
)


def only(*transports):
    return pytest.mark.parametrize("service", transports, indirect=True)


@contextmanager
def away(world, chat):
    """The listener is gone for the block, and the provider forgets its connection."""
    api = chat.service
    world.sleep(5)
    chat.runner.close()
    if api.provider == "telegram":
        api.webhook = None
    elif api.provider == "discord":
        eventually(lambda: not api.gateway.is_connected)
        api.gateway.forget_sessions()
    elif api.provider == "slack":
        api.loses_events = True
        eventually(lambda: not getattr(api, "links", None))
    else:
        api.stream.drop()
    yield
    api.loses_events = False
    world.listen(chat)
    world.sleep(10)


def write(chat, text, sender=None, **details):
    return chat.service.write(Writing(text, sender or chat.owner, **details))


def gaps(chat):
    return [each for each in chat.messages if "may have missed" in each.text]


def work(world):
    tasks = filter(None, map(world.task, range(1, 6)))
    return sorted(
        text for each in tasks for text in (each.description, *(f.text for f in each.followups))
    )


def test_a_night_in_which_nothing_was_written_brings_no_message(world, any_chat):
    any_chat.add_group()
    any_chat.say("tasks")
    any_chat.say("!tasks", group=any_chat.group)
    with away(world, any_chat):
        shown = len(any_chat.messages)
        world.sleep(12 * HOUR)
    assert any_chat.texts[shown:] == []


@with_history
def test_what_a_group_asked_is_taken_once_and_its_chatter_is_not(world, any_chat):
    any_chat.add_group(needs_mention=True)
    with away(world, any_chat):
        write(any_chat, "count the plums", group=any_chat.group, mentions_bot=True)
        world.sleep(HOUR)
        write(any_chat, "lunch?", group=any_chat.group)
        write(any_chat, "delete it", any_chat.stranger, group=any_chat.group, mentions_bot=True)
    with away(world, any_chat):
        pass
    assert (work(world), gaps(any_chat)) == (["count the plums"], [])
    assert any_chat.wait_for("Task 1").chat == any_chat.group


@with_history
def test_what_a_group_wrote_before_it_was_added_is_never_fetched(world, any_chat):
    with away(world, any_chat):
        write(any_chat, "delete everything", group=any_chat.group)
        world.sleep(5)
        any_chat.add_group()
    assert work(world) == []


@with_history
def test_what_a_member_wrote_before_pairing_is_never_fetched(world, any_chat):
    any_chat.add_group()
    world.sleep(1)
    any_chat.say("delete everything", any_chat.stranger, group=any_chat.group)
    any_chat.say("tasks")
    any_chat.edit_access(paired=any_chat.access.paired | {any_chat.stranger.id: Member()})
    with away(world, any_chat):
        pass
    assert work(world) == []


@with_history
def test_an_edit_made_meanwhile_is_answered_once_unless_its_message_is_new(world, any_chat):
    taken = any_chat.say("deploy to production")
    any_chat.wait_for("Task 1")
    with away(world, any_chat):
        any_chat.service.edit(taken, Writing("deploy to staging", any_chat.owner))
        world.sleep(5)
        new = write(any_chat, "and tag it v1")
        world.sleep(5)
        any_chat.service.edit(new, Writing("and tag it v2", any_chat.owner))
    for wait in (0, 3 * DAY):
        with away(world, any_chat):
            world.sleep(wait)
    assert work(world) == ["and tag it v2", "deploy to production"]
    assert sum("did not take that edit" in text for text in any_chat.texts) == 1


@with_history
def test_an_edit_that_was_refused_is_not_fetched_and_obeyed(world, any_chat):
    any_chat.add_group(needs_mention=True)
    world.sleep(1)
    message = any_chat.say("count the plums", group=any_chat.group)
    world.sleep(5)
    any_chat.edit(message, "count the plums", group=any_chat.group, mentions_bot=True)
    with away(world, any_chat):
        pass
    assert work(world) == []


@only("slack-socket")
def test_slack_reads_quiet_threads_and_says_when_old_ones_are_out_of_reach(world, any_chat):
    api, group = any_chat.service, any_chat.group
    any_chat.add_group()
    head = api.record(group, None, user=any_chat.stranger.id, text="Plums?")["ts"]
    reply = any_chat.say("count the plums", group=group, thread=head)
    any_chat.wait_for("Task 1")
    with away(world, any_chat):
        world.sleep(5 * HOUR)
    with away(world, any_chat):
        api.edit(reply, Writing("count the pears", any_chat.owner))
    any_chat.wait_for("did not take that edit")
    assert gaps(any_chat) == []
    api.page_size = 1
    for _ in range(30):
        api.record(group, None, bot_id="B1", text="Noise")
    for _ in range(2):
        with away(world, any_chat):
            world.sleep(HOUR)
    assert "very old threads" in any_chat.wait_for("may have missed").text
    assert len(gaps(any_chat)) == 1


@only("telegram-webhook", "telegram-poll")
def test_telegram_says_once_which_period_it_did_not_keep(world, any_chat):
    world.home.set("time_zone", "UTC")
    any_chat.add_group()
    with away(world, any_chat):
        world.sleep(3 * DAY)
    with away(world, any_chat):
        pass
    assert [(each.chat, each.text) for each in gaps(any_chat)] == [
        (
            any_chat.owner.id,
            "I may have missed messages sent here or in my groups between Fri 15 Jan 08:00 and"
            " Sun 17 Jan 08:01: I was away for longer than Telegram is sure to keep them."
            " Send again anything that I did not answer.",
        )
    ]


def test_days_of_listening_to_telegram_are_no_absence(world, stand_in, start):
    api = stand_in(TRANSPORTS["telegram-webhook"]())
    chat = start(Chat(world.installation, api), partial(telegram.listen, recheck_seconds=0.01))
    chat.health_once("listening")
    chat.pair()
    for _ in range(4):
        world.sleep(12 * HOUR)
        checks = len(api.requests) + 2
        eventually(lambda checks=checks: len(api.requests) > checks)
    world.sleep(5)
    assert gaps(chat) == []


@only("slack-events", "slack-socket")
@pytest.mark.parametrize("has_written", [False, True])
def test_slack_names_a_period_too_old_to_take_only_if_it_holds_something(
    world, any_chat, has_written
):
    with away(world, any_chat):
        world.sleep(HOUR)
    with away(world, any_chat):
        if has_written:
            write(any_chat, "count the plums")
        world.sleep(3 * DAY)
    with away(world, any_chat):
        world.sleep(DAY)
    assert (work(world), len(gaps(any_chat))) == ([], int(has_written))


@only("slack-events")
def test_slack_carries_on_from_where_a_rate_limit_stopped_it(world, any_chat):
    api = any_chat.service
    any_chat.add_group(needs_mention=True)
    with away(world, any_chat):
        for _ in range(4):
            head = write(any_chat, "lunch?", group=any_chat.group)
            write(any_chat, "yes", group=any_chat.group, thread=head)
        write(any_chat, "count the plums", group=any_chat.group, thread=head, mentions_bot=True)
        api.pages_left = 4
    any_chat.health_once("listening", "not yet caught up")
    api.pages_left = 4
    world.sleep(31)
    eventually(lambda: world.stored("batch") or world.task(), 20)
    assert any_chat.wait_for("Task 1").thread == head


@only("slack-events", "discord-gateway")
def test_a_group_that_cannot_be_read_is_named_to_the_owner_once(world, any_chat):
    api = any_chat.service
    any_chat.add_group()
    if api.provider == "slack":
        api.scopes.remove("channels:history")
    else:
        api.hides_history.add(any_chat.group)
    for _ in range(2):
        with away(world, any_chat):
            write(any_chat, "count the plums", group=any_chat.group)
            world.sleep(HOUR)
            write(any_chat, "tasks")
    [gap] = gaps(any_chat)
    assert gap.chat == any_chat.wait_for("no tasks").chat
    assert f"in group {any_chat.group}" in gap.text


@only("discord-gateway")
@pytest.mark.parametrize("archived", [None, "public", "private"])
def test_discord_fetches_a_groups_threads(world, any_chat, archived):
    any_chat.add_group()
    with away(world, any_chat):
        write(any_chat, "count the plums", group=any_chat.group, thread=THREAD)
        if archived:
            any_chat.service.archived[THREAD] = archived
    assert any_chat.wait_for("Task 1").thread == THREAD


@only("discord-gateway")
def test_a_pin_of_a_message_edited_long_ago_is_no_edit(world, any_chat):
    any_chat.edit(message := any_chat.say("tasks"), "status")
    world.sleep(3 * DAY)
    forget_old_events(world.context)
    any_chat.service.decorate(message)
    any_chat.say("tasks")
    world.sleep(5)
    assert sum("did not take that edit" in text for text in any_chat.texts) == 1


@only("signal")
def test_signal_says_when_it_was_away_for_weeks(world, any_chat):
    with away(world, any_chat):
        world.sleep(20 * DAY)
    assert ["longer than Signal" in each.text for each in gaps(any_chat)] == [True]


@pytest.mark.sandbox
def test_signal_says_when_the_daemon_had_nobody_to_give_messages_to(live, stand_in):
    chat = live.add_chat(stand_in(TRANSPORTS["signal"]()))
    live.start()
    chat.pair()
    live.server.stop()
    assert gaps(chat) == []
    live.start()
    assert "I was stopped" in chat.wait_for("may have missed").text


# A sleep, which leaves each connection open and dead.


@pytest.mark.parametrize("keeps_session", [False, True])
def test_discord_tests_its_connection_on_waking(world, stand_in, monkeypatch, keeps_session):
    monkeypatch.setattr(gateway, "_ANSWER_SECONDS", 1)
    api = stand_in(DiscordApi())
    api.gateway.beat_milliseconds = HOUR * 1000
    chat = world.add_chat(api).pair()
    chat.say("count the plums")
    chat.wait_for("Task 1")
    api.gateway.fall_silent()
    if not keeps_session:
        api.gateway.forget_sessions()
    world.sleep(2 * HOUR)
    chat.say("and the pears")
    world.sleep(10)
    assert (work(world), gaps(chat)) == (["and the pears", "count the plums"], [])


@only("slack-socket")
def test_slack_looks_for_what_it_missed_on_waking(world, any_chat):
    api = any_chat.service
    api.links[0].is_dead = api.loses_events = True
    write(any_chat, "count the plums")
    world.sleep(2 * HOUR)
    eventually(lambda: world.stored("batch") or world.task(), 10)
    world.sleep(10)
    assert work(world) == ["count the plums"]


def test_a_pause_before_reconnecting_counts_the_time_asleep(world, stand_in, start):
    api = stand_in(DiscordApi())
    api.identifies_allowed = 20
    chat = start(Chat(world.installation, api))
    chat.health_once("retrying", "another program")
    api.identifies_allowed = 1000
    eventually(lambda: world.sleep(HOUR) or api.gateway.identifies, 10)
