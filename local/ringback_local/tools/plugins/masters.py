"""Runs a command over an ssh ControlMaster that the owner has already opened.

It never connects by itself: failed logins can get an account locked or an address banned.
"""

import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from ringback_local.tools.plugins.schema import PLAIN
from ringback_runtime.errors import RingbackError

_DIRECTIVE = re.compile(r"^[ \t]*(host|include)(?:[ \t]*=|[ \t])([^#\n]*)", re.I | re.M)
_DEEPEST_INCLUDE = 16
# Without its master, ssh falls back to connecting. That goes through the proxy, which is `false`.
_NEVER_CONNECTING = ("-F", "none", "-o", "BatchMode=yes", "-o", "ProxyCommand=false")


def named_hosts() -> list[str]:
    """Returns the hosts that the owner's ssh configuration names, leaving out patterns."""
    return list(dict.fromkeys(_hosts_in(_config(), 0)))


def socket_of(host: str) -> str | None:
    """Returns the ControlPath that the owner's ssh configuration gives a host, or None."""
    resolved = _ssh("-G", "-F", str(_config()), "--", host).stdout
    found = re.search(r"^controlpath (.+)$", resolved, re.MULTILINE)
    return found[1] if found else None


def is_open(socket: str) -> bool:
    """Whether an ssh ControlMaster is running on this socket."""
    return _over(socket, "-O", "check", "--", "master").returncode == 0


def run(host: str, socket: str, *command: str) -> str:
    """Runs a command on `host` through the ControlMaster at `socket`, and returns its output."""
    done = _over(socket, "-T", "--", host, shlex.join(command))
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or ["it gave no reason"])[-1]
        raise RingbackError(f"{command[0]} failed on {host}: {reason}")
    return done.stdout


def _over(socket: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
    """Runs ssh through a ControlMaster's socket, with options that stop it connecting by itself."""
    return _ssh(*_NEVER_CONNECTING, "-S", socket.replace("%", "%%"), *arguments)


def _ssh(*arguments: str) -> "subprocess.CompletedProcess[str]":
    """Runs ssh with no input, and captures its output. Raises if ssh is not installed."""
    if not shutil.which("ssh"):
        raise RingbackError("ssh is missing; install OpenSSH")
    return subprocess.run(
        ["ssh", *arguments], stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )


def _config() -> Path:
    """Returns the path of the owner's ssh configuration."""
    return Path.home() / ".ssh/config"


def _hosts_in(file: Path, depth: int) -> Iterator[str]:
    """Yields the plain host names in an ssh configuration file, and in the files it includes."""
    if depth > _DEEPEST_INCLUDE or not file.is_file():
        return
    for keyword, rest in _DIRECTIVE.findall(file.read_text("utf-8", errors="replace")):
        for word in (each.strip('"') for each in re.findall(r'"[^"]*"|\S+', rest)):
            if keyword.lower() == "include":
                for included in sorted(glob(str(_config().parent / Path(word).expanduser()))):  # noqa: PTH207
                    yield from _hosts_in(Path(included), depth + 1)
            elif re.fullmatch(PLAIN, word):
                yield word
