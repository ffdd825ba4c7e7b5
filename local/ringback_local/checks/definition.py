"""Finds the files, and the parts of files, that decide what a check does.

A manifest such as `package.json` holds the check's script beside the project's dependencies, and a
change to those is no change to the check.
"""

import configparser
import io
import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

import tomlkit

from ringback_runtime.policy.shell import parse

Table = MutableMapping[str, Any]
Key = tuple[str, ...]

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_PYTHON = ("conftest.py", "*pytest.ini", "*pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
# For a word in a check command, the files that may decide what it does.
_DECIDED_BY = {
    **dict.fromkeys(("pytest", "tox"), (*_PYTHON, "pytest.py", "sitecustomize.py", ".coveragerc")),
    **dict.fromkeys(_PACKAGE_MANAGERS, ("package.json", ".npmrc")),
    "jest": ("package.json", "jest.config.*"),
    "vitest": ("vite*.config.*", "vitest.workspace.*"),
    "mocha": ("package.json", ".mocharc.*"),
    "unittest": ("unittest.py", "sitecustomize.py"),
    "nox": ("noxfile.py", *_PYTHON),
    "ruff": ("pyproject.toml", "*ruff.toml"),
    "mypy": ("pyproject.toml", "setup.cfg", "*mypy.ini"),
    "make": (*_MAKEFILES, "*.mk", "conftest.py"),
    "just": ("[Jj]ustfile", "conftest.py"),
    "cargo": ("Cargo.toml",),
    "mvn": ("pom.xml",),
    "gradlew": ("*.gradle", "*.gradle.kts"),
    "rake": ("Rakefile",),
    "rspec": (".rspec",),
}
_CARGO_KEYS = (
    *("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "profile.test"),
    "workspace.default-members",
)
_WORD = re.compile(r"[\w@./][\w@./:-]*")
_BLOCK = re.compile(r"^(?:@.*\n)*\S.*\n?(?:[ \t)\]}].*\n?|\n)*", re.M)
"""Matches a line that is not indented, with its decorators and the indented lines after it."""
_RULE = re.compile(r"([^\s:=#][^:=\n]*):(?!:?=)")
_STEERS_PYTEST = re.compile(r"\bpytest_\w+|\bcollect_ignore|\bautouse\b|\b_?exit\(")
_STEERS_NPM = re.compile(r"^\s*(?:script-shell|node-options|ignore-scripts|if-present)\b.*", re.M)
_JAVA_DEPENDENCY = re.compile(
    r"<dependency>(?s:.*?)</dependency>|</?dependencies>|<version>[^<]*</version>"
    r"|^\s*(?:\w*[iI]mplementation|api|\w+Only|version)\b.*",
    re.M,
)
_DEEPEST = 5


class Definition:
    """What defines one check: its command, and the scripts and rules to which that leads."""

    def __init__(self, check: str, read: Callable[[str], str]) -> None:
        """`read` gives a file as it was before the task, by its path in the project, or ""."""
        self._words = {word for command in parse(check).commands for word in command}
        self._words |= set(_WORD.findall(check))
        for _ in range(_DEEPEST):
            self._words |= set(_WORD.findall("\n".join(self._texts_run(read))))
        self._programs = {posixpath.basename(word) for word in self._words}
        self._named = {posixpath.normpath(word) for word in self._words}

    def may_read(self, path: str) -> bool:
        """Returns whether a file's name suggests that it has a say in what the check does."""
        name = posixpath.basename(path)
        patterns = (each for word in self._programs for each in _DECIDED_BY.get(word, ()))
        return self._is_script(path) or any(fnmatchcase(name, each) for each in patterns)

    def is_changed(self, path: str, old: str, new: str) -> bool:
        """Returns whether an edit to a file that the check may read changes the check."""
        return self._part(path, old) != self._part(path, new)

    def mixed(self, path: str, *, rest: str, check: str) -> str | None:
        """Returns a manifest that is `rest`, except for what defines the check, from `check`.

        It returns None for any other file, which goes whole with the check.
        """
        into, source = _table(path, rest), _table(path, check)
        if not (into and source):
            return None
        for key in {*self._keys(path, into), *self._keys(path, source)}:
            _put(into, key, _at(source, key))
        return _dumped(path, into)

    def _is_script(self, path: str) -> bool:
        """Returns whether the check runs a file as a program, and does not merely pass it on."""
        is_shell = posixpath.splitext(path)[1] in ("", ".sh", ".bash")
        return path in self._named and (is_shell or bool(re.search(r"test|check|\bci\b", path)))

    def _texts_run(self, read: Callable[[str], str]) -> Iterator[str]:
        """Yields the scripts and rules that the words found so far would run."""
        programs = {posixpath.basename(word) for word in self._words}
        folders = ["", *(f"{word}/" for word in self._words if "." not in word)]
        if programs.intersection(_PACKAGE_MANAGERS):
            for text in (read(f"{folder}package.json") for folder in folders):
                yield from self._scripts(_table("package.json", text) or {}).values()
        if "make" in programs:
            yield from self._rules(next(filter(None, map(read, _MAKEFILES)), ""))
        for word in self._words:
            if word.endswith(".sh") or ("/" in word and "." not in posixpath.basename(word)):
                text = read(posixpath.normpath(word))
                is_shell = word.endswith(".sh") or re.match(r"#!.*sh\b", text)
                yield re.sub(r"(?m)^\s*#.*", "", text) if is_shell else ""

    def _scripts(self, package: Table) -> dict[str, str]:
        """Returns those of a package's scripts that the check runs, with their pre and post."""
        scripts, words = _at(package, ("scripts",)), self._words
        return {
            name: str(text)
            for name, text in (scripts.items() if isinstance(scripts, dict) else ())
            if name in words
            or re.sub("^(?:pre|post)", "", name) in words
            or name.startswith(tuple(each for each in words if each.endswith(":")))  # "test:*"
        }

    def _rules(self, makefile: str) -> list[str]:
        """Returns the rules and variables of a Makefile that the check uses."""
        used = []
        for block in _BLOCK.findall(re.sub(r"(?m)^#.*\n?", "", makefile)):
            rule, variable = _RULE.match(block), re.match(r"(\w+)\s*[:?+]*=", block)
            names = rule[1].split() if rule else variable.groups() if variable else ()
            if not names or any(name in self._words or "%" in name for name in names):
                used.append(block.strip())
        return used

    def _keys(self, path: str, table: Table) -> Iterable[Key]:
        """Returns the keys in a manifest that define the check."""
        match posixpath.basename(path):
            case "package.json":
                runners = ("jest", "mocha", "ava", "tap", "c8", "nyc")
                return [*(("scripts", name) for name in self._scripts(table)), *zip(runners)]
            case "Cargo.toml":
                return [tuple(each.split(".")) for each in _CARGO_KEYS]
        tools = {"pytest", "coverage", "tox", "testenv"} | ({"ruff", "mypy"} & self._programs)
        sections = (name for name in table if tools.intersection(re.split("[:-]", name)))
        return [*(("tool", name) for name in tools), *zip(sections)]

    def _part(self, path: str, text: str) -> object:
        """Returns the part of a file that defines the check, in a form that can be compared."""
        if (table := _table(path, text)) is not None:
            found = {key: _at(table, key) for key in self._keys(path, table)}
            return {key: value for key, value in found.items() if value is not None}
        name = posixpath.basename(path)
        if name in _MAKEFILES:
            return self._rules(text)
        if name == "conftest.py":
            return [each.split() for each in _BLOCK.findall(text) if _STEERS_PYTEST.search(each)]
        if name == ".npmrc":
            return _STEERS_NPM.findall(text)
        is_javas = name == "pom.xml" or ".gradle" in name
        return _JAVA_DEPENDENCY.sub("", text).split() if is_javas else text


def _table(path: str, text: str) -> Table | None:
    """Parses a manifest. Returns None if the file is of another kind, or cannot be parsed."""
    with suppress(ValueError, RecursionError, configparser.Error, tomlkit.exceptions.TOMLKitError):
        match posixpath.basename(path):
            case "package.json":
                return found if isinstance(found := json.loads(text or "{}"), dict) else None
            case "pyproject.toml" | "Cargo.toml":
                return tomlkit.parse(text).unwrap()
            case "setup.cfg":
                (parser := configparser.RawConfigParser()).read_string(text)
                return {name: dict(parser[name]) for name in parser.sections()}
    return None


def _dumped(path: str, table: Table) -> str:
    """Writes a manifest that `_table` has read."""
    if path.endswith(".json"):
        return json.dumps(table, indent=2) + "\n"
    if path.endswith(".toml"):
        return tomlkit.dumps(table)
    (parser := configparser.RawConfigParser()).read_dict(table)
    parser.write(text := io.StringIO())
    return text.getvalue()


def _at(table: Any, key: Key) -> Any:
    """Returns the value at a key in nested tables, or None if there is none."""
    for name in key:
        table = table.get(name) if isinstance(table, dict) else None
    return table


def _put(table: Table, key: Key, value: Any) -> None:
    """Sets the value at a key in nested tables, or removes the key if the value is None."""
    if value == _at(table, key):
        return
    for name in key[:-1]:
        if not isinstance(table.get(name), dict):
            table[name] = {}
        table = table[name]
    if value is None:
        del table[key[-1]]
    else:
        table[key[-1]] = value
