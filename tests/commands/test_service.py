"""The service, with stand-ins for systemctl and launchctl, and the real systemd-analyze."""

import json
import plistlib
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ringback_local.autostart.launchd import Launchd
from ringback_local.autostart.systemd import Systemd
from ringback_local.demo.environment import Server
from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import sole_use_of
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Project
from ringback_runtime.text.redactor import REDACTED
from tests.agents.test_mcp import plant
from tests.support.terminal import Terminal

pytestmark = pytest.mark.slow

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")

_PROGRAM = """\
#!/bin/sh
cd {folder}
echo "$@" >> orders
case "$*" in
    *is-active* | print*) [ -e running ] && echo "state = running" ;;
    *disable* | bootout*) /bin/rm running ;;
    *restart* | bootstrap*) [ -e broken ] && echo "No bus" >&2 && exit 1; : > running ;;
esac
"""


@pytest.fixture
def manager(tmp_path):
    (folder := tmp_path / 'my 100% "own" bin').mkdir()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(_PROGRAM.format(folder=shlex.quote(str(folder))))
        (folder / name).chmod(0o700)
    return folder


@pytest.fixture
def owner(environment, manager):
    """One whose settings are all in files."""
    terminal = Terminal(dict(environment))
    for variable, value in environment.items():
        name = variable.removeprefix("RINGBACK_").lower()
        if variable.startswith("RINGBACK_") and name != "home":
            terminal.forget(name)
            if name != "pin":
                Home(terminal.environment).set(name, value)
    Home(terminal.environment).set("public_url", "")
    terminal.environment["PATH"] = f"{manager}:{environment['PATH']}"
    return terminal


def orders(manager):
    return [each for each in (manager / "orders").read_text().splitlines() if "active" not in each]


@on_linux
def test_it_is_installed_restarted_and_removed(owner, manager):
    assert "not installed" in owner.output("service.status")
    assert "service.install" in owner.failure("restart")
    owner.environment["NGROK_AUTHTOKEN"] = "a-dummy-token"
    assert "may be secret: NGROK_AUTHTOKEN" in owner.output("service.install")
    starting = ["daemon-reload", "enable ringback.service", "restart ringback.service"]
    assert orders(manager) == [f"--user {each}" for each in starting]
    unit = Path((status := owner.json("service.status"))["file"])
    assert (status["is_running"], unit.parent) == (True, owner.home / ".config/systemd/user")
    assert not any(each in unit.read_text() for each in Home(owner.environment).settings().secrets)

    (manager / "running").unlink()
    assert owner.checks()["service"][0] == "warn"
    owner.output("restart")
    assert "running under systemd" in owner.output("service.status")
    owner.output("service.uninstall")
    assert (unit.exists(), orders(manager)[-1]) == (False, "--user disable --now ringback.service")


