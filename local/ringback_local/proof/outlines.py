"""Finds the tests in a source file, and the assertions in each, with tree-sitter."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from ringback_local.proof.languages import GRAMMARS, language_of

_IMPORTS = ("import_statement", "import_from_statement", "import_declaration", "use_declaration")
_SOURCES = ("module_name", "source", "value")
_DEFINITIONS = (
    *("function_definition", "class_definition", "assignment", "decorated_definition"),
    *("function_declaration", "class_declaration", "variable_declarator", "method_declaration"),
    *("var_spec", "const_spec", "type_spec", "function_item", "const_item", "static_item"),
)
_STRINGS = ("string", "template_string", "interpreted_string_literal", "string_literal")
_ASSERTING = re.compile(
    r"(?:\w+\.)*(?:(?:debug_|prop_)?assert|expect|require\.|raises|warns|should)"
    r"|t\.(?:is|not|ok|true|false|same|match|\w*[eE]qual|\w*[tT]hrows)"
)
_BRANCHES = ("if_statement", "if_expression", "try_statement")
_EXITS = ("return_statement", "return_expression", "continue_statement", "break_statement")
_FUNCTION = re.compile("^func|function$|^closure|^method")
_HANDLER = re.compile("suppress|[rR]aises")
_GO_FAILS = re.compile(r"\{ \w+ \. (?:Error|Fatal|Fail)")
_JAVASCRIPT_CALL = re.compile(r"[xf]?(?:(?P<group>describe|suite|context)|it|test|specify)\b")
_MAKES_TESTS = re.compile(r"^\s*(?:it|test)(?:\.\w+)*\(", re.M)
_RUST_TEST = re.compile(r"#\[(?:\w+::)*(?:rs)?test\w*[\](]")
_RUST_FOR_TESTS = re.compile(r"#\[cfg\((?:all\()?test\b")


@dataclass
class Piece:
    """Some source code, as tokens, so that neither layout nor comments count."""

    tokens: list[str] = field(default_factory=list)
    assertions: list[str] = field(default_factory=list)
    escapes: list[int] = field(default_factory=list)
    """For each assertion, how many conditions, handlers and returns can keep it from failing."""

    def __add__(self, other: "Piece") -> "Piece":
        return Piece(
            self.tokens + other.tokens,
            self.assertions + other.assertions,
            self.escapes + other.escapes,
        )


class Outline:
    """One version of a file: its tests, and what else it holds."""

    def __init__(self, path: str, text: str, *, is_test_file: bool) -> None:
        """Unless `is_test_file`, only the part that Rust compiles for tests is looked at."""
        self.tests: dict[str, Piece] = {}
        """Each test by the name that its runner gives it."""
        self.rest: list[str] = []
        """The tokens outside the tests, less imports."""
        self.inline: list[str] = []
        """The source of each item for tests, in a file that is mostly code."""
        self.has_tests = bool(language_of(path) == "javascript" and _MAKES_TESTS.search(text))
        """Whether it has any, if only those whose names are made up as it runs."""
        self.imports: dict[str, str] = {}
        """In Python and JavaScript, what each imported name stands for."""
        self._helpers: dict[str, Piece] = {}
        self._language, source = language_of(path), text.encode(errors="surrogateescape")
        root = _parser(GRAMMARS[posixpath.splitext(path)[1]]).parse(source).root_node
        scope = _rust_module(path) if self._language == "rust" else ()
        for node in root.children:
            marks = _attributes(node)
            if not is_test_file:
                if not any(
                    _RUST_TEST.match(t) or _RUST_FOR_TESTS.match(t) for t in map(_text, marks)
                ):
                    continue
                item = source[marks[0].start_byte : node.end_byte]
                self.inline.append(item.decode(errors="surrogateescape"))
            self._visit(node, scope, Piece())
        self.has_tests |= bool(self.tests)

    def helper(self, name: str) -> Piece:
        """Returns what the file defines under a name, outside its tests."""
        return self._helpers.get(name, Piece())

    def origin_of(self, name: str) -> str | None:
        """Returns where a name comes from. That is "" for the file itself, and None for nowhere."""
        return "" if name in self._helpers else self.imports.get(name)

    def with_helpers(self, name: str) -> Piece:
        """Returns a test together with the file's helpers and tables that it uses."""
        used: dict[str, Piece] = {}
        waiting = set(self.tests[name].tokens)
        while waiting := waiting.intersection(self._helpers).difference(used):
            used |= {each: self._helpers[each] for each in waiting}
            waiting = {token for each in waiting for token in used[each].tokens}
        return sum((used[each] for each in sorted(used)), self.tests[name])

    def _visit(self, node: Node, scope: tuple[str, ...], marks: Piece) -> None:
        """Records the tests and helpers in a node. `marks` decorate the groups that it is in."""
        if node.type in _IMPORTS or node.type == "attribute_item" or "require(" in _head(node):
            self.imports |= _imported(node) if self._language in ("python", "javascript") else {}
            return
        if title := self._title_of_test(node):
            name = {"javascript": " > ", "rust": "::"}.get(self._language, ".").join(
                (*scope, title)
            )
            tokens = (piece := _piece(*_attributes(node), node)).tokens
            own = [each for each in tokens if each not in (title, f"'{title}'")]
            self.tests[name] = marks + replace(piece, tokens=own)
        elif group := self._group(node):
            title, header, body = group
            for child in body.named_children:
                self._visit(child, (*scope, title), marks + _piece(*header))
        elif node.type in _DEFINITIONS or not node.child_count or node.type in _STRINGS:
            self.rest += (piece := _piece(node)).tokens
            if node.type in _DEFINITIONS and (name := _name(node)):
                self._helpers[name] = self.helper(name) + piece
        else:
            for child in node.children:
                self._visit(child, scope, marks)

    def _title_of_test(self, node: Node) -> str | None:
        """Returns a test's own name, or None if the node is no test."""
        match self._language, _undecorated(node).type:
            case "python", "function_definition" if _name(node).startswith("test"):
                return _name(node)
            case "go", "function_declaration" if _name(node) != "TestMain":
                is_test = re.match(r"(?:Test|Fuzz|Example)(?![a-z])", _name(node))
                return _name(node) if is_test else None
            case "rust", "function_item" if any(
                map(_RUST_TEST.match, map(_text, _attributes(node)))
            ):
                return _name(node)
            case "javascript", "call_expression" if (call := _titled_call(node)) and not call[1]:
                return call[0]
        return None

    def _group(self, node: Node) -> tuple[str, list[Node], Node] | None:
        """Returns the name, decorations and body of a class, module or block that holds tests."""
        inner = _undecorated(node)
        body = inner.child_by_field_name("body")
        if inner.type == "mod_item" and body:
            return _name(node), [], body
        if inner.type == "class_definition" and body and "def test" in _text(body):
            return _name(node), [each for each in node.children if each.type == "decorator"], body
        if node.type == "call_expression" and (call := _titled_call(node)) and call[1]:
            called, arguments = node.children[0], node.children[-1]
            if body := arguments.named_children[-1].child_by_field_name("body"):
                return call[0], [called, *arguments.named_children[1:-1]], body
        return None


