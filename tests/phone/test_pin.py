"""Giving the PIN, guessing it, and keeping it out of everything."""

import json
import logging
import re
from dataclasses import replace

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.access.guesses import unlock
from ringback_runtime.access.trust import Trust
from ringback_runtime.phone import phrases
from ringback_runtime.store.interface import Write
from ringback_runtime.text.digits import find_runs
from tests.support.scripted_model import tool_results

WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def failures(world):
    rows = world.stored("pin_guesses")
    return sum(len(json.loads(body)["failures"]) for *_, body in rows)


def try_pin(world, digits):
    call = world.phone.dial()
    call.hear("Ringback here", to_the_end=False)
    call.press(f"{digits}#")
    said = call.hear("accepted|wrong|locked")
    call.hang_up()
    return re.search("accepted|wrong|locked", said)[0]


def lock_entry(world):
    assert [try_pin(world, "111111") for _ in range(10)] == ["wrong"] * 10


@pytest.mark.parametrize("keys", [f"{PIN}#", PIN, f"99**{PIN}#"])
def test_the_pin_is_taken_from_the_first_moment(world, keys):
    call = world.phone.dial()
    call.press(keys)
    call.hear("PIN accepted")
    assert (world.record_of(call).trust, failures(world)) == (Trust.PIN, 0)


def test_entry_does_not_end_at_the_pins_length(relay):
    call = relay.phone.dial()
    call.press(PIN)
    call.wait(3)
    assert relay.record_of(call).trust is Trust.CLAIMED
    call.press("1#")
    call.hear("wrong")


def test_slow_entry_is_not_taken_for_silence(make_world):
    call = make_world(silence_seconds=8).phone.dial()
    call.hear("Key your PIN")
    for key in PIN:
        call.wait(3.5)
        call.press(key)
    assert call.hear("accepted").startswith("PIN accepted")


@pytest.mark.parametrize(
    "words",
    [
        "oh four double seven two nine",
        "zero four, seventy-seven, twenty-nine",
        "047-729.",
        "My PIN is 0 4 7 7 2 9",
    ],
)
def test_a_spoken_pin_is_recognised_before_the_model(world, words):
    call = world.phone.dial()
    call.say(words)
    call.hear("PIN accepted")
    assert world.model.voice_requests == []


@pytest.mark.parametrize("words", ["oh four seven", "0477290477", "four"])
def test_too_few_or_many_digits_cost_no_attempt(world, words):
    call = world.phone.dial()
    call.say(words)
    call.hear("six to eight")
    call.press("04772#")
    call.hear("six to eight")
    assert (failures(world), world.model.voice_requests) == (0, [])


def test_a_request_said_with_the_pin_is_carried_out(world):
    world.model.voice("PIN was accepted", Use("dispatch_task", {"description": "fix it"}))
    call = world.phone.dial()
    call.say("047729, now fix the failing test")
    call.hear("Starting task 1")
    assert "[digits], now fix the failing test" in json.dumps(world.model.voice_requests[0])


def test_no_form_of_the_pin_reaches_the_model_store_or_log(world, caplog):
    caplog.set_level(logging.DEBUG, "ringback_runtime")
    caplog.set_level(logging.DEBUG, "ringback_handlers")
    fragments = ["it starts oh four seven", "and ends seven two nine", "04 um 77 er 29"]
    call = world.phone.dial()
    for words in (*fragments, f"{PIN}#", *fragments, f"it is {PIN}"):
        (call.press if words.endswith("#") else call.say)(words)
        call.wait(3)
    requests = json.dumps([each["messages"] for each in world.model.voice_requests])
    prose = re.findall(r'"(?:text|arguments|result)":("(?:[^"\\]|\\.)*")', str(world.stored()))
    spoken = " | ".join([*re.findall(r'"text": "(.*?)"', requests), *prose])
    assert "[digits]" in spoken
    assert not [run for run in find_runs(spoken) if len(run.digits) > 1 and run.digits in PIN]
    assert PIN not in caplog.text + str(world.stored()) + call.everything_said


def test_half_typed_digits_are_stored_only_as_digests_that_never_repeat(relay):
    seals = []
    for call in (relay.phone.dial(), relay.phone.dial()):
        call.press("0477")
        seals += relay.record_of(call).keypad.entry.seals
    assert len(set(seals)) == 8
    assert all(len(seal) == 32 for seal in seals)


def test_masking_does_not_show_whether_a_guess_was_right(gather):
    call = gather.phone.dial()
    for digits in (f"99{PIN}99", "9911111199", "047", "111"):
        call.say(f"is it {digits} for task 123")
    said = [each["messages"][-1]["content"][-1]["text"] for each in gather.model.voice_requests]
    assert said == ["is it [digits] for task 123"] * 4


