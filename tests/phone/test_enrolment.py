"""Choosing the first PIN by phone."""

from dataclasses import replace

import pytest

from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_runtime.access.trust import Trust
from ringback_runtime.phone import phrases
from ringback_runtime.settings.pin import PinFile


@pytest.fixture
def fresh(make_world, mode):
    return make_world(voice_mode=mode, pin="")


def key(call, *entries):
    for digits in entries:
        call.press(f"{digits}#")
        call.wait(0.1)


def test_keying_a_pin_twice_enrols_it_and_the_owner_is_rung(fresh):
    call = fresh.call_to_enrol()
    key(call, "0815472")
    assert "0815472" not in str(fresh.stored())
    key(call, "0815472")
    assert "Security alert" not in call.hear(phrases.ENROLLED)
    assert (fresh.home.pin().digits, fresh.record_of(call).trust) == ("0815472", Trust.PIN)
    assert fresh.home.pin_file.path.stat().st_mode & 0o777 == 0o600
    call.hang_up()
    fresh.answer_callback().hear("first PIN")


def test_whoever_enrolled_cannot_silence_the_alert_by_ringing_again(fresh):
    call = fresh.call_to_enrol()
    key(call, "081547", "081547")
    again = fresh.phone.dial()
    call.hang_up()
    key(again, "081547")
    again.hear("first PIN")
    again.wait(5)
    again.hang_up()
    fresh.answer_callback().hear("first PIN")


def test_speech_never_enrols(fresh):
    call = fresh.call_to_enrol()
    for _ in range(2):
        call.say("081547")
        call.hear(phrases.ENROL_BY_KEYPAD)
    assert fresh.home.pin().source is None


def test_three_unusable_entries_end_enrolment_for_that_call_only(fresh):
    call = fresh.call_to_enrol()
    key(call, "123", "081547", "081548", "123456789")
    call.hear(phrases.ENROL_CLOSED)
    key(call, "081547", "081547")
    assert fresh.home.pin().source is None
    call.hang_up()
    key(fresh.call_to_enrol(), "081547", "081547")
    assert fresh.home.pin().digits == "081547"


def test_a_pin_that_is_too_short_is_not_enrolled(fresh):
    key(fresh.call_to_enrol(), "08154", "08154")
    assert fresh.home.pin().source is None


def test_a_caller_who_loses_the_race_to_enrol_is_not_let_in(fresh):
    class Overtaken(PinFile):
        def enrol(self, digits):
            fresh.home.pin_file.enrol("111222")
            return fresh.home.pin_file.enrol(digits)

    call = fresh.call_to_enrol()
    fresh.installation.latest = replace(fresh.context, vault=Overtaken(fresh.home.pin_file.path))
    key(call, "333444", "333444")
    assert (fresh.home.pin().digits, fresh.record_of(call).trust) == ("111222", Trust.DIALLED)


def test_enrolment_happens_once(fresh):
    call = fresh.call_to_enrol()
    key(call, "333444")
    assert fresh.home.pin_file.enrol("111222")
    key(call, "333444")
    assert not fresh.home.pin_file.enrol("555666")
    assert (fresh.home.pin().digits, fresh.record_of(call).trust) == ("111222", Trust.DIALLED)


def test_an_incoming_call_never_enrols(fresh):
    call = fresh.phone.dial()
    key(call, "081547", "081547")
    assert call.everything_said.count(phrases.OFFER_ENROLMENT) == 3
    call.hang_up()
    assert (fresh.home.pin().source, fresh.next_ring()) == (None, None)


def test_the_key_that_answers_the_call_is_no_part_of_a_pin(fresh):
    fresh.finished_task()
    call = fresh.phone.answer(fresh.next_ring())
    key(call, "081547", "081547")
    call.hear(phrases.ENROL_AGAIN)
    assert fresh.home.pin().source is None


def test_a_call_to_another_number_never_enrols(fresh):
    fresh.finished_task()
    owed = fresh.result_owed().model_copy(update={"number": "+12025550177"})
    fresh.context.transact(lambda tx: tx.put(owed))
    call = fresh.answer_callback()
    call.hear(phrases.NO_PIN)
    key(call, "081547", "081547")
    assert fresh.home.pin().source is None


def test_a_request_can_be_answered_on_a_call_that_could_enrol(fresh):
    code = fresh.waiting_task()
    call = fresh.answer_callback(within=600)
    call.hear("Press 1 to approve")
    call.press("1")
    call.hear(phrases.APPROVED)
    assert fresh.approval(code).state == "allowed"


def test_it_works_where_frames_keep_no_order(make_world):
    world = make_world(voice_mode="relay", pin="")
    world.keeps_order = False
    call = world.call_to_enrol()
    key(call, "081547")
    assert world.sockets == {}
    key(call, "081547")
    call.hear(phrases.ENROLLED)


def numbers_rung(world, times):
    rung = []
    for _ in range(times):
        key(world.phone.dial(), "1")
        while placed := world.next_ring(within=130):
            rung.append(placed.to)
            world.phone.ignore(placed)
    return rung


def test_a_forger_can_have_the_owner_rung_only_three_times_a_day(make_world):
    world = make_world(voice_mode="gather", pin="")
    assert numbers_rung(world, 1) == [OWNER_NUMBER]
    assert numbers_rung(world, 4) == [OWNER_NUMBER] * 2
    world.sleep(24 * 3600)
    assert numbers_rung(world, 1) == [OWNER_NUMBER]


@pytest.mark.parametrize("limit", [{"quiet_hours": "07:00-09:00"}, {"max_calls_per_hour": 1}])
def test_a_call_that_would_be_held_back_is_refused(make_world, limit):
    world = make_world(voice_mode="gather", pin="", time_zone="UTC", **limit)
    numbers_rung(world, 1)
    call = world.phone.dial()
    key(call, "1")
    call.hear(phrases.CANNOT_RING)
    assert world.next_ring(within=4000) is None