@cache
def _parser(grammar: tuple[str, str]) -> Parser:
    package, function = grammar
    return Parser(Language(getattr(import_module(f"tree_sitter_{package}"), function)()))


def _piece(*nodes: Node) -> Piece:
    """Reads the tokens and assertions in these nodes."""
    found, within, reaches = Piece(), -1, list[int]()
    for node in _walk(*nodes):
        if node.start_byte >= within and (asserted := _asserted(node)):
            found.assertions.append(" ".join(_tokens(*asserted)))
            found.escapes.append(sum(node.start_byte < each for each in reaches))
            within = node.end_byte
        if reach := _reach_of_escape(node):
            reaches.append(reach)
    found.tokens = _tokens(*nodes)
    return found


def _reach_of_escape(node: Node) -> int:
    """Returns the offset up to which a node can keep assertions from failing, or else 0."""
    if node.type in _EXITS:
        while node.parent and not _FUNCTION.search(node.type):
            node = node.parent
        return node.end_byte
    is_handler = node.type == "with_statement" and _HANDLER.search(_text(node.named_children[0]))
    return node.end_byte if is_handler or node.type in _BRANCHES else 0


def _asserted(node: Node) -> list[Node]:
    """Returns the parts of a node that say what must hold, or nothing if it is no assertion."""
    if node.type == "assert_statement":
        return node.children[:2]
    if node.type in ("call", "call_expression", "macro_invocation"):
        return [node] if _ASSERTING.match(_text(node.children[0])) else []
    block = node.child_by_field_name("consequence") if node.type == "if_statement" else None
    if block and _GO_FAILS.match(" ".join(_tokens(block)[:4])):
        return node.children[1 : node.children.index(block)]
    return []


