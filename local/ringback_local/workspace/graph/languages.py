"""Lists the languages that the graph reads, and how each names its tests and entry points."""

import re
from typing import Literal

Family = Literal["python", "javascript", "go"]
Grammar = Literal["python", "javascript", "typescript", "tsx", "go"]

GRAMMARS: dict[str, Grammar] = {
    "py": "python",
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    "tsx": "tsx",
    "go": "go",
}

_TEST = re.compile(
    r"""(?:^|/)(?: test_[^/]*\.py | [^/]*_test\.(?:py|go) | tests\.py
                 | [^/]*[._-](?:test|spec)\.[cm]?[jt]sx?
                 | (?:__tests__|test)/.*\.[cm]?[jt]sx? )$""",
    re.VERBOSE,
)
_FOUND_BY_NAME = re.compile(
    r"(?:^|/)(?:__init__|__main__|conftest|noxfile|setup|tasks)\.py$|\.(?:config\.\w+|d\.ts)$"
    r"|(?:^|/)(?:index|main)\.[cm]?[jt]sx?$"
)


def grammar_of(path: str) -> Grammar | None:
    """Returns the tree-sitter grammar for a file's extension, or None if there is none."""
    stem, _, extension = path.rpartition(".")
    return GRAMMARS.get(extension) if stem else None


def family_of(path: str) -> Family | None:
    """Returns a file's language family, in which TypeScript counts as JavaScript."""
    grammar = grammar_of(path)
    return "javascript" if grammar == "typescript" or grammar == "tsx" else grammar


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_found_by_name(path: str) -> bool:
    """Whether tools load this file by its name, as with a test, so that nothing need import it."""
    return is_test(path) or bool(_FOUND_BY_NAME.search(path))
