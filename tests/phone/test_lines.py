"""Who is answered, and for how long."""

import json
from xml.etree.ElementTree import fromstring

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.phone import phrases


@pytest.mark.parametrize("number", ["+12025550177", "anonymous", "", "2025550143"])
def test_a_stranger_is_rejected_unanswered(world, number):
    before = world.stored()
    assert world.phone.dial(number).rejection == "rejected"
    assert (world.stored(), world.model.voice_requests) == (before, [])


def test_an_empty_allowlist_admits_nobody(make_world):
    world = make_world(allowed_callers="", owner_number=OWNER_NUMBER)
    assert world.phone.dial().rejection == "rejected"


def test_the_third_call_hears_busy_until_a_line_is_freed(world):
    first, _ = world.phone.dial(), world.phone.dial()
    assert world.phone.dial().rejection == "busy"
    first.hang_up()
    assert world.phone.dial().rejection is None


def test_placed_calls_have_a_line_of_their_own(world):
    world.finished_task()
    ringing = world.next_ring()
    assert [world.phone.dial().rejection for _ in range(3)] == [None, None, "busy"]
    assert "Press any key" in world.phone.answer(ringing).hear("key")


def test_a_line_whose_call_vanished_is_freed(world):
    world.phone.dial(), world.phone.dial()
    world.sleep(130)
    assert world.client.get("/health").json["calls"] == 0


def keep_talking_until_cut_off(world, call):
    began = world.now
    while not call.is_over:
        call.say("hello")
        call.wait(8)
    return world.now - began


def test_a_claimed_call_ends_after_three_minutes_with_a_warning(world):
    call = world.phone.dial()
    assert 180 <= keep_talking_until_cut_off(world, call) < 195
    assert call.everything_said.count(phrases.TIME_NEARLY_UP) == 1
    assert call.everything_said.strip().endswith(phrases.TIME_UP)


@pytest.mark.slow
def test_a_pin_call_ends_after_thirty_minutes_with_a_warning(world):
    call = world.call_with_pin()
    assert 1785 <= keep_talking_until_cut_off(world, call) < 1815
    assert call.everything_said.count(phrases.TIME_NEARLY_UP) == 1


def test_past_twenty_claimed_calls_an_hour_only_the_pin_is_offered(world):
    world.home.set("briefing_before_pin", "always")
    for _ in range(20):
        world.phone.dial().hang_up()
    world.finished_task(rings_back=False)
    call = world.phone.dial()
    call.say("what's new")
    call.press("*")
    call.press("1")
    call.wait(5)
    assert "Task" not in call.everything_said
    assert world.model.voice_requests == []
    call.press(f"{PIN}#")
    call.hear("plums")
    call.hang_up()
    world.sleep(3600)
    assert not world.record_of(world.phone.dial()).pin_only


def test_calls_that_gave_the_pin_do_not_count_towards_that(gather):
    for _ in range(21):
        gather.call_with_pin().hang_up()
    assert not gather.record_of(gather.phone.dial()).pin_only


def waiting_for_socket(world, sid):
    _, twiml = world.post(f"{PUBLIC_URL}/twilio/voice", {"CallSid": sid, "From": OWNER_NUMBER})
    return {each.get("name"): each.get("value") for each in fromstring(twiml).iter("Parameter")}


def is_admitted(world, sid, parameters):
    socket, before = world.connect(), world.stored()
    socket.send(json.dumps({"type": "setup", "callSid": sid, "customParameters": parameters}))
    assert socket.is_open or (world.stored(), list(socket.frames)) == (before, [])
    return socket.is_open


def test_a_stream_token_works_once_and_only_for_its_call(relay):
    mine, other = waiting_for_socket(relay, "CA1"), waiting_for_socket(relay, "CA2")
    assert not is_admitted(relay, "CA1", {})
    assert not is_admitted(relay, "CA1", mine | {"token": "é"})
    assert not is_admitted(relay, "CA2", mine)
    assert not is_admitted(relay, "CA2", other | {"token": mine["token"]})
    assert is_admitted(relay, "CA1", mine)
    assert not is_admitted(relay, "CA1", mine)


def test_a_stream_token_soon_goes_stale(relay):
    parameters = waiting_for_socket(relay, "CA1")
    relay.sleep(31)
    assert not is_admitted(relay, "CA1", parameters)


def test_a_socket_that_skips_setup_is_closed(relay):
    relay.phone.dial()
    socket = relay.connect()
    socket.send(json.dumps({"type": "prompt", "voicePrompt": "hello", "last": True}))
    assert (socket.is_open, relay.model.voice_requests) == (False, [])
