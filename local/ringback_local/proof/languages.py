"""Lists the languages whose tests are read one by one, and defines what is found in a file."""

import posixpath
from dataclasses import dataclass
from typing import Literal

GRAMMARS = {
    ".py": ("python", "language"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
}
"""For each extension, tree-sitter's package, and the function there that gives the grammar."""

Change = Literal[
    "untouched", "added", "extended", "moved", "deleted", "skipped", "loosened", "changed"
]


@dataclass
class Edit:
    """What a task did to one test."""

    name: str
    change: Change
    is_indirect: bool = False
    """Whether its own lines are the same, so that any change is in a helper or table it uses."""
    asserts_more: bool = False
    is_left_out: bool = False
    """Whether something new in its file, such as another's `it.only`, keeps it from running."""
    body: str = ""
    """For a test that was moved, a digest of its source, which is the same at both ends."""


@dataclass
class FileEdits:
    """What a task did to the tests in one file."""

    edits: list[Edit]
    has_tests: tuple[bool, bool]
    names: tuple[list[str], list[str]]
    """The tests whose names are written in it, before and after."""
    has_lost: bool
    """Whether anything outside its tests was changed, removed, or replaced by a stand-in."""
    has_gained: bool
    """Whether anything was added there, such as a row of a table that makes tests."""
    runs_first: bool
    """Whether it gained something that runs for tests which never name it."""
    inline: tuple[list[str], list[str]]
    """For a Rust file that is mostly code, the source of its items for tests, before and after."""


def language_of(path: str) -> str:
    """Returns a file's language, in which TypeScript counts as JavaScript, or "" if unknown."""
    package = GRAMMARS.get(posixpath.splitext(path)[1], ("",))[0]
    return "javascript" if package == "typescript" else package


def place_of(path: str) -> str:
    """Returns where a file's runner says that its tests are. Go names the folder, Cargo nothing."""
    return {"go": posixpath.dirname(path) or ".", "rust": ""}.get(language_of(path), path)
