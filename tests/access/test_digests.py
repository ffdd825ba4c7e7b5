"""Half-typed digits, as someone who has only the store would find them."""

from ringback_runtime.access.digests import unseal_digits
from ringback_runtime.settings.schema import Settings


def test_they_are_useless_without_the_twilio_token(relay):
    call = relay.phone.dial()
    call.press("0477")
    entry = relay.record_of(call).keypad.entry
    every = (relay.context.settings, Settings(twilio_auth_token="another-token"))
    assert [unseal_digits(each, entry.salt, entry.seals) for each in every] == ["0477", ""]
