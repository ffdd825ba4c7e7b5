"""Each secret is judged by the constant-time comparison, and by nothing else.

Timing would be too noisy to test. So that comparison is made to agree with anything, and a wrong
secret must then get in.
"""

import hmac
import json
from xml.etree.ElementTree import fromstring

import pytest

from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL, path_of
from ringback_runtime.tasks.report_links import link_to
from tests.support.providers import TRANSPORTS
from tests.support.telegram_api import TelegramApi


@pytest.fixture
def rests_on_it(monkeypatch):
    def rests_on_it(gets_in):
        before = gets_in()
        with monkeypatch.context() as changed:
            changed.setattr(hmac, "compare_digest", lambda *_: True)
            return (before, gets_in()) == (False, True)

    return rests_on_it


def test_the_pin(gather, rests_on_it):
    assert rests_on_it(lambda: gather.context.pin.matches("111111"))


def test_the_apis_token(gather, rests_on_it):
    gather.home.set("api_token", "a-token-that-is-long-enough")
    headers = {"Authorization": "Bearer wrong"}
    assert rests_on_it(lambda: gather.client.get("/v1/tasks", headers=headers).status_code == 200)


def test_telegrams_secret(gather, stand_in, rests_on_it):
    gather.add_chat(stand_in(TelegramApi()))
    headers = {"Content-Type": "application/json", "X-Telegram-Bot-Api-Secret-Token": "wrong"}
    assert rests_on_it(lambda: gather.deliver(f"{PUBLIC_URL}/telegram", headers, b"{}")[0] == 200)


def test_slacks_signature(gather, stand_in, rests_on_it):
    gather.add_chat(stand_in(TRANSPORTS["slack-events"]()))
    headers = {
        "Content-Type": "application/json",
        "X-Slack-Request-Timestamp": str(int(gather.now)),
        "X-Slack-Signature": "v0=wrong",
    }
    assert rests_on_it(lambda: gather.deliver(f"{PUBLIC_URL}/slack", headers, b"{}")[0] == 200)


def test_a_streams_token(relay, rests_on_it):
    _, twiml = relay.post(f"{PUBLIC_URL}/twilio/voice", {"CallSid": "CA1", "From": OWNER_NUMBER})
    given = {each.get("name"): each.get("value") for each in fromstring(twiml).iter("Parameter")}
    setup = {"type": "setup", "callSid": "CA1", "customParameters": given | {"token": "wrong"}}

    def gets_in():
        (socket := relay.connect()).send(json.dumps(setup))
        return socket.is_open

    assert rests_on_it(gets_in)


def test_a_links_signature(gather, rests_on_it):
    gather.finished_task()
    link = path_of(gather.context.transact(lambda tx: link_to(tx, gather.task())))
    assert rests_on_it(lambda: gather.client.get(link[:-8] + "a" * 8).status_code == 200)
