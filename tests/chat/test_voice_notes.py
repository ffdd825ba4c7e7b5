"""Voice notes, with the real Whisper, Piper and decoders.

Each note costs a process and a model's loading. So what is done with the words, once heard, is
tested with `Dictated` notes, which hold them as text.
"""

import json
import re
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.speech.note_files import decode
from ringback_local.speech.note_sandbox import note_sandbox, wrapper_for
from ringback_local.speech.sound import RATE, silence
from ringback_runtime import lockdown
from ringback_runtime.channels.voice import BadNote
from ringback_runtime.chat.inbound import ONLY_DIGITS
from ringback_runtime.policy.request import Level, Request
from ringback_runtime.settings.schema import Project
from ringback_runtime.text.digits import find_runs
from tests.support.providers import TRANSPORTS, PolledTelegram
from tests.support.speech_models import MULTILINGUAL_WHISPER, SETTINGS, WHISPER
from tests.support.telegram_api import TelegramApi
from tests.support.voice_notes import AAC, M4A, OGG, WEBM, in_spanish, note, recorded
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.sandbox, pytest.mark.usefixtures("speech_downloads")]

WORK = "Please count the apples in the garden."
STORY = (
    "The weather was warm, and we walked along the river until it was time for dinner."
    " After that we went to the market to buy some bread and a little cheese."
    " My brother wanted to see the old castle at the top of the hill."
    " It was closed, so we sat on the grass and watched the boats go by."
    " In the evening it began to rain, and we took the train back to the city."
    " Everyone was tired, and the children fell asleep before we arrived."
)
FORMS = {"telegram": OGG, "discord": OGG, "slack": M4A, "signal": AAC}
ONE_OF_EACH = {each.provider: each for each in TRANSPORTS.values()}


class Dictated:
    def __init__(self):
        self.hints = []
        self.meanwhile = lambda: None

    def require_hearing(self):
        pass

    def transcribe(self, audio, _seconds, hints):
        self.hints = hints
        self.meanwhile()
        return audio.decode()

    def speak(self, text):
        self.meanwhile()
        return text.encode()


@pytest.fixture
def world(make_world):
    return make_world(**SETTINGS)


@pytest.fixture
def dictate(world, chat):
    world.speech = Dictated()

    def dictate(words, caption="", **details):
        chat.say(caption, voice=words.encode(), **details)
        world.sleep(5)

    return dictate


@pytest.fixture(params=ONE_OF_EACH)
def each_chat(request, world, stand_in):
    return world.add_chat(stand_in(ONE_OF_EACH[request.param]())).pair()


def plainly(text):
    return " ".join(re.findall(r"\w+", text.lower()))


def downloads(chat):
    return [each for each in chat.service.requests if each.path == "getFile"]


def catch_up(world):
    world.tends_voice = True
    world.installation.wakeups.wake("voice")
    world.sleep(10)


def add_project(world, name="meadow"):
    world.home.set_project(name, Project(path=world.home.path.with_name(name)))


# With real sound.


def test_a_note_is_shown_back_and_starts_a_task(world, each_chat):
    chat = each_chat
    sent = chat.say("", voice=note(WORK, form=FORMS[chat.service.provider]))
    shown = chat.wait_for("I heard: ").text.removeprefix("I heard: ")
    chat.wait_for("Task 1")
    assert "count the apples" in plainly(shown)
    assert (world.task().description, sent in chat.service.receipts) == (shown, True)
    assert (world.context.files.stored(), world.stored("backlog")) == ([], [])


def test_a_note_is_heard_in_the_owners_language_and_a_pin_in_it_is_left_out(make_world, pair):
    chat = pair(world := make_world(language="es", whisper_model=MULTILINGUAL_WHISPER.folder))
    chat.say("", voice=recorded(in_spanish(*(f"digits/{each}" for each in PIN)), RATE))
    chat.wait_for(re.escape(ONLY_DIGITS))
    chat.say("", voice=recorded(in_spanish("vm-undelete"), RATE))
    chat.wait_for("Task 1")
    assert "para recuperar el mensaje" in world.task().description


def test_a_model_for_english_alone_is_not_used_for_another_language(world, chat):
    world.home.set("language", "es")
    chat.say("", voice=recorded(in_spanish("vm-undelete"), RATE))
    chat.wait_for("hears only English, and not Spanish")


