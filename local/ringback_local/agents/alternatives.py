"""Finds the agents on this machine that could take a task on from one at its usage limit."""

import subprocess
from pathlib import Path

from ringback_local.agents.adapter import Adapter, Setup
from ringback_local.agents.table import agent_named
from ringback_local.machine.environment import passed_on
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import KNOWN_ACP_AGENTS, AcpAgent
from ringback_runtime.tasks.outages import Outage, outage_key
from ringback_runtime.tasks.task import Task

_ON_ONE_KEY = {"claude", "builtin"}
_ASKS_FOR_SIGN_IN = {"claude": ("auth", "status"), "codex": ("login", "status")}


def alternatives_to(installation: Installation, task: Task) -> tuple[str, ...]:
    """Returns the other agents that are installed, have a key or sign-in, and are not held up.

    The built-in agent needs the key that Claude Code then uses too, so they share one limit.
    """
    context, found = installation.context(), []
    for name in context.settings.agent_names:
        if name == task.agent or {name, task.agent} == _ON_ONE_KEY:
            continue
        as_theirs = task.model_copy(update={"agent": name, "model": None})
        outage = context.read().get(Outage, outage_key(as_theirs, task.machine))
        is_held_up = outage and outage.retry_at > context.clock.time()
        if not is_held_up and _is_usable(*agent_named(installation, name)):
            found.append(name)
    return tuple(found)


def _is_usable(adapter: Adapter, setup: Setup) -> bool:
    try:
        return _has_credential(adapter, setup) and bool(adapter.describe(setup))
    except (RingbackError, OSError, subprocess.SubprocessError):
        return False


def _has_credential(adapter: Adapter, setup: Setup) -> bool:
    """Returns whether an agent has a key, or says that it is signed in. No sign-in is read."""
    settings = setup.settings
    if setup.name == "builtin":
        return bool(settings.anthropic_api_key)
    if setup.name not in _ASKS_FOR_SIGN_IN:
        known = KNOWN_ACP_AGENTS.get(setup.name, AcpAgent())
        agent = known.extended_by(settings.acp_agents.get(setup.name, AcpAgent()))
        home = Path(setup.inherited.get("HOME") or Path.home())
        sign_ins = (home / name for name in agent.files if "auth" in name)
        is_set_up = setup.name in settings.acp_agents
        return (
            is_set_up
            or any(map(setup.inherited.get, agent.keys))
            or any(map(Path.is_file, sign_ins))
        )
    if settings.openai_api_key if setup.name == "codex" else settings.anthropic_api_key:
        return True
    asked = subprocess.run(
        [adapter.terminal_command(setup, "")[0], *_ASKS_FOR_SIGN_IN[setup.name]],
        env=passed_on(setup.inherited, ("PATH", "HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR")),
        cwd="/",  # No project's settings are read.
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=30,
    )
    return asked.returncode == 0
