"""Prepares a run of Claude Code."""

import glob
import os
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from ringback_local.agents.adapter import Setup, version_of
from ringback_local.agents.environment import passed_on
from ringback_local.agents.protocol import Launch, Start
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places

_INHERITED = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_MAX_RETRIES")
_FIXED = {
    # The policy reads every command as starting in the project's folder.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    # A background command could change the project between a verdict and its use.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # Remote work must not plant notes that the owner's own sessions would later trust.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # The SDK would start the program an extra time, only to warn of an old one. `doctor` shows it.
    "CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1",
    "CLAUDE_CODE_SHELL": str(Path(__file__).with_name("bash")),
}


def places(setup: Setup, places: Places, run_folder: Path) -> Places:
    """Adds its plans, its temporary files, and output that was too long to show it."""
    config = Path(setup.inherited.get("CLAUDE_CONFIG_DIR") or places.home / ".claude").resolve()
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(places.project))
    outputs = f"{glob.escape(str(config))}/projects/{slug}/*/tool-results/*"
    return replace(
        places,
        scratch=(*places.scratch, config / "plans", run_folder / f"claude-{os.getuid()}"),
        readable=(*places.readable, outputs),
    )


def launch(setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
    settings = setup.settings
    own = passed_on(setup.inherited, _INHERITED) | _FIXED
    # Its sandbox's sockets go in TMPDIR, which sandboxed commands must not be able to write.
    own["TMPDIR"] = setup.inherited.get("TMPDIR", "/tmp")
    own["CLAUDE_CODE_TMPDIR"] = str(start.run_folder)
    own["ANTHROPIC_BASE_URL"] = settings.anthropic_api_url
    if key := settings.anthropic_api_key:
        own["ANTHROPIC_API_KEY"] = key.get_secret_value()
    start = start.model_copy(update={"program": settings.claude_path})
    return Launch(f"{__package__}.driver", environment | own, start)


def terminal_command(setup: Setup, session: str) -> list[str]:
    return [str(_program(setup)), "--resume", session]


def describe(setup: Setup) -> str:
    return version_of(setup, _program(setup))


def _program(setup: Setup) -> Path:
    if setup.settings.claude_path:
        return setup.settings.claude_path
    sdk = find_spec("claude_agent_sdk")  # Not imported, which would take over a second.
    if sdk is None or sdk.origin is None:
        raise RingbackError("claude-agent-sdk is missing; install Ringback again")
    return Path(sdk.origin).parent / "_bundled" / "claude"
