"""Inputs that once broke Ringback, each with its target."""

from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from tests.fuzz import good_events as events
from tests.fuzz.good_requests import form_post, json_post, page_post

_DEEP, _LONG, _HUGE = "[" * 5000, "a" * 1100, "9" * 4400


def _telegram(**changes):
    message = events.TELEGRAM[0]["message"] | changes
    return "signed_by_telegram", json_post("/telegram", {"update_id": 1, "message": message})


def _slack(**changes):
    event = events.SLACK[0] | changes
    return "signed_by_slack", json_post("/slack", {"type": "event_callback", "event": event})


def _emoji(points):
    return _slack(text=":a:", blocks=[{"type": "emoji", "name": "a", "unicode": points}])


_SMS = {"From": OWNER_NUMBER, "Body": "hello"}
_SLICE = {"id": "a", "name": "a.txt", "size": 1, "index": 0}
_SIGNAL = events.SIGNAL[0]
_HOOK = {"program": "codex", "environment": {}, "hook_event_name": "Stop", "session_id": "a"}

FOUND = [
    # Half of a surrogate pair
    _slack(text="a\ud800"),
    _emoji("d800"),
    ("discord_gateway_messages", events.DISCORD_MESSAGES[0] | {"content": "a\udc80"}),
    (
        "discord_gateway_messages",
        events.DISCORD_MESSAGES[0] | {"author": {"id": "1", "username": "\udc80"}},
    ),
    ("workspace_json", {"test_command": "\ud800"}),
    # A number out of all range
    _telegram(date=2**53),
    _telegram(date=10**400),
    _telegram(voice={"file_id": "a", "duration": 10**400}),
    _telegram(voice={"file_id": "a", "file_size": 10**400}),
    _slack(files=[{"id": "F1", "subtype": "slack_audio", "duration_ms": 10**400}]),
    _slack(ts="999999999999.1"),
    _emoji("f" * 30),
    ("signal_events", _SIGNAL | {"envelope": _SIGNAL["envelope"] | {"timestamp": 10**400}}),
    ("runner_output", f"# pass {_HUGE}"),
    ("runner_output", f"Ran {_HUGE} tests in 1s\n\nOK"),
    ("knowledge_pages", '---\na: "\\UFFFFFFFF"\n---\nb'),
    ("driver_messages", '{"type": "spent", "tokens": 1, "usd": NaN}'),
    ("codex_endings", "1800000000000 In milliseconds."),
    # An id or a name that is too long
    _telegram(message_id=10**1100),
    _telegram(chat={"id": 10**1100, "type": "private"}),
    _slack(channel=_LONG),
    ("signed_by_twilio", form_post("/twilio/sms", MessageSid=_LONG, **_SMS)),
    ("signed_by_twilio", form_post(f"/twilio/sms-status?part={_LONG}", MessageStatus="failed")),
    ("hook_input", _HOOK | {"cwd": f"$PROJECT{_LONG}"}),
    # Nesting
    ("signed_by_slack", f"POST /slack\nContent-Type: application/json\n\n{_DEEP}"),
    ("agents_settings_files", _DEEP),
    ("agents_settings_files", f'{{"a": {"[" * 600}{"]" * 600}}}'),
    ("ledgers", _DEEP),
    ("markdown_for_chats", f"{'*a ' * 700}b{' a*' * 700}"),
    ("tool_declarations", f"@tool\ndef count(a: int{'|None' * 1200}):\n 'Counts.'"),
    ("shell_commands", _DEEP),  # Its time grew with the square of its length.
    # A letter or digit of another script
    ("spoken_digits", "f\u0131ve s\u0130x"),
    ("typed_ids", "slack u05\u0130ak"),
    ("recurrences", "monthly on the \u0663rd at 8 am"),
    # An address or a path that cannot be read
    ("hook_input", _HOOK | {"cwd": "$PROJECT", "environment": {"CODEX_HOME": "\0"}}),
    ("acp_tool_calls", {"toolCallId": "1", "kind": "fetch", "rawInput": {"url": "http://["}}),
    # A refusal that left a record behind
    ("from_a_signed_in_browser", page_post("upload", **_SLICE, base64="")),
    ("from_a_signed_in_browser", page_post("upload", **_SLICE, base64="cGVhcg==")),
    # A value of the wrong type, or one that is not read back as it was written
    ("driver_messages", {"type": "answered", "account": 1}),
    ("driver_messages", {"type": "answered", "account": []}),
    ("workspace_json", {"format": "99", "modules": []}),
    ("typed_settings", "data_dir ~/ /"),
    ("agents_settings_files", {"hooks": {"Stop": [{"hooks": []}, {"hooks": [{"command": "a"}]}]}}),
]
