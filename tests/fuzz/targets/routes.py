"""Every public route and frame, on both hosts: from a stranger, and from whoever may use it."""

from ringback_handlers.routes import MEDIA_PATH, SOCKET_PATH
from ringback_local.demo.environment import PIN
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call
from tests.fuzz import good_requests as good
from tests.fuzz.hosts import Request
from tests.fuzz.target import target

PROOFS = ("INVITATION", "KNOCK_signature", "LINK", "WAITING_TOKEN")
# All that a sender who is not paired can bring about: a code, and the message that tells it.
_PAIRING = {"access", "seen", "post", "timer", "audit"}


def forged(value):
    """Of the right form, and wrong."""
    at = len(value) - 5
    return f"{value[:at]}{'b' if value[at] in 'aA' else 'a'}{value[at + 1 :]}"


def without_proofs(rig, data):
    for proof in (rig.names[name] for name in PROOFS):
        data = rig.filled(data).replace(proof.encode(), forged(proof).encode())
    return data


def forgeries(rig, request):
    """It as it is, and with each of its credentials a little wrong."""
    yield request
    credentials = rig.credentials_for(request)
    for name, value in credentials.items():
        yield request.with_headers(credentials | {name: forged(value)})


def assert_untouched(rig, files):
    assert (rig.store.changed, rig.files()) == (set(), files)


@target(*good.SIGNED, *good.LINKS, *good.OPEN, *good.UPGRADES, takes=bytes, examples=300)
def requests_from_a_stranger(rig, data):
    rig.reset()
    files = rig.files()
    for request in forgeries(rig, Request.read(without_proofs(rig, data))):
        for host in rig.hosts:
            status, body = host.request(request)
            assert status < 500
            assert "plums" not in body  # The tasks and their results all speak of them.
        headers = {name: value.decode(errors="replace") for name, value in request.headers.items()}
        assert rig.hosts[1].socket_event("new", "CONNECT", headers=headers)[0] == 403
    assert_untouched(rig, files)


def _signed(rig, data):
    """Yields the request and its status, once each host has answered."""
    request = Request.read(rig.filled(data))
    if request.path.decode(errors="replace") in (SOCKET_PATH, MEDIA_PATH):
        return
    for host in rig.hosts:
        rig.reset()
        status, _ = host.request(request.with_headers(rig.credentials_for(request)))
        assert status < 500
        yield request, status
    if rig.store.changed:
        rig.carry_on()


@target(*good.TWILIO, takes=bytes, examples=120)
def signed_by_twilio(rig, data):
    for _ in _signed(rig, data):
        call = rig.context.read().require(Call, rig.names["CLAIMED"])
        assert call.trust is not Trust.PIN or b"7" in data or b"seven" in data.lower()
        assert "task" not in rig.store.kinds_changed or b"/twilio/sms" in data


def _from_a_provider(rig, data, owner):
    for request, _ in _signed(rig, data):
        if owner.id.encode() not in request.body and b"\\u" not in request.body:
            assert rig.store.kinds_changed <= _PAIRING


@target(*good.TELEGRAM, takes=bytes, examples=80)
def signed_by_telegram(rig, data):
    _from_a_provider(rig, data, rig.telegram.owner)


@target(*good.DISCORD, takes=bytes)
def signed_by_discord(rig, data):
    _from_a_provider(rig, data, rig.discord.owner)


@target(*good.SLACK, takes=bytes, examples=80)
def signed_by_slack(rig, data):
    _from_a_provider(rig, data, rig.slack.owner)


@target(*good.API, takes=bytes, examples=80)
def with_the_api_token(rig, data):
    for request, _ in _signed(rig, data):
        assert request.method != "GET" or not rig.store.changed


@target(*good.PAGE, *good.LINKS, takes=bytes, examples=200)
def from_a_signed_in_browser(rig, data):
    rig.reset()
    files = rig.files()
    for request, status in _signed(rig, data):
        if request.method == "GET" or status >= 400:
            assert_untouched(rig, files)


_SETUP = {
    "type": "setup",
    "callSid": "$WAITING",
    "customParameters": {"call": "$WAITING", "token": "$WAITING_TOKEN"},
}
_FRAMES = (
    {"type": "prompt", "voicePrompt": f"it is {PIN}, so go on", "last": True, "isWhole": True},
    {"type": "prompt", "voicePrompt": "wait", "last": False},
    {"type": "dtmf", "digit": "1"},
    {"type": "interrupt", "utteranceUntilInterrupt": "PIN accepted"},
    {"type": "played", "name": "1"},
    {"type": "error", "description": "it broke"},
)


@target(_SETUP, *_FRAMES, takes=bytes, examples=80)
def frames_from_a_stranger(rig, data):
    rig.reset()
    files = rig.files()
    for host in rig.hosts:
        host.frame("new", without_proofs(rig, data).decode(errors="replace"))
    assert_untouched(rig, files)


@target(_SETUP, *_FRAMES, takes=bytes, examples=80)
def frames_on_a_call(rig, data):
    for host, connection in zip(rig.hosts * 2, (rig.socket, rig.socket, "new", "new"), strict=True):
        rig.reset()
        host.frame(connection, rig.filled(data).decode(errors="replace"))
        for kind, key in rig.store.changed:
            assert kind != "utterance" or PIN not in _text_of(rig, key)


def _text_of(rig, key):
    return rig.store.get("utterance", key).body.partition('"text":')[2]
