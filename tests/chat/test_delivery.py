"""Nothing is lost or doubled, coming in or going out."""

import socket
import sqlite3
from contextlib import closing, contextmanager

import pytest

from ringback_handlers.background import LOOPS
from ringback_local.server.supervisor import recover
from ringback_runtime.access.origin import Place
from ringback_runtime.channels.chat import Button
from ringback_runtime.channels.telegram.client import TelegramClient
from ringback_runtime.chat.batches.batch import Batch
from ringback_runtime.chat.dedupe import Seen
from ringback_runtime.delivery.courier import send_posts
from ringback_runtime.delivery.post_layout import REPEAT_MARK
from ringback_runtime.delivery.post_outcomes import begin_sending
from ringback_runtime.delivery.posts import Post, post
from ringback_runtime.lockdown import lift_lockdown, lock_down
from ringback_runtime.store.interface import Unavailable
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.task import State
from tests.support.chat_service import Writing
from tests.support.providers import PolledTelegram
from tests.support.telegram_api import TelegramApi
from tests.support.waiting import eventually
from tests.support.world import stored

SLOW_DOWN = b'{"ok": false, "error_code": 429, "parameters": {"retry_after": 7}}'


class Faltering(TelegramApi):
    def __init__(self):
        super().__init__()
        self.failing = {}
        """For a method, the status that a proxy answers it with."""

    def answer(self, exchange):
        if status := self.failing.get(exchange.path.rpartition("/")[2]):
            exchange.reply(status, b"<html>Try later")
        else:
            super().answer(exchange)


@pytest.fixture
def unpaired(world, stand_in):
    return world.add_chat(stand_in(Faltering()))


@pytest.fixture
def claim(world, chat):
    chat.say("run the tests")
    world.sleep(5)
    running = world.claim("1")
    world.sleep(5)
    return running


def copies(chat, words):
    return sum(words in text for text in chat.texts)


def test_a_result_in_doubt_is_sent_again_and_marked(world, any_chat):
    claim = world.task_from(any_chat)
    world.sleep(10)
    any_chat.service.mishaps += ["dropped", "dropped"]
    world.finish(claim, "Tests pass")
    world.sleep(600)
    first, *repeats = [text for text in any_chat.texts if "Tests pass" in text]
    is_settled_by_nonce = any_chat.name == "discord"
    assert repeats == ([] if is_settled_by_nonce else [f"{REPEAT_MARK}\n{first}"] * 2)
    assert (world.result_owed(), world.stored("post")) == (None, [])


def test_a_long_result_goes_on_from_the_part_in_doubt(world, chat, claim):
    chat.service.mishaps += [None, "dropped"]
    before = len(chat.texts)
    world.finish(claim, "".join(f"{n:05}" for n in range(2400)))
    world.sleep(60)
    first, second, repeat, *rest = chat.texts[before:]
    assert repeat == f"{REPEAT_MARK}\n{second}"
    assert "".join([first, second, *rest]).endswith("".join(f"{n:05}" for n in range(2400)))


def test_a_file_in_doubt_is_sent_again_after_a_word_of_warning(world, chat, claim):
    chat.service.mishaps += [None, "dropped"]
    world.context.files.put("aa-plums.csv", b"3")
    outcome = runs.Outcome(State.DONE, "Here.", files=("aa-plums.csv",))
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
    world.sleep(60)
    first, warning, second = chat.messages[-3:]
    assert first.file == second.file == ("plums.csv", b"3")
    assert warning.text.startswith(f"{REPEAT_MARK} I am sending plums.csv again")
    assert world.context.files.get("aa-plums.csv") is None


def test_a_provider_that_shows_every_copy_and_confirms_none_gets_few(world, chat, claim):
    chat.service.mishaps += ["dropped"] * 100
    world.finish(claim, "Tests pass")
    world.sleep(3600)
    assert copies(chat, "Tests pass") == 5
    chat.say("help")
    world.sleep(7 * 24 * 3600)
    assert (copies(chat, "Tests pass"), copies(chat, "lockdown")) == (9, 3)
    assert copies(chat, 'Send "status 1"') == 9
    chat.service.mishaps.clear()
    chat.say("tasks")
    assert "result unconfirmed" in chat.texts[-1]


def test_a_result_is_retried_for_as_long_as_the_connection_is_refused(world, chat, claim):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        world.home.set("telegram_api_url", f"http://127.0.0.1:{closed.getsockname()[1]}")
        world.finish(claim, "Tests pass")
        world.sleep(3600)
    world.home.set("telegram_api_url", chat.service.url)
    world.sleep(70)
    assert (copies(chat, "Tests pass"), copies(chat, "could not confirm")) == (1, 0)


