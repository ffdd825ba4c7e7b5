"""The hook by itself, with Ringback missing, hung or talking rubbish."""

import json
import socket
import sys

import pytest

from ringback_local.desk import hook as script
from ringback_local.desk.install import hook_command, socket_path
from ringback_local.desk.programs import CLAUDE, CODEX
from ringback_local.machine.environment import AGENT_MARK
from ringback_runtime.settings.private_files import make_directory


@pytest.fixture
def listener(live):
    """Stands where Ringback would."""
    make_directory((path := socket_path(live.installation)).parent)
    with socket.create_server(str(path), family=socket.AF_UNIX) as server:
        server.settimeout(45)
        yield server


def reply(listener, data):
    with listener.accept()[0] as connection, connection.makefile() as lines:
        heard = json.loads(lines.readline())
        connection.sendall(data)
    return heard


def assert_never_reached(listener):
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_it_is_silent_with_ringback_stopped_or_killed(hooks, listener, live):
    listener.close()
    assert hooks.bash("ls").decision() is None
    socket_path(live.installation).unlink()
    assert hooks.bash("ls").decision() is None


@pytest.mark.parametrize("gone", [sys.executable, script.__file__], ids=["python", "script"])
def test_it_is_silent_with_ringback_uninstalled(hooks, live, tmp_path, gone):
    command = hook_command(live.installation, CLAUDE).replace(gone, str(tmp_path / "gone"))
    assert hooks.run(hooks.event("Bash", {}), command=command).decision() is None


@pytest.mark.parametrize("event", [b"", b"{", b"[]", b"\xff"])
def test_it_is_silent_given_rubbish(hooks, listener, event):
    assert hooks.run(event).decision() is None


def test_a_hung_ringback_does_not_keep_a_dialog_from_showing(hooks, listener):
    waiting = [hooks.bash("ls", program=CODEX), hooks.bash("ls", agent_id="helper")]
    assert [each.decision() for each in waiting] == [None, None]


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\n\n",
        b"allow\n",
        b"true\n",
        b'{"allow": true}',
        b'{"allow": 1}\n',
        b'{"allow": "false"}\n',
        b'{"allow": false, "message": 3}\n',
        b'{"hookSpecificOutput": {"decision": {"behavior": "allow"}}}\n',
    ],
)
def test_it_is_silent_when_answered_with_rubbish(hooks, listener, data):
    hook = hooks.bash("ls")
    reply(listener, data)
    assert hook.decision() is None


@pytest.mark.parametrize(
    ("program", "allow", "decision"),
    [
        (CLAUDE, True, {"behavior": "allow", "updatedInput": {"command": "ls"}}),
        (CODEX, True, {"behavior": "allow"}),
        (CLAUDE, False, {"behavior": "deny", "message": "No."}),
    ],
)
def test_no_answer_can_interrupt_add_a_rule_or_change_the_input(
    hooks, listener, program, allow, decision
):
    extras = {"interrupt": True, "updatedInput": {"command": "id"}, "updatedPermissions": [{}]}
    answer = {"allow": allow, "message": "No.", "answers": {"command": "id"}, **extras}
    hook = hooks.bash("ls", program=program)
    reply(listener, f"\n\n{json.dumps(answer)}\n".encode())
    assert hook.decision() == decision


def test_news_is_sent_without_the_tools_output_or_the_programs_key(hooks, listener):
    news = {"hook_event_name": "PostToolUse", "tool_response": "plums"}
    hook = hooks.bash("ls", variables={"ANTHROPIC_API_KEY": "plums"}, **news)
    assert hook.decision() is None
    with listener.accept()[0] as connection:
        heard = json.loads(connection.recv(4096))
    assert heard["tool_input"] == {"command": "ls"}
    assert "plums" not in str(heard)


def test_it_trusts_no_socket_in_a_folder_that_others_can_write(hooks, listener, live):
    socket_path(live.installation).parent.chmod(0o777)
    assert hooks.bash("ls", program=CODEX).decision() is None
    assert_never_reached(listener)


def test_it_does_nothing_under_an_agent_that_ringback_started(hooks, listener):
    assert hooks.bash("ls", program=CODEX, variables={AGENT_MARK: "1"}).decision() is None
    assert_never_reached(listener)
