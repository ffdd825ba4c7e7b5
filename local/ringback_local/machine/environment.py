"""Builds an agent's environment from an allowlist, so that no secret is passed on by default."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ringback_runtime.policy.places import Places
from ringback_runtime.settings.private_files import make_directory

if TYPE_CHECKING:
    from ringback_local.machine.installation import Installation  # Not for a driver's start.
    from ringback_runtime.settings.schema import Settings

AGENT_MARK = "STARTED_BY_RINGBACK"
"""The variable that marks a process as started by Ringback.

Where it is set, only the commands in `commands/safe.py` will run.
"""

_BASICS = (
    *("HOME", "USER", "LOGNAME", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
    *("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "GIT_CONFIG_GLOBAL"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS"),
)
MODEL_KEYS = (
    *("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"),
    *("CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "AWS_BEARER_TOKEN_BEDROCK"),
)
# An approved command needs these to reach the owner's keys. Sandboxed commands do not get them.
ROUTES_TO_CREDENTIALS = ("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR")


def passed_on(inherited: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """Returns the named variables that are set in `inherited`, but never a `RINGBACK_` one."""
    return {
        name: inherited[name]
        for name in names
        if name in inherited and not name.startswith("RINGBACK_")
    }


def bare_environment(
    inherited: Mapping[str, str], settings: "Settings", places: Places
) -> dict[str, str]:
    """Returns the allowlisted environment for a program, with no credential of Ringback's."""
    names = (*_BASICS, *ROUTES_TO_CREDENTIALS, *settings.agent_environment)
    return passed_on(inherited, names) | {
        "PATH": places.trusted_path(inherited.get("PATH", os.defpath)),
        AGENT_MARK: "1",
        "GIT_TERMINAL_PROMPT": "0",  # Nobody is at a terminal to answer.
    }


def outside_projects(installation: "Installation") -> dict[str, str]:
    """Returns the environment for a program that Ringback runs on its own behalf.

    Its PATH has no folder in which a task could have planted a program.
    """
    settings, places = installation.context().settings, installation.places
    environment = bare_environment(
        installation.environment, settings, places(installation.data_dir)
    )
    for folder in installation.tasks_folders:
        environment["PATH"] = places(folder).trusted_path(environment["PATH"])
    return environment


def without_git(run_folder: Path, search_path: str) -> str:
    """Returns a PATH whose `git` is a stub that always fails, for an agent's own program.

    Such a program runs `git` unasked to describe the project. The task can write the copy's git
    settings, so the real one would run whatever they name.
    """
    script_at(run_folder / "agent" / "git", "exit 128")
    return f"{run_folder / 'agent'}{os.pathsep}{search_path}"


def script_at(path: Path, text: str) -> Path:
    """Writes an executable shell script with this text, and returns its path."""
    make_directory(path.parent)
    path.write_text(f"#!/bin/sh\n{text}\n", "utf-8", "surrogateescape")
    path.chmod(0o700)
    return path
