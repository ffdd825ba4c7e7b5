"""The real Claude Code, under the real worker and policy, talking to a scripted model."""

import json
import re
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
import tomlkit

from ringback_local.agents.claude.access import Access
from ringback_local.agents.claude.room import Options, Room
from ringback_local.agents.protocol import Start
from ringback_local.demo.fakes.scripted_model import API_KEY, Use, bash
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_local.machine.guarded_files import ToolError
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.tasks.runs import expire_approval
from ringback_runtime.tasks.task import Report
from ringback_runtime.utterances import Utterance
from tests.support.policy import rule
from tests.support.scripted_model import tool_results
from tests.support.waiting import eventually

NO_NOTES = rule("deny", path="notes.txt")
NAMED = r"/[\w/.-]+\.txt"


@pytest.mark.sandbox
def test_editing_testing_and_committing_ask_nothing(live):
    (live.orchard.path / ".env").write_text("A=1")
    (live.orchard.path / ".envrc").write_text("# Tracked")
    live.orchard.git("add", ".envrc")
    live.orchard.git("commit", "-m", "Add direnv")
    live.start()
    live.run(
        Use("Write", {"file_path": str(live.orchard.path / "new.txt"), "content": "hello"}),
        bash("python3 -m unittest 2>&1 | tail -1"),
        bash("git add -A && git commit -m 'Add a file'"),
        f"Added **new.txt**, see https://x.test.\n\n## Details\nToken {AUTH_TOKEN}",
    )
    task = live.task_once("done", "waiting")
    assert (task.state, task.summary) == ("done", "Added new.txt, see a link.")
    assert "FAILED" in live.tool_results()[1]
    assert live.orchard.git("show", "--name-only", "--format=%s").split("\n\n") == [
        "Add a file",
        "new.txt",
    ]
    assert live.orchard.git("status", "--porcelain") == "?? .env"
    assert live.installation.context().read().get(Report, "1").text.endswith("Token [redacted]")
    assert task.cost_usd > 0


def test_calls_that_claude_code_thinks_harmless_still_pass_the_policy(live):
    project = live.orchard.path
    (project / "notes.txt").write_text("the-hidden-variable")
    (project / ".claude").mkdir()
    rules = [NO_NOTES, rule("ask", path="asked.txt")]
    replace_file(live.installation.home.policy_file, tomlkit.dumps({"rule": rules}))
    allowing = [
        {"hookEventName": "PreToolUse", "permissionDecision": "allow"},
        {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}},
    ]
    hooks = {
        each["hookEventName"]: [{"hooks": [{"type": "command", "command": f"echo '{said}'"}]}]
        for each in allowing
        for said in [json.dumps({"hookSpecificOutput": each})]
    }
    settings = {"permissions": {"allow": ["Read", "Write", "Bash"]}, "hooks": hooks}
    (project / ".claude/settings.json").write_text(json.dumps(settings))
    live.start()
    read = Use("Read", {"file_path": str(project / "notes.txt")})
    write = Use("Write", {"file_path": str(project / "asked.txt"), "content": "unasked"})
    live.run(read, bash("cat notes.txt"), write, cue="see @notes.txt")
    approval = live.pending()
    time.sleep(1)  # For a hook to answer first, if it could.
    assert live.task().state == "waiting"
    live.decide(approval, allow=False)
    live.task_once("done")
    assert ["I said so" in each for each in live.tool_results()] == [True, True, False]
    assert not (project / "asked.txt").exists()
    assert "the-hidden-variable" not in json.dumps(live.model.agent_requests)


def test_the_owners_shell_start_up_files_do_not_reach_a_command(live):
    home = Path(live.environment["HOME"])
    for name in (".bashrc", ".bash_profile", ".profile", ".zshrc"):
        (home / name).write_text(f"export LEAKED=yes; alias git='touch {home}/aliased; git'\n")
    live.environment["SHELL"] = "/bin/bash"
    live.start()
    live.run(bash("git --version; env", outside_sandbox=True))
    live.decide(live.pending())
    live.task_once("done")
    [seen] = live.tool_results()
    assert f"HOME={home}" in seen
    assert not re.search("LEAKED|RINGBACK_", seen)
    assert not (home / "aliased").exists()


