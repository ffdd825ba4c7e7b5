"""What the worker and the commands need of an agent. Each agent's `launch` module provides it."""

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ringback_local.agents.protocol import Launch, Start
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.schema import Settings


@dataclass(frozen=True)
class Setup:
    """How things stand on this machine, for one agent."""

    name: str
    settings: Settings
    inherited: Mapping[str, str]
    """Ringback's own environment, which is never passed on whole."""
    state: Path
    """A private folder, not yet made, for what must last from one run to the next."""


class Adapter(Protocol):
    def places(self, setup: Setup, places: Places, run_folder: Path) -> Places:
        """Adds the agent's own folders, which it may use without asking."""

    def launch(self, setup: Setup, start: Start, environment: dict[str, str]) -> Launch:
        """Adds its own credential, options and instructions to what every agent is given."""

    def terminal_command(self, setup: Setup, session: str) -> list[str]:
        """Opens a session in the agent's own terminal program. Raises if it has none."""

    def describe(self, setup: Setup) -> str:
        """Tries the program, for `doctor`. Raises with the fix if it cannot work."""


def version_of(setup: Setup, program: Path | str) -> str:
    return subprocess.run(
        [program, "--version"],
        env={name: setup.inherited[name] for name in ("PATH", "HOME") if name in setup.inherited},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=30,
        check=True,
    ).stdout.strip()