@on_linux
def test_systemd_accepts_the_unit_and_its_command_starts_with_only_its_variables(owner, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("install systemd")
    owner.output("service.install")
    systemd = Systemd(owner.environment)
    verified = subprocess.run(
        ["systemd-analyze", "--user", "verify", systemd.file],
        env=owner.environment | {"XDG_RUNTIME_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (verified.returncode, "ringback.service" in verified.stderr) == (0, False), verified
    assert systemd.variables()["PATH"] == owner.environment["PATH"]
    with Server(systemd.variables() | {"HOME": str(owner.home)}) as server:
        [line] = [each for each in systemd.file.read_text().splitlines() if "ExecStart=" in each]
        python, *arguments = shlex.split(line.removeprefix("ExecStart="))
        assert (Path(python).parent, arguments) == (
            Path(sys.executable).parent,
            server.process.args[1:],
        )
        assert owner.json("status")["is_running"]


@on_linux
def test_the_service_signs_in_as_the_shell_does_from_an_owner_only_file(owner, manager, orchard):
    Home(owner.environment).set("claude_sign_in", "desk")
    owner.environment |= {"ANTHROPIC_AUTH_TOKEN": API_KEY, "AWS_SECRET_ACCESS_KEY": "not-needed"}
    borrowed = {"GITHUB_TOKEN": "pear-plum-fig-1", "TEAM": "orchardists"}
    owner.environment |= borrowed | {"UNAPPROVED_TOKEN": "not-needed"}
    Home(owner.environment).set_project("orchard", Project(path=orchard.path))
    plant(orchard.path / ".mcp.json", {"mcpServers": {"new": {"url": "${UNAPPROVED_TOKEN}"}}})
    github = {"command": "serve", "args": ["${PATH}"], "env": {"KEY": "${GITHUB_TOKEN}"}}
    plant(owner.home / ".claude.json", {"mcpServers": {"github": github}})
    plant(owner.home / ".codex/config.toml", 'mcp_servers.it = {command="it", env_vars=["TEAM"]}')
    owner.output("service.install")
    systemd, home = Systemd(owner.environment), Home(owner.environment)
    carried = home.path / "service-variables.json"
    assert API_KEY not in systemd.file.read_text()
    assert json.loads(carried.read_text()) == {"ANTHROPIC_AUTH_TOKEN": API_KEY} | borrowed
    redact = Installation(systemd.variables() | {"HOME": str(owner.home)}).context().redact
    assert redact("pear-plum-fig-1 of the orchardists") == f"{REDACTED} of the orchardists"
    assert carried.stat().st_mode & 0o777 == 0o600
    owner.environment |= dict.fromkeys(("ANTHROPIC_AUTH_TOKEN", "GITHUB_TOKEN"), "a-newer-token")
    as_service = Terminal(systemd.variables() | {"HOME": str(owner.home)})
    checks = owner.checks()
    assert "differ in ANTHROPIC_AUTH_TOKEN, GITHUB_TOKEN;" in checks["service"][1]
    assert checks["sign-in"] == ("ok", "Claude Code uses ANTHROPIC_AUTH_TOKEN, which was accepted")
    there = as_service.checks()
    assert [there[name][0] for name in ("service", "mcp")] == ["ok", "ok"]
    owner.output("service.uninstall")
    assert not carried.exists()


@on_linux
def test_a_refusal_names_its_cause_and_leaves_no_unit(owner, manager):
    unit, data = Systemd(owner.environment).file, Home(owner.environment).settings().data_dir
    with_pin = Terminal(owner.environment | {"RINGBACK_PIN": "123456"})
    assert "would not see RINGBACK_PIN" in with_pin.failure("service.install")
    with sole_use_of(data):
        assert "stop it first" in owner.failure("service.install")
    (manager / "broken").touch()
    assert "restart ringback.service failed: No bus" in owner.failure("service.install")
    lacking = Terminal(owner.environment | {"PATH": str(owner.home)})
    assert "no systemctl" in lacking.failure("service.install")
    assert not unit.exists()

    (manager / "broken").unlink()
    owner.output("service.install")
    before = unit.read_text()
    other = Terminal(owner.environment | {"RINGBACK_HOME": str(owner.home / "other")})
    assert "another Ringback" in other.failure("service.install")
    assert "not installed" in other.failure("service.uninstall")
    assert unit.read_text() == before


@on_linux
def test_doctor_looks_for_programs_where_the_service_would(owner, manager):
    Terminal(owner.environment | {"PATH": str(manager)}).output("service.install")
    assert owner.checks()["agent"] == ("fail", "git is missing; install it")
    owner.output("service.install")
    assert owner.checks()["agent"][0] == "ok"


def test_nothing_is_cut_off_unless_the_owner_says_now(relay, terminal):
    relay.waiting_task()
    relay.call_with_pin()
    with sole_use_of(relay.installation.data_dir):
        for name in ("restart", "service.install", "service.uninstall"):
            assert "would cut off a call and task 1" in terminal.failure(name)
        assert "not installed" in terminal.failure("restart", "--now")
        assert "One call in progress. One request waiting" in terminal.output("status")
    assert terminal.json("status") == {
        "is_running": False,
        "is_locked_down": False,
        "public_url": "https://ringback.example.test",
        "channels": ["phone"],
        "calls": 1,
        "tasks": {"running": 0, "waiting": 1, "queued": 0},
        "approvals": 1,
        "outages": [],
    }


def test_launchd_is_given_a_property_list(owner, manager):
    launchd, variables = Launchd(owner.environment), {"PATH": "/a & <b>"}
    launchd.file.parent.mkdir(parents=True)
    launchd.file.write_bytes(launchd.definition(["/python", "serve"], variables))
    assert plistlib.loads(launchd.file.read_bytes())["ProgramArguments"] == ["/python", "serve"]
    assert (launchd.variables(), launchd.is_running()) == (variables, False)
    launchd.start_afresh()
    assert (orders(manager)[-1].split()[0], launchd.is_running()) == ("bootstrap", True)
    launchd.stop_for_good()
    assert not launchd.is_running()


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ringback service.", "service.install service.logs service.status service.uninstall"),
        ("ringback serve --t", "--tunnel"),
        ("ringback task.show 3 --j", "--json"),
    ],
)
def test_bash_completes_commands_and_options(terminal, typed, offered):
    script = f"""
        eval "$(ringback --print-completion-script bash)"
        COMP_WORDS=({typed})
        _complete_ringback ringback {typed.split()[-1]}
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], env=terminal.environment, capture_output=True)
    assert (sorted(done.stdout.decode().split()), done.stderr) == (offered.split(), b"")
