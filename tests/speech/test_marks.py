"""The handlers' side of `media`, on the moved clock. The test stands where the host does."""

import json
from xml.etree.ElementTree import tostring

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.phone import phrases

pytestmark = pytest.mark.slow


class Host:
    """Says nothing has played until the test does."""

    def __init__(self, call):
        self.call, self.frames = call, []

    def listen(self, seconds=0):
        while text := self.call.socket.receive(seconds):
            self.frames.append(json.loads(text))
        return " ".join("".join(each.get("token", "") for each in self.frames).split())

    def play(self, until=None):
        self.listen()
        frames, self.frames = self.frames, []
        for frame in frames:
            if until and until in frame.get("token", ""):
                break
            if frame["type"] == "mark":
                self.call.send(type="played", name=frame["name"])

    def press(self, keys):
        for key in keys:
            self.call.send(type="dtmf", digit=key)


@pytest.fixture
def media(make_world):
    return make_world(voice_mode="media", silence_seconds=8)


def with_pin(world):
    host = Host(world.phone.dial())
    host.press(f"{PIN}#")
    return host


def test_the_twiml_opens_a_media_stream(media):
    [stream] = media.phone.dial().verb
    assert (stream.tag, stream.get("url")) == ("Stream", "wss://ringback.example.test/twilio/media")
    assert [each.get("name") for each in stream] == ["call", "token"]


def test_time_alone_never_counts_a_result_as_heard(media):
    media.finished_task()
    host = with_pin(media)
    assert "plums are ripe" in host.listen(20)
    host.call.send(type="played", name="made-up")
    assert media.result_owed()
    host.play()
    assert not media.result_owed()


def test_a_mark_from_before_an_interruption_counts_for_nothing(media):
    media.finished_task()
    host = with_pin(media)
    host.listen()
    host.call.send(type="interrupt")
    host.listen()
    assert host.frames[-1] == {"type": "clear"}
    host.play()
    assert media.result_owed()


def test_a_key_approves_only_once_the_request_has_played(media):
    code = media.waiting_task()
    host = with_pin(media)
    host.listen(15)
    host.frames.clear()
    host.press("1")
    assert phrases.HEAR_IT_FIRST in host.listen(3)
    assert media.approval(code).state == "pending"
    host.play(until="Press 1")
    host.press("1")
    assert phrases.APPROVED in host.listen(3)
    assert media.approval(code).state == "allowed"


def test_silence_is_timed_from_the_end_of_the_speech(media):
    host = with_pin(media)
    host.listen(5)
    host.play()
    assert host.listen(7.9) == ""
    assert host.listen(0.2) == phrases.STILL_THERE


@pytest.mark.parametrize("then", ["it plays", "no mark returns", "the caller cuts in"])
def test_a_goodbye_is_heard_out_but_not_waited_on_for_ever(media, then):
    media.model.voice("that's all", ["Bye for now.", Use("end_session")])
    host = with_pin(media)
    host.play()
    host.call.send(type="prompt", voicePrompt="that's all")
    assert host.listen(2) == "Bye for now."
    if then == "it plays":
        host.play()
    elif then == "the caller cuts in":
        host.call.send(type="interrupt")
    host.listen(0 if then == "it plays" else 4)
    assert ({"type": "end"} in host.frames) == (then != "the caller cuts in")


def test_last_words_that_are_transcribed_after_the_hang_up_still_start_the_work(media):
    media.model.voice("fix it", Use("dispatch_task", {"description": "fix it"}))
    call = with_pin(media).call
    call.post(call.verb.get("action"), CallStatus="completed")
    media.sleep(8)
    call.send(type="prompt", voicePrompt="fix it")
    call.socket.close()
    assert (media.task().description, media.record_of(call).state) == ("fix it", "ended")


def test_half_a_request_starts_nothing_and_the_owner_is_rung(media):
    call = with_pin(media).call
    call.send(type="prompt", voicePrompt="delete every branch except", isWhole=False)
    call.hang_up()
    assert "You said: delete every branch except" in media.answer_callback(60).hear("ask again")
    assert media.model.voice_requests == []


def test_a_mark_that_waited_between_two_keys_is_no_pause(media):
    code = media.waiting_task()
    host = with_pin(media)
    host.play()
    host.press("1")
    media.sleep(3)
    host.call.send(type="played", name="any")
    assert media.approval(code).state == "pending"


@pytest.mark.parametrize("why", ["speech is not ready", "the stream keeps dropping"])
def test_without_local_speech_twilio_is_never_asked_to_listen(media, why):
    media.has_speech = why != "speech is not ready"
    call = media.phone.dial()
    while call.socket:
        call.drop_socket()
    call.hear(phrases.CANNOT_HEAR)
    assert call.verb.get("input") == "dtmf"
    call.press(f"{PIN}#")
    call.hear("Press 1 for status")
    assert call.verb.get("input") == "dtmf"
    assert b"orchard" not in tostring(call.verb)
