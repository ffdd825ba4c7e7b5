"""Tests whether commands can be sandboxed on this machine."""

import shutil
import signal
import subprocess
import sys

from ringback_local.sandbox.seatbelt import SANDBOX_EXEC
from ringback_runtime.errors import Killed

_PROBE = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-all", "/bin/true")
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
# The statuses when bubblewrap itself, or its child, is killed by one of those signals.
_KILLED = {status for number in _FROM_OUTSIDE for status in (-number, 128 + number)}


def sandbox_problem(search_path: str) -> str | None:
    """Returns why the sandbox cannot work here and what to do about it, or None if it works."""
    if sys.platform == "darwin":
        return None if shutil.which(SANDBOX_EXEC) else f"{SANDBOX_EXEC} is missing"
    if (program := shutil.which("bwrap", path=search_path)) is None:
        return "install bubblewrap, such as with: sudo apt install bubblewrap"
    probe = subprocess.run([program, *_PROBE], capture_output=True, text=True, env={}, timeout=20)
    if probe.returncode in _KILLED:  # That proves nothing, and must not cost a task its sandbox.
        raise Killed("the test of the sandbox was killed")
    if probe.returncode:
        cause = " ".join(probe.stderr.split())
        return f"bubblewrap cannot run here ({cause}); allow it unprivileged user namespaces"
    return None
