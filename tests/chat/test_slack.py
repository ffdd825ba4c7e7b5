"""What is particular to Slack: its signatures, its socket, its threads and its markup."""

import json
import random
from pathlib import Path

import pytest

from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_local.listeners.slack.listener import listen
from ringback_runtime.channels.bot_state import saved_state
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.providers import client_for
from ringback_runtime.channels.slack.manifest import manifest
from ringback_runtime.channels.slack.rendering import fits, rendered
from ringback_runtime.text.spans import Span, text_of
from ringback_runtime.text.split import split
from tests.support import slack_screen
from tests.support.chat import Chat
from tests.support.chat_service import Shown, Writing
from tests.support.slack_api import JSON, TRANSPORTS, EventsApi, SocketMode, direct_chat
from tests.support.slack_workspace import APP_TOKEN, BOT, TOKEN, Refusal
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

ENDPOINT = f"{PUBLIC_URL}/slack"


@pytest.fixture
def chat(world, stand_in):
    return world.add_chat(stand_in(EventsApi())).pair()


@pytest.fixture
def socket_chat(world, stand_in):
    return world.add_chat(stand_in(SocketMode())).pair()


@pytest.fixture(params=TRANSPORTS)
def either_chat(request, world, stand_in):
    return world.add_chat(stand_in(TRANSPORTS[request.param]())).pair()


def stop(chat):
    chat.runner.close()
    chat.service.loses_events = True
    eventually(lambda: not getattr(chat.service, "links", None))


def restart(world, chat):
    chat.service.loses_events = False
    world.listen(chat)
    world.sleep(5)


def write(chat, text, fields=(), **details):
    """Does not expect the core to be given it."""
    return chat.service.write(Writing(text, chat.owner, **details), **dict(fields))


def command(chat, text, sender=None, where=None):
    return chat.service.command(text, sender or chat.owner, where)


def verdict_event(api, code):
    event = {"type": "message", "channel_type": "im", "channel": direct_chat(api.owner)}
    written = {"user": api.owner.id, "ts": f"{api.clock.time():.0f}.999999", "text": f"yes {code}"}
    return json.dumps(api.callback(event | written)).encode()


# The endpoint.

FORGERIES = {
    "another secret": lambda api, body: api.signed(body, secret="guessed"),
    "an empty secret": lambda api, body: api.signed(body, secret=""),
    "another body": lambda api, body: api.signed(body + b" "),
    "another time": lambda api, body: api.signed(body) | {"X-Slack-Request-Timestamp": "1"},
    "no number": lambda api, body: api.signed(body) | {"X-Slack-Request-Timestamp": "nan"},
    "stale": lambda api, body: api.signed(body, age=302),
    "from the future": lambda api, body: api.signed(body, age=-302),
    "not ASCII": lambda api, body: api.signed(body) | {"X-Slack-Signature": "v0=\xe9"},
    "no headers": lambda api, body: {"Content-Type": JSON},
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_verdict_that_slack_did_not_just_sign_changes_nothing(world, chat, forgery):
    api, code = chat.service, world.waiting_task()
    chat.wait_for("wants to run")
    body, before = verdict_event(api, code), world.stored()
    assert world.deliver(ENDPOINT, FORGERIES[forgery](api, body), body) == (403, "Refused\n")
    assert world.stored() == before
    assert world.deliver(ENDPOINT, api.signed(body), body)[0] == 200
    assert world.approval(code).state == "allowed"


def test_the_challenge_is_echoed_only_when_signed(world, chat):
    body = json.dumps({"type": "url_verification", "challenge": "<plum>"}).encode()
    status, text = world.deliver(ENDPOINT, chat.service.signed(body), body)
    assert (status, json.loads(text)) == (200, {"challenge": "<plum>"})
    assert world.deliver(ENDPOINT, {"Content-Type": JSON}, body) == (403, "Refused\n")


def test_the_endpoint_is_shut_without_a_signing_secret(world, socket_chat, stand_in):
    forger, code = stand_in(EventsApi(secret="")), world.waiting_task()
    forger.wire = world
    body = verdict_event(forger, code)
    assert world.deliver(ENDPOINT, forger.signed(body), body)[0] == 403
    assert world.approval(code).state == "pending"


def test_each_instance_has_its_own_secret_and_senders(world, chat, stand_in):
    work = world.add_chat(stand_in(EventsApi("/slack/work", "the-work-secret")), "work")
    code = world.waiting_task()
    body = verdict_event(work.service, code)
    assert world.deliver(ENDPOINT, work.service.signed(body), body)[0] == 403
    work.say(f"yes {code}")
    work.wait_for("not paired")
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"{"])
def test_a_signed_body_that_cannot_be_read_is_refused(world, chat, body):
    assert world.deliver(ENDPOINT, chat.service.signed(body), body)[0] == 400


def test_the_handler_asks_nothing_of_slack(world, chat):
    before = len(chat.service.requests)
    write(chat, "count the plums", files={"plums.csv": b"3"})
    assert (len(world.stored("batch")), len(chat.service.requests)) == (1, before)


