"""The real hook against the real `serve`."""

import json
import socket
import time
from contextlib import suppress
from functools import partial

import pytest

from ringback_local.demo.fakes.scripted_model import API_KEY, bash
from ringback_local.desk.hook import LARGEST_MESSAGE
from ringback_local.desk.install import socket_path
from ringback_local.desk.programs import CODEX
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals.approval import Approval, set_disabled
from ringback_runtime.approvals.verdicts import Verdict, expire, give_verdict, release_denial
from ringback_runtime.policy.request import Request
from tests.support.hooks import ended, go_away, waiting
from tests.support.live import COMMIT_AND_PUSH
from tests.support.waiting import eventually

PUSH = "git push origin main"
ALLOWED = {"behavior": "allow", "updatedInput": {"command": PUSH}}


def transact(live, decide):
    return live.installation.context().transact(decide)


def say_no(live, approval, reason=""):
    verdict = Verdict(
        approval.key, approval.request.fingerprint, False, Trust.PIN, reason=reason, by="the test"
    )
    transact(live, lambda tx: give_verdict(tx, verdict))


def ask_two_questions(live, hooks):
    options = [{"label": "Plum", "description": "Purple."}, {"label": "Pear"}]
    questions = [{"question": text, "options": options} for text in ("First?", "Second?")]
    hook = hooks.prompt("AskUserQuestion", {"questions": questions})
    return hook, *sorted(waiting(live, 2), key=lambda each: each.request.subject)


def expiring(tx):
    for approval in list(tx.scan(Approval, "pending")):
        expire(tx, approval.key)


def send(live, data):
    """Returns all that Ringback says before it hangs up."""
    with socket.socket(socket.AF_UNIX) as connection, suppress(ConnectionError):
        connection.settimeout(45)
        connection.connect(str(socket_path(live.installation)))
        connection.sendall(data)
        return connection.recv(4096)
    return b""


def test_each_verdict_reaches_its_own_hook_and_is_recorded(live, hooks):
    live.start()
    push, removal = hooks.bash(PUSH), hooks.bash("rm harvest.py", session_id="two")
    pushing, removing = sorted(waiting(live, 2), key=lambda each: each.request.subject)
    assert (pushing.desk.program, pushing.project, pushing.task) == ("Claude Code", "orchard", None)
    say_no(live, removing, "keep it")
    refusal = {"behavior": "deny", "message": "The owner said no, and added: keep it"}
    assert (removal.decision(), push.is_waiting) == (refusal, True)
    live.decide(pushing)
    assert push.decision() == ALLOWED
    eventually(lambda: "passed on" in live.everything_kept())


