"""Runs git for Ringback itself. That is outside the sandbox, so no hook or fsmonitor is run."""

import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from ringback_runtime.errors import Killed, RingbackError

_SECONDS = 240
_SETTINGS = (
    *("core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false"),
    *("diff.ignoreSubmodules=all", "gc.auto=0", "maintenance.auto=false"),
    *("core.quotePath=false", "core.useReplaceRefs=false", "core.splitIndex=false"),
)

Entries = dict[str, str]
"""Maps each path to its entry, which is its git mode and object id: "100644 3b18e5..."."""


@dataclass(frozen=True)
class Git:
    """Runs git commands in one folder, with one environment."""

    folder: Path
    environment: Mapping[str, str] = field(repr=False)

    def __call__(self, *arguments: str, given: str = "") -> str:
        """Runs a command with `given` as input, and returns its output less the last newline."""
        return self.output(*arguments, given=given).removesuffix("\n")

    def output(
        self, *arguments: str, given: str | IO[bytes] = "", into: IO[bytes] | None = None
    ) -> str:
        """Runs a command and returns its output, or writes it to `into`. Raises if it fails."""
        done = self.attempt(*arguments, given=given, into=into)
        _require_not_killed(done, arguments[0])
        if done.returncode:
            said = done.stderr or (done.stdout if arguments[0] == "lfs" else b"") or b""
            lines = said.decode(errors="replace").strip().splitlines()
            lines = [each for each in lines if each[:5] != "hint:"] or ["it gave no reason"]
            cause = next((each for each in lines if each.startswith(("fatal", "error"))), lines[-1])
            raise RingbackError(f"git {arguments[0]} failed ({cause.strip(' .:')})")
        return os.fsdecode(done.stdout or b"")

    def answer(self, *arguments: str) -> str | None:
        """Runs a command to which git may say no by failing. Returns its output, or else None."""
        done = self.attempt(*arguments)
        _require_not_killed(done, arguments[0])
        return None if done.returncode else os.fsdecode(done.stdout).strip()

    def names(self, *arguments: str) -> list[str]:
        """Runs a command with `-z`, and returns the items that it prints."""
        return self(arguments[0], "-z", *arguments[1:]).split("\0")[:-1]

    def staged(self) -> Entries:
        """Returns the entries in the index, leaving out paths that have a conflict."""
        lines = (line.partition("\t") for line in self.names("ls-files", "--stage", "--full-name"))
        return {path: entry[:-2] for entry, _, path in lines if entry.endswith(" 0")}

    def unmerged(self) -> set[str]:
        """Returns the paths that have a conflict in the index."""
        return {line.partition("\t")[2] for line in self.names("ls-files", "--unmerged")}

    def stage(self, entries: Mapping[str, str | None]) -> None:
        """Writes entries straight into the index. An entry of None removes its path."""
        if not entries:
            return
        digits = len(next(filter(None, entries.values()), "")[7:] or self("hash-object", "--stdin"))
        nothing = "0 " + "0" * digits
        in_order = sorted(entries.items(), key=lambda each: each[1] is not None)
        lines = (f"{entry or nothing}\t{path}" for path, entry in in_order)
        self("update-index", "-z", "--index-info", given=listing(lines))

    def stage_files(self, paths: Iterable[str]) -> None:
        """Updates the index from these files on disk, adding or removing them as needed."""
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        self("update-index", *options, given=listing(paths))

    def with_variables(self, **variables: str | Path) -> "Git":
        """Returns a `Git` that has these environment variables as well."""
        more = {name: str(value) for name, value in variables.items()}
        return replace(self, environment={**self.environment, **more})

    def within(self, folder: Path) -> "Git":
        """Returns a `Git` for the same repository, with another folder as its work tree.

        The repository must be named by GIT_DIR.
        """
        return replace(self, folder=folder).with_variables(GIT_WORK_TREE=folder)

    @contextmanager
    def apart(self) -> Iterator["Git"]:
        """Yields a `Git` that uses an empty temporary index in place of the real one."""
        with TemporaryDirectory() as folder:
            yield self.with_variables(GIT_INDEX_FILE=Path(folder, "index"))

    def attempt(
        self, *arguments: str, given: str | IO[bytes] = "", into: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs a command and returns the finished process, even if it failed.

        It raises if the command times out.
        """
        try:
            return subprocess.run(
                ["git", *(word for each in _SETTINGS for word in ("-c", each)), *arguments],
                cwd=self.folder,
                env={**self.environment, "LC_ALL": "C"},
                input=os.fsencode(given) if isinstance(given, str) else None,
                stdin=None if isinstance(given, str) else given,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # So that ssh cannot ask at Ringback's terminal.
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise RingbackError(f"git {arguments[0]} took over {_SECONDS // 60} minutes") from None


def listing(lines: Iterable[str]) -> str:
    """Joins items into the NUL-terminated input that git reads with `-z`."""
    return "".join(f"{line}\0" for line in lines)


def _require_not_killed(done: subprocess.CompletedProcess[bytes], command: str) -> None:
    """Raises if a signal ended git, which is neither an answer nor a failure."""
    if done.returncode < 0:
        raise Killed(f"git {command} was killed")
