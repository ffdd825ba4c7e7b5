"""Calls to the real `serve`, spoken in another voice, with each reply transcribed back."""

import json
import re
import threading

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from ringback_local.demo import sample_project
from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use, bash, texts_of
from ringback_local.demo.fakes.wire import SocketClosed
from ringback_local.server import media_socket
from ringback_local.speech.models import models_folder
from ringback_local.speech.sound import for_the_line
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.lines import calls_in_progress
from ringback_runtime.delivery.notices import Notice
from tests.support.aloud import clicks, contains, cough, hum, pitch, quiet, spoken, words
from tests.support.live import COMMIT_AND_PUSH
from tests.support.media_stream import WatchedStream
from tests.support.speech_models import CALLERS_VOICES, MULTILINGUAL_WHISPER, RINGBACKS_VOICE
from tests.support.voice_notes import in_spanish
from tests.support.waiting import eventually

MEDIA_URL = "wss://ringback.example.test/twilio/media"
SPEECH = ("utterance", "history")
STORY = "The plums are ripe, the apples are green, and the pears are late. " * 6


def with_pin(live):
    call = live.phone.dial()
    call.press(f"{PIN}#")
    call.hear("What would you like done")
    return call


def record_of(live, call):
    return live.installation.context().read().require(Call, call.sid)


def last_words(live):
    return live.model.voice_requests[-1]["messages"][-1]["content"][-1]["text"]


def is_owed(live):
    return live.installation.context().read().get(Notice, live.task().result_notice) is not None


def test_the_whole_job_aloud(aloud, live):
    live.set_project(check=sample_project.CHECK)
    live.orchard.script_the_fix(live.model, cue="test")
    aloud()
    call = live.phone.dial()
    assert contains(call.hear("Key your PIN, then pound"), "Ringback here")
    call.press(f"{PIN}#")
    call.hear("What would you like done")
    call.stream.say(spoken(sample_project.REQUEST) + quiet(0.5))
    call.hang_up()  # Before the pause has ended the turn.
    eventually(lambda: live.model.agent_requests)
    asked = live.model.voice_requests[-1]["messages"]  # An earlier one may stop at the comma.
    said = [text for each in asked if each["role"] == "user" for text in texts_of(each)]
    assert any(contains(each, sample_project.REQUEST) for each in said)

    call = live.answer_callback()
    assert contains(call.hear("wait for me to confirm"), "git push origin main")
    call.say("Yes, I approve that.")
    call.hear("leave it waiting")
    assert live.pending().state == "pending"
    call.press("1")
    call.hear("Approved")
    assert contains(call.hear("One file changed"), "the fix is pushed")
    eventually(lambda: not is_owed(live))
    call.hang_up()
    assert live.orchard.passes_as_pushed()

    kept = [each for each in live.installation.data_dir.rglob("*") if each.is_file()]
    for sound in (spoken(sample_project.REQUEST), bytes(call.stream.played).strip(b"\xff")):
        assert [each for each in kept if sound[2000:2100] in each.read_bytes()] == []
    assert PIN not in live.everything_kept()


def test_the_pin_can_be_spoken_and_reaches_nothing(aloud, live):
    aloud(pin="482615")
    call = live.phone.dial()
    call.press("111111#")
    call.hear("That PIN is wrong")
    call.say("My PIN is four, eight, two, six, one, five.")
    call.hear("What would you like done")
    assert (record_of(live, call).trust, live.model.voice_requests) == (Trust.PIN, [])
    kept = [each.body for each in live.installation.store.everything() if each.kind in SPEECH]
    texts = " ".join(re.findall(r'"text":"([^"]*)"', " ".join(kept)))
    assert ("[digits]" in texts, re.findall(r"\d|eight|six|five", texts)) == (True, [])
    call.hang_up()


def test_talk_stops_the_speech_and_noise_does_not(aloud, live):
    live.model.voice("story", STORY)
    live.model.voice("test", "They all pass.")
    call = with_pin(aloud())
    call.say("Tell me a story.")
    eventually(lambda: "plums" in live.everything_kept())
    call.await_sound()
    clears = call.count("clear")
    call.stream.say(cough() + quiet(0.3) + hum(0.5) + clicks(0.5) + quiet(1))
    assert (call.count("clear"), len(live.model.voice_requests)) == (clears, 1)

    call.stream.say(spoken("Hold on, run the") + quiet(0.6) + spoken("tests first."))
    heard = call.hear("They all pass")
    assert call.count("clear") > clears
    assert words(heard).count("green") < 6
    assert contains(last_words(live), "hold on run the tests first")
    assert len(live.model.voice_requests[-1]["messages"][-1]["content"]) == 2
    assert "The caller cut in" in json.dumps(live.model.voice_requests[-1])
    call.hang_up()


def test_a_call_is_heard_in_the_owners_language_and_has_two_voices(aloud, live):
    """A second English voice stands in for the Spanish one."""
    shelf = models_folder(live.installation.context().settings)
    shelf.mkdir(parents=True)
    (shelf / RINGBACKS_VOICE.folder.name).symlink_to(RINGBACKS_VOICE.folder)
    live.model.voice("mensaje", "The message is safe and sound.")
    models = {"whisper_model": MULTILINGUAL_WHISPER.folder, "piper_voice": CALLERS_VOICES[0].folder}
    call = with_pin(aloud(language="es", **models))
    greeted_up_to = len(call.stream.played)
    call.stream.say(for_the_line(in_spanish("conf-kicked", "vm-deleted")))
    call.hear("safe and sound")
    assert "conferencia" in json.dumps(live.model.voice_requests[-1]["messages"])
    played = bytes(call.stream.played)
    assert pitch(played[:greeted_up_to]) > 1.4 * pitch(played[greeted_up_to:])
    call.hang_up()


