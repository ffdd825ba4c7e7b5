"""Finds an agent's `launch` and `driver` modules by its name."""

from importlib import import_module
from typing import cast

from ringback_local.agents.adapter import Adapter, Setup
from ringback_local.agents.saved_sessions import Sessions
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import NATIVE_AGENTS


def agent_named(installation: Installation, name: str) -> tuple[Adapter, Setup]:
    """Returns the named agent's `launch` module and its setup. Raises if there is none."""
    settings = installation.context().settings
    if name not in settings.agent_names:
        raise RingbackError(f"there is no agent {name} on this machine; see acp_agents")
    adapter = cast(Adapter, import_module(f"{_package_of(name)}.launch"))
    state = installation.data_dir / "agents" / name
    return adapter, Setup(
        name,
        settings,
        installation.environment,
        state,
        installation.tasks_folders,
        installation.hide,
    )


def sessions_of(installation: Installation, name: str) -> tuple[Sessions, Setup]:
    """Returns the `sessions` module and the setup of an agent that has one."""
    _, setup = agent_named(installation, name)
    return cast(Sessions, import_module(f"{_package_of(name)}.sessions")), setup


def driver_of(name: str) -> str:
    """Returns the name of the module that drives the named agent."""
    return f"{_package_of(name)}.driver"


def _package_of(name: str) -> str:
    """Returns the package that implements an agent, which is `acp` for any that is not native."""
    return f"{__package__}.{name if name in NATIVE_AGENTS else 'acp'}"
