"""Runs a project's own tools, either as the owner at their terminal or in a task's sandbox."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from shlex import quote
from tempfile import TemporaryDirectory

from ringback_local.processes.descendants import kill_group
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.plain_files import Unreadable, read_plain

OWN_TOOLS = (
    'export PATH="$PWD/.venv/bin:$PWD/venv/bin:$PWD/node_modules/.bin:$PATH" CI=1 NO_COLOR=1'
)
_NOT_FOUND = 127
_NO_MODULE = re.compile(r"\A\S*python[\d.]*: No module named")
_LARGEST_OUTPUT = 64 << 20


@dataclass(frozen=True)
class Ran:
    """The exit status and the output of a command that has run."""

    status: int | None
    """The exit status, or None if the command ran out of time."""
    output: str

    @property
    def is_missing(self) -> bool:
        """Whether the command failed because its program or Python module is not installed."""
        return self.status == _NOT_FOUND or bool(self.status and _NO_MODULE.match(self.output))


@dataclass(frozen=True)
class Shell:
    """Runs shell commands with the project's own tools on PATH, and captures their output."""

    execute: Callable[[str], int | None]
    """Runs a script, and returns its exit status, or None if it ran out of time."""
    scratch: Path
    """A temporary folder that commands can write to and Ringback can read."""

    def __call__(self, command: str) -> Ran:
        """Runs a command, and returns its exit status and its output."""
        file = self.new_file()
        status = self.execute(f"{OWN_TOOLS}\n(\n{command}\n) >{quote(str(file))} 2>&1")
        return Ran(status, self.contents(file).decode(errors="replace"))

    def new_file(self) -> Path:
        """Returns an unused path in the scratch folder."""
        return self.scratch / token_hex(6)

    def contents(self, file: Path) -> bytes:
        """Returns the bytes of a file that a command wrote, or no bytes if it is unreadable."""
        with suppress(Unreadable):
            return read_plain(file, _LARGEST_OUTPUT)
        return b""


@contextmanager
def own_shell(workspace: Workspace) -> Iterator[Shell]:
    """Yields a `Shell` that runs commands in the project's root as the owner, with no sandbox."""

    def execute(command: str) -> int | None:
        return run_command(command, workspace.root, workspace.config.timeout_seconds)

    with TemporaryDirectory(prefix="ringback-", ignore_cleanup_errors=True) as scratch:
        yield Shell(execute, Path(scratch))


def run_command(
    command: str, folder: Path, seconds: float, output: int | None = None
) -> int | None:
    """Runs a bash command, and returns its exit status, or None if it ran out of time.

    Its whole process group is killed afterwards. `output` is a file descriptor for what it prints.
    """
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RINGBACK_")}
    process = subprocess.Popen(
        ["bash", "--noprofile", "--norc", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL if output is None else output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        kill_group(process.pid)
        process.wait()
