"""Runs Ringback as a launchd agent, on macOS."""

import os
import plistlib
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.parsers.expat import ExpatError

from ringback_local.autostart.manager import RESTART_SECONDS, STOP_SECONDS, Manager
from ringback_runtime.errors import RingbackError

_LABEL = "local.ringback"
_DOMAIN = f"gui/{os.getuid()}"
_TARGET = f"{_DOMAIN}/{_LABEL}"


class Launchd(Manager):
    """Controls Ringback's launchd agent, through its plist file and `launchctl`."""

    name, program = "launchd", "launchctl"
    advice = "It runs while you are logged in and the Mac is awake."

    @property
    def file(self) -> Path:
        return self._owners_home / "Library/LaunchAgents" / f"{_LABEL}.plist"

    def definition(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        return plistlib.dumps(
            {
                "Label": _LABEL,
                "ProgramArguments": list(command),
                "EnvironmentVariables": dict(variables),
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": RESTART_SECONDS,
                "ExitTimeOut": STOP_SECONDS,
                "ProcessType": "Interactive",  # Or it is throttled, and a caller waits.
            }
        )

    def variables(self) -> dict[str, str]:
        try:
            return dict(plistlib.loads(self.file.read_bytes()).get("EnvironmentVariables", {}))
        except (ValueError, ExpatError):
            raise RingbackError(f"{self.file} is damaged; delete it, and install again") from None

    def start_afresh(self) -> None:
        self.stop_for_good()
        self._run_or_raise("bootstrap", _DOMAIN, str(self.file))

    def stop_for_good(self) -> None:
        self._run("bootout", _TARGET)  # It fails if nothing is loaded, and does not wait.
        give_up_at = time.monotonic() + STOP_SECONDS + RESTART_SECONDS
        while self._run("print", _TARGET).returncode == 0:
            if time.monotonic() > give_up_at:
                raise RingbackError(f"launchd would not stop it; see: launchctl print {_TARGET}")
            time.sleep(0.2)

    def is_running(self) -> bool:
        return "state = running" in self._run("print", _TARGET).stdout