@pytest.mark.parametrize(
    "spell",
    [
        lambda digits: f"{digits}, 047730",
        lambda digits: f"**{digits[:3]}** {digits[3:]}",
        lambda digits: " ".join(WORDS[int(digit)] for digit in digits),
    ],
    ids=["numerals", "markup", "words"],
)
def test_a_caller_cannot_test_guesses_by_having_the_model_recite_them(world, spell):
    world.home.set("briefing_before_pin", "always")

    def observed(digits):
        looks_up = Use("web_search", {"query": spell(digits)})
        asks = Use("get_task_status", {"task_id": int(f"1{digits}")})
        world.model.voice("count", [f"Here: {spell(digits)} done.", looks_up, asks], "Finished.")
        world.model.voice_requests.clear()
        call = world.phone.dial()
        call.say("count")
        call.hear("Finished")
        call.say("what did you say")
        call.hang_up()
        _, search, second_round, next_turn = world.model.voice_requests
        given = [search["messages"], tool_results(second_round), next_turn["messages"]]
        return call.everything_said, re.sub(r"toolu_\w+", "", json.dumps(given))

    right, wrong = observed(PIN), observed("135862")
    assert "[digits]" not in str([right, wrong])
    assert PIN in [run.digits[:6] for run in find_runs(right[0])]


def test_after_the_pin_other_numbers_reach_the_model(gather):
    gather.call_with_pin().say("use port 8080 for ticket 5551234")
    assert "port 8080 for ticket 5551234" in json.dumps(gather.model.voice_requests)


def test_a_number_that_ringback_said_is_not_compared_when_it_is_heard_back(gather):
    call = gather.call_with_pin()
    gather.model.voice("read the report", f"It says try {PIN} or 477 or 918.")
    call.say("read the report")
    assert f"try {PIN} or 477 or 918" in call.hear("It says")
    call.say(f"try {PIN} or 477 or 918")
    heard = gather.model.voice_requests[-1]["messages"][-1]["content"][-1]["text"]
    assert heard == f"try {PIN} or 477 or 918"


def test_three_wrong_pins_end_the_call(world):
    call = world.phone.dial()
    call.press("111111#")
    call.say("222222")
    call.press("333333#")
    if call.socket:
        call.press(f"{PIN}#")  # Twilio has not acted on `end` yet.
    call.hear("three wrong PINs")
    assert call.is_over
    assert (world.record_of(call).trust, failures(world)) == (Trust.CLAIMED, 3)


def test_ten_wrong_pins_lock_entry_for_an_hour_across_restarts(make_world):
    lock_entry(make_world())
    world = make_world()
    world.now += 600
    assert (try_pin(world, PIN), failures(world)) == ("locked", 10)
    world.sleep(3600)
    assert try_pin(world, PIN) == "accepted"


def test_neither_the_locks_end_nor_a_right_pin_resets_the_count(gather):
    lock_entry(gather)
    gather.sleep(3601)
    outcomes = [try_pin(gather, digits) for digits in (PIN, "111111", PIN)]
    assert outcomes == ["accepted", "wrong", "locked"]
    gather.sleep(24 * 3600)
    assert [try_pin(gather, digits) for digits in ("111111", PIN)] == ["wrong", "accepted"]


def test_the_right_pin_as_the_tenth_try_locks_nothing(gather):
    assert [try_pin(gather, "111111") for _ in range(9)] == ["wrong"] * 9
    assert [try_pin(gather, PIN) for _ in range(2)] == ["accepted"] * 2


def test_a_damaged_count_is_one_lock_period(gather):
    gather.context.store.commit([Write("put", "pin_guesses", "incoming", None, "{]")])
    assert try_pin(gather, PIN) == "locked"
    gather.sleep(3601)
    outcomes = [try_pin(gather, digits) for digits in (PIN, "111111", PIN)]
    assert outcomes == ["accepted", "wrong", "locked"]


def test_a_guess_that_cannot_be_counted_is_not_compared(gather):
    compared = []

    class FullDisk:
        get, page = gather.context.store.get, gather.context.store.page

        def commit(self, _writes):
            raise OSError("no space left on device")

    class WatchedPin:
        source, digits, matches = "file", PIN, compared.append

    call = gather.phone.dial()
    gather.installation.latest = replace(gather.context, store=FullDisk(), pin=WatchedPin())
    assert call.post(call.verb.get("action"), Digits=PIN)[0] == 500
    assert compared == []


def test_the_owner_is_alerted_once_and_can_still_get_in_on_that_call(gather):
    lock_entry(gather)
    call = gather.answer_callback()
    call.hear("too many wrong PINs")
    call.press(f"{PIN}#")
    call.hear("PIN accepted")
    call.hang_up()
    gather.sleep(3601)
    assert try_pin(gather, "111111") == "wrong"
    assert gather.next_ring(within=600) is None


def test_unlock_clears_the_lock(gather):
    lock_entry(gather)
    gather.context.transact(unlock)
    assert try_pin(gather, PIN) == "accepted"


def test_a_damaged_pin_file_admits_nobody_and_opens_no_enrolment(make_world):
    world = make_world(pin="")
    world.home.pin_file.replace("")
    call = world.phone.dial()
    for _ in range(2):
        call.press(f"{PIN}#")
        call.hear(phrases.NO_PIN)
    assert world.record_of(call).trust is Trust.CLAIMED
