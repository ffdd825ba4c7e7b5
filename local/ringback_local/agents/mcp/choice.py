"""Chooses the MCP servers that an agent has in a project, and the place where each may run."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from ringback_local.agents.claude import settings as claude_settings
from ringback_local.agents.claude.snapshot import plugin_folders
from ringback_local.changes.task_changes import top_of
from ringback_local.machine.agent_folders import claude_folder
from ringback_local.machine.installation import Installation
from ringback_local.mcp_servers import declarations
from ringback_local.mcp_servers.code import Use, folders_to, use_of
from ringback_local.mcp_servers.server import Server
from ringback_runtime.errors import RingbackError


class Place(StrEnum):
    """Where a server runs, in the words that `doctor` uses."""

    REMOTE = "over HTTP"
    OUTSIDE = "as you, without sight of any project"
    COPY = "in the task's sandbox"
    APART = "in a sandbox of its own, from your version of its files"


@dataclass(frozen=True)
class Choice:
    """A server, its place, and what it uses of the owner's projects."""

    server: Server
    place: Place
    use: Use = field(default_factory=Use)


def declared(installation: Installation, agent: str, project: Path, top: Path) -> list[Server]:
    """Lists an agent's servers as the owner's folder and home have them, approved or not."""
    return _declared(installation.environment, agent, folders_to(project, top))


def borrowed_from(environment: Mapping[str, str], installation: Installation) -> dict[str, str]:
    """Returns those of an environment's variables that approved servers take, in any project."""
    servers: list[Server] = []
    for project in installation.latest.settings.projects.values():
        if (path := project.path.resolve()).is_dir():
            folders = folders_to(path, top_of(installation, path))
            for agent in ("claude", "codex"):
                with suppress(RingbackError):  # Its settings are damaged, which a task will say.
                    servers += _declared(environment, agent, folders)
    names = {name for each in servers if each.is_approved for name in each.borrowed}
    return {name: environment[name] for name in sorted(names) if environment.get(name)}


def _declared(inherited: Mapping[str, str], agent: str, folders: list[Path]) -> list[Server]:
    project = folders[-1]
    if agent == "codex":
        return declarations.for_codex(inherited, folders)
    if agent != "claude":
        return []
    config = claude_folder(inherited)
    settings = claude_settings.read(config, project, project, is_shared=False)
    plugins = plugin_folders(settings, config, project)
    return declarations.for_claude(inherited, folders, settings, plugins)


def chosen(
    installation: Installation, servers: list[Server], project: Path, top: Path
) -> list[Choice]:
    """Places each approved server that no later one of the same name overrides."""
    approved = {each.name: each for each in servers if each.is_approved}
    return [_placed(installation, each, project, top) for each in approved.values()]


def _placed(installation: Installation, server: Server, project: Path, top: Path) -> Choice:
    """Returns where a server may run, so that no task's work runs outside or beside a secret."""
    if not server.command:
        return Choice(server, Place.REMOTE)
    home = installation.owners_home
    use = use_of(server, project, top, home)
    place = Place.APART if server.secrets else Place.COPY
    for other in installation.context().settings.projects.values():
        folder = Path(os.path.realpath(other.path))
        if (
            not folder.is_relative_to(top)
            and (theirs := use_of(server, project, folder, home)).is_any
        ):
            is_code = use.is_code or theirs.is_code
            use = Use(is_code, use.named | theirs.named, use.code | theirs.code)
            place = Place.APART
    if not use.is_any:
        return Choice(server, Place.OUTSIDE)
    # A plugin's servers are not known where changes are applied, so its files have no guard.
    if place is Place.APART and server.scope == "plugin" and any(map(os.path.exists, use.code)):
        server.problem = "it is a plugin's, and would run files that a task can change"
    return Choice(server, place, use)
