"""Runs Ringback as a systemd user unit."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ringback_local.autostart.manager import RESTART_SECONDS, STOP_SECONDS, Manager

_NAME = "ringback.service"
_UNIT = """\
# Written by `ringback service.install`, which replaces it. Put changes in a drop-in.
[Unit]
Description=Ringback
StartLimitIntervalSec=0

[Service]
ExecStart={command}
{variables}
Restart=on-failure
RestartSec={restart_seconds}
# Ringback stops its own children in order, so that a chat hears that its task was interrupted.
KillMode=mixed
TimeoutStopSec={stop_seconds}

[Install]
WantedBy=default.target
"""


class Systemd(Manager):
    """Controls Ringback's systemd user unit, through its file and `systemctl`."""

    name, program = "systemd", "systemctl"
    advice = "To keep it running while you are logged out, run: loginctl enable-linger"

    @property
    def file(self) -> Path:
        configuration = self._environment.get("XDG_CONFIG_HOME") or self._owners_home / ".config"
        return Path(configuration, "systemd/user", _NAME)

    def definition(self, command: Sequence[str], variables: Mapping[str, str]) -> bytes:
        lines = (f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items())
        return _UNIT.format(
            command=" ".join(map(_quoted, command)),
            variables="\n".join(lines),
            restart_seconds=RESTART_SECONDS,
            stop_seconds=STOP_SECONDS,
        ).encode()

    def variables(self) -> dict[str, str]:
        found = re.findall(r'^Environment="(\w+)=(.*)"$', self.file.read_text(), re.MULTILINE)
        return {name: re.sub(r"[\\%](.)", r"\1", value) for name, value in found}

    def start_afresh(self) -> None:
        self._run_or_raise("--user", "daemon-reload")
        self._run_or_raise("--user", "enable", _NAME)
        self._run_or_raise("--user", "restart", _NAME)

    def stop_for_good(self) -> None:
        self._run_or_raise("--user", "disable", "--now", _NAME)

    def is_running(self) -> bool:
        return self._run("--user", "is-active", _NAME).returncode == 0


def _quoted(word: str) -> str:
    """Quotes and escapes a word for a systemd unit file."""
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%") + '"'