def test_an_outage_uses_up_no_repeats_and_all_arrives_soon_after_it(world, chat, claim):
    chat.service.failing |= {"sendMessage": 502, "getMe": 502}
    world.waiting_task()
    world.finish(claim, "Tests pass")
    world.sleep(2 * 3600)
    assert max(each.doubts for each in world.context.read().scan(Post, chat.name)) == 2
    chat.service.failing.clear()
    world.sleep(70)
    assert (copies(chat, "wants to run"), copies(chat, "Tests pass")) == (1, 1)


def test_a_result_that_was_set_aside_follows_the_next_message_that_arrives(world, chat, claim):
    chat.service.failing["sendMessage"] = 502
    world.finish(claim, "Tests pass")
    world.sleep(8 * 3600)
    chat.service.failing.clear()
    chat.say("help")
    chat.wait_for("Tests pass", 5)


def test_the_first_copy_of_a_repeat_is_no_way_round_a_lockdown(world, chat):
    chat.service.mishaps.append("dropped")
    place, button = Place(bot=chat.name, chat=chat.owner.id), Button(label="Go", says="/new go")
    world.context.transact(lambda tx: post(tx, place, "Shall I?", buttons=[button]))
    first = chat.wait_for("Shall I")
    world.context.transact(lambda tx: lock_down(tx, "the owner"))
    world.sleep(10)
    lift_lockdown(world.context, "the owner")
    world.sleep(10)
    chat.tap(first, "Go")
    chat.wait_for("before a lockdown")
    assert world.task() is None


def test_an_upload_that_keeps_failing_holds_up_no_request(world, chat, claim):
    chat.service.failing["sendDocument"] = 503
    world.context.files.put("aa-plums.csv", b"3")
    outcome = runs.Outcome(State.DONE, "Here.", files=("aa-plums.csv",))
    world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
    world.waiting_task()
    chat.wait_for("wants to run", 10)
    chat.service.failing.clear()
    world.sleep(70)
    assert chat.messages[-1].file == ("plums.csv", b"3")


def test_refused_styling_falls_back_to_plain_text_once(world, chat, claim):
    chat.service.mishaps.append("bad_format")
    world.finish(claim, "```\nTests pass\n```")
    assert chat.wait_for("Tests pass").blocks == []
    chat.service.mishaps += ["bad_format"] * 2
    chat.say("status")
    world.sleep(60)
    assert (copies(chat, "Tests pass"), copies(chat, "could not confirm")) == (1, 1)


def test_a_request_that_may_not_have_arrived_is_sent_again(world, chat, claim):
    chat.service.mishaps.append("dropped")
    code = world.ask(claim)
    world.sleep(10)
    first, second = chat.wait_for("wants to run"), chat.wait_for("wants to run")
    chat.tap(first, "Allow")
    world.sleep(10)
    assert (world.approval(code).state, first.buttons, second.buttons) == ("allowed", {}, {})
    chat.say(f"no {code}")
    assert world.approval(code).state == "allowed"


def test_a_request_that_a_chat_refused_still_reaches_the_owner(world, chat, claim):
    chat.service.mishaps.append("refused")
    code = world.ask(claim)
    chat.wait_for('Send "approvals"')
    chat.say(f"yes {code}")
    assert world.approval(code).state == "pending"  # They have not been shown it.
    chat.say("approvals")
    chat.tap(chat.wait_for("wants to run"), "Allow")
    assert world.approval(code).state == "allowed"


def test_a_send_that_a_crash_cut_short_is_repeated(world, chat, claim):
    world.finish(claim, "Tests pass")

    def die_sending(tx):
        [result] = [post for post in tx.scan(Post, "telegram") if post.notice]
        tx.put(result.model_copy(update={"state": "sending"}))

    world.context.transact(die_sending)
    recover(world.context)
    assert chat.wait_for("Tests pass").text.startswith(REPEAT_MARK)
    assert world.result_owed() is None


def queue(world, chat, texts=(), receipts=()):
    def add(tx):
        for text in texts:
            post(tx, place, text)
        for receipt in receipts:
            post(tx, place, receipt=f"tap:{receipt}")

    world.sleep(10)
    place = Place(bot=chat.name, chat=chat.owner.id)
    world.context.transact(add)


def test_a_backlog_is_not_read_again_for_each_post(world, chat, monkeypatch):
    def counting(kind, key):
        reads.append(kind)
        return get(kind, key)

    queue(world, chat, receipts=range(80))
    reads, get = [], world.context.store.get
    monkeypatch.setattr(world.context.store, "get", counting)
    send_posts(world.context, chat.name)
    assert (len(chat.service.receipts), reads.count("post")) == (80, 160)


