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


def page_post(operation, **body):
    return json_post(f"/page/{operation}", body, _BROWSER)


def _by_passkey(act, *fields):
    """A passkey's answer, each part of which is a value of the rig's."""
    response = {name: f"${act}_{name}" for name in ("clientDataJSON", *fields)}
    credential = {"id": f"${act}_id", "rawId": f"${act}_id", "type": "public-key"}
    return {"challenge": f"${act}_challenge", "credential": credential | {"response": response}}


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
_SHOWN = {"code": "$CODE", "fingerprint": "$FINGERPRINT", "for_task": False, "chosen": []}
_SEEN = {"edition": "$EDITION", "page": 0, "revision": 0, "messages": 1, "phase": "running 1"}
_BOX = {"id": "a1", "text": "and the pears", "uploads": ["figs"]}
_FILE = {"task": 2, "page": 0, "file": "f0", "version": "1"}
PAGE = (
    *map(page_post, ("home", "choices", "sessions", "calls", "spend", "health", "browsers")),
    *map(page_post, ("notifications", "push-key", "unsubscribe", "test-push", "away")),
    page_post("pulse", stamp="", after=0, is_watching=True),
    page_post("say", id="a1", text="/new count the plums", line="1", is_tap=False),
    page_post("say", **_BOX),
    page_post("steer", **_BOX, task=2),
    page_post("start", **_BOX, project="orchard", agent="claude", model="opus", plan=False),
    page_post("outcome", id="a1"),
    page_post("standings", tasks=[1, 2]),
    page_post("read", lines=["1", "2"]),
    page_post("download", line="$FILE_LINE", start=0),
    page_post(
        "upload", id="a2", name="pear.txt", size=4, is_note=False, index=0, base64="cGVhcg=="
    ),
    page_post("discard-upload", id="figs"),
    page_post("act", id="a1", action="cancel_task", arguments={"task_id": 1}),
    page_post("act", id="a1", action="send_followup", arguments={"task_id": 2, "message": "more"}),
    page_post("act", id="a1", action="take_session", arguments={"session": "a", "message": "on"}),
    page_post("tasks", show="done", project="orchard", before=3),
    page_post("tasks", words="plums"),
    page_post("task", id=2),
    page_post("task-report", id=2, run=1),
    page_post("task-read", id=2, run=1),
    page_post("clear", id="a1", task=2, run=1),
    page_post("transcript", task=1, seen=_SEEN),
    page_post("transcript-earlier", task=1, before=1),
    page_post("transcript-output", task=1, page=0, id="c1"),
    page_post("check-report", task=2),
    page_post("review", task=2),
    page_post("review-files", task=2, page=0, version="$FILES_VERSION"),
    page_post("review-file", **_FILE, start=0, has_colours=True),
    page_post("requests", task=1),
    page_post("request", code="$CODE"),
    page_post("request-challenge", **_SHOWN),
    page_post("verdict", **_SHOWN, allow=True, proof="code", digits="123456"),
    page_post("verdict", **_SHOWN, allow=False, words="not today"),
    page_post("subscribe", endpoint="$PUSH_endpoint", p256dh="$PUSH_p256dh", auth="$PUSH_auth"),
    page_post("call", call="$TRUSTED"),
    page_post("dial"),
    page_post("answer", call="$PRACTICE", next="$NEXT", keys="", speech="hello"),
    page_post("answer", call="$PRACTICE", next="$NEXT", keys="1#", speech=""),
    page_post("hang-up", call="$PRACTICE"),
    page_post("rename-browser", name="Study"),
    page_post("enrol", signed=_by_passkey("ENROL", "attestationObject")),
    page_post("sign-out"),
)
# Each of these carries its own proof.
LINKS = (
    page_post("sign-in", token="$INVITATION"),
    page_post(
        "sign-in-with-passkey", signed=_by_passkey("KNOCK", "authenticatorData", "signature")
    ),
    _request("GET /reports/$LINK"),
    _request("GET /reports/$LINK?page=0"),
    _request("GET /reports/$LINK?page=0&file=f0&start=1"),
    _request("POST /reports/$LINK", body="read=1"),
    _request("GET /probes/$PROBE"),
)
OPEN = (
    _request("GET /health"),
    _request("GET /", _BROWSER),
    _request("GET /page/main.js", _BROWSER, "Accept-Encoding: gzip", 'If-None-Match: W/"a"'),
    _request("GET /page/icon-180.png", _BROWSER),
    page_post("sign-in-challenge"),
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
