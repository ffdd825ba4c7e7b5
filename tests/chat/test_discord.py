"""What is particular to Discord: its signatures, its Gateway, its threads and its markup."""

import json
import random
import re

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import Member
from ringback_runtime.channels.chat import Part
from ringback_runtime.channels.discord.rendering import fits, rendered
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.providers import client_for
from ringback_runtime.chat.commands.table import COMMANDS
from ringback_runtime.store.files import file_key
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.task import State
from ringback_runtime.text.markup import parse
from ringback_runtime.text.spans import Span, text_of
from ringback_runtime.text.split import split
from tests.support import discord_markup
from tests.support.chat import Chat
from tests.support.chat_service import Writing
from tests.support.discord_api import TRANSPORTS, DiscordApi, DiscordWithEndpoint
from tests.support.discord_rest import BOT
from tests.support.telegram_api import TelegramApi
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

ENDPOINT = f"{PUBLIC_URL}/discord"
THREAD = "700100200300400777"
SEPARATOR = "\N{ZERO WIDTH SPACE}"
ONLY_FOR_THE_SENDER = 64


@pytest.fixture
def api(stand_in):
    return stand_in(DiscordApi())


@pytest.fixture
def chat(world, api):
    return world.add_chat(api).pair()


@pytest.fixture
def signed_chat(world, stand_in):
    return world.add_chat(stand_in(DiscordWithEndpoint())).pair()


@pytest.fixture(params=TRANSPORTS)
def either_chat(request, world, stand_in):
    return world.add_chat(stand_in(TRANSPORTS[request.param]())).pair()


def stop(chat):
    """Lets the listener finish with all that it has been sent, and then closes it."""
    gateway, world = chat.service.gateway, chat.service.wire
    for session in gateway.sessions.values():
        if session.socket:
            eventually(lambda s=session: stored_session(world)["sequence"] == len(s.events))
    chat.runner.close()
    eventually(lambda: not gateway.is_connected)


def lose_session(chat):
    stop(chat)
    chat.service.gateway.forget_sessions()


def stored_session(world):
    [(*_, body)] = world.stored("discord_session")
    return json.loads(body)


def write(chat, text, sender=None, changes=(), **details):
    """Does not wait for the bot to take it."""
    return chat.service.write(Writing(text, sender or chat.owner, **details), **dict(changes))


def command(chat, name, text="", sender=None, **where):
    interaction = chat.service.command(name, text, sender or chat.owner, **where)
    return chat.cause(lambda: chat.service.interact(interaction))


def client_of(world):
    return client_for(world.context.settings, "discord")


def direct_place(chat):
    return Place(bot="discord", chat=chat.service.channel_for(chat.owner)["id"])


def enclosures(task):
    return [(each.kind, each.text) for each in task.origin.enclosures]


# The endpoint.

