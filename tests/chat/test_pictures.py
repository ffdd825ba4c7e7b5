"""Pictures and names on their way to a chat, and the files of a message that is replied to."""

from datetime import UTC, datetime

import pytest

from ringback_runtime.delivery import ladder
from ringback_runtime.store.files import file_key, file_name
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.escalation import escalate
from ringback_runtime.tasks.task import State
from tests.support.chat_service import Writing
from tests.support.discord_api import DiscordApi
from tests.support.pictures import png
from tests.support.signal_api import THUMBNAIL, SignalApi
from tests.support.slack_api import EventsApi
from tests.support.slack_workspace import Refusal

HINDI = "बगीचे की सूची.txt"


def sent_by_the_agent(world, chat, files):
    """The messages that the files of a new task's result become."""
    chat.say("draw the harvest")
    world.sleep(3)
    keys = tuple(map(file_key, files))
    for key, content in zip(keys, files.values(), strict=True):
        world.context.files.put(key, content)
    claim, outcome = world.claim("1"), runs.Outcome(State.DONE, "Here.", files=keys)
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
    world.sleep(20)
    return [each for each in chat.messages if each.file]


def contents(world, origin):
    return [world.context.files.get(key) for key in origin.files]


def lookups(chat):
    return [each for each in chat.service.requests if each.path == "conversations.replies"]


def test_pictures_go_as_pictures_and_names_keep_their_script_both_ways(world, any_chat):
    files = {
        "梅.png": png(),
        "wave (2).gif": b"GIF89a",
        "a.svg": b"<svg/>",
        HINDI: b"3",
    }
    shown = sent_by_the_agent(world, any_chat, files)
    assert dict(each.file for each in shown) == files
    assert [each.is_picture for each in shown] == [True, True, False, False]
    any_chat.say("!new count these", files={"बगीचे की सूची.txt": b"3"})
    world.sleep(3)
    assert [*map(file_name, world.task(2).files)] == [HINDI]


@pytest.mark.parametrize("content", [png(10, 500), png() + bytes(11 << 20)], ids=["tall", "large"])
def test_a_picture_that_telegram_will_not_show_goes_as_a_file(world, chat, content):
    [shown] = sent_by_the_agent(world, chat, {"page.png": content})
    assert shown.file[1] == content
    assert not shown.is_picture


def test_a_reply_to_the_agents_picture_goes_to_its_task_with_the_picture(world, any_chat):
    chat = any_chat
    [picture] = sent_by_the_agent(world, chat, {"chart.png": png()})
    chat.say("!new count the pears")
    chat.wait_for("Task 2")
    chat.say("make the bars blue", reply_to=picture)
    world.sleep(3)
    [followup] = world.task(1).followups
    if chat.name != "signal":  # A reply there brings only a thumbnail.
        assert contents(world, followup.origin) == [png()]


@pytest.mark.slow
@pytest.mark.parametrize("is_refused", [False, True])
def test_a_picture_goes_once_to_a_slack_that_is_slow_to_share_it(world, stand_in, is_refused):
    chat = world.add_chat(stand_in(EventsApi())).pair()
    chat.service.unshared_lookups = 1
    if is_refused:
        chat.service.refusals["files.info"] = Refusal("service_unavailable", 503)
    [picture] = sent_by_the_agent(world, chat, {"chart.png": png()})
    chat.say("blue bars", reply_to=picture)
    world.sleep(30)
    assert bool(world.task(1).followups) != is_refused


@pytest.mark.slow
def test_a_table_that_is_pasted_into_slack_arrives(world, stand_in):
    chat = world.add_chat(stand_in(EventsApi())).pair()
    words = [{"type": "text", "text": "Pl"}, {"type": "text", "text": "um", "style": {"bold": 1}}]
    plum = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": words}]}
    rows = [
        [{"type": "raw_text", "text": "Tree | bush"}, None],
        [plum, {"type": "raw_number", "value": 12}],
    ]
    pasted = {"fallback": "[no preview available]", "blocks": [{"type": "table", "rows": rows}]}
    chat.cause(lambda: chat.service.write(Writing("add these", chat.owner), attachments=[pasted]))
    world.sleep(3)
    [table] = world.task().origin.enclosures
    assert table.text == "| Tree \\| bush |  |\n| Plum | 12 |"


