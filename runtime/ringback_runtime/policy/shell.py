"""Parses a shell command with tree-sitter, to find what it would run, read and write.

`Script.plain` is strict, because it lets one key press approve a command. The rest is generous,
because it is used only to look for reasons to deny.
"""

import glob
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePath
from urllib.parse import quote, unquote

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ringback_runtime.text.literal import is_hidden

Words = tuple[str, ...]

_BASH = Language(tree_sitter_bash.language())
_UNESCAPED = bytes(range(128)).replace(b"%", b"")
_SHELLS = frozenset({"bash", "dash", "eval", "fish", "ksh", "sh", "watch", "zsh"})
_WRAPPERS = _SHELLS | {
    *(".", "builtin", "busybox", "command", "env", "exec", "flock", "ionice", "nice", "nohup"),
    *("setsid", "source", "stdbuf", "time", "timeout", "xargs"),
}
# These can run a program too, but only their own grammar says which word names it.
_LAUNCHERS = re.compile(
    r"bunx?|bundle|conda|direnv|docker|hatch|mise|node|np[mx]|parallel|pdm|pipenv|pipx|pixi"
    r"|pnp[mx]|podman|poetry|python[\d.]*|ssh|uvx?|yarn"
)
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_CHAINS = ("list", "negated_command", "pipeline")
_INERT_WORD = re.compile(r"[\w@%+=:,./-]+")
_WRAPPERS_OWN_WORD = re.compile(r"-.*|\w+=.*|[\d.]+[smhd]?", re.DOTALL)
_DEEPEST_NESTING = 4
_MOST_WRAPPED = 3
_LONGEST_WRAPPER = 12


@dataclass
class Script:
    """What parsing found in a shell command: the commands in it, and the files that they use."""

    plain: Words | None = None
    """The words, if the text is one unwrapped command of literal words and nothing else."""
    commands: list[Words] = field(default_factory=list)
    """Every command that may run, inside wrappers too, each starting with its program's name."""
    inputs: list[str] = field(default_factory=list)
    """The files that are read by `<`, and values given to variables, which may name files."""
    outputs: list[str] = field(default_factory=list)
    """The targets of all other redirects."""
    globs: set[str] = field(default_factory=set)
    """Words that the shell would expand, because a wildcard in them is not quoted."""
    has_errors: bool = False
    """Whether some of it could not be parsed. Bash may then run more than is in `commands`."""


def parse(text: str) -> Script:
    """Parses a shell command, including any commands nested or wrapped in it."""
    root = _tree(text)
    script = Script(plain=_plain_words(root, text))
    _collect(root, script, depth=0)
    return script


def may_run_its_arguments(program: str) -> bool:
    """Returns whether a program can run another that its arguments name, as `env` and `uv` can."""
    return program in _WRAPPERS or bool(_LAUNCHERS.fullmatch(program))


def _tree(text: str) -> Node:
    """Returns the root of the text's Bash syntax tree, with non-ASCII text percent-encoded."""
    # The grammar indexes a C table by code point, so beyond ASCII it can crash the process:
    # https://github.com/tree-sitter/tree-sitter-bash/issues/337
    escaped = quote(text, safe=_UNESCAPED, errors="replace")
    return Parser(_BASH).parse(escaped.encode()).root_node


def _plain_words(root: Node, text: str) -> Words | None:
    """Returns the words if the text is one unwrapped command of literal words, or else None."""
    if root.has_error or [child.type for child in root.children] != ["command"]:
        return None
    # The parser skips an escaped line break, where bash would join the words around it.
    if "\\" in text or any(map(is_hidden, text)):
        return None
    parts = root.children[0].children
    if not all(map(_is_literal, parts)):
        return None
    words = tuple(map(_unquoted, parts))
    return None if PurePath(words[0]).name in _WRAPPERS else words


def _is_literal(node: Node) -> bool:
    """Returns whether the shell would take a word as it stands, with nothing to expand."""
    if node.type in ("command_name", "concatenation"):
        return all(map(_is_literal, node.children))
    if node.type == "string":
        return not re.search(r"[$`]", _source(node))
    if node.type in ("word", "number"):
        return bool(_INERT_WORD.fullmatch(_source(node)))
    return node.type == "raw_string"


