"""Lends a sandbox a file from outside it, once the policy has allowed the agent to open that."""

import sys
from contextlib import suppress
from pathlib import Path

from ringback_local.machine import guarded_files
from ringback_local.machine.guarded_files import ToolError
from ringback_local.sandbox.spec import Sandbox


def lend(path: Path, sandbox: Sandbox | None, seen_as: Path | None = None) -> None:
    """Commands then find a copy at the same path, for the rest of the run. Not so on macOS."""
    if sandbox and sys.platform == "linux" and sandbox.mount_at(seen_as or path) is None:
        copy = sandbox.in_root(seen_as or path)
        with suppress(OSError, ToolError):  # The tool that opens the real one will say why.
            guarded_files.write(copy, guarded_files.read(path), like=copy)