@pytest.mark.slow
def test_a_reply_to_an_alert_on_slack_brings_its_whole_card(world, stand_in):
    chat = world.add_chat(stand_in(EventsApi())).pair()
    chat.add_group(needs_mention=True)
    section = {"type": "section", "text": {"type": "mrkdwn", "text": "<https://x.test/1|KeyError>"}}
    card = {"title": "harvest.py", "fields": [{"title": "Seen", "value": "9 times"}]}
    alert = chat.service.record(
        chat.group, None, user="U0ALERTS", text="New error", blocks=[section], attachments=[card]
    )
    chat.say("mend this", reply_to=alert["ts"], group=chat.group, mentions_bot=True)
    world.sleep(3)
    [quotation] = world.task().origin.enclosures
    assert quotation.text == "New error\nKeyError (https://x.test/1)\nharvest.py\nSeen: 9 times"


def test_a_reply_to_someone_elses_photo_brings_it_as_untrusted(world, any_chat):
    any_chat.add_group(needs_mention=True)
    where = {"group": any_chat.group}
    photo = any_chat.say("it broke", any_chat.stranger, files={"shot.jpg": b"whole"}, **where)
    any_chat.say("mend this", reply_to=photo, mentions_bot=True, **where)
    world.sleep(3)
    task = world.task()
    assert task.description == "mend this"
    assert contents(world, task.origin) == [b"whole"]
    [quotation] = task.origin.enclosures
    assert quotation.text.startswith("it broke\n(Attached: ")


def test_a_command_in_reply_to_a_photo_is_still_a_command(world, any_chat):
    photo = any_chat.say("what is this?", files={"shot.jpg": b"whole"})
    world.sleep(3)
    any_chat.say("stop", reply_to=photo)
    assert world.task().state == "cancelled"


def test_a_voice_note_that_is_replied_to_is_named_but_not_kept(world, chat):
    chat.add_group(needs_mention=True)
    note = chat.say("", chat.stranger, voice=b"OggS", group=chat.group)
    chat.say("do that", reply_to=note, group=chat.group, mentions_bot=True)
    world.sleep(3)
    assert [each.text for each in world.task().origin.enclosures] == ["(Attached: a voice note)"]
    assert world.context.files.stored() == []


def test_an_album_waits_for_its_parts_and_takes_a_replied_photo_once(world, chat):
    elsewhere = chat.service.message_for(Writing("", chat.stranger, files={"old.jpg": b"old"}))
    for caption, content in (("compare these", b"one"), ("", b"two")):
        part = chat.service.message_for(Writing(caption, chat.owner, files={"a.jpg": content}))
        more = {"media_group_id": "7", "external_reply": {"photo": elsewhere["photo"]}}
        chat.service.push(message=part | more)
        world.sleep(0.5)
    world.sleep(5)
    assert contents(world, world.task().origin) == [b"one", b"old", b"two"]


@pytest.mark.slow
def test_replied_files_beyond_the_limit_do_not_refuse_the_message(world, stand_in):
    chat = world.add_chat(stand_in(DiscordApi())).pair()
    many = chat.say("keep these", files={f"{n}.txt": b"old" for n in range(10)})
    world.sleep(3)
    chat.say("!new compare", files={"new.txt": b"new"}, reply_to=many)
    chat.wait_for("I left out 9.txt, because I take 10 files at once")
    world.sleep(3)
    assert contents(world, world.task(2).origin) == [b"new", *[b"old"] * 9]


@pytest.mark.slow
def test_slack_is_asked_for_the_head_of_a_thread_only_if_that_may_be_news(world, stand_in):
    chat = world.add_chat(stand_in(EventsApi())).pair()
    text = chat.say("count the plums")
    world.sleep(3)
    chat.say("ripe ones", reply_to=text)
    world.sleep(3)
    assert lookups(chat) == []
    photo = chat.say("and these", files={"shot.jpg": b"whole"})
    for words in ("this one", "quickly"):
        world.sleep(3)
        chat.say(words, reply_to=photo)
    world.sleep(3)
    files = [contents(world, each.origin) for each in world.task().followups]
    assert files == [[], [b"whole"], [b"whole"], []]
    assert len(lookups(chat)) == 1


