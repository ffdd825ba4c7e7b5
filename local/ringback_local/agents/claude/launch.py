"""Prepares a run of Claude Code."""

import glob
import json
import os
import re
import string
from ctypes import c_int32
from dataclasses import replace
from functools import reduce
from importlib.util import find_spec
from pathlib import Path
from secrets import token_hex

from ringback_local.agents.adapter import UUID, Setup, version_of
from ringback_local.agents.claude import settings as claude_settings
from ringback_local.agents.claude.hooks import commands_in
from ringback_local.agents.claude.settings import Json, read_json
from ringback_local.agents.claude.sign_in import SignIn
from ringback_local.agents.claude.snapshot import Snapshot, plugin_folders
from ringback_local.agents.denials import denied, without_denied
from ringback_local.agents.hook_scripts import scripts_named_by
from ringback_local.agents.instructions import full_instructions, text_of
from ringback_local.agents.protocol import Launch, Start
from ringback_local.copies.trees import remove
from ringback_local.machine.agent_folders import claude_folder
from ringback_local.machine.claude_desk import MANAGED_SETTINGS, is_trusted
from ringback_local.machine.environment import MODEL_KEYS, passed_on
from ringback_local.sandbox.spec import Sandbox
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.private_files import make_directory, replace_file

_LONGEST_NAME, _BASE_36 = 200, string.digits + string.ascii_lowercase
FOLDER_VARIABLES = ("CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR")
_INHERITED = (*FOLDER_VARIABLES, "CLAUDE_CODE_MAX_RETRIES")
_PRIVATE = (".credentials.json", ".claude.json", "projects/*/*.jsonl")
_FIXED = {
    # The policy reads every command as starting in the project's folder.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    # Its shell only passes on tickets, so it must be started for each and must not be bypassed.
    "CLAUDE_CODE_DISABLE_SHELL_HEAD_START": "1",
    "CLAUDE_CODE_DISABLE_IN_PROCESS_SHELL_READS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",  # It is given no git of its own.
    # Remote work must not plant notes that the owner's own sessions would later trust.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # These tell when its subagents in the background have finished too.
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",
}


def places(setup: Setup, places: Places, run_folder: Path) -> Places:
    """Returns `places` with Claude Code's plans, temporary files, long outputs and set-up."""
    config = config_of(setup)
    outputs = f"{glob.escape(str(folder_for(places.project, config)))}/*/tool-results/*"
    return replace(
        places,
        scratch=(*places.scratch, config / "plans", _temporary_in(run_folder)),
        readable=(*places.readable, outputs, f"{glob.escape(str(_snapshot_in(run_folder)))}/*"),
    )


