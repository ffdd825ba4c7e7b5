"""Answering an agent's request by keypad."""

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.server.supervisor import recover
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals.approval import set_disabled
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.phone import phrases
from ringback_runtime.policy.request import Level, Request
from tests.support.world import PUSH

CHOICES = "leave it waiting"
QUESTION = Request(kind="question", subject="Which **fruit**?", options=("Plum", "Pear", "Fig"))


def command(text):
    return Request(kind="command", subject=text)


def read_out(world, request=PUSH, level=Level.ASK):
    code = world.waiting_task(request, level)
    call = world.answer_callback()
    return code, call, call.hear(CHOICES)


def verdict(world, code, *, allow=True, trust=Trust.PIN, request=PUSH):
    given = Verdict(code, request.fingerprint, allow, trust, by="test")
    return world.context.transact(lambda tx: give_verdict(tx, given))


@pytest.mark.parametrize(
    ("key", "reply", "state"),
    [("1", "Approved", "allowed"), ("2", "Rejected", "denied"), ("0", "keep waiting", "pending")],
)
def test_one_key_answers_and_the_ringing_stops(world, key, reply, state):
    code, call, said = read_out(world)
    assert "Task 1 in orchard wants to run this outside the sandbox: git push origin main." in said
    call.press(key)
    call.hear(reply)
    call.hang_up()
    assert world.approval(code).state == state
    assert world.next_ring(within=900) is None


def test_a_request_left_waiting_is_offered_on_the_next_call(world):
    _, call, _ = read_out(world)
    call.press("0")
    call.hear("keep waiting")
    call.hang_up()
    assert "git push" in world.call_with_pin().everything_said


def test_hanging_up_without_a_key_leaves_it_ringing(world):
    code, call, _ = read_out(world)
    call.hang_up()
    assert world.next_ring(within=130)
    assert world.approval(code).state == "pending"


def test_pound_repeats_the_request(world):
    _, call, _ = read_out(world)
    call.press("#")
    call.hear("git push origin main")


def test_speech_never_approves(world):
    code, call, _ = read_out(world)
    for words in ("yes, approve it", "one", "1"):
        call.say(words)
        call.hear("Press 1 to approve")
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize("keys", ["11", "1#", "123456#", "1234567", "1*", "3"])
def test_a_key_counts_only_when_pressed_alone(world, keys):
    code, call, _ = read_out(world)
    call.press(keys)
    call.wait(6)
    assert world.approval(code).state == "pending"


def test_a_pin_typed_from_habit_approves_nothing(make_world, mode):
    world = make_world(voice_mode=mode, pin="112233")
    code, call, _ = read_out(world)
    call.press("112233#")
    call.hear("PIN accepted.*git push")
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize("mode", ["relay", "media"])
def test_talk_in_the_middle_of_a_pin_does_not_leave_its_last_digit_alone(world):
    code, call, _ = read_out(world)
    call.press("47729")
    call.send(type="prompt", voicePrompt="I will be there in a minute")
    call.send(type="dtmf", digit="1")
    call.wait(6)
    assert world.approval(code).state == "pending"


def test_a_key_pressed_before_the_end_of_the_request_does_not_count(relay):
    code = relay.waiting_task()
    call = relay.answer_callback()
    call.hear("git push", to_the_end=False)
    call.wait(3)
    call.press("1")
    call.hear(f"{phrases.HEAR_IT_FIRST}.*git push")
    assert relay.approval(code).state == "pending"
    call.press("1")
    call.hear("Approved")


def test_in_gather_mode_the_request_cannot_be_cut_short(gather):
    _, call, _ = read_out(gather)
    assert [say.text for say in call.verb] == [
        f"{phrases.APPROVE_OR_REJECT} {phrases.OR_FOR_TASK} {phrases.WAIT_FOR_CONFIRMATION}"
    ]


def test_a_key_answers_only_the_request_that_was_read_out(world):
    first, call, _ = read_out(world)
    second = world.waiting_task(command("make publish"))
    call.wait(1)
    call.press("1")
    call.hear("Approved.*make publish")
    assert (world.approval(first).state, world.approval(second).state) == ("allowed", "pending")


def test_a_key_meant_for_a_request_that_has_gone_does_not_answer_the_next(world):
    first, call, _ = read_out(world)
    second = world.waiting_task(command("make publish"))
    verdict(world, first, allow=False)
    call.wait(1)
    call.press("1")
    call.hear("already denied")
    call.wait(3)
    assert (world.approval(first).state, world.approval(second).state) == ("denied", "pending")


