"""A relay call on a host where a socket's frames may overtake each other."""

import json

import pytest

from ringback_handlers import routes
from ringback_handlers.events import Frame
from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.calls.call import Call
from ringback_runtime.phone import phrases

WORK = Use("dispatch_task", {"description": "prune the trees"})


@pytest.fixture
def world(relay):
    relay.keeps_order = False
    return relay


def arrives(world, call, at, **frame):
    routes.handle_frame(Frame(call.socket.name, json.dumps(frame), at), world.context, world)


def test_the_stream_opens_only_after_the_pin(world):
    call = world.phone.dial()
    call.hear("Key your PIN")
    call.press("111111#")
    call.hear(phrases.PIN_WRONG)
    assert (call.verb.tag, world.sockets) == ("Gather", {})
    call.press(f"{PIN}#")
    assert call.socket
    assert call.hear(phrases.INVITATION) == f"{phrases.PIN_ACCEPTED} {phrases.INVITATION}"


@pytest.mark.parametrize("key", ["*", "9"])
def test_a_key_on_the_stream_only_returns_to_the_keypad(world, key):
    call = world.call_with_pin()
    call.press(key)
    assert phrases.RECONNECTED not in call.hear("Press 1 for status")
    assert (call.socket, call.is_over) == (None, False)
    call.press("1")
    call.hear("no tasks")


def test_a_request_is_answered_off_the_stream_which_then_opens_again(world):
    call = world.call_with_pin()
    for _ in range(6):  # More often than a stream may drop.
        code = world.waiting_task()
        call.hear("git push origin main. Press 1")
        assert call.socket is None
        call.press("1")
        call.hear(phrases.APPROVED)
        assert (world.approval(code).state, bool(call.socket)) == ("allowed", True)


def test_a_key_that_arrives_late_from_the_stream_is_no_verdict(world):
    call = world.call_with_pin()
    socket, code = call.socket, world.waiting_task()
    call.hear("Press 1 to approve")
    socket.send(json.dumps({"type": "dtmf", "digit": "1"}))
    world.sleep(5)
    assert world.approval(code).state == "pending"


def test_an_interruption_that_was_overtaken_does_not_stop_the_turn_after_it(world):
    call, world.held_turns = world.call_with_pin(), []
    world.model.voice("prune", WORK, "Done.")
    arrives(world, call, 2, type="prompt", voicePrompt="prune", last=True)
    arrives(world, call, 1, type="interrupt")
    world.take_turn(*world.held_turns)
    assert world.task().description == "prune the trees"


def test_a_later_interruption_stops_it(world):
    call, world.held_turns = world.call_with_pin(), []
    world.model.voice("prune", WORK, "Done.")
    arrives(world, call, 1, type="prompt", voicePrompt="prune", last=True)
    arrives(world, call, 2, type="interrupt")
    world.take_turn(*world.held_turns)
    assert world.task() is None


@pytest.mark.parametrize(("seconds_late", "is_heard"), [(1, True), (10, False)])
def test_last_words_may_arrive_just_after_the_hang_up(world, seconds_late, is_heard):
    call = world.call_with_pin()
    socket = call.socket
    world.model.voice("prune", WORK, "Done.")
    call.hang_up()
    world.sleep(seconds_late)
    socket.send(json.dumps({"type": "prompt", "voicePrompt": "prune", "last": True}))
    world.sleep(10)
    assert (bool(world.task()), world.record_of(call).state) == (is_heard, "ended")


def test_a_stream_that_never_opens_leaves_the_call_on_webhooks(world, monkeypatch):
    monkeypatch.setattr("tests.support.world._Socket.send", lambda *_: None)
    call = world.phone.dial()
    call.press(f"{PIN}#")
    call.drop_socket()
    call.hear(phrases.PIN_ACCEPTED)
    world.model.voice("prune", WORK, "Done.")
    call.say("prune")
    call.hear("Starting task 1")
    assert call.socket is None


@pytest.mark.parametrize("is_sent", [True, False])
def test_a_result_counts_as_heard_only_if_its_speech_left(world, monkeypatch, is_sent):
    def die(*_):
        raise SystemExit

    call = world.call_with_pin()
    call.wait(5)
    world.finished_task()
    if not is_sent:  # The socket stays open, as the gateway holds it.
        monkeypatch.setattr(world, "send", die)
        with pytest.raises(SystemExit):
            call.socket.send(None)
        monkeypatch.undo()
    call.wait(10)
    assert ("Task 1 in orchard is done" in call.everything_said) == is_sent
    assert (world.result_owed() is None) == is_sent


def test_speech_that_left_late_has_to_play_from_then(world, monkeypatch):
    def stall(*frame):
        monkeypatch.undo()
        world.now += 15
        world.send(*frame)

    call = world.call_with_pin()
    call.wait(5)
    world.finished_task()
    monkeypatch.setattr(world, "send", stall)
    call.socket.send(None)
    call.socket.send(None)
    assert world.result_owed()
    call.wait(10)
    assert world.result_owed() is None


def test_a_key_on_the_stream_is_no_part_of_an_entry(world):
    call = world.call_with_pin()
    call.send(type="dtmf", digit="9")
    assert world.record_of(call).keypad.entry is None
    assert not world.context.read().require(Call, call.sid).playback.marks  # It would bar keys.