def test_the_shipped_manifest_is_the_one_that_setup_prints():
    shipped = Path(__file__).parents[2] / "docs/guide/slack-manifest.json"
    assert json.loads(shipped.read_text()) == manifest(None)


# Commands.


def test_the_slash_command_takes_a_command_or_work(world, either_chat):
    command(either_chat, "count the plums & pears")
    either_chat.wait_for("Task 1")
    command(either_chat, "tasks")
    assert either_chat.wait_for(r"\(queued").text.endswith("count the plums & pears")
    command(either_chat, "")
    either_chat.wait_for("shows the commands")


def test_a_strangers_command_does_nothing(world, either_chat):
    answer = command(either_chat, "delete everything", either_chat.stranger)
    world.sleep(5)
    assert (answer, world.task()) == ({"text": "Send me a direct message first."}, None)
    either_chat.edit_access(policy="allowlist")
    assert command(either_chat, "help", either_chat.stranger) is None


def test_a_command_in_a_chat_with_someone_else_is_answered_in_the_bots(world, either_chat):
    before = either_chat.access
    command(either_chat, "tasks", where="D0COLLEAGUE")
    assert either_chat.wait_for("no tasks yet").chat == direct_chat(either_chat.owner)
    assert either_chat.access == before


# The socket.


def test_a_refresh_opens_the_new_socket_and_closes_the_old(world, socket_chat):
    api = socket_chat.service
    [old] = api.links
    old.send({"type": "disconnect", "reason": "refresh_requested"})
    eventually(lambda: api.links_opened == 2 and old not in api.links)
    socket_chat.say("tasks")
    socket_chat.wait_for("no tasks yet")


def test_a_message_sent_as_the_socket_breaks_is_fetched(world, socket_chat):
    api = socket_chat.service
    api.loses_events = True
    write(socket_chat, "count the plums")
    api.links[0].cut()
    eventually(lambda: world.stored("batch"))
    socket_chat.wait_for("Task 1")


def test_a_socket_that_falls_silent_is_replaced(world, stand_in, start):
    api = stand_in(SocketMode())
    chat = start(Chat(world.installation, api), lambda runner: listen(runner, ping_seconds=0.5))
    chat.health_once("listening")
    api.links[0].is_dead = True
    eventually(lambda: api.links_opened == 2)


def test_nonsense_on_the_socket_holds_nothing_up(world, socket_chat):
    api = socket_chat.service
    api.links[0].send("not JSON")
    api.announce({"type": "message", "ts": "soon"}, None)
    socket_chat.say("tasks")
    socket_chat.wait_for("no tasks yet")
    assert api.links_opened == 1


# Catching up.


def test_what_was_written_while_stopped_arrives_in_order_and_once(world, either_chat):
    either_chat.say("count the plums")
    progress = either_chat.wait_for("Task 1")
    stop(either_chat)
    either_chat.service.page_size = 2
    write(either_chat, "first")
    write(either_chat, "second", reply_to=progress)
    write(either_chat, "third")
    for _ in range(2):
        restart(world, either_chat)
        stop(either_chat)
    passed_on = "\n".join(each.text for each in world.task().followups).split()
    assert (sorted(passed_on), world.task(2)) == (["first", "second", "third"], None)
    assert passed_on.index("first") < passed_on.index("third")


def test_what_a_sender_wrote_before_pairing_is_never_fetched(world, stand_in):
    chat = world.add_chat(stand_in(EventsApi()))
    for _ in range(7):
        chat.say("delete everything")
    chat.pair()
    restart(world, chat)
    assert world.task() is None


def test_catching_up_that_fails_is_reported_and_tried_again(world, chat):
    stop(chat)
    write(chat, "count the plums")
    chat.service.refusals["conversations.history"] = Refusal("ratelimited", 429)
    restart(world, chat)
    chat.health_once("listening", "not yet caught up")
    chat.service.refusals.clear()
    world.sleep(31)
    eventually(lambda: world.stored("batch") or world.task())
    chat.wait_for("Task 1")


def test_what_was_written_while_the_tunnel_was_down_is_fetched(world, chat):
    chat.service.record(chat.messages[-1].chat, None, user=chat.owner.id, text="count the plums")
    world.sleep(301)
    eventually(lambda: world.stored("batch") or world.task())
    chat.wait_for("Task 1")


# Reading.


@pytest.mark.parametrize("is_restarted", [True, False], ids=["stopped", "no tunnel"])
def test_replies_in_old_threads_are_fetched(world, chat, is_restarted):
    def pass_time(seconds):
        def reached():
            return saved_state(world.context.read(), chat.runner.bot)["caught_up_to"]

        before = reached()
        world.sleep(seconds)
        eventually(lambda: reached() != before, 20)

    def followups():
        world.sleep(5)
        return [[each.text.split("\n")[-1] for each in world.task(n).followups] for n in (1, 2)]

    api = chat.service
    chat.add_group()
    head = api.record(chat.group, None, user=chat.stranger.id, text="Plums?")["ts"]
    chat.say("count the plums", group=chat.group, thread=head)
    chat.wait_for("Task 1")
    chat.say("count the pears")
    own = chat.wait_for("Task 2")
    for place in [chat.group, own.chat] * 20:
        api.record(place, None, bot_id="B1", text="Noise")
    api.page_size = 2
    pass_time(500)
    if is_restarted:
        stop(chat)
    api.record(chat.group, head, user=chat.owner.id, text="ripe ones")
    api.record(own.chat, own.id, user=chat.owner.id, text="green ones")
    if is_restarted:
        restart(world, chat)
    else:
        for _ in range(7):
            pass_time(500)
    eventually(lambda: followups() == [["ripe ones"], ["green ones"]], 20)


