"""Finds the agents on this machine that could take a task on from one at its usage limit.

No sign-in is read. An agent's own program is asked whether it has one.
"""

import subprocess
import tomllib
from pathlib import Path

from ringback_local.agents.adapter import Adapter, Setup
from ringback_local.agents.table import agent_named
from ringback_local.machine.agent_folders import codex_folder, home_folder
from ringback_local.machine.environment import passed_on
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import KNOWN_ACP_AGENTS
from ringback_runtime.tasks.outages import Outage, outage_key
from ringback_runtime.tasks.task import Task


def alternatives_to(installation: Installation, task: Task) -> tuple[str, ...]:
    """Returns the other agents that are installed, have a key or sign-in, and are not held up."""
    context, found = installation.context(), []
    for name in context.settings.agent_names:
        as_theirs = task.model_copy(update={"agent": name, "model": None})
        outage = context.read().get(Outage, outage_key(as_theirs, task.machine))
        is_held_up = outage and outage.retry_at > context.clock.time()
        if not (name == task.agent or is_held_up) and _is_usable(installation, name, task):
            found.append(name)
    return tuple(found)


def _is_usable(installation: Installation, name: str, task: Task) -> bool:
    adapter, setup = agent_named(installation, name)
    try:
        if name in ("claude", "builtin"):
            has_access = _has_anthropic_access(adapter, setup, task)
        else:
            has_access = _has_codex_access(adapter, setup) if name == "codex" else _is_set_up(setup)
        return has_access and bool(adapter.describe(setup))
    except (RingbackError, OSError, ValueError, subprocess.SubprocessError):
        return False


def _has_anthropic_access(adapter: Adapter, setup: Setup, task: Task) -> bool:
    """Returns whether Claude Code or the built-in agent has a sign-in, other than the task's.

    When both use Ringback's key, they share one limit.
    """
    from ringback_local.agents.claude.sign_in import LOGIN, SignIn  # An idle server needs none.

    project = setup.settings.projects.get(task.project)
    claudes = SignIn(setup, project.path if project else None)
    if claudes.key and task.agent in ("claude", "builtin"):
        return False
    if setup.name == "builtin":
        return bool(setup.settings.anthropic_api_key)
    return claudes.name != LOGIN or _is_logged_in(adapter, setup, "auth")


def _has_codex_access(adapter: Adapter, setup: Setup) -> bool:
    """Returns whether Codex has a key, a provider of the owner's choosing, or a sign-in."""
    if setup.settings.openai_api_key:
        return True
    config = codex_folder(setup.inherited) / "config.toml"
    chosen = tomllib.loads(config.read_text("utf-8")) if config.is_file() else {}
    has_provider = chosen.get("model_provider", "openai") != "openai"
    return has_provider or _is_logged_in(adapter, setup, "login")


def _is_set_up(setup: Setup) -> bool:
    """Returns whether the owner has configured an ACP program, or it has a key or a sign-in."""
    if setup.name in setup.settings.acp_agents:
        return True
    agent = KNOWN_ACP_AGENTS[setup.name]
    sign_ins = (home_folder(setup.inherited) / name for name in agent.files if "auth" in name)
    return any(map(setup.inherited.get, agent.keys)) or any(map(Path.is_file, sign_ins))


def _is_logged_in(adapter: Adapter, setup: Setup, command: str) -> bool:
    """Returns whether `PROGRAM command status` succeeds."""
    asked = subprocess.run(
        [adapter.terminal_command(setup, "")[0], command, "status"],
        env=passed_on(setup.inherited, ("PATH", "HOME", "USER", "CODEX_HOME", "CLAUDE_CONFIG_DIR")),
        cwd="/",  # No project's settings are read.
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=30,
    )
    return asked.returncode == 0
