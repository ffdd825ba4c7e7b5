"""Size and type are bounded before a request's sender is looked at."""

import json
from io import BytesIO

import pytest

from ringback_handlers.events import LARGEST_BODY, LARGEST_FRAME
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL


def test_a_body_is_not_read_past_the_limit(gather):
    class Watched(BytesIO):
        def close(self):
            pass

    body = Watched(bytes(3 * LARGEST_BODY))
    assert gather.client.post("/twilio/voice", input_stream=body).status_code == 413
    assert body.tell() <= LARGEST_BODY + 1


def test_a_form_with_too_many_fields_is_refused_though_it_is_signed(gather):
    form = {"CallSid": "CA1", "From": OWNER_NUMBER} | {f"Field{n}": "" for n in range(200)}
    before = gather.stored()
    assert gather.post(f"{PUBLIC_URL}/twilio/voice", form)[0] == 400
    assert gather.stored() == before


@pytest.mark.parametrize("path", ["/telegram", "/slack", "/discord"])
def test_a_chat_webhooks_type_is_checked_first(gather, path):
    assert gather.client.post(path, data="{}", content_type="text/plain").status_code == 415


def test_an_oversized_frame_closes_its_socket_whatever_the_host_lets_through(relay):
    call = relay.phone.dial()
    call.socket.send(json.dumps({"type": "prompt", "voicePrompt": "x" * LARGEST_FRAME}))
    assert (call.socket.is_open, relay.model.voice_requests) == (False, [])