def test_the_model_is_asked_during_the_pause_and_answers_once_it_is_over(aloud, live):
    live.model.voice("trees", [Use("dispatch_task", {"description": "fell the trees"})])
    live.model.voice("joke", "That was a good one.")
    call = with_pin(aloud(turn_pause_seconds=1.5))
    call.stream.events.clear()
    with call.stream.waiting_after(spoken("Cut down all the trees.") + quiet(0.5)):
        eventually(lambda: live.model.voice_requests)
        assert contains(last_words(live), "cut down all the trees")
        assert "all the trees" not in live.everything_kept()
        call.stream.say(spoken("That is only a joke.") + quiet(0.5))
        eventually(lambda: "joke" in last_words(live))
        asked = len(live.model.voice_requests)
        assert call.count("media") == 0
    call.hear("That was a good one")
    assert len(live.model.voice_requests) == asked
    assert "fell the trees" not in live.everything_kept()
    call.hang_up()


def test_a_result_that_is_cleared_stays_owed_although_its_marks_come_back(aloud, live):
    live.model.voice("", "All right then.")
    aloud(call_delay_seconds=3600)
    call = with_pin(live)
    call.stream.events.clear()
    live.run("Done.")
    # A mark straight after another is the handler's own, so the whole result is on the line.
    eventually(lambda: "mark mark" in " ".join(name for _, name in call.stream.events))
    call.stream.is_held = True
    call.say("Hold on a second please.")
    eventually(lambda: call.count("clear"))
    call.stream.is_held = False
    call.hear("All right then")
    assert is_owed(live)
    call.hang_up()


def test_speech_starts_before_the_model_has_finished_and_fills_a_wait(aloud, live):
    may_start, may_finish = threading.Event(), threading.Event()

    def once(event):
        return lambda _: event.wait(90) and None

    reply = [once(may_start), "The plums are ripe, and ", once(may_finish), "the pears are late."]
    live.model.voice("fruit", reply)
    live.model.voice("all", ["Thanks for calling.", Use("end_session")])
    call = with_pin(aloud())
    call.say("How is the fruit?")
    call.hear("One moment")
    may_start.set()
    call.hear("The plums are ripe")
    may_finish.set()
    call.hear("the pears are late")

    call.say("That is all for today.")
    call.hear("Thanks for calling. Goodbye.")
    call.wait(90)
    assert (call.is_over, call.everything_said) == (True, "")


def test_a_stalled_socket_ends_that_call_only(aloud, live):
    live.model.voice("test", "They all pass.")
    live.shorten(media_socket, "_STALLED_SECONDS", 5)
    stalled, other = with_pin(aloud()), with_pin(live)
    stalled.stream.stall()
    eventually(lambda: "it has stalled" in live.server.log.read_text())
    other.say("How are the tests?")
    other.hear("They all pass")
    eventually(lambda: list(calls_in_progress(live.installation.context().read())) == [other.sid])

    other.stream.stall()
    other.drop_socket()
    other.hear("we were cut off for a moment")
    other.hang_up()


def test_a_stall_after_the_first_digit_of_a_pin_is_no_verdict(aloud, live):
    live.shorten(media_socket, "_STALLED_SECONDS", 5)
    call = with_pin(aloud(call_delay_seconds=3600))
    live.run(bash(COMMIT_AND_PUSH))
    call.hear("wait for me to confirm")
    call.press("1")
    call.stream.stall()
    eventually(lambda: "it has stalled" in live.server.log.read_text())
    assert [each.state for each in live.approvals()] == ["pending"]


def test_a_socket_needs_a_signature_and_a_token_and_nonsense_ends_no_call(aloud, live):
    call = with_pin(aloud())
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://{live.server.wire.address}/twilio/media", proxy=None).__enter__()
    used = {each.get("name"): each.get("value") for each in call.verb[0]}
    for parameters in (used, used | {"token": "wrong"}, {}):
        intruder = WatchedStream(live.server.wire.connect(MEDIA_URL), call.sid, parameters, speed=1)
        eventually(lambda: not intruder.is_open)  # noqa: B023
        assert intruder.events == []
    with pytest.raises(SocketClosed):
        live.server.wire.connect(MEDIA_URL).receive(90)

    for nonsense in ("", "[]", '{"event": "future"}', '{"media": {"payload": "a"}}'):
        call.socket.send(nonsense)
    call.send(event="media", media={"payload": ""})
    call.send(event="dtmf", dtmf={"digit": "A"})
    call.send(type="prompt", voicePrompt="this is not how a stream speaks")
    call.press("*")
    call.hear("to hang up")
    assert live.model.voice_requests == []
    call.hang_up()


def test_without_its_models_serve_runs_and_a_call_takes_keys(live, tmp_path):
    live.start(voice_mode="media", whisper_model=tmp_path)
    call = live.phone.dial()
    call.hear("I can't hear speech")
    assert "has no model.bin" in live.server.log.read_text()
