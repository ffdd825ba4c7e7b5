"""Defines the interface that each agent's `launch` module offers to the worker and commands."""

import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ringback_local.agents.protocol import Launch, Start
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.schema import Settings

UUID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""The form of a session's name in Claude Code and Codex."""


@dataclass(frozen=True)
class Setup:
    """The settings, environment and private folder that one agent has on this machine."""

    name: str
    settings: Settings
    inherited: Mapping[str, str]
    """Ringback's own environment, which is never passed on whole."""
    state: Path
    """A private folder for what must last from one run to the next. It may not exist yet."""
    tasks_folders: Sequence[Path]
    """Every folder in which a task can write."""
    hide: Callable[[str], None]
    """Gives the redactor a secret that has just been obtained."""


class Adapter(Protocol):
    """The functions that an agent's `launch` module must provide."""

    def places(self, setup: Setup, places: Places, run_folder: Path) -> Places:
        """Returns `places` with the agent's own folders added, which it may use without asking."""

    def launch(self, setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
        """Returns what is needed to start the agent's driver for one run.

        It adds the agent's own credential, options and instructions to what every agent is given.
        """

    def deny_rules(self, setup: Setup, start: Start, environment: dict[str, str]) -> list[str]:
        """Lists what the agent's own settings deny, in the form of Claude Code's rules."""

    def terminal_command(self, setup: Setup, session: str) -> list[str]:
        """Returns the command that opens a session in the agent's own terminal program.

        Raises if the agent has no such program.
        """

    def erase(self, setup: Setup, session: str) -> None:
        """Deletes a session's conversation and nothing else, or raises with why it stays.

        The session's name comes from the store, which others in a deployment can write.
        """

    def describe(self, setup: Setup) -> str:
        """Checks that the agent can run, and returns its name or version for `doctor`.

        If it cannot run, the error says how to fix that.
        """


def version_of(setup: Setup, program: Path | str) -> str:
    """Runs `program --version` with only PATH and HOME set, and returns what it prints."""
    return subprocess.run(
        [program, "--version"],
        env={name: setup.inherited[name] for name in ("PATH", "HOME") if name in setup.inherited},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=30,
        check=True,
    ).stdout.strip()
