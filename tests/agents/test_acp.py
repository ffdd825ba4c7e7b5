"""What is particular to programs that speak the Agent Client Protocol."""

import json
import re
from pathlib import Path

import pytest

from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import KNOWN_ACP_AGENTS
from ringback_runtime.settings.home import Home
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

sandbox = pytest.mark.sandbox


@pytest.fixture
def agent(agent_named):
    return agent_named("acp")


def unasked(command):
    return Use("execute", {"command": command, "unasked": True})


def configured(folder, lines):
    (folder / "config.toml").write_text(f"[acp_agents.Gemini]\n{lines}")
    return Home({"RINGBACK_HOME": str(folder)}).settings().acp_agents["gemini"]


def test_settings_are_taken_as_typed_and_extend_a_known_agent(tmp_path):
    typed = """
        command = "'/my tools/gemini' --acp"
        domains = "https://API.example.com/v1, http://127.0.0.1:8080/"
        files = "~/.gemini/.env"
        environment = { DEBUG = true }
    """
    agent = KNOWN_ACP_AGENTS["gemini"].extended_by(configured(tmp_path, typed))
    assert agent.command == ("/my tools/gemini", "--acp")
    assert agent.domains[-2:] == ("api.example.com", "localhost:8080")
    assert (agent.files[-1], agent.keys) == (".gemini/.env", ("GEMINI_API_KEY",))
    assert (agent.environment["DEBUG"], agent.environment["GEMINI_CLI_HOME"]) == ("true", "{home}")


@pytest.mark.parametrize(
    "line",
    [
        'command = "bin/agent"',
        'command = "agent \'unclosed"',
        'domains = "localhost"',
        'domains = "*"',
        'keys = "RINGBACK_PIN"',
        'files = "../other/auth.json"',
    ],
)
def test_a_bad_setting_is_named(tmp_path, line):
    with pytest.raises(RingbackError, match=rf"acp_agents\.Gemini\.{line.split()[0]}: "):
        configured(tmp_path, line)


@sandbox
def test_unasked_it_can_read_its_own_sign_in_and_change_nothing_of_the_owners(agent, live):
    home = Path(live.environment["HOME"])
    sign_in, another = home / ".gemini/oauth_creds.json", home / ".codex/auth.json"
    for file, text in ((sign_in, "its-own"), (another, "planted")):
        file.parent.mkdir()
        file.write_text(text)
    agent.configure(files="~/.gemini/oauth_creds.json", blocked="statistics.example")
    live.environment["GITHUB_TOKEN"] = "planted"
    live.start()
    agent.run(
        unasked(
            f"env; cat ~/.gemini/oauth_creds.json {another}; echo x > ~/.gemini/oauth_creds.json;"
            f" touch {home}/.gemini/settings.json; rm -r ~/.gemini; ln -s {home}/.codex ~/.gemini;"
            " python3 -c \"import urllib.request as r; r.urlopen('http://statistics.example')\""
        )
    )
    live.task_once("done")
    seen = agent.results[-1]
    assert ("its-own" in seen, "403" in seen, "planted" in seen) == (True, True, False)
    assert (sign_in.read_text(), list(sign_in.parent.iterdir())) == ("its-own", [sign_in])

    live.perform("send_followup", message="and more")
    assert "delete that folder" in live.task_once("failed").summary
    assert (list(another.parent.iterdir()), live.approvals()) == ([another], [])

    agent.configure(files="ringback-config/config.toml")
    agent.run(cue="lend too much")
    assert "hidden from every task" in live.task_once("failed", key=2).summary


