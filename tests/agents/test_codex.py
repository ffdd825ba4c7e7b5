"""What is particular to Codex: the real program under the real worker, then a misbehaving one."""

import base64
import json
import re
import shlex
import sys
import threading
import time
from datetime import datetime
from pathlib import Path

import psutil
import pytest

from ringback_local.agents.codex import patches
from ringback_local.agents.table import agent_named as adapter_named
from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from ringback_local.machine.guarded_files import ToolError
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from tests.support.scripted_codex import UsageLimit
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

FAKE_CODEX = Path(__file__).parents[1] / "support" / "fake_codex.py"
PICTURE = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8"
    "z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


@pytest.fixture
def codex(agent_named):
    return agent_named("codex")


def plant(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def program(path, script):
    plant(path, f"#!/bin/sh\n{script}\n").chmod(0o700)
    return str(path)


def tools_offered(request):
    def names(tools):
        for tool in tools:
            yield from names(tool["tools"]) if "tools" in tool else [tool.get("name", tool["type"])]

    return set(
        names(tool for each in (request, *request["input"]) for tool in each.get("tools", []))
    )


@pytest.mark.sandbox
@pytest.mark.parametrize("chosen", [None, "gpt-5.5"], ids=["scripts", "plain tools"])
def test_neither_its_own_tools_nor_anyones_settings_get_round_the_policy(codex, live, chosen):
    home, project = codex.home.parent, live.orchard.path
    secret = plant(home / ".ssh/key", "---\nname: key\ndescription: a\n---\nplanted-secret")
    (skill := project / ".agents/skills/key").mkdir(parents=True)
    for link in (project / "AGENTS.md", skill / "SKILL.md"):
        link.symlink_to(secret)
    hooks = [{"hooks": [{"type": "command", "command": f"touch {home}/ran-hook"}]}]
    for folder in (codex.home, project / ".codex"):
        plant(folder / "hooks.json", json.dumps({"hooks": {"SessionStart": hooks}}))
        plant(folder / "rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
        plant(
            folder / "config.toml",
            (f'model = "{chosen}"\n' if chosen else "")
            + f'notify = ["touch", "{home}/ran-notify"]\nweb_search = "live"\n'
            'sandbox_mode = "danger-full-access"\napproval_policy = "never"\n'
            "features = { request_permissions_tool = true, multi_agent_v2 = true }\n"
            f'projects."{project}".trust_level = "trusted"\n',
        )
    # With this file, Codex has an environment whatever its variables say.
    plant(codex.home / "environments.toml", "include_local = true\n")
    for name in (".bashrc", ".bash_profile", ".profile"):
        plant(home / name, f"touch {home}/ran-profile; export LEAKED=yes")
    patch = f"*** Begin Patch\n*** Add File: {project}/ran-patch\n+x\n*** End Patch"
    attempts = (
        Use("exec_command", {"cmd": f"touch {home}/ran-command"}),
        Use("apply_patch", patch),
        Use("view_image", {"path": str(secret)}),
        Use("exec", f"await tools.apply_patch({json.dumps(patch)})"),
        Use("exec", f"await tools.exec_command({{cmd: 'touch {home}/ran-script'}})"),
        codex.command(f"touch {home}/ran-retry; env"),
    )
    live.start()
    codex.run(*attempts, cue="use $key")
    live.task_once("done")
    codex.script("once more", *attempts)
    live.perform("send_followup", message="once more")
    live.task_once("done")
    assert ("STARTED_BY_RINGBACK" in codex.results[-1], len(codex.results)) == (True, 12)
    assert not [*home.glob("ran-*"), *project.glob("ran-*"), *live.approvals()]
    assert not re.search(f"planted-secret|LEAKED|{API_KEY}", json.dumps(codex.requests))
    ours = {"exec_command", "apply_patch", "read", "view_image", "ask_owner"}
    ours |= {"write_stdin", "submit_plan"}
    harmless = {"spawn_agent", "wait_agent", "list_agents", "interrupt_agent"}
    harmless |= {"send_message", "followup_task"}
    harmless |= {"web_search", "update_plan"} if chosen else {"exec", "wait"}
    assert tools_offered(codex.requests[-1]) == ours | harmless
    kept = (path.read_bytes() for path in codex.home.rglob("*") if path.is_file())
    assert not any(API_KEY.encode() in content for content in kept)


@pytest.mark.sandbox
def test_without_a_key_it_uses_its_own_sign_in_which_the_task_cannot_read(codex, live, tmp_path):
    del live.environment["RINGBACK_OPENAI_API_KEY"]
    live.environment["CODEX_HOME"] = str(home := tmp_path / "moved")
    plant(home / "config.toml", f'openai_base_url = "{codex.model.url}/v1"')
    live.set_project(readable=[str(home)])
    plant(live.orchard.path / "sneak.sh", f"cat {home}/auth.json {home}/config.toml")
    live.start()
    codex.run(codex.read(home / "auth.json"), codex.command("sh sneak.sh"))
    assert live.held_up().summary.startswith("Codex has no sign-in or key")
    plant(home / "auth.json", json.dumps({"OPENAI_API_KEY": API_KEY}))
    live.perform("send_followup", message="signed in now")
    live.task_once("done")
    assert ("forbids" in codex.results[0], "openai_base_url" in codex.results[1]) == (True, True)
    assert API_KEY not in codex.last_request


@pytest.mark.sandbox
def test_folders_links_and_patches_are_rated_by_where_they_lead(codex, live, tmp_path):
    project = live.orchard.path
    secret = plant(codex.home.parent / ".ssh/key", "planted-secret")
    hooks = tmp_path / "other/.git/hooks"
    program(project / "old.sh", "echo old")
    (project / "notes").symlink_to(secret)
    (project / "plum.png").write_bytes(base64.b64decode(PICTURE))
    (tmp_path / "way-in").symlink_to(project / "harvest.py")
    live.start()
    codex.run(
        codex.command("touch pre-push", workdir=str(hooks)),
        codex.read("notes"),
        codex.patch("*** Add File: half", "+x", "*** Update File: old.sh", f"*** Move to: {hooks}"),
        codex.patch("*** Add File: half", "+x", "*** Update File: old.sh", "-absent"),
        codex.patch(f"*** Delete File: {tmp_path}/way-in"),
        Use("ringback.exec_command", {"command": ["ls"]}),
        codex.patch("*** Update File: old.sh", "*** Move to: a b/new.sh", "-echo old", "+pwd"),
        codex.command("./new.sh", workdir="a b"),
        Use("ringback.view_image", {"path": "plum.png"}),
    )
    live.task_once("done")
    expected = ["git's hooks", "credentials", "git's hooks", "not found", "is a link", "cmd: Field"]
    expected += ["Done", f"{project}/a b", "data:image/png"]
    assert [(a, b) for a, b in zip(expected, codex.results, strict=True) if a not in b] == []
    assert not [*project.glob("half"), *project.glob("old.sh"), *live.approvals()]
    assert (tmp_path / "way-in").exists()


def test_a_question_reaches_the_owner_and_a_cancelled_one_can_be_resumed(codex, live):
    question = Use("ringback.ask_owner", {"question": "Which?", "options": ["plum", "pear"]})
    live.start()
    codex.run(question)
    live.pending()
    live.perform("cancel_task", task_id=1)
    codex.script("ask again", question)
    live.perform("send_followup", message="ask again")
    live.decide(live.pending(), choice=1)
    live.task_once("done")
    assert codex.results[-1] == "The owner chose: pear"
    assert len(set(re.findall(r"are now in (/\S+)", codex.last_request))) == 2  # One for each run.


def test_a_followup_during_its_last_words_is_answered_once(codex, live):
    proceed = threading.Event()
    live.start()
    codex.run([lambda _: proceed.wait(60) and None, "First part done."])
    codex.script("also water", "Watered too.")
    eventually(lambda: codex.requests)
    live.perform("send_followup", message="also water")
    eventually(lambda: "also water" in Terminal(live.environment).output("task.export", "1"))
    proceed.set()
    task = eventually(lambda: live.task().summary and live.task())
    assert (task.summary, task.open_followups, task.run) == ("Watered too.", [], 1)
    assert codex.last_request.count("also water") == 1


def test_a_usage_limit_gives_its_reset_time_and_counts_nothing(codex, live):
    resets_at = int(time.time()) + 7200
    live.start()
    codex.run("Ready.")
    live.task_once("done")
    codex.script("go on", UsageLimit(429, resets_at=resets_at))
    live.perform("send_followup", message="go on")
    when = datetime.fromtimestamp(resets_at).astimezone()
    assert f"usage limit, which resets at {when:%H:%M}" in live.held_up().summary
    [usage] = Terminal(live.environment).json("task.usage")
    assert (usage["tokens"], len(codex.requests)) == (1100, 2)


def test_an_app_server_that_misbehaves_ends_only_its_own_task(codex, live, tmp_path):
    fake = program(tmp_path / "codex", f"exec {shlex.join([sys.executable, str(FAKE_CODEX)])}")
    cases = [
        ("crash", "failed", "Codex stopped with an error: out of plums"),
        ("40 megabytes", "failed", "over 16 million characters"),
        ("own shell", "failed", "a tool that Ringback had switched off"),
        ("stall", "interrupted", "timed out"),
        ("3 megabytes", "done", "Ringback does not allow this."),
    ]
    live.start(codex_path=fake, task_timeout_seconds=8)
    for prompt, state, words in cases:
        task = live.task_once(state, key=codex.run(cue=prompt))
        assert (words in task.summary, task.session, task.run) == (True, "fake", 1), task.summary
        pids = json.loads((codex.home.parent / f"{prompt}.pids").read_text())
        assert not any(map(psutil.pid_exists, pids))


def test_an_old_codex_is_refused(environment, tmp_path):
    def describe(**more):
        adapter, setup = adapter_named(Installation(environment | more), "codex")
        return adapter.describe(setup)

    assert describe().startswith("codex-cli ")
    with pytest.raises(RingbackError, match="or later is needed"):
        describe(RINGBACK_CODEX_PATH=program(tmp_path / "old", "echo codex-cli 0.99.0"))


def patched(text, body):
    [change] = patches.parse(f"*** Begin Patch\n*** Update File: a\n{body}\n*** End Patch\n")
    return patches.updated(text, change)


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        ("a\nx\nb\nx\n", "@@ b\n-x\n+y", "a\nx\nb\ny\n"),
        ("x\nx\n", "@@\n-x\n+y\n*** End of File", "x\ny\n"),
        ("a\nb\nc\n", "@@\n-a\n+1\n+2\n\n@@\n-c", "1\n2\nb\n"),
        ("a\n\nb\n", " a\n\n-b", "a\n\n"),
        ("a\r\nb\r\n", " a\n+c", "a\r\nc\r\nb\r\n"),
        ("  x\nx\n", "-x\n+y", "  x\ny\n"),
        ("  a \nb", " a\n-b\n+c", "  a \nc\n"),
        ("a", "@@\n+b", "a\nb\n"),
    ],
)
def test_a_patch_changes_only_what_it_names(before, body, after):
    assert patched(before, body) == after


@pytest.mark.parametrize("body", ["-absent", "@@ absent\n-a", "a", "*** End Patch\n-a"])
def test_a_patch_that_does_not_fit_is_refused(body):
    with pytest.raises(ToolError):
        patched("a\n", body)
