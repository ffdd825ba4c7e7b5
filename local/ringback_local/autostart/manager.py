"""The interface that Ringback needs of a service manager."""

import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from ringback_runtime.errors import RingbackError

STOP_SECONDS = 60
RESTART_SECONDS = 5


class Manager(ABC):
    """The base class for controlling Ringback's service under systemd or launchd."""

    name: ClassVar[str]
    program: ClassVar[str]
    advice: ClassVar[str]
    """A sentence to show an owner who has just installed the service."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._owners_home = Path(environment.get("HOME") or Path.home())

    @property
    @abstractmethod
    def file(self) -> Path:
        """The path of the file that defines the service."""

    @abstractmethod
    def definition(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        """Returns the contents of a service file that runs `command` with these variables."""

    @abstractmethod
    def variables(self) -> dict[str, str]:
        """Returns the environment variables that the installed service file sets."""

    @abstractmethod
    def start_afresh(self) -> None:
        """Starts or restarts the service from its file as it now is, and at each login."""

    @abstractmethod
    def stop_for_good(self) -> None:
        """Stops the service, and unloads or disables it so that it is not restarted."""

    @abstractmethod
    def is_running(self) -> bool:
        """Returns whether the manager reports the service as running."""

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        """Runs `systemctl` or `launchctl` with these arguments, and returns how that went."""
        if not (path := shutil.which(self.program, path=self._environment["PATH"])):
            raise RingbackError(
                f"there is no {self.program} here; have your own supervisor run: ringback serve"
            )
        return subprocess.run(
            [path, *arguments],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def _run_or_raise(self, *arguments: str) -> None:
        """Runs `systemctl` or `launchctl` with these arguments, and raises if it fails."""
        if (done := self._run(*arguments)).returncode:
            raise RingbackError(f"{self.program} {' '.join(arguments)} failed: {done.stderr}")
