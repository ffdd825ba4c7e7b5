"""Works out what a request would run, read and write, as far as its words show."""

import glob
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

from ringback_runtime.policy import shell
from ringback_runtime.policy.git import Repository, subcommand
from ringback_runtime.policy.places import Places
from ringback_runtime.policy.request import Request

_OPENS_NOTHING = {"echo", "printf", "test"}
_ONLY_READS = {"cat", "cd", "diff", "find", "git", "grep", "head", "ls", "rg", "stat", "tail", "wc"}
_PATTERN_FIRST = {"awk", "grep", "jq", "rg", "sed"}
_PATTERN_OPTIONS = {"--exclude", "--exclude-dir", "--ignore", "-name", "-iname", "-path"}
_MESSAGE_OPTIONS = {"-m", "-am", "--message"}
_LONGEST_PATH = 1024
_MOST_GLOB_MATCHES = 200
_MOST_DIRECTORIES = 8


@dataclass
class Footprint:
    """A request, with the commands that it would run and the paths that it would touch.

    This is what the policy's rules look at.
    """

    request: Request
    places: Places
    repository: Repository
    script: shell.Script = field(default_factory=shell.Script)
    named: list[Path] = field(default_factory=list)
    """Every path that the request mentions."""
    written: list[Path] = field(default_factory=list)
    """Paths that surely would be written."""
    maybe_written: list[Path] = field(default_factory=list)
    """The paths in `written`, and those given to a program that is not known only to read."""

    def guarded(self, paths: Iterable[Path]) -> list[Path]:
        """Returns the paths that the built-in rules apply to: all but those in a task's copy."""
        return [path for path in paths if not self.places.is_free(path)]

    @property
    def target(self) -> Path | None:
        """The one file that a read or a write would open, if that is certain."""
        # Ringback expands ~ and $HOME only to look for trouble; the agent's tool may not.
        is_file = self.request.kind in ("read", "write")
        return self.named[-1] if is_file and self.request.subject[:1] not in ("~", "$") else None


def footprint_of(request: Request, places: Places) -> Footprint:
    """Parses a request, and returns the commands and paths that it involves."""
    footprint = Footprint(request, places, Repository(places.owners))
    if request.kind in ("read", "write"):
        footprint.named = list(places.forms(request.subject))
        if request.kind == "write":
            footprint.written = footprint.maybe_written = footprint.named
    elif request.kind == "command":
        footprint.script = shell.parse(request.subject)
        _trace_command(footprint)
    return footprint


def _trace_command(footprint: Footprint) -> None:
    """Fills in the paths that a footprint's shell command names, writes and may write.

    A relative path is tried from the project, and from each folder that the command changes to.
    """
    script, places = footprint.script, footprint.places
    directories = [places.project]
    for words in script.commands:
        if words[0] in ("cd", "pushd") and len(directories) < _MOST_DIRECTORIES:
            directories.append(places.forms(words[-1] if words[1:] else "~", directories[-1])[1])

    def paths(words: Iterable[str]) -> list[Path]:
        return [
            path
            for word in set(words)
            for directory in directories
            for path in _expansions(word, directory, places, is_glob=word in script.globs)
        ]

    readers = [words for words in script.commands if _only_reads(words)]
    writers = [words for words in script.commands if not _only_reads(words)]
    footprint.written = paths(script.outputs)
    footprint.maybe_written = footprint.written + paths(_operands(writers))
    footprint.named = footprint.maybe_written + paths([*script.inputs, *_operands(readers)])


def _only_reads(words: shell.Words) -> bool:
    """Returns whether a command is one whose arguments are taken to be read and not written."""
    if words[0] == "sed":
        return not any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in words)
    return words[0] in _ONLY_READS


def _operands(commands: list[shell.Words]) -> Iterator[str]:
    """Yields the words of the commands that may name a file which is opened."""
    for words in commands:
        git_action = "".join(subcommand(words)[:1])
        if words[0] in _OPENS_NOTHING or git_action == "check-ignore":
            continue
        text_options = _MESSAGE_OPTIONS if git_action == "commit" else _PATTERN_OPTIONS
        pattern_is_next = words[0] in _PATTERN_FIRST and {"-e", "-f"}.isdisjoint(words)
        for before, word in pairwise(words):
            if before in text_options or word.partition("=")[0] in text_options:
                continue
            if pattern_is_next and not word.startswith("-"):
                pattern_is_next = False
                continue
            yield word
            yield word.rpartition("=")[2].removeprefix("@")  # --file=x, curl -d @x


def _expansions(word: str, directory: Path, places: Places, *, is_glob: bool) -> Iterator[Path]:
    """Yields the paths that a word may mean: as written, through links, and as a glob."""
    if not word or len(word) > _LONGEST_PATH or "\n" in word:
        return
    written, resolved = places.forms(word, directory)
    yield from (written, resolved)
    if is_glob and str(written).count("*") <= 3:
        root = places.reach(Path("/"))
        matches = glob.iglob(str(written).lstrip("/"), root_dir=root)  # noqa: PTH207
        for match in islice(matches, _MOST_GLOB_MATCHES):
            yield from places.forms(f"/{match}")
