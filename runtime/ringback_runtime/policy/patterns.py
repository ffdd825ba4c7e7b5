"""Matches requests against the command, path and tool patterns in the owner's rules, in two ways.

`covers` is strict, because it spares the owner a question: all of the request must be known, and
fit. `catches` is generous, because it only ever makes a request harder to grant.
"""

import glob
import re
import shlex
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Literal

from ringback_runtime.policy import shell
from ringback_runtime.policy.footprint import Footprint
from ringback_runtime.policy.places import Places

Access = Literal["read", "write"]

_MORE_WORDS = "..."
_ANY_FOLDERS = "**"
# Never an option, an assignment, a URL, a forced refspec or a way out of the folder.
_NAME = r"\w(?:[\w/-]|\.(?!\.)){0,99}"
_BARE_WORD = re.compile(r"""[^\s|&;<>()`'"]+""")
_SHORT_OPTIONS = re.compile(r"-[a-zA-Z]+")


@dataclass(frozen=True)
class CommandPattern:
    """The words of a command in an owner's rule, where `*` is a wildcard."""

    words: shell.Words
    takes_more: bool
    """Whether the pattern ended in `...`, which stands for any further words."""

    @classmethod
    def parse(cls, text: str) -> "CommandPattern":
        """Parses a rule's `command`, or raises ValueError unless it is the words of one command."""
        if symbol := re.search(r"[|&;<>()`$\\]", text):
            raise ValueError(f"command holds {symbol[0]}; give the words of one command")
        try:
            words = tuple(shlex.split(text))
        except ValueError:
            raise ValueError("command has a quote that is not closed") from None
        takes_more = words[-1] == _MORE_WORDS
        words = words[:-1] if takes_more else words
        if not words or _MORE_WORDS in words:
            raise ValueError("command must start with a program, and can have ... only at its end")
        return cls(words, takes_more)

    def covers(self, it: Footprint) -> bool:
        """Returns whether the request is one plain command that fits the pattern word for word."""
        given = it.script.plain or ()
        extra = len(given) - len(self.words)
        patterns = (*self.words, *["*"] * extra) if self.takes_more else self.words
        return len(patterns) == len(given) and all(map(_is_named_by, given, patterns))

    def catches(self, it: Footprint) -> bool:
        """Returns whether the request may run this command, even wrapped or reordered."""
        return any(self._is_run(programs, words) for programs, words in _readings(it))

    def _is_run(self, programs: shell.Words, words: shell.Words) -> bool:
        """Returns whether the pattern's program is in `programs` and its other words in `words`.

        The order of the words does not matter.
        """
        program = _folded(PurePath(self.words[0]).name)
        if not any(_fits(_folded(PurePath(each).name), program) for each in programs):
            return False
        given = _pieces(words)
        return all(any(_fits(each, wanted) for each in given) for wanted in _pieces(self.words[1:]))


@dataclass(frozen=True)
class PathPattern:
    """A path in an owner's rule. It stands for the files and folders that fit, and all in them."""

    path: PurePath
    access: Access | None

    @classmethod
    def parse(cls, text: str, access: Access | None) -> "PathPattern":
        """Parses a rule's `path`, or raises ValueError if where it leads would be unclear."""
        path = PurePath(text)
        if ".." in path.parts or re.search(r"[$\\]|^~[^/]", text):
            raise ValueError("path must start in the project, at / or at ~/, with no .., $ or \\")
        return cls(path, access)

    def covers(self, it: Footprint) -> bool:
        """Returns whether the request reads or writes one known file that fits path and access."""
        if it.target is None or self.access not in (None, it.request.kind):
            return False
        # A link in the pattern is not followed, since a task may have made it.
        written, _ = self._forms(it.places)
        return _begins_with(it.target.parts, written)

    def catches(self, it: Footprint) -> bool:
        """Returns whether any path that the request may touch fits, ignoring case."""
        paths = {_folded_parts(path.parts) for path in self._touched(it)}
        patterns = set(map(_folded_parts, self._forms(it.places)))
        return any(_begins_with(path, pattern) for path in paths for pattern in patterns)

    def _touched(self, it: Footprint) -> list[Path]:
        """Returns the paths that a request names or, for a `write` rule, that it may write."""
        return it.maybe_written if self.access == "write" else it.named

    def _forms(self, places: Places) -> list[tuple[str, ...]]:
        """Returns the parts of the pattern's full path, as written and with links resolved.

        Only links before the first wildcard are resolved.
        """
        fixed = tuple(takewhile(lambda name: "*" not in name, self.path.parts))
        rest = self.path.parts[len(fixed) :]
        return [(*start.parts, *rest) for start in places.forms(str(PurePath(*fixed)))]