def launch(setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
    """Returns what is needed to start Claude Code's driver: its program, sign-in and set-up."""
    assert start.view
    view, config, project = start.view, config_of(setup), start.view.owners_project
    owners = claude_settings.read(config, project, start.project, is_shared=start.is_shared)
    snapshot = _snapshot(setup, start, owners, project)
    sign_in = SignIn(setup, project)
    access, login_seen_as = sign_in.access(), Path(f"/login-{token_hex(16)}")
    private = [*(config / name for name in _PRIVATE), Path(environment["HOME"], ".claude.json")]
    private += [Path("/proc"), MANAGED_SETTINGS, login_seen_as]
    has_sandbox = start.sandbox is not None
    given = claude_settings.for_task(owners, view.top, private, has_sandbox=has_sandbox)
    replace_file(start.run_folder / "settings.json", json.dumps(given))
    saved = [*config.glob(f"projects/*/{start.session}.jsonl")] if start.session else []
    own = claude_settings.tuning_variables(owners) | passed_on(setup.inherited, _INHERITED) | _FIXED
    own |= {"TMPDIR": str(_temporary_in(start.run_folder))}
    own |= {"CLAUDE_CODE_TMPDIR": str(start.run_folder)}
    if "CLAUDE_CONFIG_DIR" in own:
        own["CLAUDE_CONFIG_DIR"] = str(config)
    options = {
        "access": access,
        "login_seen_as": login_seen_as,
        "environment": own,
        "config": config,
        "conversations": next((file.parent for file in saved), folder_for(project, config)),
        # An agent that is opened early has read its conversation, and must not miss any more.
        "conversation_sizes": [file.stat().st_size for file in saved],
        "seen_as": folder_for(start.project, config),
        "snapshot_top": snapshot.top,
        "snapshot_project": snapshot.project,
        "plugins": snapshot.plugins,
    }
    own_words = text_of("claude").format(snapshot=snapshot.top, top=view.top)
    own_words += claude_settings.attribution_in_words(owners)
    changes = {
        "program": program_of(setup),
        "options": options,
        "instructions": full_instructions(start, own_words),
        "sandbox": start.sandbox and _sandbox(setup, start, environment, owners, snapshot),
    }
    # Even if `agent_environment` names them. The gateway holds them.
    environment = {name: value for name, value in environment.items() if name not in MODEL_KEYS}
    start, random = start.model_copy(update=changes), (login_seen_as.name,)
    return Launch(f"{__package__}.driver", environment, start, sign_in.sign, random)


def deny_rules(setup: Setup, start: Start, environment: dict[str, str]) -> list[str]:
    """Lists the `deny` rules of the owner's settings for the run's project."""
    assert start.view
    project = start.view.owners_project
    owners = claude_settings.read(config_of(setup), project, start.project, is_shared=True)
    return list(owners["permissions"]["deny"])


def _snapshot(setup: Setup, start: Start, owners: Json, project: Path) -> Snapshot:
    """Takes the run's snapshot of the owner's set-up. `project` is their own folder."""
    assert start.view
    assert start.places
    snapshot, config = Snapshot(_snapshot_in(start.run_folder), start.places), config_of(setup)
    view = without_denied(owners["permissions"]["deny"], start.view, start.places.home)
    snapshot.add_project(view, is_trusted=is_trusted(setup.inherited, project))
    snapshot.add_plugins(plugin_folders(owners, config, project))
    if not start.is_shared:
        original = start.view.original
        snapshot.add_user(config, original, folder_for(original, config) / "memory")
    return snapshot


def _sandbox(
    setup: Setup, start: Start, environment: dict[str, str], owners: Json, snapshot: Snapshot
) -> Sandbox:
    """Returns the commands' sandbox, with what the owner's hooks need and their rules forbid."""
    assert start.sandbox
    assert start.view
    places, view = snapshot.places, start.view
    # So that a command can read what one in the background has written so far.
    temporary = make_directory(_temporary_in(start.run_folder))
    config, project = config_of(setup), view.owners_project
    # A repository's own hooks could name any file of the owner's.
    users = read_json(config / "settings.json")
    trusted = owners if is_trusted(setup.inherited, project) else users
    commands = () if start.is_shared else commands_in(trusted.get("hooks"))
    scripts = scripts_named_by(commands, places, config)
    sandbox = start.sandbox.showing([temporary, snapshot.folder, *snapshot.linked, *scripts])
    programs = (str(each / "bin") for each in snapshot.plugins if (each / "bin").is_dir())
    sandbox.variables = claude_settings.variables_for_commands(owners) | sandbox.variables
    sandbox.variables["PATH"] = os.pathsep.join([environment["PATH"], *programs])
    sandbox.variables["BASH_ENV"] = f"{environment['TMPDIR']}/from-hooks.sh"
    listed = (each for each in setup.settings.projects.values() if each.path.resolve() == project)
    readable = [places.forms(name)[0] for each in listed for name in each.readable]
    return denied(sandbox, owners["permissions"]["deny"], view, readable)


def _snapshot_in(run_folder: Path) -> Path:
    return run_folder / "set-up"


def _temporary_in(run_folder: Path) -> Path:
    """Returns the folder in which Claude Code keeps its temporary files during a run."""
    return run_folder / f"claude-{os.getuid()}"


def config_of(setup: Setup) -> Path:
    """Returns the real path of Claude Code's configuration folder."""
    return claude_folder(setup.inherited).resolve()


def folder_for(project: Path, config: Path) -> Path:
    """Returns the folder where Claude Code keeps a project's conversations, by its own rule."""
    units = memoryview(str(project).encode("utf-16-le", "surrogatepass")).cast("H")
    name = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) > _LONGEST_NAME:
        number = abs(c_int32(reduce(lambda sum_, unit: sum_ * 31 + unit, units, 0) % 2**32).value)
        digits = (_BASE_36[number // 36**place % 36] for place in reversed(range(6)))
        name = f"{name[:_LONGEST_NAME]}-{''.join(digits).lstrip('0')}"
    return config / "projects" / name


def terminal_command(setup: Setup, session: str) -> list[str]:
    """Returns the command that resumes a session in Claude Code at the terminal."""
    return [str(program_of(setup)), "--resume", session]


def erase(setup: Setup, session: str) -> None:
    """Deletes a session's conversation, and its folder of long outputs and subagents' work.

    Those lie among the owner's own, so only the session's exact names go, and no link is followed.
    """
    if not UUID.fullmatch(session):
        return
    named = config_of(setup).glob(f"projects/*/{session}*")
    found = [each for each in named if each.name in (session, f"{session}.jsonl")]
    for path in found:
        if path.parent.resolve() == path.parent:
            remove(path)
    if left := next(filter(os.path.lexists, found), None):
        raise RingbackError(f"{left} is behind a link, so delete it yourself")


def describe(setup: Setup) -> str:
    """Returns Claude Code's version, for `doctor`."""
    return version_of(setup, program_of(setup))


def program_of(setup: Setup) -> Path:
    """Returns the path of Claude Code: `claude_path`, or else the one bundled with the SDK."""
    if setup.settings.claude_path:
        return setup.settings.claude_path
    sdk = find_spec("claude_agent_sdk")  # Not imported, which would take over a second.
    if sdk is None or sdk.origin is None:
        raise RingbackError("claude-agent-sdk is missing; install Ringback again")
    return Path(sdk.origin).parent / "_bundled" / "claude"
