"""Copies an outside file into a sandbox, once the policy has allowed the agent to open it."""

import sys
from contextlib import suppress
from pathlib import Path

from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_local.sandbox.spec import Sandbox


def lend(path: Path, sandbox: Sandbox | None, seen_as: Path | None = None) -> None:
    """Copies a file into the sandbox at the same path, or at `seen_as`, for the rest of the run.

    It does nothing on macOS, or if a mount already covers that path.
    """
    if sandbox and sys.platform == "linux" and sandbox.mount_at(seen_as or path) is None:
        copy = sandbox.in_root(seen_as or path)
        with suppress(OSError, ToolError):  # The tool that opens the real one will say why.
            guarded_files.write(copy, guarded_files.read(path), like=copy)