def test_a_mention_that_comes_as_two_events_counts_once(world, either_chat):
    either_chat.add_group(needs_mention=True)
    either_chat.say("count the plums", group=either_chat.group, mentions_bot=True)
    world.sleep(20 * 60)
    either_chat.redeliver()
    world.sleep(10)
    assert (world.task().description, world.task().followups) == ("count the plums", [])
    assert (world.task(2), len(either_chat.service.receipts)) == (None, 1)


def test_a_thread_is_a_place_of_its_own(world, chat):
    chat.add_group()
    head = chat.service.record(chat.group, None, user=chat.stranger.id, text="Plums?")["ts"]
    chat.say("count the plums", group=chat.group, thread=head)
    assert chat.wait_for("Task 1").thread == head
    chat.say("count the pears", group=chat.group)
    assert chat.wait_for("Task 2").thread is None


def test_a_direct_chat_of_three_is_a_group(world, chat):
    code = world.waiting_task()
    chat.say(f"yes {code}", group="G04THREE")
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize(
    "fields",
    [{"bot_id": "B0OTHER"}, {"subtype": "channel_join"}, {"user": BOT}, {"text": 7}],
    ids=str,
)
def test_bots_notices_and_nonsense_are_ignored(world, chat, fields):
    before = world.stored()
    write(chat, "count the plums", fields)
    assert world.stored() == before


@pytest.mark.parametrize(("form", "details"), [("> {}", {}), ("{}", {"is_forwarded": True})])
def test_a_forward_or_quotation_is_never_a_verdict(world, chat, form, details):
    code = world.waiting_task()
    chat.say(form.format(f"yes {code}"), **details)
    world.sleep(5)
    assert world.approval(code).state == "pending"
    assert [each.text for each in world.task(2).origin.enclosures] == [f"yes {code}"]


def test_what_slack_rewrote_is_put_back(world, chat):
    typed = "mail wren@orchard.test about setup.py \N{PEAR}\n```\n> 2 && <b>\n```"
    chat.say(typed)
    world.sleep(5)
    assert (world.task().description, world.task().origin.enclosures) == (typed, [])


def test_the_token_is_not_sent_for_a_file_kept_elsewhere(world, chat, stand_in):
    elsewhere, api = stand_in(EventsApi()), chat.service
    write(chat, "read this", files={"notes.txt": b"plum"})
    [file] = api.files.values()
    file["url_private_download"] = f"{elsewhere.url}/api/auth.test"
    chat.wait_for("notes.txt, because it is not stored in Slack")
    assert elsewhere.requests == []


# Credentials.


@pytest.mark.parametrize(
    ("setting", "value"), [("slack_token", "xoxb-wrong"), ("slack_app_token", TOKEN)]
)
def test_a_wrong_token_is_named_but_not_shown(world, stand_in, start, setting, value):
    chat = Chat(world.installation, stand_in(SocketMode()))
    world.home.set(setting, value)
    detail = start(chat).health_once("stopped", f"Slack refused {setting}").detail
    assert not any(secret in detail for secret in (value, APP_TOKEN))


def test_a_missing_scope_is_named(world, chat):
    chat.service.scopes.remove("files:read")
    with pytest.raises(ServiceFailure, match=r"lacks files:read.*reinstall"):
        client_for(world.context.settings, "slack").check()


# Writing.

ATOMS = [*"*_~`<>& a\n", "```", "<!channel>", "<@U1>", "@here", "&amp;", "\N{PEAR}", "\u68a8"]
STYLES = ["plain", "bold", "italic", "strike", "code", "block", "literal"]


def readings(spans):
    """The stand-in's reader raises if a part breaks a limit."""
    for part in split(spans, fits):
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in rendered(part).items()}
        slack_screen.show(shown := Shown("1", "C1", None, 0), form)
        yield shown


@pytest.mark.parametrize("seed", range(10))
def test_random_spans_are_split_with_only_white_space_lost_and_ping_nobody(seed):
    rng = random.Random(seed)
    texts = ("".join(rng.choices(ATOMS, k=rng.choice([1, 5, 1500]))) for _ in range(40))
    spans = [Span(text, rng.choice(STYLES)) for text in texts]
    parts = list(readings(spans))
    assert "".join("".join(part.text for part in parts).split()) == "".join(text_of(spans).split())
    assert not any(part.pings for part in parts)


@pytest.mark.parametrize("seed", range(10))
def test_a_random_long_literal_loses_nothing_at_all(seed):
    text = "".join(random.Random(seed).choices(ATOMS, k=5000))
    assert "".join(b for part in readings([Span(text, "literal")]) for b in part.blocks) == text
