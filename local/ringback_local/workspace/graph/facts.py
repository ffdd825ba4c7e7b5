"""Defines what parsing one source file yields, in the form in which the index keeps it."""

import hashlib
import json
from typing import NamedTuple, Self


class Symbol(NamedTuple):
    """A function, class, type or value that a file defines."""

    name: str
    """The name, qualified by the definitions that enclose it, as in `Crate.fill`."""
    kind: str
    line: int

    @property
    def own_name(self) -> str:
        """Returns the last part of the name, such as `fill` for `Crate.fill`."""
        return self.name.rpartition(".")[2]


class Details(NamedTuple):
    """A file's symbols, the lines on which it calls each name, and its complexity."""

    symbols: list[Symbol]
    calls: dict[str, list[int]]
    complexity: int
    """The number of branches in the file, plus one."""

    def packed(self) -> str:
        """Returns these details as compact JSON."""
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def unpacked(cls, text: str) -> Self:
        """Reads details from the JSON that `packed` made."""
        symbols, calls, complexity = json.loads(text)
        return cls([Symbol(*each) for each in symbols], calls, complexity)


class Facts(NamedTuple):
    """What parsing one source file found.

    Its imports and details stay as JSON, since most queries need neither again.
    """

    imports: str = "[]"
    details: str = "[[],{},0]"
    is_program: bool = False
    problem: str = ""
    """Why the file was skipped, or "" if it was parsed."""


def digest_of(content: bytes) -> str:
    """Returns a short hash of a file's content."""
    return hashlib.sha256(content).hexdigest()[:20]