@pytest.mark.parametrize(
    ("language", "said"), [("de", "Null vier sieben, sieben zwo neun."), ("zh", "零四七七二九。")]
)
def test_a_pin_in_the_words_of_the_owners_language_is_left_out(
    world, chat, dictate, language, said
):
    world.home.set("language", language)
    dictate(said)
    chat.wait_for(re.escape(ONLY_DIGITS))
    assert world.stored("task") == []


def test_a_long_note_is_heard_whole(world, chat):
    chat.say("", voice=note(WORK, 20, STORY, 1, f"My number is {', '.join(PIN)}. Then go home."))
    chat.wait_for("Task 1")
    heard = plainly(world.task().description)
    assert re.fullmatch(r".*apples.*river.*market.*castle.*grass.*train.*number is .*home", heard)
    assert len(find_runs(world.task().description)[-1].digits) > 3  # One may be misheard.


def test_a_projects_odd_name_is_expected(world, chat):
    add_project(world, "Kwillow")
    chat.say("", voice=note("In Kwillow, count the apples."))
    chat.wait_for("Task 1")
    assert world.task().project == "Kwillow"


def test_silence_hiss_and_hum_become_no_words(world, chat):
    hiss = np.random.default_rng(1).normal(0, 0.1, 3 * RATE)
    hum = 0.3 * np.sin(np.arange(3 * RATE) * 2 * np.pi * 120 / RATE)
    chat.say("", voice=recorded(np.concatenate([silence(3), hiss, hum]), RATE))
    chat.wait_for("I heard no words in it")
    world.sleep(10)
    assert world.task() is None


def test_a_damaged_note_is_said_to_be(world, chat):
    chat.say("", voice=b"OggS" + bytes(range(256)) * 20)
    chat.wait_for("left out that voice note, because it is damaged")
    world.sleep(10)
    assert world.task() is None


