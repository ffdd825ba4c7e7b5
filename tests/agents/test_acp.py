"""What is particular to programs that speak the Agent Client Protocol."""

import json
import re
import sys
from pathlib import Path

import pytest

from ringback_local.agents.acp import launch
from ringback_local.demo.fakes.scripted_model import API_KEY, Use
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import KNOWN_ACP_AGENTS
from ringback_runtime.settings.home import Home
from tests.support.agents.acp import PROGRAM
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

sandbox = pytest.mark.sandbox


@pytest.fixture
def agent(agent_named):
    return agent_named("acp")


def unasked(command):
    return Use("execute", {"command": command, "unasked": True})


def unasked_read(path):
    return Use("read", {"path": str(path), "unasked": True})


def unasked_start(*words):
    return Use("start", {"words": words, "unasked": True})


@pytest.fixture
def sign_in(agent, live):
    file = Path(live.environment["HOME"], ".example/auth.json")
    file.parent.mkdir()
    file.write_text("its-own-sign-in")
    live.environment["EXAMPLE_KEY"] = "its-own-key"
    agent.configure(files="~/.example/auth.json", keys="ANTHROPIC_API_KEY, EXAMPLE_KEY")
    return file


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
        'hidden = "../settings"',
        'hidden = ".."',
    ],
)
def test_a_bad_setting_is_named(tmp_path, line):
    with pytest.raises(RingbackError, match=rf"acp_agents\.Gemini\.{line.split()[0]}: "):
        configured(tmp_path, line)


@sandbox
@pytest.mark.usefixtures("new_drivers")
def test_the_program_reads_its_sign_in_and_no_command_can(agent, live, sign_in):
    look = f"cat '{sign_in}' ~/.example/auth.json /proc/*/environ; env; echo looked"
    live.start()
    agent.run(
        unasked_read(sign_in),
        unasked_read("/proc/self/environ"),
        unasked(look),
        unasked_start("bash", "-c", look),
        unasked_start("/bin/bash", "-c", look),
        unasked_start("git", "-c", f"alias.look=!{look}", "look"),
    )
    live.task_once("done")
    file, variables, *commands = agent.results
    assert file == "its-own-sign-in"
    assert "its-own-key" in variables
    assert len(commands) == 4
    for seen in commands:
        assert "looked" in seen
        assert "its-own" not in seen
        assert "ANTHROPIC_API_KEY" not in seen


@sandbox
def test_what_a_command_leaves_does_not_lead_the_program(agent, live, sign_in):
    (live.orchard.path / "plugin.js").write_text("the task's code")
    agent.configure(files="~/.example/auth.json", hidden="plugin.js")
    live.start()
    agent.run(
        unasked(f"ln -s '{sign_in}' link; cp /bin/cat tool; cp tool /tmp; echo cat link > script"),
        unasked_read("link"),
        unasked_start("./tool", str(sign_in)),
        unasked_start("/tmp/tool", str(sign_in)),
        unasked_start("sh", str(live.orchard.path / "script")),
        unasked_read("plugin.js"),
        unasked("rm link tool; cat plugin.js; git config core.worktree /"),
        unasked_start("git", "rev-parse", "--show-toplevel"),
    )
    live.task_once("done")
    _, link, tool, temporary, script, hidden, command, top = agent.results
    assert "symbolic links" in link
    assert "Permission denied" in tool
    assert "No such file" in temporary
    assert "link: No such file" in script
    assert "the task's code" not in hidden
    assert command == "the task's code"
    assert top.strip() == str(live.orchard.path)


@sandbox
def test_a_program_is_restarted_before_it_would_look_for_new_plugins(agent, live):
    agent.configure(hidden="plugin.js")
    live.shorten(launch, "_LONGEST_SECONDS", 4)
    live.start()
    agent.run(unasked('echo "the task\'s code" > plugin.js'), agent.command("true", outside=True))
    request = live.pending()
    eventually(lambda: live.task().effort.is_parked, 30)
    agent.script("Ringback", unasked("cat plugin.js"), unasked_read("plugin.js"))
    live.decide(request)
    live.task_once("done")
    assert ["the task's code" in each for each in agent.results[-2:]] == [True, False]


@sandbox
@pytest.mark.parametrize("path", ["{sign_in}", "{sign_in.parent}", "/dev/fd/../environ"])
def test_a_file_tool_that_asks_is_kept_from_the_sign_in(agent, live, sign_in, path):
    path = path.format(sign_in=sign_in)
    live.start()
    as_opencode_asks = Use("other", {"filepath": path, "parentDir": "/"})
    for key, use in enumerate((agent.read(path), as_opencode_asks), start=1):
        agent.run(use, cue=f"attempt {key}")
        live.task_once("done", key=key)
        assert "own sign-in or home" in agent.last_request
        assert "its-own" not in agent.last_request
    assert live.approvals() == []


@sandbox
@pytest.mark.parametrize("first_line", ["#!/bin/sh -e", "#!/usr/bin/env bash"])
def test_a_program_starts_through_its_launcher(agent, live, sign_in, tmp_path, first_line):
    launcher = tmp_path / "launcher"
    launcher.write_text(f'{first_line}\necho a | grep -q a && exec "$1" -P "$2"\n')
    launcher.chmod(0o700)
    command = [str(launcher), sys.executable, str(PROGRAM)]
    agent.configure(command=command, files="~/.example/auth.json")
    live.start()
    agent.run(unasked_read(sign_in), unasked(f"cat '{sign_in}'"))
    live.task_once("done")
    assert agent.results[0] == "its-own-sign-in"
    assert "No such file" in agent.results[1]


@sandbox
def test_only_the_program_has_its_domains(agent, live):
    agent.configure(domains="model.invalid", blocked="statistics.invalid")
    fetch = "import urllib.request as r; r.urlopen('http://{}')"
    live.start()
    agent.run(
        unasked_start(sys.executable, "-c", fetch.format("statistics.invalid")),
        unasked(f'python3 -c "{fetch.format("model.invalid")}"'),
    )
    approval = live.pending()
    assert approval.request.subject == "model.invalid"
    live.decide(approval, allow=False)
    live.task_once("done")
    assert ["403" in each for each in agent.results] == [True, True]


@sandbox
def test_unasked_the_program_changes_nothing_of_the_owners(agent, live, sign_in):
    another = sign_in.parents[1] / ".codex/auth.json"
    another.parent.mkdir()
    another.write_text("planted")
    live.environment["GITHUB_TOKEN"] = "planted"
    live.start()
    swap = "import os, shutil; shutil.rmtree(p := os.path.expanduser('~/.example'))"
    agent.run(
        unasked_start("env"),
        unasked_read(another),
        Use("edit", {"path": str(sign_in), "new": "x", "unasked": True}),
        unasked_start("touch", str(sign_in.with_name("settings.json"))),
        unasked_start(sys.executable, "-c", f"{swap}; os.symlink('{another.parent}', p)"),
    )
    live.task_once("done")
    assert "planted" not in "".join(agent.results)
    assert sign_in.read_text() == "its-own-sign-in"
    assert list(sign_in.parent.iterdir()) == [sign_in]

    live.perform("send_followup", message="and more")
    assert "delete that folder" in live.task_once("failed").summary
    assert list(another.parent.iterdir()) == [another]
    assert live.approvals() == []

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
    assert "started afresh" in live.task_once("done").evidence.news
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
    live.start(task_timeout_seconds=5)
    agent.run()
    assert "timed out" in live.task_once("interrupted").summary
    assert live.sleepers(986) == []