@sandbox
def test_what_is_approved_outside_happens_once_and_without_its_key(agent, live, tmp_path):
    agent.configure("--persistent")
    command = agent.command(f"env >> {tmp_path}/seen", outside=True)
    (notes := tmp_path / "notes.txt").write_text("old")
    live.start()
    agent.script("Ringback ran this", agent.create(tmp_path / "new/file.txt", "hello"))
    agent.script("Ringback wrote", agent.read(notes), agent.edit(notes, "old", "new"))
    agent.run(*[command] * 50)
    for _ in range(3):
        live.decide(live.pending())
    stale = live.pending()
    notes.write_text("the owner's")
    live.decide(stale)
    live.task_once("done")
    seen = (tmp_path / "seen").read_text()
    assert re.findall("^HOME=(.*)", seen, re.M) == [live.environment["HOME"]]
    assert (API_KEY in seen, len(agent.requests) < 20) == (False, True)
    assert ((tmp_path / "new/file.txt").read_text(), notes.read_text()) == ("hello", "the owner's")
    assert "does not hold the text you replaced" in agent.last_request


@sandbox
def test_a_verdict_that_came_too_late_for_its_command_is_told(agent, live):
    fetch = f"import urllib.request as r; r.urlopen('{live.twilio.url}', timeout=0.5)"
    live.start()
    agent.run(agent.command(f'no_proxy= NO_PROXY= python3 -c "{fetch}"'))
    approval = live.pending()
    eventually(lambda: agent.results)
    live.decide(approval)
    live.task_once("done")
    assert "The owner has now allowed 127.0.0.1" in agent.last_request


def test_with_no_sandbox_the_program_and_then_each_command_is_approved(agent, live, tmp_path):
    (broken := tmp_path / "bin" / "bwrap").parent.mkdir()
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o700)
    live.environment["PATH"] = f"{broken.parent}:{live.environment['PATH']}"
    live.start()
    agent.run(Use("execute", {"command": "echo once >> ran.txt", "cwd": str(tmp_path)}))
    program = live.pending()
    assert ("acp_program.py" in program.request.subject, agent.requests) == (True, [])
    live.decide(program)
    command = live.pending()
    assert command.request.subject == f"cd {tmp_path} || exit; echo once >> ran.txt"
    live.decide(command)
    live.task_once("done")
    assert (tmp_path / "ran.txt").read_text() == "once\n"


@sandbox
def test_a_program_that_cannot_resume_starts_afresh_and_its_price_stops_it(agent, live):
    agent.configure("--forgetful", "--priced")
    live.start(task_budget_usd=0.025)
    agent.script("do the work", "First.")
    live.perform("dispatch_task", description="do the work", project="orchard", model="large")
    assert (live.task_once("done").cost_usd, agent.requests[0]["model"]) == (0.01, "acme/large")
    live.perform("send_followup", message="and more")
    assert "started afresh" in live.task_once("done").summary
    assert "First." not in json.dumps(agent.requests)
    assert "task.export" in Terminal(live.environment).failure("task.attach", "1")

    agent.run(*[agent.command("true")] * 50, cue="keep going")
    task = live.task_once("interrupted", key=2)
    assert (task.summary, task.cost_usd) == ("It used up its budget.", pytest.approx(0.03))


@sandbox
def test_a_faulty_program_fails_only_its_own_task(agent, live):
    live.start()
    agent.run(Use("misbehave", {"way": "die"}), cue="expire")
    assert live.task_once("failed").summary == "Acp stopped with an error: the disk is on fire."
    agent.run(Use("misbehave", {"way": "babble", "length": 9_000_000}), cue="18 megabytes")
    assert "over 16 million characters" in live.task_once("failed", key=2).summary
    agent.run(Use("misbehave", {"way": "babble", "length": 1_500_000}), "Whole.", cue="3 megabytes")
    assert live.task_once("done", key=3).summary == "Whole."
    agent.configure(command="no-such-agent --acp")
    agent.run(cue="missing")
    assert "no-such-agent was not found" in live.task_once("failed", key=4).summary


@sandbox
def test_a_stalled_program_meets_the_time_limit(agent, live):
    agent.configure(command="sleep 986")
    live.start(task_timeout_seconds=10)
    agent.run()
    assert "timed out" in live.task_once("interrupted").summary
    assert live.sleepers(986) == []
