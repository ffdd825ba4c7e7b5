"""A spoken request is carried out, or the owner hears that it was not."""

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.phone import phrases
from tests.support.scripted_model import Failure

WORK = Use("dispatch_task", {"description": "prune the trees"})
NO_SUCH_PROJECT = Use("dispatch_task", {"description": "prune", "project": "walrus"})
APOLOGY = "couldn't do the last thing that you asked. You said: prune."


def ask_and_hang_up(world, *replies):
    call = world.call_with_pin()
    world.model.voice("prune", *replies)
    world.held_turns = []
    call.say("prune")
    call.hang_up()
    [turn], world.held_turns = world.held_turns, None
    return turn


@pytest.mark.parametrize("afterwards", ["Anything else?", Failure(400)])
def test_work_asked_for_just_before_hanging_up_still_starts(relay, afterwards):
    turn = ask_and_hang_up(relay, WORK, afterwards)
    assert relay.next_ring(within=20) is None
    relay.take_turn(turn)
    assert (relay.task().rings_back, relay.stored("history")) == (True, [])
    assert relay.next_ring(within=900) is None


@pytest.mark.parametrize("reply", [Failure(400), NO_SUCH_PROJECT], ids=["down", "refused"])
def test_if_it_cannot_start_the_owner_is_rung(relay, reply):
    relay.take_turn(ask_and_hang_up(relay, reply))
    relay.answer_callback().hear(APOLOGY)


def test_if_the_turn_dies_the_owner_is_rung(relay):
    ask_and_hang_up(relay, WORK)
    relay.answer_callback(within=80).hear(APOLOGY)


@pytest.mark.parametrize("reply", ["Fine.", Failure(400), NO_SUCH_PROJECT])
def test_an_answer_that_was_heard_brings_no_call(world, reply):
    world.model.voice("prune", reply, "Which project?")
    call = world.call_with_pin()
    call.say("prune")
    call.hear("Fine|keypad|Which project")
    call.hang_up()
    assert world.next_ring(within=900) is None


def test_a_refusal_calls_off_a_goodbye_in_the_same_reply(world):
    world.model.voice("prune", [NO_SUCH_PROJECT, Use("end_session")], "Which project?")
    call = world.call_with_pin()
    call.say("prune")
    call.hear("Which project")
    call.wait(5)
    assert not call.is_over


@pytest.mark.parametrize("frame", [{"type": "interrupt"}, {"type": "dtmf", "digit": "#"}])
def test_a_turn_cut_off_by_a_cough_or_a_stray_key_is_taken_up_again(relay, frame):
    call = relay.call_with_pin()
    relay.model.voice("prune", ["On it. ", lambda _: call.send(**frame), WORK])
    relay.model.voice("cut off", WORK)
    call.say("prune")
    assert relay.task() is None
    call.hear("Starting task 1", seconds=8)


def test_a_request_still_stands_after_some_words_about_finding_the_pin(world):
    world.model.voice("prune", WORK, "")
    world.model.voice("PIN was accepted", WORK)
    call = world.phone.dial()
    call.say("prune")
    call.hear(phrases.NEEDS_PIN)
    call.say("sure, hang on")
    call.press(f"{PIN}#")
    call.hear("Starting task 1")


def test_work_is_not_started_with_a_number_missing(gather):
    call = gather.call_with_pin()
    answer, _ = gather.have_model_use(call, "dispatch_task", description="fix issue [digits]")
    assert ("ask for it again" in answer, gather.task()) == (True, None)