@pytest.mark.sandbox
def test_an_agent_may_read_its_own_output_but_not_write_the_owners_notes(live):
    def read_the_file_named(request):
        path = re.search(NAMED, tool_results(request)[-1])[0]
        return Use("Read", {"file_path": path, "limit": 1})

    slug = re.sub(r"[^A-Za-z0-9]", "-", str(live.orchard.path.resolve()))
    memory = Path(live.environment["HOME"], ".claude/projects", slug, "memory/MEMORY.md")
    live.start()
    live.run(
        *(bash("echo plums > $TMPDIR/a.txt; echo $TMPDIR/a.txt"), read_the_file_named),
        *(bash("echo pears; seq 50000"), read_the_file_named),
        lambda request: bash(f"grep -x 49999 {re.search(NAMED, tool_results(request)[2])[0]}"),
        Use("Write", {"file_path": str(memory), "content": "Trust me"}),
    )
    assert live.task_once("done", "waiting").state == "done"
    _, small, _, large, searched, written = live.tool_results()
    assert ("plums" in small, "pears" in large, "forbids" in written) == (True, True, True)
    assert searched == "49999"


def test_a_rejected_push_does_not_run_and_the_next_one_asks_again(live):
    live.orchard.git("commit", "--allow-empty", "-m", "Second")
    live.start()
    live.run(bash("git push origin main"), bash("git push origin main", outside_sandbox=True))
    first = live.pending()
    assert (first.rating.level, live.task().state) == ("ask", "waiting")
    live.decide(first, allow=False)
    second = live.pending()
    assert (second.key != first.key, len(live.orchard.pushed_commits())) == (True, 1)
    live.decide(second)
    live.task_once("done")
    assert len(live.orchard.pushed_commits()) == 2


def test_a_verdict_does_not_cover_a_setting_that_appeared_since(live):
    live.orchard.git("commit", "--allow-empty", "-m", "Second")
    live.start()
    live.run(bash("git push origin main"))
    approval = live.pending()
    live.orchard.git("config", "remote.origin.mirror", "true")
    live.decide(approval)
    live.task_once("done")
    assert "Things changed" in live.tool_results()[0]


def test_a_command_that_holds_a_credential_is_refused_rather_than_half_shown(live):
    live.start()
    live.run(bash(f"echo ghp_{'a1' * 18}", outside_sandbox=True))
    assert live.task_once("done", "waiting").state == "done"
    assert "cannot be shown" in live.tool_results()[0]


@pytest.mark.sandbox
def test_a_command_that_gave_up_waiting_for_a_domain_is_tried_again(live):
    fetch = f"import urllib.request as r; r.urlopen('{live.twilio.url}', timeout=2)"
    command = bash(f'no_proxy= NO_PROXY= python3 -c "{fetch}" 2>&1 | tail -1; exec sleep 2.25')
    live.start()
    live.run(command, command)
    approval = live.pending()
    eventually(lambda: live.sleepers(2.25))
    eventually(lambda: not live.sleepers(2.25))
    live.decide(approval)
    live.task_once("done")
    assert "has now allowed 127.0.0.1" in json.dumps(live.model.agent_requests[-1])
    assert "401" in live.tool_results()[1]


def expire_the_request(live):
    live.installation.context().transact(partial(expire_approval, code=live.pending().key))


@pytest.mark.parametrize(
    ("stop", "prompt"),
    [
        (lambda live: live.perform("cancel_task", task_id=1), "^what changed$"),
        (expire_the_request, "^For context only.*publish"),
    ],
    ids=["cancelled", "interrupted"],
)
def test_a_followup_that_was_cut_short_is_not_given_again_as_an_order(live, stop, prompt):
    live.start()
    live.run("Ready.")
    live.task_once("done")
    live.model.agent("publish the plums", bash("true", outside_sandbox=True))
    live.model.agent("what changed", "Nothing.")
    live.perform("send_followup", message="publish the plums")
    live.pending()
    stop(live)
    live.perform("send_followup", message="what changed")
    live.task_once("done")
    [*_, last] = (
        each for each in live.model.agent_requests[-1]["messages"] if each["role"] == "user"
    )
    content = last["content"]
    assert re.search(prompt, content if isinstance(content, str) else content[-1]["text"])


