"""What is kept from a caller who has shown only an allowed number."""

import json

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.delivery.alerts import alert
from ringback_runtime.phone import phrases
from tests.support.toolbench import Toolbench


def is_told_only_after_the_pin(world, call, words):
    call.wait(10)
    before = words in call.everything_said
    call.press(f"{PIN}#")
    call.wait(10)
    return (before, words in call.everything_said) == (False, True)


def test_no_alert_is_told(world):
    world.home.set("briefing_before_pin", "always")
    call = world.phone.dial()
    world.context.transact(lambda tx: alert(tx, "pin-lock", "Someone is guessing."))
    assert is_told_only_after_the_pin(world, call, "guessing")


@pytest.mark.parametrize("mode", ["gather", "relay"])
@pytest.mark.parametrize(("briefing", "is_hinted"), [("always", True), ("never", False)])
def test_projects_are_hinted_only_with_the_briefing(make_world, mode, briefing, is_hinted):
    world = make_world(voice_mode=mode, briefing_before_pin=briefing)
    _, twiml = world.post(f"{PUBLIC_URL}/twilio/voice", {"CallSid": "CA1", "From": OWNER_NUMBER})
    assert ("orchard" in twiml) == is_hinted


def test_by_default_a_call_gets_nothing_until_the_pin_and_then_the_briefing(world):
    bench = Toolbench(world)
    bench.save("count_plums", marking="@tool(needs_pin=False)")
    bench.publish()
    world.finished_task(rings_back=False)
    world.waiting_task()
    before = world.stored("notice", "task", "job")
    call = world.phone.dial()
    assert call.hear("PIN") == f"{phrases.HELLO} {phrases.KEY_PIN}"
    for name in ("list_tasks", "get_task_result", "list_projects", "list_tools"):
        assert "pin_required" in world.have_model_use(call, name)[0]
    for key in "12346":
        call.press("*")
        call.hear("Press 1 for status")
        call.press(key)
        call.hear(phrases.NEEDS_PIN)
    given = call.everything_said + json.dumps(world.model.voice_requests)
    assert [word for word in ("plum", "orchard", "fix the test", "fruit") if word in given] == []
    assert world.stored("notice", "task", "job") == before
    call.press(f"{PIN}#")
    call.hear("PIN accepted.*plums are ripe")