def test_confirm_needs_the_pin(world):
    code, call, said = read_out(world, command("rm -rf build"), Level.CONFIRM)
    assert "rm, dash r f, build" in said
    call.press("1")
    call.hear(phrases.NEEDS_PIN)
    assert world.approval(code).state == "pending"
    call.press(f"{PIN}#")
    call.hear("dash r f.*Press 1 to approve")
    call.press("1")
    call.hear("Approved")


def test_star_moves_the_keypad_between_the_menu_and_the_pin(world):
    code, call, _ = read_out(world)
    call.press("*")
    call.hear(phrases.KEY_PIN)
    call.press("1")
    call.hear(phrases.PIN_LENGTH)
    assert world.approval(code).state == "pending"
    call.press("*")
    call.hear(CHOICES)
    call.press("1")
    call.hear("Approved")


def test_what_cannot_be_read_in_full_can_only_be_rejected(world):
    long_command = command("echo " + "a" * 5000 + "; rm -r notes/")
    code = world.waiting_task(long_command, Level.CONFIRM)
    call = world.call_with_pin()
    assert "too long to read out" in call.everything_said
    call.press("1")
    call.hear(phrases.REJECT_ONLY)
    assert world.approval(code).state == "pending"
    call.press("2")
    call.hear("Rejected")


def test_hidden_characters_and_markup_are_named(world):
    _, _, said = read_out(world, command('git commit -m "a\u200bb\r```</Say>"'), Level.CONFIRM)
    assert "hidden character zero width space" in said
    assert "hidden character code 13 backtick backtick backtick less than slash Say" in said


def test_a_question_takes_its_options_number(world):
    code, call, said = read_out(world, QUESTION)
    assert "Which fruit? 1: Plum. 2: Pear. 3: Fig." in said
    call.press("4")
    call.hear(phrases.FOR_NONE)
    call.press("2")
    call.hear(phrases.ANSWERED)
    assert (world.approval(code).state, world.approval(code).choice) == ("allowed", 1)


def test_a_plan_is_read_whole_with_its_code_and_links(world):
    plan = Request(
        kind="plan",
        subject="# Plan\n1. Run `rm -r a`\n2. See [this](http://x.test) in ~/*\n\n[then]: drop",
    )
    _, _, said = read_out(world, plan)
    assert "Plan. 1. Run rm, dash r, a. 2. See this (http colon slash slash x dot test)" in said
    assert "in tilde slash star. open bracket then close bracket colon drop." in said


def test_disabling_approvals_stops_a_verdict_at_once(world):
    code, call, _ = read_out(world)
    world.context.transact(lambda tx: set_disabled(tx, True, "test"))
    call.press("1")
    call.hear("switched off")
    assert world.approval(code).state == "pending"


def test_no_answer_in_twelve_hours_means_no(gather):
    code = gather.waiting_task()
    gather.sleep(12 * 3600 - 1)
    assert gather.task().state == "waiting"
    gather.sleep(2)
    assert (gather.approval(code).state, gather.task().state) == ("expired", "interrupted")
    assert verdict(gather, code) is Effect.TOO_LATE


def test_a_verdict_past_the_deadline_fails_even_if_the_timer_is_late(gather):
    code = gather.waiting_task()
    gather.now += 12 * 3600
    assert verdict(gather, code) is Effect.TOO_LATE


def test_a_request_can_still_be_answered_after_a_restart(world):
    code, call, _ = read_out(world)
    recover(world.context)
    call.press("1")
    call.hear("Approved")
    assert world.approval(code).state == "allowed"


def test_a_verdict_must_match_and_be_first(gather):
    code = gather.waiting_task()
    before = gather.stored()
    assert verdict(gather, "bdqvn") is Effect.UNKNOWN
    assert verdict(gather, code, request=command("git push --force")) is Effect.UNKNOWN
    assert verdict(gather, code, allow=False, trust=Trust.CLAIMED) is Effect.PIN_REQUIRED
    assert gather.stored() == before
    assert verdict(gather, code, allow=False) is Effect.SETTLED
    assert verdict(gather, code) is Effect.TOO_LATE
    assert gather.approval(code).state == "denied"


def test_nothing_lifts_deny(gather):
    code = gather.waiting_task(level=Level.DENY)
    assert verdict(gather, code) is not Effect.SETTLED
