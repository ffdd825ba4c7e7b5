"""Agents' questions, and the reasons for rejections, on a call."""

from ringback_local.demo.environment import PIN
from ringback_runtime.approvals.approval import asked_in_turn
from ringback_runtime.approvals.questions import Reply
from ringback_runtime.phone import phrases
from ringback_runtime.policy.request import Request, as_a_set
from tests.support.world import PUSH

FRUIT = Request(kind="question", subject="Which?", options=("Plum", "Pear", "Fig"))
SEVERAL = FRUIT.model_copy(update={"takes_several": True})
WAIT = phrases.WAIT_FOR_CONFIRMATION


def with_pin(world, request, *following):
    call = world.call_with_pin()
    code = world.ask(world.running_task(), request, following=following)
    call.hear(WAIT)
    return code, call


def say_own_words(call, key, words):
    call.press(key)
    call.hear("Say it now")
    call.say(words)
    return call.hear(WAIT)


def test_a_set_takes_one_several_and_own_words_on_one_call(world):
    code, call = with_pin(world, *as_a_set([FRUIT, SEVERAL, FRUIT, FRUIT]))
    call.press("2")
    said = call.hear(f"You chose.*2 of 4.*{WAIT}")
    assert phrases.ANYTHING_ELSE not in said
    for key in "1232":
        call.press(key)
        said = call.hear(phrases.MORE_OR_DONE)
    assert "Pear" not in said
    call.press("9")
    call.hear(f"Plum.* and .*Fig.*3 of 4.*{WAIT}")
    assert "I heard: the old quince" in say_own_words(call, "8", "the old quince")
    call.press("1")
    call.hear(f"4 of 4.*{WAIT}")
    call.press("9")
    call.hear("none of them")
    replies = [each.reply for each in asked_in_turn(world.context.read(), code)]
    assert replies == [
        Reply(chosen=(1,)),
        Reply(chosen=(0, 2)),
        Reply(words="the old quince"),
        Reply(),
    ]


def test_options_that_are_numbers_are_told_apart_from_their_keys(world):
    world.waiting_task(Request(kind="question", subject="How many?", options=("3", "5", "1")))
    assert "Press 1 for 3. Press 2 for 5." in world.answer_callback().hear(WAIT)


def test_a_reason_is_read_back_and_can_be_said_again(world):
    code, call = with_pin(world, PUSH)
    say_own_words(call, "4", "use a ranch")
    assert world.approval(code).state == "pending"
    say_own_words(call, "2", "use a branch")
    call.press("1")
    call.hear(phrases.REJECTED_WITH_REASON)
    assert world.approval(code).state == "denied"
    assert world.approval(code).reason == "use a branch"


def test_the_send_key_approves_nothing_while_no_reason_has_been_said(world):
    code, call = with_pin(world, PUSH)
    for key in "41":
        call.press(key)
        call.hear("Say it now")
    assert world.approval(code).state == "pending"


def test_words_are_not_sent_until_they_have_been_heard(relay):
    code, call = with_pin(relay, FRUIT)
    call.press("8")
    call.hear("Say it now")
    call.say("the old quince by the gate, which has not borne any fruit for years")
    call.press("1")
    call.hear(phrases.HEAR_IT_FIRST)
    assert relay.approval(code).state == "pending"


def test_own_words_need_the_pin(world):
    code = world.waiting_task(FRUIT)
    call = world.answer_callback()
    call.hear(WAIT)
    call.press("8")
    call.hear(phrases.NEEDS_PIN)
    assert world.approval(code).state == "pending"


def test_the_pin_is_no_part_of_an_answer(world):
    _, call = with_pin(world, FRUIT)
    call.press("8")
    call.hear("Say it now")
    call.say(f"use {PIN} of them")
    call.hear(phrases.NUMBER_HIDDEN)
    assert PIN not in str(world.stored("call", "approval", "utterance"))