def is_listening(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def test_a_worker_relays_too(deployed, hooks_of):
    deployed.deploy()
    deployed.start_worker(environment=deployed.environment)
    eventually(lambda: is_listening(socket_path(deployed.installation)))
    hook = hooks_of(deployed).bash(PUSH)
    [approval] = waiting(deployed)
    assert approval.desk.machine == "desk"
    deployed.decide(approval)
    assert hook.decision() == ALLOWED


def test_what_may_not_be_relayed_is_left_to_the_screen_at_once(live, hooks):
    live.start()
    assert hooks.bash("sudo ls").decision() is None
    assert hooks.bash(f"echo {API_KEY}").decision() is None
    assert hooks.bash(PUSH, variables={"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}).decision() is None
    questions = [{"question": text, "options": [{"label": "Yes"}]} for text in ("Now?", API_KEY)]
    assert hooks.prompt("AskUserQuestion", {"questions": questions}).decision() is None
    transact(live, lambda tx: set_disabled(tx, True, "the test"))
    assert hooks.bash(PUSH).decision() is None
    assert live.approvals() == []


@pytest.mark.parametrize(
    "asker", [{"program": CODEX}, {"agent_id": "a"}], ids=["codex", "subagent"]
)
def test_a_prompt_with_no_dialog_is_held_only_while_away_and_pending(live, hooks, asker):
    live.start()
    assert hooks.bash(PUSH, **asker).decision() is None
    assert live.approvals() == []
    for release in (lambda: go_away(live, False), lambda: transact(live, expiring)):
        go_away(live)
        hook = hooks.bash(PUSH, **asker)
        [approval] = waiting(live)
        release()
        assert hook.decision() is None
        assert ended(live, approval).state in ("withdrawn", "expired")


def test_news_withdraws_only_the_prompt_that_it_answers(live, hooks):
    live.start()
    go_away(live)
    hook, subagents = hooks.bash(PUSH), hooks.bash("make", agent_id="a")
    waiting(live, 2)
    hooks.bash("ls", hook_event_name="PostToolUse").decision()
    hooks.bash(PUSH, hook_event_name="PostToolUse", session_id="two").decision()
    later = hooks.bash("make check")
    pushing, _, _ = sorted(waiting(live, 3), key=lambda each: each.request.subject)
    live.decide(pushing)
    assert hook.decision()["behavior"] == "allow"

    hooks.run({"hook_event_name": "Stop", "session_id": "one", "cwd": "/"})
    assert later.decision() is None
    live.decide(*waiting(live))
    assert subagents.decision()["behavior"] == "allow"

    for news in ("PostToolUse", "PostToolUseFailure"):
        hook = hooks.bash(PUSH)
        [approval] = waiting(live)
        hooks.bash(PUSH, hook_event_name=news)
        assert (hook.decision(), ended(live, approval).state) == (None, "withdrawn")


def test_a_prompt_is_withdrawn_when_its_hook_or_its_program_goes(live, hooks):
    live.start()
    for leave in (lambda hook: hook.terminate(), lambda hook: hook.process.stdout.close()):
        hook = hooks.bash(PUSH)
        [approval] = waiting(live)
        leave(hook)
        assert ended(live, approval).withdrawn_because == "it was dealt with at the desk"


def test_questions_take_options_or_the_owners_words_and_end_together(live, hooks):
    live.start()
    hook, first, second = ask_two_questions(live, hooks)
    assert first.request.options == ("Plum. Purple.", "Pear.")
    say_no(live, second, "figs")
    live.decide(first, choice=1)
    assert hook.decision()["updatedInput"]["answers"] == {"First?": "Pear", "Second?": "figs"}

    hook, first, second = ask_two_questions(live, hooks)
    say_no(live, second)
    say_no(live, first)
    assert hook.decision()["behavior"] == "deny"

    hook, first, second = ask_two_questions(live, hooks)
    say_no(live, first)
    time.sleep(0.5)  # Long enough for a relay that did not wait to have withdrawn the second.
    live.decide(second, choice=1)
    answers = hook.decision()["updatedInput"]["answers"]
    assert answers == {"First?": "(none of the options)", "Second?": "Pear"}

    hook, first, second = ask_two_questions(live, hooks)
    live.decide(first, choice=0)
    hooks.prompt("AskUserQuestion", {"answers": {}}, hook_event_name="PostToolUse")
    assert (hook.decision(), ended(live, second).state) == (None, "withdrawn")
    assert "not passed on, because it was dealt with at the desk" in live.everything_kept()


def test_a_denial_that_is_held_goes_with_its_reason_or_without_in_time(live, hooks):
    def deny(code, seconds, tx):
        approval = tx.require(Approval, code)
        give_verdict(tx, Verdict(code, approval.request.fingerprint, False, Trust.PIN, by="test"))
        approval.held_until = tx.now + seconds

    live.start()
    hook, code = hooks.bash(PUSH), waiting(live)[0].key
    transact(live, partial(deny, code, 60))
    time.sleep(0.5)  # Long enough for a relay that did not wait to have answered.
    transact(live, lambda tx: release_denial(tx, tx.require(Approval, code), "not main", "test"))
    assert hook.decision()["message"].endswith("and added: not main")

    hook, code = hooks.bash(PUSH), waiting(live)[0].key
    transact(live, partial(deny, code, 0.3))
    assert hook.decision()["behavior"] == "deny"


def test_an_allow_is_not_passed_on_once_the_request_or_its_rating_has_changed(live, hooks):
    live.start()
    hook = hooks.bash(PUSH)
    [approval] = waiting(live)
    swapped = approval.model_copy(update={"request": Request(kind="command", subject="ls")})
    transact(live, lambda tx: tx.put(swapped))
    live.decide(swapped)
    assert hook.decision() is None

    hook = hooks.bash(PUSH)
    [approval] = waiting(live)
    (live.orchard.path / ".git/hooks").mkdir(exist_ok=True)
    (live.orchard.path / ".git/hooks/pre-push").touch()
    live.decide(approval)
    assert hook.decision() is None


def test_an_allow_is_bare_only_while_there_are_ask_rules_that_have_not_changed(live, hooks):
    (live.orchard.path / ".claude").mkdir()
    (rules := live.orchard.path / ".claude/settings.local.json").touch()
    live.start()
    for meanwhile, expected in (("", {"behavior": "allow"}), (" ", ALLOWED)):
        rules.write_text(text := json.dumps({"permissions": {"ask": ["Bash(git push:*)"]}}))
        hook = hooks.bash(PUSH, cwd="/", variables={"CLAUDE_PROJECT_DIR": str(live.orchard.path)})
        [approval] = waiting(live)
        rules.write_text(text + meanwhile)
        live.decide(approval)
        assert hook.decision() == expected


def test_stopping_or_killing_ringback_releases_the_hook_and_withdraws_its_prompt(live, hooks):
    live.start()
    hook = hooks.bash(PUSH)
    [approval] = waiting(live)
    live.server.process.kill()
    live.server.process.communicate()
    assert hook.decision() is None

    live.start()
    assert [each.state for each in live.approvals()] == ["withdrawn"]
    hook = hooks.bash(PUSH)
    [approval] = waiting(live)
    live.server.stop()
    assert hook.decision() is None
    assert ended(live, approval).withdrawn_because == "Ringback was stopped"


def test_the_socket_is_private_bounded_and_takes_no_verdict(live, hooks):
    live.start()
    assert socket_path(live.installation).stat().st_mode & 0o777 == 0o600
    hook = hooks.bash(PUSH)
    [approval] = waiting(live)
    event = hooks.event("Bash", {"command": "ls"}, program="claude", environment={})
    messages = (
        {"allow": True, "code": approval.key},
        event | {"allow": True},
        event | {"cwd": "/\0"},
        event | {"session_id": "x" * LARGEST_MESSAGE},
    )
    for data in (b"\xff\n", b"{", *(f"{json.dumps(each)}\n".encode() for each in messages)):
        assert send(live, data) == b""
    assert ([each.state for each in live.approvals()], hook.is_waiting) == (["pending"], True)
    assert send(live, f"{json.dumps(event)}\n".encode()).startswith(b"\n")


@pytest.mark.sandbox
def test_ringbacks_own_task_prompts_once_and_cannot_see_the_socket(live, terminal):
    terminal.output("approvals.install-hook")
    live.start()
    go_away(live)
    path = socket_path(live.installation)
    assert path.is_socket()
    live.run(bash(f"test -S {path} && echo seen || echo hidden"), bash(COMMIT_AND_PUSH))
    live.decide(live.pending())
    live.task_once("done")
    assert [(each.task, each.desk) for each in live.approvals()] == [(1, None)]
    assert live.tool_results()[0] == "hidden"