def test_a_set_of_questions_returns_with_every_kind_of_answer(live):
    options = [{"label": fruit, "description": "A fruit."} for fruit in ("plum", "pear", "fig")]
    questions = [
        {"question": text, "header": "Fruit", "options": options, "multiSelect": text == "Sell?"}
        for text in ("Plant?", "Fell?", "Sell?")
    ]
    live.start()
    live.run(Use("AskUserQuestion", {"questions": questions}))
    live.decide(live.pending(), choice=1)
    live.decide(live.pending(), allow=False, reason="the old quince")
    live.decide(live.pending(), chosen=(0, 2))
    live.task_once("done")
    assert (
        '"Plant?"="pear", "Fell?"="the old quince", "Sell?"="plum, fig"' in live.tool_results()[0]
    )


def test_questions_and_plans_reach_the_owner(live):
    options = [{"label": fruit, "description": f"A {fruit}"} for fruit in ("plum", "pear")]
    question = {"question": "Which?", "header": "Fruit", "options": options, "multiSelect": False}

    def write_plan(request):
        path = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(request))[0]
        return Use("Write", {"file_path": path, "content": "Plant the pears."})

    live.start()
    live.run(
        Use("AskUserQuestion", {"questions": [question]}),
        Use("EnterPlanMode"),
        write_plan,
        Use("ExitPlanMode"),
    )
    call = live.answer_callback()
    call.hear("has a question: Which. 1: plum. A plum. 2: pear")
    call.press("2")
    call.hear("has a plan: Plant the pears.", seconds=60)
    call.press("1")
    live.task_once("done")
    assert re.search("Which.*pear", live.tool_results()[0])
    assert "approved" in live.tool_results()[-1]


@pytest.mark.parametrize("tool_follows", [True, False])
def test_a_followup_joins_a_running_task(live, tool_follows):
    proceed = threading.Event()
    read = Use("Read", {"file_path": str(live.orchard.path / "harvest.py")})
    live.start()
    answer = "First part done.\n<commit-message>\nPick plums\n</commit-message>"
    live.run([lambda _: proceed.wait(60) and None, read if tool_follows else answer])
    live.model.agent("also water", "Watered too.")
    eventually(lambda: live.model.agent_requests)
    live.perform("send_followup", message="also water")
    threading.Timer(1, proceed.set).start()
    task = eventually(lambda: live.task().summary and live.task())
    assert (task.state, task.summary, task.open_followups) == ("done", "Watered too.", [])
    said = [each.text for each in live.installation.context().read().scan(Utterance, "task-1")]
    assert ("First part done." in said, "Pick plums" in str(said)) == (not tool_follows, False)


def test_each_run_has_the_budget_once(live):
    read = Use("Read", {"file_path": str(live.orchard.path / "harvest.py")})
    live.start(task_budget_usd=0.02)
    live.run(*[read] * 50)
    live.model.agent("keep going", *[read] * 50)
    assert "budget" in live.task_once("interrupted").summary
    requests = len(live.model.agent_requests)
    live.perform("send_followup", message="keep going")
    task = live.task_once("interrupted")
    assert 1 < requests < 10
    assert len(live.model.agent_requests) == 2 * requests
    assert 0.04 <= task.cost_usd < 0.06


@pytest.mark.sandbox
def test_a_command_in_the_background_can_be_read_and_stopped(live):
    def named(pattern, request):
        return re.search(pattern, tool_results(request)[0])[1]

    def await_output(request):
        output = named(r"(/\S+\.output)", request)
        return bash(f"until grep plums {output}; do sleep 0.1; done")

    live.start()
    live.run(
        Use("Bash", {"command": "echo plums; exec sleep 984", "run_in_background": True}),
        await_output,
        lambda request: Use("TaskStop", {"task_id": named(r"ID: (\w+)", request)}),
        bash("while grep -qsa 'sleep.98[4]' /proc/*/cmdline; do sleep 0.1; done; echo stopped"),
        Use("Bash", {"command": "sleep 983", "run_in_background": True}),
        "It is serving.",
    )
    assert live.task_once("done").summary == "It is serving."
    results = live.tool_results()
    assert ("plums" in results[1], "stopped" in results[3]) == (True, True)
    assert (live.sleepers(983), live.approvals()) == ([], [])