@pytest.mark.parametrize("form", [OGG, M4A, WEBM, AAC])
def test_a_note_that_is_cut_short_is_not_half_obeyed(form):
    whole = recorded(np.random.default_rng(1).normal(0, 0.1, 10 * RATE), RATE, form)
    assert round(len(decode(whole, 10)) / RATE) == 10
    with pytest.raises(BadNote, match="damaged"):
        decode(whole[: len(whole) // 2], 10)


def test_a_note_with_a_hole_in_it_is_damaged():
    whole = recorded(np.random.default_rng(1).normal(0, 0.1, 10 * RATE), RATE)
    third = len(whole) // 3
    with pytest.raises(BadNote, match="damaged"):
        decode(whole[:third] + bytes(third) + whole[2 * third :], None)


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    (tmp_path / "private.ogg").write_bytes(recorded(silence(1), RATE))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadNote, match="damaged"):
        decode(b"ffconcat version 1.0\nfile private.ogg\n", None)


PRYING = """
import socket, sys, av
port, *paths = sys.argv[1:]
for path in paths:
    try:
        av.open(path)
        print("read", path)
    except FileNotFoundError:
        pass
for path in ("/left", "/tmp/left", "/dev/shm/left"):
    try:
        open(path, "x")
        print("wrote", path)
    except OSError:
        pass
print("refused" if socket.socket().connect_ex(("127.0.0.1", int(port))) else "connected")
"""


@pytest.fixture
def planted(world):
    installation = world.installation
    folders = (installation.owners_home, world.home.path, installation.data_dir)
    files = [folder / "private.ogg" for folder in (*folders, *installation.tasks_folders)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(recorded(silence(1), RATE))
    return files


def test_a_decoder_gone_wrong_reaches_no_file_or_port(world, planted, tmp_path):
    sandbox = note_sandbox(world.installation, WHISPER.folder, tmp_path / "sandbox/root")
    with socket.create_server(("127.0.0.1", 0)) as server:
        words = [sys.executable, "-c", PRYING, str(server.getsockname()[1]), *planted]
        wrapped = [*wrapper_for(world.installation, sandbox), *words]
        assert subprocess.check_output(wrapped, text=True, env={}) == "refused\n"


def test_a_note_is_decoded_in_that_sandbox(world, planted):
    def decoders_root():
        found = (each for each in psutil.Process().children(recursive=True) if is_decoder(each))
        return next((Path(f"/proc/{each.pid}/root") for each in found), None)

    with ThreadPoolExecutor() as pool:
        heard = pool.submit(world.speech.transcribe, note(WORK), None, [])
        root = eventually(decoders_root)
        seen = [each for each in (*planted, WHISPER.folder) if Path(f"{root}{each}").exists()]
    assert seen == [WHISPER.folder]
    assert "count the apples" in plainly(heard.result())


def is_decoder(process):
    try:
        return process.cmdline()[1:] == ["-P", "-m", "ringback_local.speech.note_child"]
    except psutil.NoSuchProcess:  # It was some other child, which has just ended.
        return False


def test_a_note_that_needs_too_much_memory_is_stopped_and_the_next_is_heard(world, chat):
    """Its tables claim 80 million samples, which FFmpeg would take 3 GB to index."""
    greedy, samples = bytearray(recorded(silence(1), RATE, M4A)), 80_000_000
    struct.pack_into(">II", greedy, greedy.index(b"stsz") + 8, 1, samples)
    struct.pack_into(">I", greedy, greedy.index(b"stts") + 12, samples)
    struct.pack_into(">I", greedy, greedy.index(b"stsc") + 16, samples)
    chat.say("", voice=bytes(greedy))
    chat.wait_for(r"left out that voice note, because it needed more than the 1\.\d GB of memory")
    chat.say("", voice=note(WORK))
    chat.wait_for("Task 1")


def test_without_a_sandbox_a_note_is_not_even_fetched(world, chat, tmp_path):
    world.installation.environment["PATH"] = str(tmp_path / "nothing")
    chat.say("", voice=note(WORK))
    chat.wait_for("only in a sandbox, and have none; install bubblewrap")
    assert downloads(chat) == []


def test_a_note_said_to_be_over_ten_minutes_is_not_even_fetched(chat):
    chat.say("", voice=b"OggS", voice_seconds=601)
    chat.wait_for("over 10 minutes long; send it in parts")
    assert downloads(chat) == []


def test_a_note_that_hides_its_length_is_counted(chat):
    chat.say("", voice=recorded(silence(61), RATE, AAC) * 10)
    chat.wait_for("over 10 minutes long")


def test_without_the_model_the_fix_is_named_and_the_caption_goes_on(make_world, pair):
    chat = pair(world := make_world())
    chat.say("stop", voice=b"OggS")
    chat.wait_for("base.en is not downloaded; run: ringback speech.install$")
    chat.wait_for("Task 1")
    assert (world.task().description, downloads(chat)) == ("stop", [])
    assert not (world.installation.data_dir / "speech").exists()


def test_an_audio_file_stays_a_file(world, each_chat):
    each_chat.say("trim this", files={"song.ogg": b"OggS"})
    each_chat.wait_for("Task 1")
    assert [world.context.files.get(key) for key in world.task().files] == [b"OggS"]


# What is done with the words.


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("Stop.", "cancelled|stopped"),
        ("Stop task one.", "cancelled|stopped"),
        ("Status?", "Task 1 in orchard is running"),
        ("Task one. Two more things.", "passed that to task 1"),
        ("Stop the server.", "passed that to task 1"),
        ("/set log_level debug", "passed that to task 1"),
        ("Lock down.", "Ringback is locked down"),
    ],
)
def test_words_do_what_they_would_if_typed(world, chat, dictate, words, answer):
    world.task_from(chat)
    world.sleep(10)
    before = len(chat.messages)
    dictate(words)
    said = [each for each in chat.texts[before:] if not each.startswith("I heard")]
    assert re.search(answer, " ".join(said))


@pytest.mark.parametrize("words", ["Meadow.", "Two."])
def test_a_project_can_be_picked_aloud(world, chat, dictate, words):
    add_project(world)
    dictate("Count the plums.")
    chat.wait_for("Which project is that for: orchard, meadow")
    dictate(words)
    assert (world.task().project, world.task().description) == ("meadow", "Count the plums.")


@pytest.mark.parametrize(
    ("words", "is_reply"),
    [("Yes.", True), ("No.", True), ("yes {}", False), ("Confirm {}.", False), ("Okay.", False)],
)
def test_a_note_is_never_a_verdict(world, chat, dictate, words, is_reply):
    code = world.ask(world.task_from(chat))
    request = chat.wait_for("wants to run")
    dictate(words.format(code), reply_to=request if is_reply else None)
    chat.wait_for(f"cannot answer a request, so it is still waiting.*yes {code}")
    assert (world.approval(code).state, world.task().followups) == ("pending", [])


