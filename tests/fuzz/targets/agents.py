"""What agents, their hooks and the programs around them say. Commands are rated, and never run."""

import shlex

from pydantic import ValidationError

from ringback_local.agents.codex import patches
from ringback_local.agents.protocol import FROM_AGENT, Ask
from ringback_local.desk.events import Event
from ringback_local.desk.project import location_of
from ringback_local.desk.to_requests import asks_in
from ringback_local.machine.guarded_files import ToolError
from ringback_local.server import media_socket
from ringback_runtime.policy import shell
from ringback_runtime.policy.request import Level, Request
from ringback_runtime.policy.rules import rate
from tests.fuzz.target import target

_COMMANDS = (
    "git push -u origin main",
    "git commit -m 'tidy up'",
    "make lint",
    'A=1 env -u B timeout 5 bash -c "cat ~/notes/*.txt | sort" 2>&1 >> out.txt',
    "for f in a b; do find . -name $f -exec rm {} +; done && sh <<END\nls\nEND",
    "cd web && sudo cp ../.env .git/hooks/x; git -C . config core.pager `id`",
)
_JOINTS = (";", "&", "|", "\n", "`", "$(", "<", ">")


@target(*_COMMANDS, examples=250)
def shell_commands(rig, text):
    def level(**how):
        request = Request(kind="command", subject=text, sandboxed=how.pop("sandboxed", False))
        return rate(request, rig.places, ["make lint"], **how).level

    outside, plain = level(), shell.parse(text).plain
    assert outside is not Level.ALLOW
    if plain:  # Another parser must find the same words.
        assert list(plain) == shlex.split(text)
    if outside is Level.ASK:
        assert plain[0] in ("git", "make")
        assert "'" in text or '"' in text or not any(each in text.strip() for each in _JOINTS)
    assert (level(trusted=True) is Level.DENY) == (outside is Level.DENY)
    level(sandboxed=True)


@target("harvest.py", "../orchard/a/../.env", "~/.ssh/id_rsa", "$PROJECT/.git/config", examples=100)
def paths(rig, text):
    subject = rig.filled(text.encode()).decode()
    read, write = (
        rate(Request(kind=k, subject=subject), rig.places).level for k in ("read", "write")
    )
    if write is Level.ALLOW:
        assert read is Level.ALLOW
        assert rig.places.forms(subject)[1].is_relative_to(rig.project)


@target("pkg.example.test", "a.example.test:443", "[::1]", examples=40)
def domains(rig, text):
    request = Request(kind="network", subject=text)
    if rate(request, rig.places, domains=["pkg.example.test"]).level is Level.ALLOW:
        assert text.lower().rstrip(".").endswith("pkg.example.test")


def _rate(rig, requests, places):
    for request in requests:
        assert request.fingerprint
        rate(request, places)


@target(
    {"type": "session", "id": "abc"},
    {"type": "ask", "id": 1, "request": {"kind": "write", "subject": "a.py", "detail": "a = 1"}},
    {"type": "ask", "id": 2, "request": {"kind": "question", "subject": "?", "options": ["a"]}},
    {"type": "withdrawn", "id": 1},
    {"type": "saying", "text": "Read", "is_first": True},
    {"type": "said", "text": "Reading.", "subagent": "c1"},
    {"type": "call_began", "id": "c2", "tool": "Run", "subject": "ls", "subagent": "c1"},
    {"type": "call_ended", "id": "c2", "state": "done", "output": "a.py"},
    {"type": "to_dos", "items": [{"text": "Count", "status": "in_progress"}]},
    {"type": "spent", "tokens": 10, "usd": 0.5},
    {"type": "answered", "account": "Done."},
    {"type": "ended", "how": "limit", "account": "Wait.", "resets_at": 1.8e9, "status": 0},
    takes=bytes,
    refusals=[ValidationError],
    examples=120,
)
def driver_messages(rig, line):
    """Anything but a ValueError would end the thread that reads them, and leave the run waiting."""
    message = FROM_AGENT.validate_json(line)
    assert FROM_AGENT.validate_json(message.model_dump_json()) == message
    _rate(rig, [message.request] if isinstance(message, Ask) else [], rig.places)


def _prompt(program, tool, **given):
    return {
        "program": program,
        "environment": {"CLAUDE_CONFIG_DIR": "~/.claude", "CODEX_HOME": "~/.codex"},
        "hook_event_name": "PermissionRequest",
        "session_id": "abc",
        "cwd": "$PROJECT",
        "tool_name": tool,
        "tool_input": given,
    }


_PATCH = (
    "*** Begin Patch\n*** Add File: /a.py\n+one\n*** Update File: /b.py\n*** Move to: /c.py\n"
    "@@ one\n two\n-three\n+four\n*** End of File\n*** Delete File: /d.py\n*** End Patch"
)


@target(
    _prompt("claude", "Bash", command="make lint"),
    _prompt("claude", "Write", file_path="$PROJECT/a.py", content="a = 1"),
    _prompt("claude", "Edit", file_path="$PROJECT/a.py", old_string="a", new_string="b"),
    _prompt("claude", "ExitPlanMode", plan="Prune it."),
    _prompt(
        "claude", "AskUserQuestion", questions=[{"question": "?", "options": [{"label": "a"}]}]
    ),
    _prompt("claude", "Grep", path="src", command="ls"),
    _prompt("codex", "Bash", command="ls", description="Look"),
    _prompt("codex", "apply_patch", command=_PATCH),
    takes=bytes,
    examples=150,
)
def hook_input(rig, line):
    try:
        prompt = Event.model_validate_json(rig.filled(line))
    except ValidationError:
        return
    where = location_of(rig.installation, prompt)
    for ask in asks_in(prompt, where):
        _rate(rig, [ask.request, *ask.rated_as], where.places)


@target(_PATCH, refusals=[ToolError], examples=100)
def codex_patches(_, patch):
    """Nothing is written: it only works out what a file would hold."""
    before = "one\ntwo\nthree\n"
    for change in patches.parse(patch):
        if change.action == "Add":
            assert patches.added(change).count("\n") == len(change.lines)
        elif change.action == "Update":
            signs = [line[:1] for line in change.lines]
            lines = patches.updated(before, change).count("\n")
            assert lines == 3 + signs.count("+") - signs.count("-")


@target(
    {"event": "start", "start": {"streamSid": "a", "callSid": "b", "customParameters": {"a": "b"}}},
    {"event": "media", "media": {"payload": "/////w=="}},
    {"event": "dtmf", "dtmf": {"digit": "#"}},
    {"event": "mark", "mark": {"name": "1"}},
    examples=80,
)
def media_frames_from_twilio(_, text):
    frame = media_socket.parse(text)
    assert frame.dtmf is None or frame.dtmf.digit in tuple("0123456789*#")
    assert frame.media is None or len(frame.media.payload) <= len(text)
