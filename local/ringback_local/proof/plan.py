"""Splits a task's change into its tests and its code, and plans the runs that cross the two."""

import json
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from pydantic import TypeAdapter

from ringback_local.checks.changed_files import ChangedFiles
from ringback_local.processes.children import module_command
from ringback_local.proof.languages import FileEdits, language_of
from ringback_local.proof.reports import Selection

OLD, NEW = 0, 1

_EDITS = TypeAdapter(list[FileEdits])
_PARSER_SECONDS = 30
_LONGEST_SOURCE = 2_000_000
_MOST_SELECTED = 200
_HOLD_NO_TESTS = ("conftest.py", ".snap", ".snapshot", ".ambr")
_PROSE = re.compile(r"\.(?:md|rst|adoc)$|(?:^|/)(?:LICEN[CS]E|README|CHANGE|NEWS)[^/]*$")


@dataclass(frozen=True)
class Rerun:
    """One run of the check, on the task's copy with some files in other versions."""

    files: dict[str, str | None]
    """The store's entry for each changed file, or None for one that must be absent."""
    selection: Selection


class Plan:
    """What a task did to tests, going by their source, and which runs can tell the rest."""

    def __init__(self, changed: ChangedFiles) -> None:
        self.changed = changed
        self._read = _edits_in(changed)
        self.edits = {
            path: found
            for path, found in self._read.items()
            if found.inline[OLD] != found.inline[NEW]
            or (path in changed.tests and any(found.has_tests))
        }
        """The files in which tests were changed, where those could be read one by one."""
        self.support = [
            path
            for path in changed.tests
            if path not in self.edits and not _PROSE.fullmatch(path.rpartition("/")[2])
        ]
        """The tests' changed helpers and data, and tests in a form that could not be read."""

    @property
    def touches_tests(self) -> bool:
        """Whether the task changed any test, or the check."""
        return bool(self.edits or self.support or self.changed.of_check)

    @property
    def is_prose(self) -> bool:
        return all(map(_PROSE.search, self.changed.files))

    @cached_property
    def code(self) -> list[str]:
        """The files in which the task changed something other than tests or the check."""
        files = self.changed.files
        return [
            path
            for path in files
            if not _PROSE.search(path)
            and self._entry(path, OLD, NEW) != self._entry(path, NEW, NEW)
        ]

    @cached_property
    def new_words(self) -> set[str]:
        """The names that the task's code has and the old code lacked."""
        sources = [self.changed.versions(path) for path in self.code if language_of(path)]
        old, new = (
            {w for each in sources for w in re.findall(r"\w+", each[n])} for n in (OLD, NEW)
        )
        return new - old

    def has_lost(self, path: str) -> bool:
        """Returns whether a file of tests lost or changed anything outside the tests read in it."""
        if found := self._read.get(path):
            return found.has_lost
        old, new = self._lines(path)
        return not old <= new

    @cached_property
    def may_add_unread(self) -> bool:
        """Whether the task added anything to a file in `support`, which may be a new test."""
        paths = (path for path in self.support if not path.endswith(_HOLD_NO_TESTS))
        return any(not new <= old for old, new in map(self._lines, paths))

    def _lines(self, path: str) -> tuple[set[str], ...]:
        return tuple({*map(str.strip, e.splitlines())} - {""} for e in self.changed.versions(path))

    def old_tests(self, *, all_of_them: bool = False) -> Rerun | None:
        """Plans the run of the old tests and check on the new code. It is None if none changed.

        Files of tests that the task left alone have run in the check itself. They are run again
        only if it changed something that they may depend on.
        """
        reaches_others = any(each.has_lost or each.runs_first for each in self.edits.values())
        if all_of_them or self.support or self.changed.of_check or reaches_others:
            return self._rerun(NEW, OLD, Selection())
        files = {path: each.names[OLD] for path, each in self.edits.items() if each.has_tests[OLD]}
        names = [name for each in files.values() for name in each]
        return (
            self._rerun(NEW, OLD, _selection({path: [] for path in files}, names))
            if files
            else None
        )

    def new_tests(self) -> Rerun | None:
        """Plans the run of the new tests on the old code. It is None if either is lacking."""
        files: dict[str, list[str]] = {}
        names = []
        for path, found in self.edits.items():
            new = [each.name for each in found.edits if each.change in ("added", "extended")]
            names += new
            if found.has_gained and language_of(path) in ("python", "javascript"):
                files[path] = []
            elif new:
                files[path] = sorted(set(found.names[NEW]).difference(new))
        if self.code and (files or self.may_add_unread):
            return self._rerun(OLD, NEW, _selection(files, names))
        return None

    def before(self) -> Rerun:
        """Plans the run of the check without any of the task's changes."""
        return self._rerun(OLD, OLD, Selection())

    def _rerun(self, code: int, tests: int, selection: Selection) -> Rerun:
        return Rerun(
            {path: self._entry(path, code, tests) for path in self.changed.files}, selection
        )

    def _entry(self, path: str, code: int, tests: int) -> str | None:
        """Returns a file with its code from one version, and its tests or check from the other."""
        changed, entries = self.changed, self.changed.files[path]
        if path in changed.tests or (path in changed.of_check and None in entries):
            return entries[tests]
        if not (entry := entries[code]) or (
            path not in self.edits and path not in changed.of_check
        ):
            return entry
        texts = changed.versions(path)
        if path in self.edits:
            inline = self.edits[path].inline
            mixed: str | None = _with_items(texts[code], inline[code], inline[tests])
        else:
            mixed = changed.definition.mixed(path, rest=texts[code], check=texts[tests])
        if mixed is None:
            return entries[tests]
        blob = changed.changes.store.git("hash-object", "-w", "--stdin", given=mixed)
        return f"{entry.split()[0]} {blob}"


def _selection(files: dict[str, list[str]], names: list[str]) -> Selection:
    """Returns a selection of tests, or of them all if a command could not hold so many."""
    if len(files) > _MOST_SELECTED:
        return Selection()
    return Selection(files, names if len(names) <= _MOST_SELECTED else [])


def _with_items(source: str, old: list[str], new: list[str]) -> str:
    """Returns Rust source with its items for tests replaced by others."""
    for item in old:
        source = source.replace(item, "", 1)
    return "\n".join([source.rstrip(), *new, ""])


def _edits_in(changed: ChangedFiles) -> dict[str, FileEdits]:
    """Has a child process compare the tests in each file that may have any.

    If it fails, nothing is returned, and every test file counts as one that could not be read.
    """
    paths = [p for p in changed.files if language_of(p) and (p in changed.tests or p[-3:] == ".rs")]
    paths = [path for path in paths if max(map(len, changed.versions(path))) <= _LONGEST_SOURCE]
    if paths:
        with suppress(subprocess.SubprocessError):
            done = subprocess.run(
                module_command(f"{__package__}.edits"),
                input=json.dumps([(p, *changed.versions(p), p in changed.tests) for p in paths]),
                capture_output=True,
                text=True,
                env=changed.changes.folder.environment,
                cwd="/",
                timeout=_PARSER_SECONDS,
                check=True,
            )
            return dict(zip(paths, _EDITS.validate_python(json.loads(done.stdout)), strict=True))
    return {}
