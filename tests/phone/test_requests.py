"""What every request must pass before it means anything."""

import json
from urllib.parse import urlencode

import pytest
from twilio.request_validator import RequestValidator

from ringback_handlers import routes
from ringback_handlers.events import HttpRequest
from ringback_handlers.phone.signature import verified_form
from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL, signed
from ringback_runtime.settings.bots import CREDENTIALS
from ringback_runtime.settings.schema import Settings

CALL = {"CallSid": "CA1", "From": OWNER_NUMBER, "FromCity": "", "CallStatus": "ringing"}
VOICE = f"{PUBLIC_URL}/twilio/voice"
FORM = "application/x-www-form-urlencoded"
WEBHOOKS = [path for path in routes.ROUTES if path.startswith("/twilio/")]
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
    "Sec-WebSocket-Version": "13",
}


def test_a_known_signature_verifies():
    settings = Settings(public_url="https://bot.example.com", twilio_auth_token="test-token")
    headers = {"content-type": FORM, "x-twilio-signature": "aPTGKEanzAhI5tCXm5D7yyBm98w="}
    body = b"CallSid=CA1&Digits=1234&From=%2B15550100001&FromCity="
    form = verified_form(HttpRequest("POST", "/voice", "step=pin", headers, body), settings)
    assert form["Digits"] == "1234"


def test_the_signature_is_for_the_public_url_whatever_the_host_header(gather):
    headers = signed(VOICE, CALL) | {"Host": "127.0.0.1:7464"}
    before = gather.stored()
    changed = gather.client.post("/twilio/voice", data=CALL | {"FromCity": "x"}, headers=headers)
    assert (changed.status_code, gather.stored()) == (403, before)
    assert gather.client.post("/twilio/voice", data=CALL, headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["localhost", "x.trycloudflare.com", "x.ngrok-free.app"])
def test_no_other_host_name_is_accepted(gather, host):
    forwarded = {"Host": host, "X-Forwarded-Host": host, "X-Forwarded-Proto": "https"}
    headers = signed(f"https://{host}/twilio/voice", CALL) | forwarded
    assert gather.client.post("/twilio/voice", data=CALL, headers=headers).status_code == 403


@pytest.mark.parametrize("signed_host", ["desk.example.test:8443", "desk.example.test"])
def test_the_raw_query_is_signed_with_or_without_the_port(make_world, signed_host):
    world = make_world(public_url="https://desk.example.test:8443")
    path = "/twilio/voice?step=pin&note=second+try&a=1&b=%2f"
    headers = signed(f"https://{signed_host}{path}", CALL)
    assert world.client.post(path, data=CALL, headers=headers).status_code == 200


@pytest.mark.parametrize("path", WEBHOOKS)
@pytest.mark.parametrize("signature", [None, "", "é", "A" * 27 + "="])
def test_every_webhook_refuses_a_bad_signature(gather, path, signature):
    headers = {} if signature is None else {"X-Twilio-Signature": signature}
    before = gather.stored()
    assert gather.client.post(path, data=CALL, headers=headers).status_code == 403
    assert gather.stored() == before


def test_an_empty_auth_token_admits_nobody(make_world):
    world = make_world(twilio_auth_token="")
    headers = {"X-Twilio-Signature": RequestValidator("").compute_signature(VOICE, CALL)}
    assert world.client.post("/twilio/voice", data=CALL, headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("body", "content_type", "status"),
    [
        (b"x" * (1024 * 1024 + 1), FORM, 413),
        (json.dumps(CALL), "application/json", 415),
        (b"CallSid=\xff\xfe", FORM, 400),
        (b"CallSid=%ff", FORM, 400),
        (b"a=1&" * 5000, FORM, 400),
        (urlencode(CALL) + "&From=%2B15550100001", FORM, 400),
    ],
    ids=["too large", "json", "not utf-8", "bad escape", "too many fields", "repeated field"],
)
def test_a_malformed_body_is_refused(gather, body, content_type, status):
    before = gather.stored()
    headers = signed(VOICE, CALL) | {"Content-Type": content_type}
    assert gather.client.post("/twilio/voice", data=body, headers=headers).status_code == status
    assert gather.stored() == before