def test_a_request_that_merely_begins_like_a_verdict_is_passed_on(world, chat, dictate):
    code = world.ask(world.task_from(chat))
    dictate("Confirm that the login page works in Safari.")
    assert (world.approval(code).state, len(world.task().followups)) == ("pending", 1)


@pytest.mark.parametrize("words", ["Use 0 4 7 7, uh, 2 9 there.", "Refund order 20261231."])
def test_a_number_among_words_arrives_whole(world, chat, dictate, words):
    dictate(words)
    assert world.task().description == words


def test_a_refused_burst_of_notes_swallows_nothing_later(world, chat, dictate):
    world.tends_voice = False
    for _ in range(12):
        chat.say("", voice=b"Count the plums.")
    chat.wait_for("too much at once")
    world.sleep(40)
    chat.say("fix the parser")
    catch_up(world)
    assert world.task().description == "fix the parser"


@pytest.mark.parametrize(("words", "said"), [("Two.", "still waiting"), ("Pear.", "the answer?")])
def test_a_note_answers_no_question(world, chat, dictate, words, said):
    question = Request(kind="question", subject="Which tree?", options=("Plum", "Pear"))
    code = world.ask(world.task_from(chat), question, Level.ASK)
    dictate(words, reply_to=chat.wait_for("has a question"))
    message = chat.wait_for(said)
    assert world.approval(code).state == "pending"
    if message.buttons:
        chat.tap(message, "That is my answer")
        assert world.approval(code).choice == 1


def test_a_note_presses_no_button(world, chat, dictate):
    world.limited_task(world.task_from(chat))
    dictate("One.", reply_to=chat.wait_for("was interrupted"))
    chat.wait_for("tap or type your choice")


@pytest.mark.parametrize(
    "words", ["0 4 7 7 2 9.", "Oh four seven, um, seven two eight, pound.", "04:77 [unclear] 29"]
)
def test_a_note_of_only_digits_is_neither_kept_nor_passed_on(world, chat, dictate, words):
    before = len(chat.texts)
    dictate(words)
    assert chat.texts[before:] == [ONLY_DIGITS]
    assert world.task() is None
    assert words not in str(world.stored())


@pytest.mark.parametrize("provider", ["telegram", "discord", "slack"])
def test_a_forwarded_note_is_someone_elses_words(world, stand_in, provider):
    chat, world.speech = world.add_chat(stand_in(ONE_OF_EACH[provider]())).pair(), Dictated()
    chat.say("", voice=b"Lock down.", is_forwarded=True)
    chat.wait_for("forwarded voice note says")
    chat.wait_for("Task 1")
    task = world.task()
    assert ("forwarded", "Lock down.") in [(e.kind, e.text) for e in task.origin.enclosures]
    assert "Lock" not in task.description


def test_a_group_learns_no_projects_name(world, chat, dictate):
    add_project(world)
    chat.add_group(senders=[chat.stranger.id])
    dictate("Count the plums.", sender=chat.stranger, group=chat.group)
    assert (world.task().project, "meadow" in world.speech.hints) == ("orchard", False)


def test_a_note_keeps_its_place_and_takes_effect_once(world, chat, dictate):
    world.tends_voice = False
    chat.say("first")
    dictate("Second.")
    chat.redeliver()
    chat.say("third")
    chat.say("/new")
    dictate("Fourth.")
    chat.wait_for("I have your voice note to hear", 70)
    assert (world.task().description, world.task().followups) == ("first", [])
    catch_up(world)
    assert [each.text for each in world.task().followups] == ["Second.\nthird"]
    assert world.task(2).description == "Fourth."


def test_verdicts_and_stop_do_not_wait_for_a_note(world, chat, dictate):
    code = world.ask(world.task_from(chat))
    chat.wait_for("wants to run")
    world.tends_voice = False
    dictate("Carry on.")
    chat.say(f"yes {code}")
    assert world.approval(code).state == "allowed"
    chat.say("stop")
    chat.wait_for("I dropped what you had just sent")
    catch_up(world)
    assert (world.task().state, downloads(chat)) == ("cancelled", [])


def test_a_backlog_is_bounded(world, chat, dictate):
    world.tends_voice = False
    for _ in range(11):
        chat.say("", voice=b"More.")
    chat.wait_for("too much at once")
    assert world.stored("backlog") == []