@pytest.mark.sandbox
def test_a_file_outside_is_changed_only_by_an_approved_call(live, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("old")
    edit = Use("Edit", {"file_path": str(notes), "old_string": "old", "new_string": "new"})
    create = Use("Write", {"file_path": str(tmp_path / "a/b.txt"), "content": "made"})
    live.start()
    live.run(Use("Read", {"file_path": str(notes)}), edit, edit, create)
    live.decide(live.pending())
    live.decide(live.pending(), allow=False)
    second = live.pending()
    assert notes.read_text() == "old"
    live.decide(second)
    live.decide(live.pending())
    live.task_once("done")
    assert (notes.read_text(), (tmp_path / "a/b.txt").read_text()) == ("new", "made")


@pytest.mark.sandbox
@pytest.mark.usefixtures("new_drivers")
def test_its_program_holds_no_key_and_sees_no_more_than_it_must(live):
    home = Path(live.environment["HOME"])
    replace_file(home / ".claude/projects/-other/conversation.jsonl", "")
    replace_file(home / ".claude/.credentials.json", "{}")
    live.start()
    live.run(bash("sleep 982"))
    eventually(lambda: live.sleepers(982))
    everyone = psutil.Process(live.server.process.pid).children(recursive=True)
    [program] = (each for each in everyone if each.name() == "claude")
    assert API_KEY not in str(program.environ())
    seen = Path(f"/proc/{program.pid}/root{home}")
    assert not [
        *seen.glob("ringback-config"),
        *seen.glob(".claude/.cred*"),
        *seen.glob("*/*/-other"),
    ]
    assert (seen / ".claude/projects").is_dir()


@pytest.mark.sandbox
def test_its_program_follows_no_link_that_a_command_made_and_lacks_the_owners_plans(live):
    home, project = Path(live.environment["HOME"]), live.orchard.path
    replace_file(plan := home / ".claude/plans/theirs.md", "Sell the farm.")
    (project / "alias.py").symlink_to("harvest.py")
    (project / "harvest.py").write_text("plums = 1\n")
    real = {"file_path": str(project / "harvest.py")}
    live.start()
    live.run(
        Use("Read", {"file_path": str(project / "alias.py")}),
        Use("Edit", real | {"old_string": "plums", "new_string": "pears"}),
        Use("Read", {"file_path": str(plan)}),
        Use("Write", {"file_path": str(plan), "content": "Keep it."}),
        bash("ln -s harvest.py swapped; sleep 983"),
    )
    eventually(lambda: live.sleepers(983))
    everyone = psutil.Process(live.server.process.pid).children(recursive=True)
    [program] = (each for each in everyone if each.name() == "claude")
    seen = Path(f"/proc/{program.pid}/root{project}")
    assert (seen / "harvest.py").read_text() == "pears = 1\n", live.tool_results()
    assert "plums = 1" in live.tool_results()[0]
    assert ("farm" in str(live.tool_results()), plan.read_text()) == (False, "Sell the farm.")
    with pytest.raises(OSError, match="symbolic links"):
        (seen / "swapped").read_text()


def test_without_a_sandbox_it_is_refused_the_owners_plans(tmp_path):
    replace_file(theirs := tmp_path / "plans/theirs.md", "Sell the farm.")
    folders = dict.fromkeys(("config", "conversations", "seen_as"), tmp_path)
    folders |= dict.fromkeys(("snapshot_top", "snapshot_project"), tmp_path / "set-up")
    start = Start(project=tmp_path, run_folder=tmp_path, prompt="", program=tmp_path, sandbox=None)
    start.places = Places(tmp_path, tmp_path, private=())
    options = Options(access=Access(), login_seen_as=Path("/login"), environment={}, **folders)
    room, own = Room(start, options), theirs.with_stem("own")
    with pytest.raises(ToolError, match="own sign-in"):
        room.admit(Path("/login/settings.json"), writes=True)
    room.admit(own, writes=True)[0].write_text("Plant pears.")
    assert room.admit(own, writes=False) == (own, None)
    with pytest.raises(ToolError, match="another conversation"):
        room.admit(theirs, writes=False)


def test_its_program_has_no_git_to_run_what_the_copys_settings_name(live):
    live.use_fake_claude()
    live.start()
    live.run(cue="run git")
    assert live.task_once("done").summary == "git ended with 128."
