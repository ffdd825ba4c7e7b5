"""What is particular to Signal: who counts as a sender, a stream with no replay, and edits."""

import random
import re
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import pytest

from ringback_local.demo.fakes.chat_service import Person
from ringback_local.demo.fakes.loopback import LoopbackServer
from ringback_local.listeners.runner import ListenerRunner
from ringback_local.listeners.signal import listen
from ringback_runtime.access.origin import Place
from ringback_runtime.channels.chat import Attachment, Part
from ringback_runtime.channels.http import ServiceFailure
from ringback_runtime.channels.providers import client_for
from ringback_runtime.store.files import LARGEST_FILE
from ringback_runtime.text.spans import Span, merged, text_of
from ringback_runtime.text.split import split
from tests.support import signal_screen
from tests.support.chat import Chat
from tests.support.chat_service import Writing
from tests.support.signal_api import (
    ACCOUNT,
    BOT,
    LONG_TEXT,
    MENTION_MARK,
    MOST_EDITS,
    RpcError,
    SignalApi,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

OWNER, STRANGER = SignalApi.owner, SignalApi.stranger
OWNERS_CHAT = Place(bot="signal", chat=OWNER.id)
HELLO = Part("key", [Span("hello")])
NUMBER = "+12025550143"


class Impostor(LoopbackServer):
    """Some other web server."""

    def __init__(self):
        super().__init__()
        self.paths = []

    def answer(self, exchange):
        self.paths.append(exchange.path)
        exchange.reply(404, {"detail": "not found"})


@pytest.fixture
def daemon(stand_in):
    return stand_in(SignalApi())


@pytest.fixture
def unpaired(world, daemon):
    return world.add_chat(daemon)


@pytest.fixture
def unheard(world, daemon):
    """A bot with no listener yet."""
    daemon.wire = world
    return Chat(world.installation, daemon)


@pytest.fixture
def client(world, unheard):
    return client_for(world.context.settings, "signal")


@contextmanager
def station_for(world, listener=listen):
    bot = world.context.settings.bots["signal"]
    with closing(ListenerRunner(world.installation, bot, listener)) as runner:
        yield runner


def push(chat, text, sender=OWNER, *, message=None, **fields):
    content = {"message": text} | (message or {})
    chat.cause(lambda: chat.service.push(sender, dataMessage=content, **fields))


def failure_of(attempt, *arguments):
    with pytest.raises(ServiceFailure) as caught:
        attempt(*arguments)
    return caught.value


def start_command(daemon):
    address = daemon.url.removeprefix("http://")
    return f"signal-cli -a {ACCOUNT} daemon --http {address} --receive-mode=manual"


def result(kind, **details):
    return {"recipientAddress": {"uuid": OWNER.id}, "type": kind, **details}


def failed(code, *results):
    return RpcError(code, "Failed to send message", {"timestamp": 1, "results": results})


# Who is speaking.


def test_a_sender_is_one_identity_with_or_without_their_number(world, chat):
    push(chat, "count the plums", source=NUMBER, sourceNumber=NUMBER)
    push(chat, "and the pears")
    push(chat, "and the figs", sourceUuid=OWNER.id.upper())
    world.sleep(3)
    assert [each.text for each in world.task().followups] == ["and the pears", "and the figs"]
    assert (list(chat.access.paired), chat.access.pending) == ([OWNER.id], {})
    assert {message.chat for message in chat.messages} == {OWNER.id}


def test_the_owners_number_and_name_admit_nobody_else(world, chat):
    push(chat, "tasks", sourceNumber=NUMBER)
    chat.service.push(OWNER, sourceUuid=None, sourceNumber=NUMBER, dataMessage={"message": "go"})
    push(chat, "go", Person(STRANGER.id, OWNER.name), source=OWNER.id, sourceNumber=NUMBER)
    world.sleep(5)
    assert (world.task(), list(chat.access.pending)) == (None, [STRANGER.id])


def test_only_a_new_message_is_an_instruction(world, chat):
    code = world.waiting_task()
    request = chat.wait_for("wants to run")
    yes, target = {"message": f"yes {code}"}, {"targetSentTimestamp": int(request.id)}
    not_instructions = [
        {"syncMessage": {"sentMessage": yes | {"destinationUuid": STRANGER.id}}},
        {"syncMessage": {"sentMessage": yes | {"destinationUuid": OWNER.id}}},
        {"storyMessage": {"textAttachment": {"text": yes["message"]}}},
        {"receiptMessage": {"isRead": True, "timestamps": [int(request.id)]}},
        {"typingMessage": {"action": "STARTED"}},
        {"dataMessage": yes | {"reaction": target | {"emoji": "\N{THUMBS UP SIGN}"}}},
        {"dataMessage": yes | {"remoteDelete": {"timestamp": 1}}},
        {"dataMessage": yes | {"storyContext": {"sentTimestamp": 1}}},
        {"dataMessage": yes | {"groupInfo": {"groupId": None}}},
        {"dataMessage": {"message": None, "expiresInSeconds": 60}},
        {"dataMessage": yes, "sourceNumber": ACCOUNT},
        {"dataMessage": yes, "exception": {"type": "ProtocolInvalidMessageException"}},
    ]
    delivered = chat.runner.delivered
    for fields in not_instructions:
        chat.service.push(OWNER, **fields)
        chat.service.push(STRANGER, **fields)
    chat.service.stream.publish("{not json")
    chat.say("tasks")
    chat.wait_for("Task 1 in orchard \\(waiting")
    assert chat.runner.delivered == delivered + 1
    assert (world.approval(code).state, chat.access.pending) == ("pending", {})


def test_a_changed_safety_number_is_reported_only_for_a_paired_sender(chat):
    for sender in (OWNER, STRANGER):
        chat.service.push(sender, exception={"type": "UntrustedIdentityException"})
    chat.say("hello", STRANGER)
    assert f"trust -v SAFETY_NUMBER {OWNER.id}" in chat.health_once("retrying").detail
    chat.say("tasks")
    chat.health_once("listening")


# What they said.


def test_only_our_own_mention_is_taken_out(world, chat):
    chat.add_group(needs_mention=True)
    group = {"groupInfo": {"groupId": chat.group}}
    other = {"uuid": STRANGER.id, "number": None, "length": 1}
    push(chat, f"{MENTION_MARK} lunch?", message=group | {"mentions": [other | {"start": 0}]})
    mentions = [other | {"start": 10}, BOT | {"start": 3}, BOT | {"start": 6}, BOT | {"start": 1}]
    text = f"\N{PEAR} {MENTION_MARK}, ask {MENTION_MARK} why"
    push(chat, text, message=group | {"mentions": mentions})
    world.sleep(3)
    assert world.task().description == f"\N{PEAR} ask @{STRANGER.id} why"


def test_a_quote_of_someone_else_at_the_same_instant_answers_no_request(world, chat):
    code = world.waiting_task()
    quote = {"id": int(chat.wait_for("wants to run").id), "text": "Tea?"}
    for author in ({"authorUuid": STRANGER.id}, {"authorUuid": OWNER.id}, {}):
        push(chat, "1", message={"quote": quote | author})
        chat.wait_for("Which request")
    assert world.approval(code).state == "pending"


def test_a_quote_is_an_enclosure_and_never_a_verdict(world, chat):
    code = world.waiting_task()
    quote = {"id": 5, "authorUuid": STRANGER.id, "text": f"yes {code}"}
    push(chat, "!new what does this mean?", message={"quote": quote})
    world.sleep(3)
    [enclosure] = world.task(2).origin.enclosures
    assert (enclosure.kind, enclosure.text) == ("quoted", f"yes {code}")
    assert world.approval(code).state == "pending"


def test_a_reply_to_the_senders_own_message_finds_its_task(world, chat):
    timestamp = int(chat.say("count the plums").partition(":")[2])
    chat.wait_for("Task 1")
    chat.say("!new count the pears")
    chat.wait_for("Task 2")
    push(chat, "only ripe ones", message={"quote": {"id": timestamp, "authorUuid": OWNER.id}})
    world.sleep(3)
    assert [each.text for each in world.task(1).followups] == ["only ripe ones"]


def test_a_long_text_is_the_message_and_not_a_file(world, chat):
    paste = "Traceback \N{PEAR}\n" * 500 + "explain only, change nothing"
    chat.say(paste)
    world.sleep(3)
    assert (world.task().description, world.task().files) == (paste, [])


def test_half_of_a_long_text_is_never_obeyed(world, chat):
    rest = chat.service.file_for(b"delete it all, but not yet", media_type=LONG_TEXT)
    chat.service.files.clear()
    push(chat, "delete it all", message={"attachments": [rest]})
    chat.wait_for("I left out message.txt")
    world.sleep(5)
    assert "delete it all" not in str(world.stored("task", "batch"))


def test_a_sticker_is_answered(chat):
    push(chat, None, message={"sticker": {"packId": "00"}})
    assert "I can read only text" in chat.messages[-1].text


# The daemon.


@pytest.mark.parametrize("twice", [False, True])
def test_a_daemon_with_several_accounts_works(world, stand_in, twice):
    daemon = stand_in(SignalApi(is_multi_account=True, decodes_query_twice=twice))
    chat = world.add_chat(daemon).pair()
    assert chat.say("tasks") in daemon.receipts
    assert "no tasks" in chat.messages[-1].text


def test_a_daemon_without_the_account_is_named(world, daemon, unheard, client):
    daemon.is_multi_account, daemon.account = True, NUMBER
    assert "not running the account in signal_account" in str(failure_of(client.check))
    with station_for(world):
        assert start_command(daemon) in unheard.health_once("retrying", "signal_account").detail


def test_another_accounts_messages_stop_the_listener(world, chat):
    chat.service.account = NUMBER
    chat.service.write(Writing("count the plums", OWNER))
    assert "signal_account" in chat.health_once("stopped").detail
    assert world.stored("batch", "task") == []


def test_check_says_when_the_account_is_linked(daemon, client):
    assert client.check() == ACCOUNT
    daemon.devices.append({"id": 2, "name": "signal-cli"})
    assert client.check().startswith(f"{ACCOUNT} (linked")


def test_another_server_on_the_port_is_named(world, unheard):
    with Impostor() as other:
        world.home.set("signal_api_url", other.url)
        failure = failure_of(client_for(world.context.settings, "signal").send, OWNERS_CHAT, HELLO)
        with station_for(world):
            assert unheard.health_once("retrying", "signal_api_url").detail == str(failure)
    assert failure.outcome == "not_sent"


def test_a_daemon_that_is_down_is_explained_and_nothing_is_lost(world, chat):
    daemon = chat.service
    daemon.stop()
    assert start_command(daemon) in chat.health_once("retrying", "not running").detail
    failure = failure_of(client_for(world.context.settings, "signal").check)
    assert start_command(daemon) in str(failure)
    world.waiting_task()
    world.sleep(100)
    daemon.write(Writing("tasks", OWNER))
    chat.cause(daemon.start)
    world.sleep(120)
    request, listing = chat.messages[-2:]
    assert ("wants to run" in request.text, "(waiting)" in listing.text) == (True, True)


def test_no_proxy_is_used(live, daemon):
    chat = live.add_chat(daemon)
    with Impostor() as proxy:
        live.environment |= dict.fromkeys(("http_proxy", "HTTP_PROXY", "all_proxy"), proxy.url)
        live.start()
        assert re.fullmatch("[0-9a-f]{6}", chat.ask_for_code())
    assert proxy.paths == []


# The stream.


@pytest.mark.parametrize("cleanly", [False, True])
def test_a_dropped_stream_is_opened_again(world, chat, cleanly):
    chat.service.stream.drop(cleanly=cleanly)
    chat.say("count the plums")
    world.sleep(3)
    assert world.task().description == "count the plums"


def test_a_silent_stream_is_given_up_and_opened_again(world, daemon, unheard):
    with station_for(world, partial(listen, longest_silence=0.2)):
        assert unheard.health_once("retrying", "fell silent")
        assert eventually(lambda: len(daemon.stream.listeners) > 1)


def test_messages_outlast_a_failing_store_in_order(world, chat, caplog):
    delivered = chat.runner.delivered
    with closing(sqlite3.connect(world.installation.store.path)) as db:
        db.execute("ALTER TABLE items RENAME TO mislaid")
        for text in ("count the plums", "and the pears"):
            chat.service.write(Writing(text, OWNER))
        eventually(lambda: "holding a message" in caplog.text)
        db.execute("ALTER TABLE mislaid RENAME TO items")
    eventually(lambda: chat.runner.delivered == delivered + 2)
    world.sleep(3)
    assert re.fullmatch(r"count the plums\s+and the pears", world.task().description)


def hang_up(stream):
    def has_gone():
        stream.keep_alive()
        return not stream.listeners

    eventually(has_gone)


def test_a_message_read_as_the_station_closes_is_kept(world, chat):
    chat.runner.close()
    chat.service.write(Writing("count the plums", OWNER))
    hang_up(chat.service.stream)
    world.sleep(3)
    assert world.task().description == "count the plums"


def test_a_message_to_an_account_that_was_replaced_is_not_obeyed(world, chat):
    world.home.set("signal_account", NUMBER)
    chat.runner.close()
    chat.service.write(Writing("count the plums", OWNER))
    hang_up(chat.service.stream)
    assert world.stored("batch", "task") == []


# Sending.


@pytest.mark.parametrize(
    ("answer", "outcome", "words", "wait"),
    [
        (failed(-4, result("IDENTITY_FAILURE")), "not_sent", f"SAFETY_NUMBER {OWNER.id}", 0),
        ([result("IDENTITY_FAILURE")], "not_sent", f"signal-cli -a {ACCOUNT} trust", 0),
        (RpcError(-4, "Untrusted"), "not_sent", "trust -v", 0),
        (failed(-1, result("NETWORK_FAILURE")), "not_sent", "check the network", 0),
        (failed(-1, result("INVALID_PRE_KEY_FAILURE")), "not_sent", "no usable key", 0),
        (failed(-1, result("UNREGISTERED_FAILURE")), "refused", "no longer on Signal", 0),
        (failed(-5, result("RATE_LIMIT_FAILURE", retryAfterSeconds=9)), "not_sent", "limiting", 9),
        (failed(-5, result("RATE_LIMIT_FAILURE", token="t1")), "not_sent", "--challenge t1", 60),
        (RpcError(-6, "Captcha"), "not_sent", "submitRateLimitChallenge", 60),
        (RpcError(-1, "User is not a member in group"), "refused", "not a member", 0),
        (RpcError(-1, "Invalid style: X"), "bad_format", "Invalid style", 0),
        (RpcError(-3, "Connection reset"), "unknown", "Connection reset", 0),
        (RpcError(-32603, None), "unknown", "no reason given", 0),
        ([result("NEW_KIND_OF_FAILURE")], "unknown", "NEW_KIND_OF_FAILURE", 0),
    ],
)
def test_each_failure_has_its_outcome_and_its_fix(daemon, client, answer, outcome, words, wait):
    daemon.answers.append(answer)
    failure = failure_of(client.send, OWNERS_CHAT, HELLO)
    assert (failure.outcome, failure.retry_after) == (outcome, wait)
    assert words in str(failure)


def test_a_message_that_reached_part_of_a_group_counts_as_sent(daemon, client):
    daemon.answers.append([result("NETWORK_FAILURE"), result("SUCCESS")])
    assert client.send(Place(bot="signal", chat=daemon.group, is_group=True), HELLO).isdigit()


def test_a_files_name_cannot_break_out_of_its_data_uri(daemon, client):
    client.upload(OWNERS_CHAT, "a;b=c,d+\N{PEAR}.png", b"plum")
    assert daemon.messages[-1].file == ("a;b=c,d+\N{PEAR}.png", b"plum")
    assert daemon.requests[-1].payload["params"]["attachments"][0].startswith("data:image/png;")


@pytest.mark.parametrize(("size", "why"), [(0, "empty"), (15 << 20, "limit of 14 MB")])
def test_a_file_that_the_daemon_cannot_take_is_refused(daemon, client, size, why):
    failure = failure_of(client.upload, OWNERS_CHAT, "core.bin", bytes(size))
    assert (failure.outcome, why in str(failure), daemon.requests) == ("refused", True, [])


@pytest.mark.parametrize("excess", [1, 1 << 20])
def test_a_file_larger_than_it_claimed_is_refused(daemon, client, excess):
    source = daemon.file_for(bytes(LARGEST_FILE + excess))["id"]
    failure = failure_of(client.download, Attachment(name="small.txt", size=4, source=source))
    assert (failure.outcome, str(failure)) == ("refused", "it is over the limit of 20 MB")


# Edits.


def busy_task(world, chat, steps):
    """The progress message of a task that has done that many things, and the task's claim."""
    chat.say("count the plums")
    progress, claim = chat.wait_for("Task 1"), world.claim("1")
    for step in range(steps):
        world.report(claim, "Reading", f"{step}.py")
        world.sleep(120)
    return progress, claim


def test_the_last_of_ten_edits_is_kept_for_the_ending(world, chat):
    progress, claim = busy_task(world, chat, 3 * MOST_EDITS)
    assert int(re.search(r"(\d+)\.py", progress.text)[1]) > MOST_EDITS  # They were spaced out.
    assert progress.text.endswith('Reply "status" for the latest.')
    world.finish(claim)
    world.sleep(10)
    assert (progress.edits, "done after" in progress.text) == (MOST_EDITS, True)


def test_a_reply_to_any_revision_finds_its_task(world, chat):
    progress, _ = busy_task(world, chat, 3)
    revisions = list(chat.service.revisions[progress.id])
    for timestamp in revisions:
        chat.say("!new count the pears")
        world.sleep(5)
        quote = {"id": timestamp, "authorUuid": BOT["uuid"], "authorNumber": ACCOUNT}
        push(chat, "only ripe ones", message={"quote": quote})
        world.sleep(5)
    assert len(world.task(1).followups) == len(revisions) > 3


def test_a_number_sent_to_a_settled_request_changes_nothing(world, chat):
    code = world.waiting_task()
    request = chat.wait_for("wants to run")
    as_first_shown = replace(request)
    chat.tap(request, "Deny")
    world.sleep(5)
    chat.tap(as_first_shown, "Allow")
    world.sleep(5)
    assert (world.approval(code).state, request.buttons) == ("denied", {})


# Rendering.

NAMES = {"plain": None, "bold": "BOLD", "italic": "ITALIC", "strike": "STRIKETHROUGH"}
NAMES |= dict.fromkeys(("code", "block", "literal"), "MONOSPACE")
ATOMS = [*"ab *_`@\n", "\N{PEAR}", "\u00e9", "\u6885", "e\u0301", MENTION_MARK, "\n\n"]


def styles_by_letter(spans):
    return [(each, NAMES[span.style]) for span in spans for each in span.text if each.strip()]


def styles_on_the_phone(given):
    styles = [None] * len(text := given["message"])
    for style, before, inside, _ in signal_screen.styled(text, given.get("textStyle", [])):
        styles[len(before) : len(before) + len(inside)] = [style] * len(inside)
    return [(each, style) for each, style in zip(text, styles, strict=True) if each.strip()]


@pytest.mark.parametrize("seed", range(12))
def test_split_text_keeps_every_letter_and_its_style(world, daemon, client, seed):
    rng = random.Random(seed)
    count, lengths = [(1500, [1, 2]), (80, [1, 9, 90]), (6, [5, 900, 3000])][seed % 3]
    spans = merged(
        Span("".join(rng.choices(ATOMS, k=rng.choice(lengths))), rng.choice(list(NAMES)))
        for _ in range(count)
    )
    for part in split(spans, client.fits):
        client.send(OWNERS_CHAT, Part("key", part))
        assert (daemon.messages[-1].text, daemon.messages[-1].pings) == (text_of(part), [])
        world.sleep(1)
    shown = (styles_on_the_phone(sent.payload["params"]) for sent in daemon.requests)
    assert [letter for part in shown for letter in part] == styles_by_letter(spans)


@pytest.mark.parametrize(("letter", "most"), [("a", 2000), ("\u6885", 666), ("\N{PEAR}", 500)])
def test_the_limit_is_in_bytes(client, letter, most):
    assert client.fits([Span(letter * most)])
    assert not client.fits([Span(letter * (most + 1))])
