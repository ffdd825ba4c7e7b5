"""The commands, run as the owner runs them."""

import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest

from ringback_local.commands.command_line import collection, for_invoke
from ringback_local.commands.program import main
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_runtime.access.guesses import reserve_guess
from ringback_runtime.policy.request import Request
from tests.support.terminal import RINGBACK

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["task.start", "project.add", "config.set", "pin.unlock", "serve"])
def test_help_never_runs_the_command(terminal, name):
    assert f"Usage: ringback {name}" in terminal.output(name, "--help")
    invoke = [Path(sys.executable).with_name("invoke"), name, "--help"]
    assert subprocess.run(invoke, cwd=ROOT, env=terminal.environment).returncode == 0
    assert list(terminal.home.iterdir()) == []


@pytest.mark.parametrize("arguments", [["--help"], ["task.list", "--json"], ["task.list"]])
def test_a_reader_that_has_gone_causes_no_traceback(terminal, arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([RINGBACK, *arguments], env=terminal.environment, **pipes) as command:
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == (b"", 1)


@pytest.mark.parametrize("asking", [[], ["--help"], ["-h"], ["help"]])
def test_the_overview_fits_one_screen_and_names_everything(in_process, tmp_path, asking):
    shown = in_process(*asking, folder=tmp_path).stdout
    lines = shown.splitlines()
    assert len(lines) < 24
    assert max(map(len, lines)) <= 80
    assert [line.split()[0] for line in lines[3:8]] == ["demo", "setup", "serve", "open", "doctor"]
    every = {name.partition(".")[0] for name in collection().task_names}
    assert every <= set(re.findall(r"\w+", shown))


@pytest.mark.parametrize("asking", [["pin"], ["pin", "--help"], ["help", "pin"]])
def test_a_group_lists_only_its_own_commands(in_process, tmp_path, asking):
    shown = in_process(*asking, folder=tmp_path).stdout
    assert re.findall(r"(?m)^  (\w+)", shown) == ["status", "unlock"]


@pytest.mark.parametrize(
    "typed",
    [
        "config.set port 8430",
        "config set port 8430",
        "config set port=8430",
        "config.set port --value 8430",
        "config set --value 8430 port",
    ],
)
def test_a_setting_is_changed_as_people_type_it(in_process, tmp_path, typed):
    assert in_process(*typed.split(), folder=tmp_path).returncode == 0
    assert in_process("config", "get", "port", folder=tmp_path).stdout == "8430\n"


def test_a_project_is_added_as_people_type_it(in_process, tmp_path):
    (folder := tmp_path / "jam shop").mkdir()
    assert in_process("project", "add", ".", "--name", "jam", folder=folder).returncode == 0
    assert str(folder) in in_process("project", "list", "--json", folder=folder).stdout


@pytest.mark.parametrize(
    ("typed", "told"),
    [
        ("config set slack_token hunter2", "is a secret"),
        ("config set slack_token=hunter2", "is a secret"),
        ("config set port 8430 hunter2", "unexpected argument"),
        ("config set port 8430 --stdin", "exactly one"),
        ("config hunter2", "see: ringback config --help"),
        ("hunter2 --help", "unknown command"),
        ("task lst", "did you mean task list?"),
        ("project add", "give PATH"),
    ],
)
def test_a_mistake_is_explained_and_not_repeated(in_process, tmp_path, typed, told):
    before = in_process("config", "list", "--json", folder=tmp_path).stdout
    refused = in_process(*typed.split(), folder=tmp_path)
    assert refused.returncode
    assert told in refused.stderr
    assert "hunter2" not in refused.stdout + refused.stderr
    assert in_process("config", "list", "--json", folder=tmp_path).stdout == before


def test_a_spaced_command_is_refused_to_an_agent_too(in_process, tmp_path):
    refused = in_process("pin", "unlock", folder=tmp_path, as_service=True)
    assert "an agent cannot run this command" in refused.stderr


def test_what_follows_two_dashes_is_left_alone():
    remainder = ["--", "head", "-5", "--help"]
    assert for_invoke(["workspace", "run", *remainder]) == ["workspace.run", *remainder]


def test_the_version_is_printed(in_process, tmp_path):
    assert version("ringback") in in_process("--version", folder=tmp_path).stdout


def test_a_command_runs_with_its_output_closed(terminal):
    closed = ["sh", "-c", '"$0" task.list >&-', RINGBACK]
    done = subprocess.run(closed, env=terminal.environment, stderr=subprocess.PIPE)
    assert (done.stderr, done.returncode) == (b"", 0)


@pytest.mark.parametrize("words", [["serve"], ["serve", "--tunnel", "ngrok"], ["task.list"]])
def test_an_exit_holds_its_reason_for_an_upgrades_trial(terminal, monkeypatch, capsys, words):
    for name, value in (terminal.environment | {"RINGBACK_PORT": "high"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("sys.argv", ["ringback", *words])
    monkeypatch.setattr("gc.freeze", lambda: None)
    with pytest.raises(SystemExit, match="1") as ending:
        main()
    reason = ending.value.__context__.message
    assert ("port" in reason.lower(), capsys.readouterr().err) == (True, f"{reason}\n")


def test_config_round_trip(terminal):
    terminal.output("config.set", "owner_number", "--value", "+1 (202) 555-0199")
    assert terminal.output("config.get", "owner_number") == "+12025550199\n"
    assert "Input should be" in terminal.failure("config.set", "port", "--value", "0")
    assert "did you mean port" in terminal.failure("config.get", "prot")
    terminal.output("config.set", "owner_number", "--value", "")
    assert terminal.json("config.list")["owner_number"] is None


def test_config_set_can_mend_a_bad_value(terminal):
    terminal.output("config.set", "port", "--value", "1")
    (terminal.home / "ringback-config/config.toml").write_text('port = "high"')
    assert "config.toml: port" in terminal.failure("task.list")
    terminal.output("config.set", "port", "--value", "8000")
    assert terminal.json("config.get", "port") == 8000


def test_a_secret_is_never_an_argument_and_never_printed(terminal):
    terminal.forget("twilio_auth_token")
    terminal.environment["TOKEN"] = AUTH_TOKEN
    name = "twilio_auth_token"
    printed = [
        terminal.failure("config.set", name, "--value", AUTH_TOKEN),
        terminal.failure("config.set", name, AUTH_TOKEN),
        terminal.failure("config.set", name, "--from-env", AUTH_TOKEN),
        terminal.output("config.get", name),
        terminal.output("config.set", name, "--from-env", "TOKEN"),
        terminal.output("config.set", name, "--stdin", stdin=f"{AUTH_TOKEN}\r\n"),
        terminal.output("config.get", name),
        terminal.output("config.list"),
        terminal.output("config.list", "--json"),
        terminal.failure("config.get", name, AUTH_TOKEN),
    ]
    assert (printed[3], printed[6]) == ("\n", "(set)\n")
    assert AUTH_TOKEN not in "".join(printed)
    assert f'"{AUTH_TOKEN}"' in (terminal.home / "ringback-config/secrets.toml").read_text()


def test_projects(terminal, orchard, tmp_path):
    terminal.output("project.add", "../orchard/", "--check", "make test")
    [project] = terminal.json("project.list")
    assert project | {"path": Path(project["path"])} == {
        "name": "orchard",
        "path": orchard.path.resolve(),
        "check": "make test",
        "ask_commands": [],
        "agent": None,
        "domains": [],
        "ports": [],
        "readable": [],
        "setup": None,
        "worktrees": False,
        "shared_with_groups": False,
        "trusted": False,
    }
    assert "not a folder" in terminal.failure("project.add", tmp_path / "missing")
    assert "cannot be" in terminal.failure("project.add", "~", "--name", "home")
    assert "cannot be" in terminal.failure("project.add", "~/ringback-config")
    (orchard.path / "part").mkdir()
    assert "Added part" in terminal.output("project.add", orchard.path / "part")
    terminal.output("project.remove", "part")
    assert "already means" in terminal.failure("project.add", orchard.remote, "--name", "Orchard")
    assert "project name" in terminal.failure("project.add", orchard.remote, "--name", "a/b")
    assert "no project pear" in terminal.failure("project.remove", "pear")
    terminal.output("project.remove", "orchard")
    assert terminal.json("project.list") == []


def test_tasks_can_be_managed_while_serve_is_stopped(terminal, orchard):
    assert "project.add" in terminal.failure("task.start", "prune")
    terminal.output("project.add", orchard.path)
    assert "no project orchid" in terminal.failure("task.start", "prune", "--project", "orchid")
    assert terminal.json("task.start", "prune [red]\x1b[2J")["id"] == 1
    terminal.output("task.followup", "1", "and water")
    assert "prune [red]<U+001B>[2J" in terminal.output("task.list")
    shown = terminal.json("task.show", "1")
    assert (shown["state"], shown["check"], shown["project"]) == ("queued", None, "orchard")
    assert [each["text"] for each in shown["followups"]] == ["and water"]
    assert terminal.json("task.cancel", "1")["state"] == "cancelled"
    assert "is cancelled" in terminal.failure("task.cancel", "1")
    assert terminal.json("task.resume", "1")["state"] == "queued"
    for stray in ("doctor", "task.list"):
        assert "one command at a time" in terminal.failure("task.start", "fix", stray)
    assert "no task 7" in terminal.failure("task.show", "7")
    assert "its number" in terminal.failure("task.show", "seven")


def test_policy_check(terminal, orchard):
    def check(command):
        return terminal.json("policy.check", "--project", "orchard", "--command", command)

    terminal.output("project.add", orchard.path)
    terminal.output("config.set", "ask_commands", "--value", "make lint")
    assert [check(each)["rule"] for each in ("git push origin main", "make lint")] == [
        "git-push",
        "listed",
    ]
    assert check("touch ran") == {
        "level": "confirm",
        "rule": "default",
        "reason": "no rule covers it",
    }
    assert not (orchard.path / "ran").exists()


def test_pin_unlock(terminal, gather):
    gather.now = time.time()
    for _ in range(10):
        gather.context.transact(lambda tx: reserve_guess(tx, "incoming"))
    assert terminal.json("pin.status") == {"source": "environment", "locked": True}
    terminal.output("pin.unlock")
    assert not terminal.json("pin.status")["locked"]


def test_a_set_of_questions_and_a_reason_are_given_at_the_terminal(terminal, gather):
    gather.now = time.time()
    first = Request(kind="question", subject="Tries?", options=("3", "5", "1"), takes_several=True)
    second = Request(kind="question", subject="Tree?", options=("Plum", "Pear"))
    code = gather.ask(gather.running_task(), first, following=[second])
    answers = [("Your answer", "3, 1"), ("Tree?", "a quince")]
    _, screen = terminal.converse(["approvals.answer", code], answers)
    assert 'You chose "3" and "1".' in screen
    assert gather.approval(gather.approval(code).next_code).reason == "a quince"
    code = gather.waiting_task()
    terminal.converse(["approvals.answer", code], [("Your answer", "no"), ("A reason", "not main")])
    assert gather.approval(code).reason == "not main"


def test_an_approval_can_be_answered_only_by_a_person_at_the_terminal(terminal, gather):
    gather.now = time.time()
    code = gather.waiting_task()
    terminal.output("approvals.disable")
    assert terminal.json("approvals.list")[0]["request"]["subject"] == "git push origin main"
    assert "a person" in terminal.failure("approvals.answer", code, stdin="yes\n")
    assert gather.approval(code).state == "pending"
    status, screen = terminal.converse(["approvals.answer", code.upper()], [("Your answer", "YES")])
    assert (status, gather.approval(code).state) == (0, "allowed")
    assert "git push origin main" in screen
    assert "already allowed" in terminal.converse(["approvals.answer", code], [])[1]


def test_a_command_is_the_same_when_only_its_own_modules_are_loaded():
    whole = collection()
    assert [n for n in whole.task_names if collection(wanted=n)[n].body is not whole[n].body] == []


def test_an_error_passes_the_redactor(in_process, tmp_path):
    done = in_process("project.remove", AUTH_TOKEN, folder=tmp_path)
    assert ("[redacted]" in done.stderr, AUTH_TOKEN in done.stderr) == (True, False)
