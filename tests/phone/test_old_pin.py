"""What ends when the PIN is replaced, and what does not."""

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.machine.installation import Installation
from ringback_local.server.supervisor import recover
from ringback_runtime.actions.table import perform
from ringback_runtime.calls.call import Call
from ringback_runtime.old_pin import KnownPin
from ringback_runtime.phone import phrases
from ringback_runtime.schedules.timetable import timetable_of
from ringback_runtime.tasks.grants import live_grants
from tests.support.page import Browser

NEW, OTHER_NUMBER = "111222", "+12025550177"
HOURLY = {"when": "every hour", "description": "prune"}


@pytest.fixture
def world(make_world):
    return with_pin_in_a_file(make_world(pin=""))


def with_pin_in_a_file(world):
    world.home.pin_file.replace(PIN)
    return world


def by_phone(world, name, **arguments):
    call = world.call_with_pin()
    world.have_model_use(call, name, **arguments)
    call.hang_up()


def schedules(context):
    return list(timetable_of(context.read()).schedules)


def restart(world, **settings):
    given = {f"RINGBACK_{name.upper()}": value for name, value in settings.items()}
    context = Installation(world.installation.environment | given, world).context()
    recover(context)
    return context


def test_schedules_made_on_calls_end_and_the_owner_is_told_which(world, pair):
    chat = pair(world)
    by_phone(world, "schedule_task", **HOURLY)
    chat.say("/schedule every day at nine, water the pears")
    page = Browser(world).sign_in()
    practice = page.dial()
    practice.answer(keys=f"{PIN}#")
    maker = world.context.read().require(Call, practice.key).caller
    world.context.transact(lambda tx: perform(tx, maker, "schedule_task", HOURLY))
    world.home.pin_file.replace(NEW)
    world.sleep(3700)
    chat.wait_for(r"PIN has changed.*schedule 1 \(every hour, in orchard: prune\); schedule 3")
    assert schedules(world.context) == [2]
    assert [row for row in world.stored("task") if "prune" in row[3]] == []


def test_a_schedule_made_with_the_new_pin_stays(world):
    by_phone(world, "schedule_task", **HOURLY)
    world.home.pin_file.replace(NEW)
    call = world.phone.dial()
    call.press(f"{NEW}#")
    call.hear("PIN accepted.*PIN has changed.*schedule 1")
    world.have_model_use(call, "schedule_task", **HOURLY)
    world.sleep(3700)
    assert (schedules(world.context), world.task().schedule) == ([2], 2)


@pytest.mark.parametrize(
    ("changes", "left"),
    [
        ({}, [1]),
        ({"pin": NEW}, []),
        ({"pin": ""}, []),
        ({"twilio_auth_token": "rotated"}, [1]),
        ({"twilio_auth_token": "rotated", "pin": NEW}, []),
    ],
)
def test_only_another_pin_in_the_environment_ends_them(gather, changes, left):
    by_phone(gather, "schedule_task", **HOURLY)
    assert schedules(restart(gather, **changes)) == left


@pytest.mark.parametrize(("pin", "left"), [(PIN, [1]), (NEW, [])])
def test_a_move_to_another_host_ends_them_only_with_another_pin(gather, tmp_path, pin, left):
    by_phone(gather, "schedule_task", **HOURLY)
    assert schedules(restart(gather, home=str(tmp_path / "elsewhere"), pin=pin)) == left


def test_those_of_an_earlier_release_run_until_the_pin_is_next_replaced(gather):
    by_phone(gather, "schedule_task", **HOURLY)
    gather.context.transact(lambda tx: tx.delete(KnownPin, "current"))
    assert schedules(restart(gather)) == [1]
    assert schedules(restart(gather, pin=NEW)) == []


def test_no_stamp_can_be_made_without_keys_that_the_store_lacks(gather, tmp_path):
    before = gather.context.read().require(KnownPin, "current").stamps
    stored = str(gather.stored())
    elsewhere = restart(gather, home=str(tmp_path / "elsewhere"), twilio_auth_token="rotated")
    assert len(before) == 2
    assert set(before).isdisjoint(elsewhere.read().require(KnownPin, "current").stamps)
    assert (gather.home.path / "pin.key").read_text() not in stored


def test_a_call_that_gave_the_old_pin_ends(make_world, mode):
    world = with_pin_in_a_file(make_world(voice_mode=mode, pin=""))
    call = world.call_with_pin()
    world.home.pin_file.replace(NEW)
    call.say("prune the trees")
    call.hear(phrases.PIN_CHANGED)
    assert (call.is_over, world.model.voice_requests) == (True, [])


def test_grants_end(world):
    world.waiting_task()
    call = world.call_with_pin()
    for key, words in (("3", "allow it only once"), ("1", phrases.APPROVED)):
        call.press(key)
        call.hear(words)
    assert len(list(live_grants(world.context.read()))) == 1
    world.home.pin_file.replace(NEW)
    call.hear(phrases.PIN_CHANGED)
    assert list(live_grants(world.context.read())) == []


def test_other_numbers_are_not_rung(world):
    claim = world.running_task()
    by_phone(world, "request_callback", number=OTHER_NUMBER)
    by_phone(world, "request_callback", number=OTHER_NUMBER, in_minutes=5)
    world.home.pin_file.replace(NEW)
    assert world.next_ring(within=400) is None
    world.finish(claim)
    call = world.answer_callback()
    assert "calls to" in call.hear("plums")
    assert world.record_of(call).number == OWNER_NUMBER