def test_a_pause_that_the_provider_asks_for_holds_back_the_rest_of_the_round(world, chat):
    queue(world, chat, receipts=range(3))
    asked = []
    chat.service.answer = lambda exchange: asked.append(1) or exchange.reply(429, SLOW_DOWN)
    assert (send_posts(world.context, chat.name), len(asked)) == (world.now + 7, 1)


def test_a_post_that_another_courier_took_meanwhile_is_not_sent_twice(world, chat, monkeypatch):
    def take_the_message(*_):
        [message] = world.context.read().scan(Post, chat.name)
        world.context.transact(lambda tx: begin_sending(tx, message, is_last=True))

    queue(world, chat, texts=["Plums"], receipts=["1"])
    monkeypatch.setattr(TelegramClient, "acknowledge", take_the_message)
    send_posts(world.context, chat.name)
    assert copies(chat, "Plums") == 0


def test_a_new_token_starts_its_numbering_afresh(world, stand_in):
    service = stand_in(PolledTelegram())
    service.next_update_id = 12
    chat = world.add_chat(service).pair()
    service.next_update_id = 880_000
    chat.say("tasks")
    chat.runner.close()
    service.token, service.next_update_id = "700100:a-new-token", 12
    service.unconfirmed.clear()
    world.home.set("telegram_token", service.token)
    world.listen(chat)
    chat.say("bump the version in orchard")
    chat.wait_for("Task 1")


@pytest.mark.parametrize("killed_once", ["sent", "stored", "started"])
def test_an_update_makes_one_task_wherever_the_kill_falls(live, stand_in, killed_once):
    chat = live.add_chat(stand_in(PolledTelegram()))
    live.start()
    chat.pair()
    chat.service.write(Writing("bump the version in orchard", chat.owner))
    if kinds := {"stored": ("batch", "task"), "started": ("task",)}.get(killed_once):
        eventually(lambda: stored(live.installation, *kinds))
    live.server.process.kill()
    live.server.process.communicate()
    chat.redeliver()
    live.server.start()
    chat.say("tasks")
    chat.wait_for("no tasks yet|bump the version")
    eventually(lambda: not stored(live.installation, "batch"))
    task = live.task()
    assert (task.description, task.followups) == ("bump the version in orchard", [])
    assert len(stored(live.installation, "task")) == 1


@contextmanager
def failing_to_store(world, kind):
    with closing(sqlite3.connect(world.installation.store.path)) as db:
        db.execute(
            f"CREATE TRIGGER fault BEFORE INSERT ON items WHEN NEW.kind = '{kind}'"
            " BEGIN SELECT json('malformed'); END"
        )
        yield
        db.execute("DROP TRIGGER fault")


def test_an_events_id_is_kept_for_two_days_and_no_longer(world, chat):
    def kept():
        LOOPS[Topic.MEMORY](world.context)
        return len(list(world.context.read().scan(Seen, "all")))

    before = kept()
    for _ in range(120):  # More than one commit can delete.
        chat.say("tasks")
    world.sleep(47 * 3600)
    chat.say("tasks")
    assert kept() == before + 2 * 121  # The id of each event, and its wording.
    world.sleep(2 * 3600)
    assert kept() == 2


def test_a_message_that_the_store_failed_to_take_counts_when_delivered_again(world, chat):
    with failing_to_store(world, "batch"):
        chat.say("count the plums")
    assert "503" in chat.service.violations.pop()
    chat.redeliver()
    world.sleep(3)
    assert world.task().description == "count the plums"


def test_a_batch_outlasts_a_failing_store(world, chat):
    chat.say("count the plums", is_forwarded=True)
    with failing_to_store(world, "task"), pytest.raises(Unavailable):
        world.sleep(3)
    world.sleep(3)
    assert world.task().origin.enclosures[0].text == "count the plums"


def test_a_post_outlasts_a_failing_store(world, chat):
    with failing_to_store(world, "pace"), pytest.raises(Unavailable):
        chat.say("tasks")
    chat.wait_for("no tasks yet")


def test_a_slow_download_is_explained(world, chat):
    chat.service.failing["getFile"] = 503
    chat.say("what is this?", files={"core.bin": b"plum"})
    world.context.transact(
        lambda tx: tx.put(
            next(tx.scan(Batch, "fetching")).model_copy(update={"fetch_at": tx.now + 90})
        )
    )
    chat.wait_for("still fetching core.bin", 70)


@pytest.mark.parametrize("content", [{"location": {"latitude": 1, "longitude": 2}}, {"poll": {}}])
def test_what_cannot_be_read_is_not_met_with_silence(world, chat, content):
    chat.service.push(message=chat.service.message_for(Writing("", chat.owner)) | content)
    chat.wait_for("only text, photos and files")