def test_a_strangers_note_is_not_fetched(world, chat, dictate):
    dictate("Count the plums.", sender=chat.stranger)
    assert (downloads(chat), world.task()) == ([], None)


def revoke(_world, chat):
    chat.edit_access(paired={})


def lock_down(world, _chat):
    world.context.transact(lambda tx: lockdown.lock_down(tx, "test"))


@pytest.mark.parametrize("shut_out", [revoke, lock_down])
def test_the_gate_is_asked_again_before_fetching(world, chat, dictate, shut_out):
    world.tends_voice = False
    dictate("Count the plums.")
    shut_out(world, chat)
    catch_up(world)
    assert (downloads(chat), world.stored("backlog")) == ([], [])


@pytest.mark.parametrize("shut_out", [revoke, lock_down])
def test_the_gate_is_asked_again_after_hearing(world, chat, dictate, shut_out):
    world.speech.meanwhile = lambda: shut_out(world, chat)
    dictate("Project orchard.")
    assert world.stored("backlog", "batch", "focus") == []


# Spoken replies.


def test_a_result_is_followed_by_its_gist_aloud(world, each_chat):
    chat, world.speech = each_chat, Dictated()
    world.home.set("spoken_replies", "true")
    world.finish(
        world.task_from(chat), f"The **plums** are ripe. {API_KEY}. " + "So are pears. " * 99
    )
    written = chat.wait_for("plums are ripe")
    spoken = chat.wait_for("^$")
    assert chat.messages.index(written) < chat.messages.index(spoken)
    words = spoken.file[1].decode()
    assert re.fullmatch(r"Task 1 in orchard is done. The plums .{99,999} in the message.", words)
    assert API_KEY not in words


def test_replies_are_not_spoken_unless_asked_for(world, chat, dictate):
    world.finish(world.task_from(chat))
    world.sleep(30)
    assert [each for each in chat.messages if each.file] == []


@pytest.mark.parametrize("shut_out", [revoke, lock_down])
def test_a_spoken_reply_passes_the_gate(world, chat, dictate, shut_out):
    world.home.set("spoken_replies", "true")
    world.speech.meanwhile = lambda: shut_out(world, chat)
    world.finish(world.task_from(chat))
    chat.wait_for("plums are ripe")
    world.sleep(30)
    assert [each for each in chat.messages if each.file] == []


def test_a_result_that_cannot_be_spoken_is_still_read(make_world, pair):
    chat = pair(world := make_world(spoken_replies=True))
    world.finish(world.task_from(chat))
    chat.wait_for("plums are ripe")
    chat.wait_for("could not say that aloud.*speech.install")


# On the real hosts.


def speech_process(live):
    children = psutil.Process(live.server.process.pid).children(recursive=True)
    return next(filter(is_decoder, children), None)


def test_a_note_outlives_the_server_and_is_answered_aloud(live, stand_in):
    chat = live.add_chat(stand_in(PolledTelegram()))
    settings = SETTINGS | {"chat_batch_seconds": 0.2, "spoken_replies": True}
    live.model.agent("apples", "There are twelve apples.")
    live.start(**settings)
    live.await_listener(chat)
    chat.pair().say("", voice=note(WORK))
    (child := eventually(lambda: speech_process(live))).suspend()
    assert not any("token" in name.lower() for name in child.environ())
    live.server.stop()
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    live.start(**settings)
    chat.wait_for("twelve apples")
    assert "count the apples" in json.dumps(live.model.agent_requests).lower()
    assert len(decode(chat.wait_for("^$").file[1], None)) > 2 * RATE
    assert sum(text.startswith("I heard") for text in chat.texts) == 1
    kept = (path for path in live.installation.data_dir.rglob("*") if path.is_file())
    assert not any(b"OpusHead" in path.read_bytes() for path in kept)


def test_on_aws_a_worker_hears_for_the_bots_that_it_holds(deployed, stand_in):
    held = deployed.add_chat(stand_in(PolledTelegram()))
    unheld = deployed.add_chat(stand_in(TelegramApi()), "work")
    deployed.start(**SETTINGS)
    deployed.await_listener(held)
    unheld.pair().say("", voice=note("Stop."))
    unheld.wait_for("speech needs a worker to hold this bot's connection")
    held.pair().say("", voice=note("Stop."))
    held.wait_for("Nothing is running here")
