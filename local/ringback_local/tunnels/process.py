"""Runs a tunnel's program once, and reads its public address from its output."""

import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

from ringback_local.tunnels.programs import Program

# The pipe closes even if Ringback is killed, so the port never stays public after it has gone.
_KILL_WHEN_INPUT_CLOSES = (
    'exec 3<&0; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
)
_GRACE_SECONDS = 3


class TunnelProcess:
    """A running tunnel program, as a context manager. It ends with the block, or with Ringback."""

    def __init__(
        self, program: Program, command: Sequence[str], environment: Mapping[str, str]
    ) -> None:
        self.address: str | None = None
        self.has_ended = False
        self._program = program
        self._last_lines: deque[str] = deque(maxlen=6)
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _KILL_WHEN_INPUT_CLOSES, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            cwd="/",
            start_new_session=True,
            text=True,
            errors="replace",
        )
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS)
        self._process.kill()
        self._process.wait()

    @property
    def last_output(self) -> str:
        """The last few lines that the program printed, as one line, or "nothing"."""
        return " ".join(" ".join(self._last_lines.copy()).split()) or "nothing"

    def _read(self) -> None:
        """Reads the program's output to its end, and notes its address and its last lines."""
        assert self._process.stdout
        with self._process.stdout as output:
            for line in output:
                self.address = self._program.address_in(line) or self.address
                if line.strip():
                    self._last_lines.append(line)
        self.has_ended = True