FORGERIES = {
    "another key": lambda api, body, now: api.signed(body, key=Ed25519PrivateKey.generate()),
    "another body": lambda api, body, now: api.signed(body + b" "),
    "another time": lambda api, body, now: api.signed(body) | {"X-Signature-Timestamp": now + 1},
    "stale": lambda api, body, now: api.signed(body, at=now - 301),
    "from the future": lambda api, body, now: api.signed(body, at=now + 301),
    "a time that is no number": lambda api, body, now: api.signed(body, at="nan"),
    "no time": lambda api, body, now: api.signed(body, at=""),
    "an empty signature": lambda api, body, now: api.signed(body) | {"X-Signature-Ed25519": ""},
    "not hex": lambda api, body, now: api.signed(body) | {"X-Signature-Ed25519": "z" * 128},
    "no headers": lambda api, body, now: {"Content-Type": "application/json"},
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_tap_that_discord_did_not_just_sign_changes_nothing(world, signed_chat, forgery):
    api, code = signed_chat.service, world.waiting_task()
    tap = api.tap_on(signed_chat.wait_for("wants to run"), "Allow", api.owner)
    body = json.dumps(tap).encode()
    stop(signed_chat)
    before = world.stored()
    headers = FORGERIES[forgery](api, body, int(world.now))
    assert world.deliver(ENDPOINT, headers, body) == (401, "Refused\n")
    assert world.stored() == before
    assert api.post(ENDPOINT, tap)[0] == 200
    assert world.approval(code).state == "allowed"


def test_the_endpoint_is_shut_without_a_public_key(world, chat, api):
    assert api.post(ENDPOINT, api.command("new", "count the plums", api.owner))[0] == 401
    assert world.stored("batch") == []


def test_a_key_that_is_not_the_bots_admits_nobody(world, api, start):
    chat, other = Chat(world.installation, api), Ed25519PrivateKey.generate()
    world.home.set("discord_public_key", other.public_key().public_bytes_raw().hex())
    start(chat).health_once("listening", "discord_public_key is not this bot's")
    assert api.post(ENDPOINT, api.command("help", "", api.owner), other)[0] == 401
    assert (api.endpoint, chat.access.pending) == (None, {})
    with pytest.raises(ServiceFailure, match=r"discord_public_key.*General Information"):
        client_of(world).check()


def test_each_instance_has_its_own_key_and_address(world, signed_chat, stand_in):
    work = world.add_chat(stand_in(DiscordWithEndpoint()), "work").service
    assert (signed_chat.service.endpoint, work.endpoint) == (ENDPOINT, f"{ENDPOINT}/work")
    assert work.post(ENDPOINT, work.command("new", "count the plums", work.owner))[0] == 401
    assert world.stored("batch") == []


def test_the_handler_asks_nothing_of_discord(world, signed_chat):
    api, before = signed_chat.service, len(signed_chat.service.requests)
    assert api.post(ENDPOINT, api.command("new", "count the plums", api.owner))[0] == 200
    assert (len(world.stored("batch")), len(api.requests)) == (1, before)


def test_an_old_endpoint_is_cleared_when_the_gateway_is_to_serve(world, api):
    api.endpoint = "https://old.example.test/discord"
    world.add_chat(api)
    assert api.endpoint is None


def test_the_gateway_serves_until_discord_can_reach_the_endpoint(world, stand_in):
    api = stand_in(DiscordWithEndpoint())
    api.endpoint, api.can_reach_endpoint = "https://old.example.test/discord", False
    chat = world.add_chat(api).pair()
    chat.health_once("listening", f"until Discord can reach {ENDPOINT}")
    assert (api.endpoint, command(chat, "tasks")["data"]["content"]) == (None, "Received.")
    api.can_reach_endpoint = True
    chat.health_once("listening", f"commands and taps at {ENDPOINT}")
    assert api.endpoint == ENDPOINT


# Commands and taps.


def test_a_slash_command_is_the_same_as_typing_it(world, either_chat):
    assert list(either_chat.service.commands) == list(COMMANDS)
    answer = command(either_chat, "new", "count the plums")
    assert (answer["type"], bool(answer["data"]["flags"] & ONLY_FOR_THE_SENDER)) == (4, True)
    either_chat.wait_for("Task 1")
    either_chat.redeliver()
    command(either_chat, "tasks")
    assert either_chat.wait_for(r"\(queued").text.endswith("current): count the plums")
    assert world.task(2) is None


def test_a_strangers_command_is_answered_and_does_nothing(world, either_chat):
    answer = command(either_chat, "new", "delete everything", either_chat.stranger)
    assert "did nothing" in answer["data"]["content"]
    either_chat.wait_for("not paired")
    world.sleep(5)
    assert world.task() is None


def test_a_tap_is_answered_by_the_edit_and_a_strangers_in_private(world, either_chat):
    api, code = either_chat.service, world.waiting_task()
    request = either_chat.wait_for("wants to run")
    assert api.tap(request, "Allow", api.stranger)["data"]["flags"] & ONLY_FOR_THE_SENDER
    assert world.approval(code).state == "pending"
    assert api.tap(request, "Allow", api.owner) == {"type": 6}
    assert world.approval(code).state == "allowed"


def test_a_command_in_a_chat_with_someone_else_does_not_move_the_owners(world, either_chat):
    api, before = either_chat.service, either_chat.access
    elsewhere = {"context": 2, "channel": {"id": THREAD, "type": 1}}
    answer = api.interact(api.command("approvals", "", api.owner) | elsewhere)
    assert "did nothing" in answer["data"]["content"]
    assert either_chat.access == before


def test_a_tap_does_not_wait_behind_a_slow_message(world, chat, api):
    code = world.waiting_task()
    request = chat.wait_for("wants to run")
    api.may_read.clear()
    write(chat, "count the plums", group=chat.group, thread=THREAD)
    eventually(lambda: api.requests[-1].path == f"/channels/{THREAD}")
    assert api.tap(request, "Allow", api.owner) == {"type": 6}
    assert (world.approval(code).state, chat.access.sighted) == ("allowed", [])


# The Gateway.


def test_a_restart_resumes_and_gets_what_was_sent_meanwhile(world, chat, api):
    chat.add_group()
    stop(chat)
    write(chat, "count the plums", group=chat.group)
    world.listen(chat)
    assert chat.wait_for("Task 1").chat == chat.group
    assert (api.gateway.identifies, len(api.gateway.resumes)) == (1, 1)


def test_a_message_that_could_not_be_delivered_is_replayed(world, chat, api):
    chat.add_group()
    api.read_failures.append(502)
    chat.say("count the plums", group=chat.group, thread=THREAD)
    assert chat.wait_for("Task 1").thread == THREAD
    assert (api.read_failures, api.gateway.identifies, len(api.gateway.resumes)) == ([], 1, 1)


@pytest.mark.parametrize(
    ("upset", "identifies"),
    [
        (lambda gateway: gateway.tell(7), 1),
        (lambda gateway: gateway.tell(9, True), 1),
        (lambda gateway: gateway.hang_up(4000), 1),
        (lambda gateway: gateway.tell(9, False), 2),
        (lambda gateway: gateway.hang_up(4009), 2),
    ],
)
def test_it_resumes_unless_the_session_has_ended(world, chat, api, upset, identifies):
    upset(api.gateway)
    chat.say("count the plums")
    chat.wait_for("Task 1")
    assert (api.gateway.identifies, len(api.gateway.resumes)) == (identifies, 2 - identifies)


def test_a_resume_address_that_is_dead_falls_back_to_the_usual_one(world, api):
    api.gateway.resume_url = api.url.replace("http", "ws")  # It speaks only HTTP.
    api.files["/?v=10&encoding=json"] = b"gone"
    chat = world.add_chat(api)
    stop(chat)
    world.listen(chat)
    assert (api.gateway.identifies, api.gateway.resumes) == (1, [1])


def test_heartbeats_carry_the_sequence_and_silence_ends_the_connection(world, api):
    api.gateway.beat_milliseconds = 200
    world.add_chat(api)
    eventually(lambda: sum(map(bool, api.gateway.beats)) >= 3)
    resumes, api.gateway.acknowledges_beats = len(api.gateway.resumes), False
    eventually(lambda: len(api.gateway.resumes) > resumes)
    assert api.gateway.identifies == 1


def test_a_heartbeat_is_sent_when_discord_asks(world, api):
    api.gateway.beat_milliseconds = 10**11
    world.add_chat(api)
    api.gateway.tell(1)
    assert eventually(lambda: api.gateway.beats) == [1]


def test_identifies_are_capped_across_restarts(world, api, start):
    chat = Chat(world.installation, api)
    api.gateway.rejections = [4000] * 10
    while api.gateway.rejections:
        start(chat).health_once("retrying", "code 4000")
        chat.runner.close()
    for _ in range(2):
        start(chat).health_once("retrying", "10 times in an hour")
        chat.runner.close()
    assert api.gateway.identifies == 10
    world.sleep(3601)
    start(chat).health_once("listening")
    assert api.gateway.identifies == 11


def test_the_last_identifies_of_the_day_are_left_alone(world, api, start):
    api.identifies_allowed = 20
    start(Chat(world.installation, api)).health_once("retrying", "another program")
    assert api.gateway.identifies == 0


def test_4014_names_the_portal_setting_while_telegram_carries_on(world, api, start, stand_in):
    telegram = world.add_chat(stand_in(TelegramApi())).pair()
    api.allows_message_content = False
    start(Chat(world.installation, api)).health_once("stopped", "Message Content Intent")
    telegram.say("count the plums")
    telegram.wait_for("Task 1")
    assert api.gateway.identifies == 1
    with pytest.raises(ServiceFailure, match="Message Content Intent"):
        client_of(world).check()


@pytest.mark.parametrize(
    ("code", "fix"), [(4004, "Reset Token"), (4011, "a bot of its own"), (4013, "upgrade")]
)
def test_a_fatal_close_stops_the_listener_and_names_the_fix(chat, api, code, fix):
    api.gateway.hang_up(code)
    assert fix in chat.health_once("stopped").detail


def test_a_wrong_token_is_named_but_not_shown(world, api, start):
    chat, token = Chat(world.installation, api, "work"), api.token
    client = client_for(world.context.settings, chat.name)
    assert client.check() == "@fern_bot"
    api.token = "another"
    with pytest.raises(ServiceFailure, match=r"instances\.work\.discord_token") as failure:
        client.check()
    assert (failure.value.outcome, token in str(failure.value)) == ("unauthorised", False)
    start(chat).health_once("stopped", "Reset Token")
    assert api.gateway.identifies == 0


# Catching up.


def test_a_lost_session_is_made_up_for_in_order_and_once(world, chat, api):
    chat.say("tasks")
    lose_session(chat)
    for number in range(100, 230):
        write(chat, f"!status {number}")
    write(chat, "let me in", chat.stranger)
    world.listen(chat)
    assert chat.runner.delivered == 130
    world.sleep(180)
    assert re.findall(r"no task (\d+)", " ".join(chat.texts)) == [*map(str, range(100, 230))]
    lose_session(chat)
    world.listen(chat)
    assert (chat.runner.delivered, api.gateway.identifies) == (0, 3)


def test_nothing_from_before_the_first_session_is_fetched(world, api):
    api.wire = world
    write(known := Chat(world.installation, api), "delete everything")
    known.edit_access(paired={api.owner.id: Member(chat=direct_place(known).chat)})
    world.sleep(1)
    chat = world.add_chat(api)
    lose_session(chat)
    write(chat, "count the plums")
    world.listen(chat)
    world.sleep(5)
    assert (world.task().description, world.task().followups) == ("count the plums", [])


def test_what_a_sender_wrote_before_pairing_is_never_fetched(world, api):
    chat = world.add_chat(api)
    chat.edit_access(policy="allowlist")
    chat.say("delete everything")
    chat.edit_access(paired={api.owner.id: Member(chat=direct_place(chat).chat)})
    lose_session(chat)
    world.listen(chat)
    world.sleep(5)
    assert (chat.runner.delivered, world.task()) == (0, None)


def test_catching_up_that_fails_is_tried_again_with_no_new_session(world, chat, api):
    lose_session(chat)
    write(chat, "count the plums")
    api.read_failures.append(502)
    world.listen(chat)
    chat.wait_for("Task 1")
    assert (api.read_failures, api.gateway.identifies) == ([], 2)


@pytest.mark.sandbox
def test_a_restart_of_serve_loses_no_message(live, api):
    chat = live.add_chat(api)
    live.start()
    chat.health_once("listening")
    chat.pair()
    live.server.stop()
    chat.say("tasks")
    live.start()
    chat.wait_for("no tasks yet")
    assert api.gateway.identifies == 1
    assert api.token not in live.server.log.read_text()


# Reading.


def test_a_thread_is_a_place_of_its_own_inside_its_channels_group(world, either_chat):
    either_chat.add_group()
    either_chat.say("count the plums", group=either_chat.group, thread=THREAD)
    progress = either_chat.wait_for("Task 1")
    assert (progress.chat, progress.thread) == (either_chat.group, THREAD)
    either_chat.say("count the pears", group=either_chat.group)
    assert either_chat.wait_for("Task 2").thread is None
    command(either_chat, "stop", group=either_chat.group, thread=THREAD)
    assert (world.task(1).is_unfinished, world.task(2).is_unfinished) == (False, True)


def test_a_thread_that_cannot_be_read_holds_nothing_up(world, chat, api):
    chat.add_group()
    api.read_failures.append(404)
    write(chat, "count the pears", group=chat.group, thread=THREAD)
    chat.say("count the plums")
    world.sleep(5)
    assert (world.task().description, world.task(2)) == ("count the plums", None)


@pytest.mark.parametrize(
    "changes",
    [
        {"author": {"id": DiscordApi.owner.id, "bot": True}},
        {"webhook_id": THREAD},
        {"type": 18},
        {"author": None},
    ],
)
def test_bots_webhooks_notices_and_nonsense_are_ignored(world, chat, changes):
    write(chat, "delete everything", changes=changes)
    chat.say("count the plums")
    world.sleep(5)
    assert (world.task().description, world.task().followups) == ("count the plums", [])


@pytest.mark.parametrize(
    ("form", "details"), [("{}", {"is_forwarded": True}), ("> {}", {}), (">>> {}", {})]
)
def test_a_forward_or_quotation_is_never_a_verdict(world, chat, form, details):
    code = world.waiting_task()
    chat.wait_for("wants to run")
    chat.say(form.format(f"yes {code}"), **details)
    world.sleep(5)
    assert world.approval(code).state == "pending"
    assert enclosures(world.task(2)) == [("forwarded" if details else "quoted", f"yes {code}")]


def test_quoted_lines_are_set_apart_but_code_is_not(world, chat):
    chat.say("> it broke\n> badly\nwhy?\n```\n> npm test\n```", reply_to=chat.messages[-1])
    world.sleep(5)
    assert world.task().description == "why?\n```\n> npm test\n```"
    [lines, (kind, replied)] = enclosures(world.task())
    assert (lines, kind, replied[:7]) == (("quoted", "it broke\nbadly"), "quoted", "Paired.")


def test_only_our_own_mention_is_stripped_or_counts(world, chat):
    chat.add_group(needs_mention=True)
    other = f"<@{chat.stranger.id}>"
    chat.say(f"{other} lunch?", group=chat.group)
    chat.say(f"> <@{BOT['id']}> do it\nwho said that?", group=chat.group)
    chat.say(f"<@!{BOT['id']}>, thank {other}", group=chat.group)
    world.sleep(5)
    assert world.task().description == f"thank {other}"


def test_a_sticker_is_said_to_be_unreadable(world, chat):
    chat.cause(lambda: write(chat, "", changes={"sticker_items": [{"id": "1", "name": "plum"}]}))
    chat.wait_for("only text, photos and files")
    assert world.stored("batch") == []


def test_a_file_kept_anywhere_else_is_not_fetched(world, chat, stand_in):
    elsewhere = stand_in(DiscordApi())
    elsewhere.files["/notes"] = b"private"
    files = [{"filename": "notes.txt", "size": 7, "url": f"{elsewhere.url}/notes"}]
    chat.cause(lambda: write(chat, "read this", changes={"attachments": files}))
    chat.wait_for("notes.txt, because it is not kept by Discord")
    world.sleep(5)
    assert world.task().files == []


# Sending.


def test_a_file_over_discords_limit_is_said_to_be(world, chat):
    chat.say("make a film")
    world.sleep(3)
    world.context.files.put(key := file_key("film.mp4"), bytes(10 * 1024 * 1024 + 1))
    claim, outcome = world.claim("1"), runs.Outcome(State.DONE, "Here.", files=(key,))
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
    assert "film.mp4" in chat.wait_for("over Discord's limit of 10 MB").text
    assert not any(message.file for message in chat.messages)


def test_a_send_that_got_no_answer_is_settled_by_its_nonce(world, chat, api):
    api.mishaps.append("dropped")
    chat.say("tasks")
    world.sleep(120)
    assert (sum("no tasks" in text for text in chat.texts), world.stored("post")) == (1, [])


def test_a_send_that_may_have_arrived_is_never_called_unsent(world, chat, api):
    api.mishaps += ["dropped", "unavailable"]
    with pytest.raises(ServiceFailure) as failure:
        client_of(world).send(direct_place(chat), Part("one", [Span("Tests pass")]))
    assert (failure.value.outcome, chat.texts.count("Tests pass")) == ("unknown", 1)


def test_an_empty_bucket_holds_back_only_its_own_channel(world, api):
    api.token = "rehearsal.limited.token"  # What the headers say is remembered by token.
    place = direct_place(Chat(world.installation, api))
    api.limit_headers = {
        "X-RateLimit-Bucket": "ab12",
        "X-RateLimit-Remaining": "0",
        "X-RateLimit-Reset-After": "900.5",
    }
    client_of(world).send(place, Part("one", [Span("first")]))
    with pytest.raises(ServiceFailure) as failure:
        client_of(world).send(place, Part("two", [Span("second")]))
    assert (failure.value.outcome, 0 < failure.value.retry_after <= 900.5) == ("not_sent", True)
    client_of(world).send(Place(bot="discord", chat=api.group), Part("three", [Span("third")]))
    assert [sent.payload["content"] for sent in api.requests] == ["first", "third"]


# Markup.


def readings(spans):
    contents = [rendered(part)["content"] for part in split(spans, fits)]
    assert all(len(content) <= 2000 for content in contents)
    return [discord_markup.read(content) for content in contents]


def as_read(text):
    return text.replace(SEPARATOR, "")


def diff_of(length):
    lines = "".join(f"{'+-'[n % 2]}    crates[{n}] = `a_b` * 2\n" for n in range(length // 20))
    return lines[: length - 1] + "!"


@pytest.mark.parametrize("length", [*range(1980, 2021), 7000])
def test_a_fenced_diff_fits_and_rejoins(length):
    parts = readings(parse(f"```diff\n{(diff := diff_of(length))}\n```"))
    assert all([kind for kind, _ in part.runs] == ["block"] for part in parts)
    assert "\n".join(part.text for part in parts) == diff
    assert (len(parts) == 1) == (length <= 2000 - len("```diff\n\n```"))


def test_diffs_around_the_limit_arrive_whole(world, chat):
    for key, length in enumerate([1988, 1989, 2000, 2020, 7000], start=1):
        chat.say("!new show the diff")
        world.sleep(5)
        before = len(chat.messages)
        world.finish(world.claim(str(key)), f"```diff\n{diff_of(length)}\n```")
        world.sleep(30)
        blocks = [block for part in chat.messages[before:] for block in part.blocks]
        assert "\n".join(blocks) == diff_of(length)


@pytest.mark.parametrize(
    "address",
    [
        "https://git.example.test/a_b/__init__.py",
        "http://localhost:8000/~wren/a*b**c?q[]=1&r=a|b#top",
        "https://x.test/wiki/Plum_(fruit)",
    ],
)
@pytest.mark.parametrize("style", ["plain", "bold", "strike"])
def test_an_address_stays_one_whole_link(address, style):
    [reading] = readings([Span(f"See ({address}).", style)])
    assert (reading.text, reading.of_kind("link")) == (f"See ({address}).", [address])


def test_styles_are_shown_as_styles():
    [reading] = readings(parse("**bold** *slanted* ~~gone~~ `a*b`"))
    shown = ["".join(reading.of_kind(kind)) for kind in ("bold", "italic", "strike", "code")]
    assert shown == ["bold", "slanted", "gone", "a*b"]


ATOMS = [
    *"*_~`|\\<>#-[]()@:!. a1\n",
    *("```", "``", "**", "~~", "||", "\n> ", "\n# ", "\n-# ", "\n1. ", "\n - ", ">>> ", ":smile:"),
    *("<@1>", "<#1>", "<t:1:R>", "@everyone", "https://", "https://x.test", "https://x.test/_"),
    *("[a](https://x.test)", "\N{PEAR}"),
]
STYLES = ["plain", "bold", "italic", "strike", "code", "block", "literal"]


def random_text(rng, most):
    return "".join(rng.choices(ATOMS, k=rng.randint(1, most)))


@pytest.mark.parametrize("seed", range(10))
def test_random_spans_are_read_back_exactly(seed):
    rng = random.Random(seed)
    styles = [style for style in STYLES if style != "block"]
    for _ in range(300):
        spans = [Span(random_text(rng, 6), rng.choice(styles)) for _ in range(rng.randint(1, 5))]
        spans = [Span("x"), *spans, Span("x")]
        [reading] = readings(spans)
        assert as_read(reading.text) == text_of(spans)
        literals = [span.text for span in spans if span.is_block]
        assert [as_read(block) for block in reading.of_kind("block")] == literals
        assert reading.of_kind("bare link") == []


@pytest.mark.parametrize("seed", range(10))
def test_random_long_spans_are_split_with_only_white_space_lost(seed):
    rng = random.Random(seed)
    spans = [Span(random_text(rng, rng.choice([5, 900])), rng.choice(STYLES)) for _ in range(12)]
    shown = "".join(as_read(reading.text) for reading in readings(spans))
    assert "".join(shown.split()) == "".join(text_of(spans).split())


@pytest.mark.parametrize("seed", range(10))
def test_a_random_long_literal_loses_nothing_at_all(seed):
    text = "".join(random.Random(seed).choices(ATOMS, k=2000))
    parts = readings([Span(text, "literal")])
    assert all([kind for kind, _ in part.runs] == ["block"] for part in parts)
    assert "".join(as_read(part.text) for part in parts) == text