@pytest.mark.slow
def test_work_goes_on_when_slack_will_not_give_the_head(world, stand_in):
    chat = world.add_chat(stand_in(EventsApi())).pair()
    chat.service.refusals["conversations.replies"] = Refusal("thread_not_found")
    chat.say("mend this", reply_to=chat.messages[-1])
    chat.wait_for("I left out the message that you replied to, because Slack answered thread_not")
    world.sleep(3)
    assert world.task().origin.lost_files == 1


@pytest.mark.slow
def test_signal_gives_no_file_from_another_chat_but_only_what_the_reply_brings(world, stand_in):
    chat = world.add_chat(stand_in(SignalApi())).pair()
    chat.add_group()
    private = chat.say("keep these", files={"shot.jpg": b"whole", "notes.txt": b"private"})
    world.sleep(3)
    chat.say("what are these?", reply_to=private, group=chat.group, mentions_bot=True)
    chat.wait_for("I left out notes.txt, because a reply on Signal brings only its name")
    world.sleep(3)
    assert contents(world, world.task(2).origin) == [THUMBNAIL]


@pytest.mark.parametrize("is_quiet", [False, True])
def test_the_picture_of_a_task_with_no_chat_goes_to_the_owners(world, chat, is_quiet):
    if is_quiet:
        hour = datetime.fromtimestamp(world.now, UTC).hour
        world.home.set("time_zone", "UTC")
        world.home.set("quiet_hours", f"{hour:02}:00-{(hour + 2) % 24:02}:00")
    world.context.files.put(key := file_key("chart.png"), png())
    claim, outcome = world.task_from_terminal(), runs.Outcome(State.DONE, "Here.", files=(key,))
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
    world.sleep(60)
    assert any(each.file for each in chat.messages) != is_quiet
    chat.say("help")
    chat.wait_for("lockdown")
    world.sleep(2 * 3600)
    assert [each.file for each in chat.messages if each.is_picture] == [("chart.png", png())]


@pytest.mark.slow
def test_a_reply_to_an_alert_on_discord_brings_its_whole_card(world, stand_in):
    chat = world.add_chat(stand_in(DiscordApi())).pair()
    chat.add_group(needs_mention=True)
    cards = {
        "embeds": [{"author": {"name": "CI"}, "title": "Failed", "footer": {"text": "main"}}],
        "components": [{"type": 17, "components": [{"type": 10, "content": "KeyError"}]}],
    }
    writing = Writing("", chat.stranger, group=chat.group)
    alert = chat.cause(lambda: chat.service.write(writing, **cards))
    chat.say("mend this", reply_to=alert, group=chat.group, mentions_bot=True)
    world.sleep(3)
    assert [each.text for each in world.task().origin.enclosures] == ["CI\nFailed\nmain\nKeyError"]


@pytest.mark.parametrize("has_chat", [True, False])
def test_only_the_chat_that_gets_a_file_is_told_that_it_is_attached(
    world, chat, stand_in, has_chat
):
    chats = [chat, world.add_chat(stand_in(type(chat.service)()), "work").pair()]
    claim = world.task_from(chats[0]) if has_chat else world.task_from_terminal()
    world.context.files.put(key := file_key("chart.png"), png())
    outcome = runs.Outcome(State.DONE, "- Attached: `chart.png` (Plums)", files=(key,))
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
    if has_chat:
        world.context.transact(lambda tx: ladder.move_on(tx, *world.result_owed().awaited))
        world.context.transact(lambda tx: escalate(tx, world.task().result_notice))
    world.sleep(60)
    assert [sum(each.is_picture for each in one.messages) for one in chats] == [1, 0]
    assert "Attached: chart.png (Plums)" in chats[0].wait_for("is done").text
    assert "Not attached to this copy: chart.png (Plums)" in chats[1].wait_for("is done").text
    chats[0].say("status 1")
    chats[0].wait_for("Not attached to this copy: chart.png")
    assert "Attached" not in world.task().summary
