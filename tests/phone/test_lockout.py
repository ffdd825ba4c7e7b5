"""How long wrong PINs are held against the line, and who is told."""

from ringback_local.demo.environment import PIN
from ringback_runtime.phone import phrases


def guess(world, digits, times=1):
    """Returns all that the last call was told."""
    for _ in range(times):
        call = world.phone.dial()
        call.press(f"{digits}#")
        call.hear("accepted|wrong|locked")
        call.hang_up()
    return call.everything_said


def test_a_lock_lasts_the_whole_hour(gather):
    guess(gather, "111111", times=10)
    gather.now += 3540
    assert phrases.PIN_LOCKED in guess(gather, PIN)


def test_wrong_pins_spread_over_a_day_still_lock_entry(gather):
    guess(gather, "111111", times=9)
    gather.now += 24 * 3600 - 600
    guess(gather, "111111")
    assert phrases.PIN_LOCKED in guess(gather, PIN)


def test_the_call_that_locks_entry_is_not_told_of_the_alert(make_world):
    world = make_world(pin_failure_limit=1)
    world.finished_task()
    call = world.answer_callback()
    call.hear("plums")
    call.press("111111#")
    call.hear(phrases.PIN_WRONG)
    call.wait(10)
    assert "Security alert" not in call.everything_said
    assert "Security alert" in str(world.stored("notice"))