def _tokens(*nodes: Node) -> list[str]:
    """Returns the nodes' tokens, less comments, separators and the choice of quotation marks."""
    leaves = (each for each in _walk(*nodes) if not each.child_count or each.type in _STRINGS)
    texts = (f"'{_unquoted(e)}'" if e.type in _STRINGS else _text(e) for e in leaves)
    return [text for text in texts if text.strip() not in ("", ",", ";", "(", ")")]


def _walk(*nodes: Node) -> Iterator[Node]:
    """Yields these nodes and all in them, in order, less comments and the parts of strings."""
    waiting = list(reversed(nodes))
    while waiting:
        if "comment" not in (node := waiting.pop()).type:
            yield node
            waiting += () if node.type in _STRINGS else reversed(node.children)


def _imported(node: Node) -> dict[str, str]:
    """Returns each name that an import binds, with its module and its name there."""
    source = next(filter(None, map(node.child_by_field_name, _SOURCES)), None)
    module = " ".join(_tokens(source)) if source else ""
    found, waiting = {}, [each for each in node.named_children if each != source]
    while waiting:
        part = waiting.pop()
        if alias := part.child_by_field_name("alias") or part.child_by_field_name("value"):
            found[_text(alias)] = f"{module} {_text(part.children[0])}"
        elif part.type == "dotted_name" or "identifier" in part.type:
            name = _text(part).partition(".")[0]
            found[name] = f"{module} {name}"
        else:
            waiting += part.named_children
    return found


def _titled_call(node: Node) -> tuple[str, bool] | None:
    """Returns the title in a call such as `it("adds", ...)`, and whether it is a group's."""
    called = _JAVASCRIPT_CALL.match(name := _text(node.children[0]))
    arguments = node.children[-1].named_children
    if not (called and arguments and arguments[0].type in _STRINGS):
        return None
    title = re.sub(r"\\(['\"`\\])", r"\1", _unquoted(arguments[0]))
    return title, bool(called["group"]) or name.startswith("test.describe")


def _attributes(node: Node) -> list[Node]:
    """Returns the attributes that stand before a Rust item."""
    found: list[Node] = []
    before = None if node.type == "attribute_item" or "comment" in node.type else node.prev_sibling
    while before and (before.type == "attribute_item" or "comment" in before.type):
        if before.type == "attribute_item":
            found.insert(0, before)
        before = before.prev_sibling
    return found


def _rust_module(path: str) -> tuple[str, ...]:
    """Returns the path of the module that a Rust file is, within its crate."""
    inside = re.sub(r"^(?:.*/)?src/(?:bin/[^/]+)?|^(?:.*?/)?tests/[^/]+", "", path[:-3])
    return tuple(each for each in inside.split("/") if each not in ("", "lib", "main", "mod"))


def _undecorated(node: Node) -> Node:
    return node.child_by_field_name("definition") or node


def _name(node: Node) -> str:
    inner = _undecorated(node)
    named = inner.child_by_field_name("name") or inner.child_by_field_name("left")
    return _text(named) if named else ""


def _head(node: Node) -> str:
    """Returns the start of the value that a JavaScript variable is given, or else ""."""
    value = node.child_by_field_name("value") if node.type == "variable_declarator" else None
    return _text(value)[: len("require(")] if value else ""


def _unquoted(node: Node) -> str:
    return _text(node)[1:-1]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