@dataclass(frozen=True)
class ToolPattern:
    """An MCP tool's full name in an owner's rule, where `*` is a wildcard."""

    name: str

    @classmethod
    def parse(cls, text: str) -> "ToolPattern":
        """Parses a rule's `tool`. A server's name alone stands for all of its tools."""
        if not re.fullmatch(r"mcp__\S+", text):
            raise ValueError("tool must be written as mcp__SERVER__TOOL")
        return cls(text if text.count("__") > 1 else f"{text}__*")

    def covers(self, it: Footprint) -> bool:
        """Returns whether a task asks to use an MCP tool that fits."""
        return it.request.kind == "mcp" and _fits(it.request.subject, self.name)

    def catches(self, it: Footprint) -> bool:
        """Returns whether a task or a desk asks to use a tool that fits, ignoring case."""
        is_tool = it.request.kind in ("mcp", "tool")
        return is_tool and _fits(_folded(it.request.subject), _folded(self.name))


def _readings(it: Footprint) -> Iterator[tuple[shell.Words, shell.Words]]:
    """Yields, for each command, the words that may be its program and that may be its arguments."""
    for words in it.script.commands:
        if shell.may_run_its_arguments(words[0]):  # One of them may be a whole command.
            every = (*words, *_BARE_WORD.findall(" ".join(words)))
            yield every, every
        else:
            yield words[:1], words[1:]
    if it.script.has_errors:
        every = tuple(_BARE_WORD.findall(it.request.subject))
        yield every, every


def _is_named_by(word: str, pattern: str) -> bool:
    """Returns whether a word fits a pattern strictly, with each `*` standing for a plain name."""
    return bool(re.fullmatch(_NAME.join(map(re.escape, pattern.split("*"))), word))


def _pieces(words: shell.Words) -> set[str]:
    """Splits arguments into a set, so that `-rf` equals `-f -r`, and `--env=prod` `--env prod`."""
    pieces: set[str] = set()
    for word in words:
        if _SHORT_OPTIONS.fullmatch(word):  # -d and -D often differ in how much they destroy.
            pieces.update(f"-{letter}" for letter in word[1:])
        else:
            pieces.update(_folded(word).split("="))
    return pieces


def _begins_with(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """Returns whether a path's leading parts fit the pattern's.

    `**` stands for any number of parts.
    """
    reached = {0}  # The numbers of names that the pattern so far can stand for.
    for wanted in pattern:
        if wanted == _ANY_FOLDERS and reached:
            reached = set(range(min(reached), len(path) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(path) and _fits(path[at], wanted)}
    return bool(reached)


def _fits(text: str, pattern: str) -> bool:
    """Returns whether text fits a pattern in which `*` is a wildcard.

    Nothing else is special, so that a folder can be called `[id]`.
    """
    return fnmatchcase(text, "*".join(map(glob.escape, pattern.split("*"))))


def _folded(text: str) -> str:
    """Normalises case and accents for comparing names, since macOS opens a file despite either."""
    return unicodedata.normalize("NFC", text).casefold()


def _folded_parts(parts: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(_folded, parts))
