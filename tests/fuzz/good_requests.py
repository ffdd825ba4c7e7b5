"""A good request for every route, written as text. A `$NAME` is one of the rig's values."""

import json
from urllib.parse import urlencode

from ringback_handlers.events import FORM, JSON
from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from tests.fuzz import good_events as events

_BROWSER = f"Host: {PUBLIC_URL.partition('//')[2]}\nOrigin: {PUBLIC_URL}\nUser-Agent: Firefox"


def _request(line, *headers, body=""):
    return "\n".join([line, *headers, "", body]).encode()


def json_post(target, value, *headers):
    return _request(f"POST {target}", f"Content-Type: {JSON}", *headers, body=json.dumps(value))


def form_post(target, **fields):
    return _request(f"POST {target}", f"Content-Type: {FORM}", body=urlencode(fields, safe="$"))


def _on_call(route, call, **fields):
    return form_post(f"/twilio/{route}?call=${call}&leg=${call}_LEG", CallSid=f"${call}", **fields)


def _page(operation, **body):
    return json_post(f"/page/{operation}", body, _BROWSER)


TWILIO = (
    form_post(
        "/twilio/voice", CallSid="CA1", From=OWNER_NUMBER, StirVerstat="TN-Validation-Passed-A"
    ),
    form_post("/twilio/placed?call=$PLACED", CallSid="$PLACED_SID", AnsweredBy="human"),
    form_post("/twilio/status", CallSid="$TRUSTED", CallStatus="completed"),
    _on_call("gather", "CLAIMED", Digits=PIN, FinishedOnKey="#"),
    _on_call("gather", "CLAIMED", SpeechResult="one two three four five six"),
    _on_call("gather", "TRUSTED", Digits="1"),
    _on_call("gather", "TRUSTED", SpeechResult="what is running"),
    _on_call("hold", "TRUSTED"),
    _on_call("played", "TRUSTED"),
    _on_call("relay-ended", "RELAY", SessionStatus="failed", ErrorCode="64105"),
    form_post("/twilio/sms", MessageSid="SM1", From=OWNER_NUMBER, Body="yes $CODE"),
    form_post("/twilio/sms-status?part=a-0", MessageStatus="undelivered", ErrorCode="30003"),
)
TELEGRAM = tuple(json_post("/telegram", each) for each in events.TELEGRAM)
DISCORD = tuple(json_post("/discord", each) for each in events.DISCORD_INTERACTIONS)
SLACK = (
    *(json_post("/slack", {"type": "event_callback", "event": each}) for each in events.SLACK),
    json_post("/slack", {"type": "url_verification", "challenge": "abc"}),
    form_post("/slack", payload=json.dumps(events.SLACK_TAP)),
    form_post("/slack", **events.SLACK_COMMAND),
)
API = (
    json_post(
        "/v1/tasks",
        {"project": "orchard", "description": "count", "agent": "builtin", "model": "opus"},
        "Idempotency-Key: abc",
    ),
    _request("GET /v1/tasks?limit=5&before=4"),
    _request("GET /v1/tasks/3"),
    json_post("/v1/tasks/3/followups", {"message": "and the pears"}),
    _request("POST /v1/tasks/3/cancel"),
    _request("GET /v1/tasks/3/events?after=0&wait=1", "Last-Event-ID: 1"),
    _request("GET /v1/openapi.json"),
)
PAGE = (
    _page("pulse", stamp="", after=0, is_watching=True),
    _page("say", id="a1", text="/new count the plums", line="1", is_tap=False),
    _page("read", lines=["1", "2"]),
    _page("download", line="$FILE_LINE", start=0),
    _page("tasks", before=3),
    _page("task", id=2, is_read=True),
    _page("calls"),
    _page("call", call="$TRUSTED"),
    _page("spend"),
    _page("health"),
    _page("dial"),
    _page("answer", call="$PRACTICE", next="$NEXT", keys="", speech="hello"),
    _page("answer", call="$PRACTICE", next="$NEXT", keys="1#", speech=""),
    _page("hang-up", call="$PRACTICE"),
    _page("sign-out"),
)
# Each of these carries its own proof.
LINKS = (
    _page("sign-in", token="$INVITATION"),
    _request("GET /reports/$LINK"),
    _request("POST /reports/$LINK", body="read=1"),
    _request("GET /probes/$PROBE"),
)
OPEN = (
    _request("GET /health"),
    _request("GET /", _BROWSER),
    _request("GET /page/main.js", _BROWSER),
)
UPGRADES = tuple(
    _request(
        f"GET {path}",
        *("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13"),
        "Sec-WebSocket-Key: cGx1bXMgYW5kIHBlYXJzIQ==",
    )
    for path in ("/twilio/relay", "/twilio/media")
)
SIGNED = (*TWILIO, *TELEGRAM, *DISCORD, *SLACK, *API, *PAGE)