def _collect(root: Node, script: Script, depth: int) -> None:
    """Adds the commands, redirects and globs in a syntax tree to `script`."""
    script.has_errors |= root.has_error
    globs = set()  # A word may hold many wildcards, and is to be read only once.
    for node in _walk(root):
        if node.type == "command" and (name := node.child_by_field_name("name")):
            redirects = list(_redirects(node))
            parts = [name, *node.children_by_field_name("argument"), *_arguments_in(redirects)]
            words = tuple(map(_unquoted, parts))
            _collect_command(words, script, depth)
            if PurePath(words[0]).name in _SHELLS and depth < _DEEPEST_NESTING:
                for text in _texts_fed_by(redirects):
                    _collect(_tree(text), script, depth + 1)
        elif node.type == "word" and glob.has_magic(_source(node)):
            is_part = node.parent and node.parent.type == "concatenation"
            globs.add(node.parent if node.parent and is_part else node)
        elif node.type == "file_redirect":
            reads = any(child.type == "<" for child in node.children)
            targets = map(_unquoted, node.children_by_field_name("destination"))
            (script.inputs if reads else script.outputs).extend(targets)
        elif node.type in ("variable_assignment", "for_statement"):
            script.inputs.extend(map(_unquoted, node.children_by_field_name("value")))
    script.globs.update(map(_unquoted, globs))


def _redirects(command: Node) -> Iterator[Node]:
    """Yields the redirects that apply to a command.

    In `a && b >log`, the parser gives the redirect to the whole list, but bash gives it to b.
    """
    holders, last = [command], command
    while (parent := last.parent) and parent.type in _CHAINS and parent.end_byte == last.end_byte:
        last = parent
    if parent and parent.type == "redirected_statement":
        holders.append(parent)
    for holder in holders:
        for redirect in holder.children_by_field_name("redirect"):
            yield redirect
            yield from redirect.children_by_field_name("redirect")  # Those after a `<<END`.


def _arguments_in(redirects: list[Node]) -> Iterator[Node]:
    """Yields a command's arguments that the parser took for part of a redirect.

    An example is `deploy` in `make >log deploy`.
    """
    for redirect in redirects:
        closes = any(child.type in (">&-", "<&-") for child in redirect.children)
        yield from redirect.children_by_field_name("destination")[0 if closes else 1 :]
        yield from redirect.children_by_field_name("argument")


def _texts_fed_by(redirects: list[Node]) -> Iterator[str]:
    """Yields the text of each here-document and here-string among the redirects."""
    for redirect in redirects:
        if redirect.type == "herestring_redirect":
            yield _unquoted(redirect.children[-1])
        yield from (_source(each) for each in redirect.children if each.type == "heredoc_body")


def _collect_command(words: Words, script: Script, depth: int) -> None:
    """Adds one command to `script`, and any that it runs as a shell or a wrapper."""
    program, rest = PurePath(words[0]).name, words[1:]
    script.commands.append((program, *rest))
    if depth >= _DEEPEST_NESTING:
        return
    if program in _SHELLS:
        for word in rest[:_LONGEST_WRAPPER]:
            _collect(_tree(word), script, depth + 1)
    for start in islice(_wrapped_commands(program, rest), _MOST_WRAPPED):
        _collect_command(rest[start:], script, depth + 1)


def _wrapped_commands(program: str, rest: Words) -> Iterator[int]:
    """Yields each index in `rest` at which a command that `program` runs may start."""
    if program == "find":
        yield from (at + 1 for at, word in enumerate(rest[:-1]) if word in _FIND_ACTIONS)
    elif program in _WRAPPERS and (program, *rest[:1]) != ("command", "-v"):
        for at, word in enumerate(rest[:_LONGEST_WRAPPER]):
            if not _WRAPPERS_OWN_WORD.fullmatch(word):
                yield at
                # That word may instead be an option's value, or the file that flock locks.
                may_be_value = rest[at - 1].startswith("-") if at else program == "flock"
                if not may_be_value:
                    return


def _walk(root: Node) -> Iterator[Node]:
    """Yields a node and all of its descendants, in source order."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending.extend(reversed(node.children))


def _unquoted(node: Node) -> str:
    """Returns a node's text without its shell quoting, or as it is if a quote is not closed."""
    try:
        return " ".join(shlex.split(_source(node)))
    except ValueError:
        return _source(node)


def _source(node: Node) -> str:
    """Returns a node's original text, undoing the percent-encoding that `_tree` applied."""
    return unquote(node.text or b"")
