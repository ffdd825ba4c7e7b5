"""`approvals.install-hook`, `approvals.uninstall-hook`, and what `doctor` makes of them."""

import json
import sys

import pytest

from ringback_local.commands.doctor.features import check_desk
from ringback_local.desk.install import HookSettings
from ringback_local.desk.programs import CLAUDE
from ringback_local.machine.environment import AGENT_MARK
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify-send 'café'"}]}
OWN_SETTINGS = {"permissions": {"deny": ["Bash(rm *)"]}, "hooks": {"PermissionRequest": [THEIRS]}}


@pytest.fixture
def file(terminal):
    (folder := terminal.home / ".claude").mkdir()
    return folder / "settings.json"


@pytest.fixture
def settings(environment):
    """Claude Code's, as they are now."""
    return lambda: HookSettings(Installation(environment), CLAUDE)


def test_both_programs_get_the_hook_where_they_look_and_nothing_is_left_after(terminal, tmp_path):
    claude, codex = tmp_path / "claude's", tmp_path / "codex"
    codex.mkdir()
    terminal.environment |= {"CLAUDE_CONFIG_DIR": str(claude), "CODEX_HOME": str(codex)}
    assert "Codex will ask you to trust the hook" in terminal.output("approvals.install-hook")
    for written in (claude / "settings.json", codex / "hooks.json"):
        assert len(json.loads(written.read_text())["hooks"]["PermissionRequest"]) == 1
        assert written.stat().st_mode & 0o777 == 0o600
    assert not (terminal.home / ".claude").exists()
    assert terminal.output("approvals.uninstall-hook").count("removed") == 2
    assert (claude.exists(), list(codex.iterdir())) == (False, [])


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(OWN_SETTINGS),
        json.dumps(OWN_SETTINGS, indent="\t").replace("\n", "\r\n"),
        '{ "hooks": {"Stop": []}, "ratio": 1.50 }',
        '\ufeff{"hooks": {}}',
        "",
    ],
)
def test_installing_twice_is_once_and_uninstalling_gives_back_the_bytes(file, settings, text):
    file.write_bytes(text.encode())
    assert settings().install()
    once = file.read_bytes()
    assert not settings().install()
    assert file.read_bytes() == once
    assert settings().uninstall()
    assert file.read_bytes() == text.encode()
    assert not settings().uninstall()


def test_the_owners_settings_are_kept_and_so_are_their_later_edits(file, settings):
    file.write_text(json.dumps(OWN_SETTINGS))
    settings().install()
    values = json.loads(file.read_text())
    assert values["permissions"] == OWN_SETTINGS["permissions"]
    assert values["hooks"]["PermissionRequest"][0] == THEIRS
    values["model"] = "opus"
    values["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    file.write_text(json.dumps(values))
    settings().uninstall()
    hooks = OWN_SETTINGS["hooks"] | {"Stop": [{"hooks": THEIRS["hooks"]}]}
    assert json.loads(file.read_text()) == OWN_SETTINGS | {"model": "opus", "hooks": hooks}


def test_a_linked_file_stays_linked_and_keeps_its_mode(file, settings, tmp_path):
    (kept := tmp_path / "dotfiles.json").write_text("{}")
    kept.chmod(0o644)
    file.symlink_to(kept)
    settings().install()
    assert "PermissionRequest" in kept.read_text()
    settings().uninstall()
    assert (file.is_symlink(), kept.read_text()) == (True, "{}")
    assert kept.stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize(
    "content",
    [
        b'{"model": "opus",}',
        b"// mine\n{}",
        b"[]",
        b'{"hooks": []}',
        b'{"hooks": {"Stop": [{"command": "true"}]}}',
        b'{"env": {"A": "1"}, "env": {"B": "2"}}',
        b'{"large": 1e999}',
        b'{"name": "\xff"}',
    ],
)
def test_a_file_that_would_not_survive_is_refused(file, settings, content):
    file.write_bytes(content)
    with pytest.raises(RingbackError, match=r"cannot use .*settings\.json"):
        settings().install()
    assert file.read_bytes() == content


def test_one_bad_file_leaves_the_other_alone(terminal, file):
    (terminal.home / ".codex").mkdir()
    (terminal.home / ".codex/hooks.json").write_text("{")
    assert "hooks.json" in terminal.failure("approvals.install-hook")
    assert not file.exists()


@pytest.mark.parametrize("name", ["approvals.install-hook", "approvals.uninstall-hook"])
def test_an_agent_cannot_change_the_hook(terminal, file, name):
    terminal.environment[AGENT_MARK] = "1"
    assert "an agent cannot" in terminal.failure(name)
    assert not file.exists()


def test_doctor_finds_a_hook_that_is_missing_or_stale_and_installing_mends_it(
    environment, file, settings, tmp_path
):
    installation = Installation(environment)
    assert check_desk(installation)[0] == "warn"
    settings().install()
    assert check_desk(installation) == ("ok", "the hook is installed for Claude Code")

    moved = Installation(environment | {"RINGBACK_DATA_DIR": str(tmp_path / "moved")})
    assert "another data folder" in check_desk(moved)[1]

    current = file.read_text()
    file.write_text(current.replace(sys.executable, str(tmp_path / "python")))
    status, detail = check_desk(installation)
    assert (status, f"{tmp_path}/python, which is gone" in detail) == ("fail", True)
    settings().install()
    assert file.read_text() == current

    file.write_text(json.dumps(json.loads(current) | {"disableAllHooks": True}))
    assert "runs no hooks" in check_desk(installation)[1]


def test_doctor_asks_for_an_earlier_releases_hook_to_be_updated(environment, file, settings):
    settings().install()
    current = file.read_text()
    earlier = ("PermissionRequest", "PostToolUse", "PostToolUseFailure", "Stop")
    hooks = json.loads(current)["hooks"]
    file.write_text(json.dumps({"hooks": {event: hooks[event] for event in earlier}}))
    status, detail = check_desk(Installation(environment))
    assert status == "warn"
    assert "out of date" in detail
    assert settings().install()
    assert json.loads(file.read_text()) == json.loads(current)
