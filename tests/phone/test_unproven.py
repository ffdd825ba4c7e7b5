"""What is kept from a caller who has shown only an allowed number."""

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime.delivery.alerts import alert


def is_told_only_after_the_pin(world, call, words):
    call.wait(10)
    before = words in call.everything_said
    call.press(f"{PIN}#")
    call.wait(10)
    return (before, words in call.everything_said) == (False, True)


def test_no_alert_is_told(world):
    call = world.phone.dial()
    world.context.transact(lambda tx: alert(tx, "pin-lock", "Someone is guessing."))
    assert is_told_only_after_the_pin(world, call, "guessing")


@pytest.mark.parametrize("mode", ["gather", "relay"])
@pytest.mark.parametrize(("briefing", "is_hinted"), [("always", True), ("never", False)])
def test_projects_are_hinted_only_with_the_briefing(make_world, mode, briefing, is_hinted):
    world = make_world(voice_mode=mode, briefing_before_pin=briefing)
    _, twiml = world.post(f"{PUBLIC_URL}/twilio/voice", {"CallSid": "CA1", "From": OWNER_NUMBER})
    assert ("orchard" in twiml) == is_hinted
