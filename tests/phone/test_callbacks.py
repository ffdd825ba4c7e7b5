"""Results reach the owner: spoken into a live call, rung through, or kept for the next call."""

from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import fromstring

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_runtime.delivery.outbound_calls import Outgoing, send_due
from ringback_runtime.phone import phrases
from ringback_runtime.tasks import runs


def outbox(world):
    return [each.state for each in world.context.read().scan(Outgoing, "all")]


def test_a_result_is_rung_through_once(world):
    world.finished_task()
    world.finished_task("The pears are late.")
    call = world.answer_callback()
    assert "Task 1 in orchard is done. The plums are ripe. Task 2" in call.hear("pears")
    call.wait(5)
    call.hang_up()
    assert world.record_of(call).number == OWNER_NUMBER
    assert (world.next_ring(within=900), world.stored("notice")) == (None, [])


def test_a_callback_owed_at_a_restart_is_placed_once(make_world):
    before = make_world()
    before.finished_task()
    before.context.transact(partial(runs.note_leaving, claim=before.running_task(), command="make"))
    world = make_world()
    call = world.answer_callback()
    call.hear("plums.*Task 2 in orchard was interrupted. Ringback was restarted.")
    call.hang_up()
    assert make_world().next_ring(within=900) is None


def test_a_result_is_spoken_into_a_live_call_instead(world):
    call = world.call_with_pin()
    world.finished_task()
    call.hear("plums", seconds=8)
    call.wait(5)
    call.hang_up()
    assert world.next_ring(within=900) is None


def test_a_task_started_by_phone_rings_back_unless_told_not_to(world):
    call = world.call_with_pin()
    world.have_model_use(call, "dispatch_task", description="prune")
    world.have_model_use(call, "dispatch_task", description="water", call_back=False)
    world.have_model_use(call, "dispatch_task", description="pick")
    world.have_model_use(call, "request_callback", wanted=False)
    call.hang_up()
    for key in "23":
        world.finish(world.claim(key))
    assert world.next_ring(within=900) is None
    leading = world.phone.dial()
    leading.press(f"{PIN}#")
    leading.hear("PIN accepted. +Task 2 in orchard is done")
    leading.hang_up()
    world.finish(world.claim("1"))
    assert world.next_ring()


def test_voicemail_learns_nothing_and_redials_are_capped(world):
    world.finished_task()
    answered = 0
    while placed := world.next_ring(within=3600):
        voicemail = world.phone.answer(placed)
        voicemail.say("Hello, yes, leave a message")
        voicemail.wait(60)
        assert voicemail.is_over
        assert set(voicemail.everything_said.replace(phrases.PRESS_ANY_KEY, "").split()) == {
            "Goodbye."
        }
        answered += 1
    assert (answered, world.model.voice_requests) == (3, [])
    assert "plums" in world.call_with_pin().everything_said


def test_no_answer_is_retried_later_not_at_once(gather):
    gather.finished_task()
    gather.phone.ignore(gather.next_ring())
    assert gather.next_ring(within=100) is None
    assert gather.next_ring(within=30)


def test_call_statuses_out_of_order_free_the_line_once(gather):
    gather.finished_task()
    placed = gather.next_ring()
    call = gather.phone.answer(placed)
    call.press("5")
    call.wait(10)
    call.post(placed.status_url, CallStatus="completed")
    before = gather.stored()
    for status in ("ringing", "completed", "in-progress"):
        assert call.post(placed.status_url, CallStatus=status)[0] == 200
    assert call.post(placed.url)[0] == 409
    assert (gather.stored(), gather.next_ring(within=900)) == (before, None)


def test_hanging_up_during_a_result_leaves_it_owed(relay):
    relay.finished_task()
    call = relay.answer_callback()
    call.hear("plums", to_the_end=False)
    call.hang_up()
    relay.answer_callback(within=130).hear("plums")


def test_in_gather_mode_only_the_next_request_shows_a_result_was_heard(gather):
    gather.finished_task()
    call = gather.phone.answer(gather.next_ring())
    _, twiml = call.post(call.verb.get("action"), Digits="5")
    say, redirect = fromstring(twiml)
    assert ("plums" in say.text, redirect.tag) == (True, "Redirect")
    call.post(redirect.text, CallStatus="completed")
    assert gather.result_owed()
    assert not gather.result_owed().heard


