"""Prepares a run of Claude Code."""

import glob
import os
import re
import string
from ctypes import c_int32
from dataclasses import replace
from functools import reduce
from importlib.util import find_spec
from pathlib import Path

from ringback_local.agents.adapter import UUID, Setup, version_of
from ringback_local.agents.instructions import full_instructions, text_of
from ringback_local.agents.protocol import Launch, Start
from ringback_local.copies.trees import remove
from ringback_local.machine.environment import passed_on
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.private_files import make_directory

_LONGEST_NAME, _BASE_36 = 200, string.digits + string.ascii_lowercase
_INHERITED = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_MAX_RETRIES")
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
    # The SDK would start the program an extra time, only to warn of an old one. `doctor` shows it.
    "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
}


def places(setup: Setup, places: Places, run_folder: Path) -> Places:
    """Returns `places` with Claude Code's plans, temporary files and saved long outputs added."""
    config = _config(setup, places.home)
    outputs = f"{glob.escape(str(_folder_for(places.project, config)))}/*/tool-results/*"
    return replace(
        places,
        scratch=(*places.scratch, config / "plans", _temporary_in(run_folder)),
        readable=(*places.readable, outputs),
    )


def launch(setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
    """Returns what is needed to start Claude Code's driver, with its program, key and folders."""
    settings, project = setup.settings, start.project
    config = _config(setup, Path(environment["HOME"]).resolve())
    if view := start.view:
        project = view.original / project.relative_to(view.top)
    saved = config.glob(f"projects/*/{start.session}.jsonl") if start.session else iter(())
    own = passed_on(setup.inherited, _INHERITED) | _FIXED
    own |= {"TMPDIR": str(_temporary_in(start.run_folder))}
    own |= {"CLAUDE_CODE_TMPDIR": str(start.run_folder)}
    if "CLAUDE_CONFIG_DIR" in own:
        own["CLAUDE_CONFIG_DIR"] = str(config)
    options = {
        "api_url": settings.anthropic_api_url,
        "environment": own,
        "config": config,
        "conversations": next((file.parent for file in saved), _folder_for(project, config)),
        "seen_as": _folder_for(start.project, config),
    }
    key, temporary = settings.anthropic_api_key, _temporary_in(start.run_folder)
    changes = {
        "program": _program(setup),
        "key": key.get_secret_value() if key else None,
        "options": options,
        "instructions": full_instructions(start, text_of("claude")),
        # So that a command can read what one in the background has written so far.
        "sandbox": start.sandbox and start.sandbox.showing([make_directory(temporary)]),
    }
    return Launch(f"{__package__}.driver", environment, start.model_copy(update=changes))


def _temporary_in(run_folder: Path) -> Path:
    """Returns the folder in which Claude Code keeps its temporary files during a run."""
    return run_folder / f"claude-{os.getuid()}"


def _config(setup: Setup, home: Path) -> Path:
    """Returns Claude Code's configuration folder: CLAUDE_CONFIG_DIR, or else `~/.claude`."""
    return Path(setup.inherited.get("CLAUDE_CONFIG_DIR") or home / ".claude").resolve()


def _folder_for(project: Path, config: Path) -> Path:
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
    return [str(_program(setup)), "--resume", session]


def erase(setup: Setup, session: str) -> None:
    """Deletes a session's conversation, and its folder of long outputs and subagents' work.

    Those lie among the owner's own, so only the session's exact names go, and no link is followed.
    """
    if not UUID.fullmatch(session):
        return
    config = _config(setup, Path(setup.inherited.get("HOME") or Path.home()))
    named = config.glob(f"projects/*/{session}*")
    found = [each for each in named if each.name in (session, f"{session}.jsonl")]
    for path in found:
        if path.parent.resolve() == path.parent:
            remove(path)
    if left := next(filter(os.path.lexists, found), None):
        raise RingbackError(f"{left} is behind a link, so delete it yourself")


def describe(setup: Setup) -> str:
    """Returns Claude Code's version, for `doctor`."""
    return version_of(setup, _program(setup))


def _program(setup: Setup) -> Path:
    """Returns the path of Claude Code: `claude_path`, or else the one bundled with the SDK."""
    if setup.settings.claude_path:
        return setup.settings.claude_path
    sdk = find_spec("claude_agent_sdk")  # Not imported, which would take over a second.
    if sdk is None or sdk.origin is None:
        raise RingbackError("claude-agent-sdk is missing; install Ringback again")
    return Path(sdk.origin).parent / "_bundled" / "claude"
