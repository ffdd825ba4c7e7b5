"""Choosing the first PIN by phone."""

from dataclasses import replace

import pytest

from ringback_runtime.access.trust import Trust
from ringback_runtime.phone import phrases


@pytest.fixture
def fresh(make_world, mode):
    return make_world(voice_mode=mode, pin="")


def key(call, *entries):
    for digits in entries:
        call.press(f"{digits}#")
        call.wait(0.1)


def test_keying_a_pin_twice_enrols_it_and_the_owner_is_rung(fresh):
    call = fresh.phone.dial()
    call.hear(phrases.ENROL)
    key(call, "0815472")
    assert "0815472" not in str(fresh.stored())
    key(call, "0815472")
    assert "Security alert" not in call.hear(phrases.ENROLLED)
    assert (fresh.home.pin().digits, fresh.record_of(call).trust) == ("0815472", Trust.PIN)
    assert fresh.home.pin_file.path.stat().st_mode & 0o777 == 0o600
    call.hang_up()
    fresh.answer_callback().hear("first PIN")


def test_whoever_enrolled_cannot_silence_the_alert_by_ringing_again(fresh):
    call = fresh.phone.dial()
    key(call, "081547", "081547")
    again = fresh.phone.dial()
    call.hang_up()
    key(again, "081547")
    again.hear("first PIN")
    again.wait(5)
    again.hang_up()
    fresh.answer_callback().hear("first PIN")


def test_speech_never_enrols(fresh):
    call = fresh.phone.dial()
    for _ in range(2):
        call.say("081547")
        call.hear(phrases.ENROL_BY_KEYPAD)
    assert fresh.home.pin().source is None


def test_three_unusable_entries_end_enrolment_for_that_call_only(fresh):
    call = fresh.phone.dial()
    key(call, "123", "081547", "081548", "123456789")
    call.hear(phrases.ENROL_CLOSED)
    key(call, "081547", "081547")
    assert fresh.home.pin().source is None
    key(fresh.phone.dial(), "081547", "081547")
    assert fresh.home.pin().digits == "081547"


def test_enrolment_closes_an_hour_after_the_start(fresh):
    fresh.sleep(3590)
    begun_in_time = fresh.phone.dial()
    key(begun_in_time, "081547")
    fresh.sleep(20)
    key(begun_in_time, "081547")
    key(fresh.phone.dial(), "081547", "081547")
    assert fresh.home.pin().source is None


def test_enrolment_happens_once(fresh):
    first, second = fresh.phone.dial(), fresh.phone.dial()
    key(first, "111222")
    key(second, "333444")
    key(first, "111222")
    key(second, "333444")
    assert not fresh.home.pin_file.enrol("555666")
    assert (fresh.home.pin().digits, fresh.record_of(second).trust) == ("111222", Trust.CLAIMED)


def test_a_pin_that_is_too_short_is_not_enrolled(fresh):
    key(fresh.phone.dial(), "08154", "08154")
    assert fresh.home.pin().source is None


def test_a_caller_who_loses_the_race_to_enrol_is_not_let_in(fresh):
    class Overtaken:
        def enrol(self, digits):
            fresh.home.pin_file.enrol("111222")
            return fresh.home.pin_file.enrol(digits)

    call = fresh.phone.dial()
    fresh.installation.latest = replace(fresh.context, vault=Overtaken())
    key(call, "333444", "333444")
    assert (fresh.home.pin().digits, fresh.record_of(call).trust) == ("111222", Trust.CLAIMED)