def test_hanging_up_straight_after_a_result_does_not_bring_another_call(world):
    world.finished_task()
    call = world.answer_callback()
    call.hear("plums")
    call.hang_up()
    assert world.next_ring(within=900) is None


def test_a_hello_over_the_opening_words_has_them_said_again(relay):
    relay.finished_task()
    call = relay.phone.answer(relay.next_ring())
    call.hear("Ringback", to_the_end=False)
    call.say("Hello?")
    call.hear(phrases.PRESS_ANY_KEY, seconds=1)


def test_a_tasks_next_result_is_spoken_into_the_same_call(world):
    call = world.call_with_pin()
    world.finished_task()
    call.hear("plums")
    world.have_model_use(call, "send_followup", message="and the pears")
    world.finish(world.claim("1"), "The pears are late.")
    call.hear("pears are late", seconds=8)


def test_a_lone_pound_over_the_greeting_leaves_its_result_owed(world):
    world.home.set("briefing_before_pin", "always")
    world.finished_task(rings_back=False)
    world.phone.dial().press("#")
    assert world.result_owed()


def test_talking_over_a_result_leaves_it_owed(world):
    world.home.set("briefing_before_pin", "always")
    world.finished_task("The plums are ripe. " * 11, rings_back=False)
    call = world.phone.dial()
    call.hear("plums", to_the_end=False)
    call.wait(3)
    call.say("hold on")
    call.wait(20)
    assert world.result_owed()


def test_a_result_fetched_by_the_model_is_heard_only_once_it_has_played(relay):
    relay.home.set("briefing_before_pin", "always")
    relay.finished_task(rings_back=False)
    call = relay.phone.dial()
    call.say("hold on")
    call.hear("Okay")
    assert relay.result_owed()
    relay.have_model_use(call, "get_task_result")
    assert relay.result_owed() is None


def test_many_results_are_all_told_a_few_at_a_time(world):
    for number in range(12):
        world.finished_task(f"Row {number} is picked.")
        world.now += 0.01
    call = world.answer_callback()
    call.hear("Row 11", seconds=120)
    call.wait(5)
    assert (call.everything_said.count("is picked"), world.stored("notice")) == (12, [])


def test_calls_can_be_asked_for_in_some_minutes_and_called_off(world):
    call = world.call_with_pin()
    for minutes in (10, 20):
        world.have_model_use(call, "request_callback", in_minutes=minutes)
    call.hang_up()
    assert world.next_ring(within=570) is None
    call = world.answer_callback(within=60)
    call.hear("You asked me to ring")
    world.have_model_use(call, "request_callback", in_minutes=10, wanted=False)
    call.hang_up()
    assert world.next_ring(within=1200) is None


def test_a_call_that_surely_was_not_placed_is_retried_soon(gather):
    gather.twilio.failures = [429, 429]
    gather.finished_task()
    assert gather.next_ring(within=10)
    assert (outbox(gather), gather.twilio.ringing.empty()) == (["sent"], True)


def test_a_refused_connection_counts_as_not_placed(gather):
    gather.twilio.shutdown()
    gather.twilio.server_close()
    gather.finished_task()
    gather.sleep(2)
    assert outbox(gather) == ["queued"]
    gather.sleep(30)
    assert outbox(gather) == ["failed"]
    assert gather.result_owed().ring_at


def test_a_call_that_may_have_been_placed_is_not_placed_again(gather):
    gather.twilio.failures = [0]
    gather.finished_task()
    placed = gather.next_ring()
    assert (gather.next_ring(within=30), outbox(gather)) == (None, ["unknown"])
    call = gather.phone.answer(placed)
    call.press("5")
    call.hear("plums")


def test_a_sender_that_dies_mid_request_leaves_the_send_unknown(gather):
    class Killed(BaseException):
        pass

    def die_after_claiming(topic):
        if outbox(gather) == ["sending"]:
            raise Killed

    gather.twilio.failures = [429]
    gather.finished_task()
    gather.sleep(0)
    gather.now += 1
    with pytest.raises(Killed):
        send_due(replace(gather.context, wake=die_after_claiming))
    gather.sleep(60)
    assert (outbox(gather), gather.twilio.ringing.empty()) == (["unknown"], True)
    assert gather.next_ring(within=120)