@pytest.mark.parametrize("path", WEBHOOKS)
def test_signed_nonsense_changes_nothing(gather, path):
    gather.post(VOICE, CALL)
    before = gather.stored()
    for query in ("", "?call=CA1&leg=%C3%A9", "?call=%00&leg=", "?bodySHA256=1"):
        for form in ({}, {"CallSid": "../x"}, {"CallSid": "CA9", "Digits": "abc"}):
            status, _ = gather.post(PUBLIC_URL + path + query, form)
            assert status < 500, (query, form)
            assert gather.stored() == before, (query, form)


def test_digits_that_are_not_keys_are_refused(gather):
    call = gather.phone.dial()
    before = gather.stored()
    assert call.post(call.verb.get("action"), Digits="12٣")[0] == 400
    assert gather.stored() == before


def test_a_repeated_call_takes_one_line_and_gets_the_same_answer(world):
    first = world.post(VOICE, CALL)
    before = world.stored()
    assert world.post(VOICE, CALL) == first
    assert world.stored() == before


def test_a_replayed_call_is_told_nothing(world):
    world.post(VOICE, CALL)
    world.sleep(60)
    assert world.post(VOICE, CALL) == (409, "Refused\n")


def test_a_repeated_webhook_takes_effect_once(gather):
    call = gather.phone.dial()
    action = call.verb.get("action")
    first = call.post(action, Digits="111111")
    before = gather.stored()
    assert [call.post(action, Digits="111111") for _ in range(3)] == [first] * 3
    assert gather.stored() == before
    assert gather.record_of(call).keypad.wrong_pins == 1


def test_a_captured_pin_request_cannot_be_replayed(gather):
    call = gather.phone.dial()
    action = call.verb.get("action")
    call.press(f"{PIN}#")
    call.say("hello")
    assert call.post(action, Digits=PIN)[0] == 409
    other = gather.phone.dial()
    assert other.post(action, Digits=PIN)[0] == 404
    assert not gather.record_of(other).authorised


def test_health_gives_a_status_and_a_count_and_no_more(world):
    world.phone.dial()
    assert world.client.get("/health").json == {"status": "ok", "calls": 1}


def test_only_webhooks_reports_probes_health_and_the_page_have_routes(gather):
    public = {"", "health", "page", "probes", "reports", "twilio", *CREDENTIALS}
    assert {path.split("/")[1] for path in routes.ROUTES} <= public
    assert gather.client.get("/admin").status_code == 404
    assert gather.client.get("/twilio/voice").status_code == 405


@pytest.mark.parametrize(
    ("signed_url", "refused"),
    [
        ("wss://ringback.example.test/twilio/relay", False),
        ("wss://ringback.example.test/twilio/relay/", False),
        ("https://ringback.example.test/twilio/relay", True),
        ("ws://localhost/twilio/relay", True),
    ],
)
def test_an_upgrade_is_checked_against_the_public_socket_url(relay, signed_url, refused):
    headers = {name.lower(): value for name, value in signed(signed_url, {}).items()}
    reply = routes.handle_upgrade(
        HttpRequest("GET", "/twilio/relay", "", headers, b""), relay.context
    )
    assert (reply is not None) == refused


def test_an_unsigned_or_broken_upgrade_opens_no_socket(relay):
    assert relay.client.get("/twilio/relay", headers=UPGRADE).status_code == 403
    signature = signed("wss://ringback.example.test/twilio/relay", {})
    broken = UPGRADE | signature | {"Sec-WebSocket-Version": "8"}
    assert relay.client.get("/twilio/relay", headers=broken).status_code == 400
