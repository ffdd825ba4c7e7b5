"""Who decides whether Twilio may listen to a call."""

import pytest

from ringback_runtime.settings.home import Home


@pytest.mark.parametrize(("now", "wanted"), [("media", "relay"), ("relay", "media")])
def test_local_speech_is_switched_only_by_the_owner(environment, ringback, now, wanted):
    (home := Home(environment)).set("voice_mode", now)
    status, _ = ringback("config.set", "voice_mode", "--value", wanted, as_service=True)
    assert (status, home.settings().voice_mode) == (1, now)
