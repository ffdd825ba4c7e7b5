"""What is known of one file, in the form in which the index keeps it."""

import hashlib
import json
from typing import NamedTuple, Self


class Symbol(NamedTuple):
    name: str
    """With those that hold it, as in `Crate.fill`."""
    kind: str
    line: int

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]


class Details(NamedTuple):
    symbols: list[Symbol]
    calls: dict[str, list[int]]
    complexity: int
    """One more than its branches."""

    def packed(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def unpacked(cls, text: str) -> Self:
        symbols, calls, complexity = json.loads(text)
        return cls([Symbol(*each) for each in symbols], calls, complexity)


class Facts(NamedTuple):
    """Its imports and details stay as JSON, since most questions need neither again."""

    imports: str = "[]"
    details: str = "[[],{},0]"
    is_program: bool = False
    problem: str = ""
    """Why it was skipped."""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]
