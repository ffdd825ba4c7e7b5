"""Reads each file's imports, symbols and calls with tree-sitter.

It runs as a program of its own, so that a file which hangs or crashes the parser affects no other.
It reads a JSON list of files, and prints a line with the digest and the facts of each.
"""

import json
import re
import signal
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from ringback_local.workspace.graph.facts import Details, Facts, Symbol, digest_of
from ringback_local.workspace.graph.languages import Grammar, grammar_of
from ringback_local.workspace.plain_files import Unreadable, read_plain

# For each grammar: its package, the function there that gives it, and its queries.
_SOURCES: dict[Grammar, tuple[str, str, tuple[str, ...]]] = {
    "python": ("python", "language", ("python",)),
    "javascript": ("javascript", "language", ("javascript", "jsx")),
    "typescript": ("typescript", "language_typescript", ("javascript", "typescript")),
    "tsx": ("typescript", "language_tsx", ("javascript", "typescript", "jsx")),
    "go": ("go", "language", ("go",)),
}
_KINDS = ("value", "function", "class", "type")  # A later one is the better description.
_PROGRAM = re.compile(rb"\A#!|^if __name__ ==|^package main\b", re.MULTILINE)
_TIMEOUT_SECONDS = 10
_LONGEST_NAME = 200


def facts_in(content: bytes, grammar: Grammar) -> Facts:
    """Parses source code, and returns its imports, symbols and calls, or else its syntax error."""
    language, query = _loaded(grammar)
    root = Parser(language).parse(content).root_node
    if root.has_error:
        return Facts(problem=f"cannot be parsed at line {_line(_first_error(root))}")
    found = _Captures(QueryCursor(query).captures(root), content)
    details = Details(found.symbols(), found.calls(), 1 + len(found.of("branch")))
    imports = json.dumps(sorted(set(found.imports())))
    return Facts(imports, details.packed(), bool(_PROGRAM.search(content)))


@cache
def _loaded(grammar: Grammar) -> tuple[Language, Query]:
    """Loads a grammar's tree-sitter language and compiles its queries."""
    package, function, names = _SOURCES[grammar]
    language = Language(getattr(import_module(f"tree_sitter_{package}"), function)())
    texts = ((Path(__file__).with_name("queries") / f"{name}.scm").read_text() for name in names)
    return language, Query(language, "\n".join(texts))


class _Captures:
    """The nodes that the tree-sitter queries captured in one file, with ways to interpret them."""

    def __init__(self, nodes: dict[str, list[Node]], content: bytes) -> None:
        self._nodes, self._content = nodes, content

    def of(self, name: str) -> list[Node]:
        """Returns the nodes that were captured under `name`."""
        return self._nodes.get(name, [])

    def imports(self) -> Iterator[str]:
        """Yields each import as it was written. Python's `from a import b` is given as `a:b`."""
        yield from map(self._text, self.of("import"))
        for statement in self.of("import_from"):
            module = "".join(self._field(statement, "module_name").split())
            named = statement.children_by_field_name("name")
            names = [self._field(each, "name") or self._text(each) for each in named]
            yield from (f"{module}:{name}" for name in names or ["*"])

    def symbols(self) -> list[Symbol]:
        """Returns the file's definitions in order, each named with those that enclose it."""
        named = {name: kind for kind in _KINDS for name in self.of(kind)}
        around: list[tuple[int, str]] = []
        symbols = []
        for name in sorted(named, key=lambda each: each.start_byte):
            definition = name.parent or name
            around = [(end, outer) for end, outer in around if end > name.start_byte]
            owners = [outer for _, outer in around] or self._receiver(definition)
            symbols.append(Symbol(".".join([*owners, self._text(name)]), named[name], _line(name)))
            around.append((definition.end_byte, self._text(name)))
        return symbols

    def calls(self) -> dict[str, list[int]]:
        """Returns the lines on which each name is called, using real names for import aliases."""
        real = {self._field(each, "alias"): self._field(each, "name") for each in self.of("alias")}
        lines: dict[str, set[int]] = {}
        for call in self.of("call"):
            name = self._text(call)
            lines.setdefault(real.get(name, name), set()).add(_line(call))
        return {name: sorted(each) for name, each in sorted(lines.items())}

    def _receiver(self, definition: Node) -> list[str]:
        """Returns the type that a Go method belongs to, in a list that is otherwise empty."""
        receiver = self._field(definition, "receiver").partition("[")[0]
        return re.findall(r"\w+", receiver)[-1:]

    def _field(self, node: Node, name: str) -> str:
        """Returns the source text of a node's field, or "" if it has no such field."""
        return self._text(child) if (child := node.child_by_field_name(name)) else ""

    def _text(self, node: Node) -> str:
        """Returns a node's source text, cut to the longest length that a name may have."""
        end = min(node.end_byte, node.start_byte + _LONGEST_NAME)
        return self._content[node.start_byte : end].decode(errors="replace")


def _first_error(node: Node) -> Node:
    """Returns the innermost node of the first syntax error under `node`."""
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node


def _line(node: Node) -> int:
    """Returns the line on which a node starts, counting from 1."""
    return node.start_point[0] + 1


def _read(file: str) -> tuple[str, Facts]:
    """Reads and parses a file, and returns its digest and its facts."""
    try:
        content = read_plain(file)
    except Unreadable as why:
        return "", Facts(problem=str(why))
    grammar = grammar_of(file)
    assert grammar
    return digest_of(content), facts_in(content, grammar)


if __name__ == "__main__":
    for each in json.load(sys.stdin):
        signal.alarm(_TIMEOUT_SECONDS)  # Unhandled, so it ends the process even inside the parser.
        print(json.dumps(_read(each)), flush=True)
