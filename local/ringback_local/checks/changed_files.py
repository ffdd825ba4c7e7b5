"""Sorts a task's changed files into tests, those that define the check, and the rest."""

import os
import re
from contextlib import suppress
from functools import cache, cached_property

from ringback_local.changes.diff import some_of
from ringback_local.changes.records import Differences
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.checks.definition import Definition
from ringback_local.machine import guarded_files
from ringback_runtime.tasks.evidence import Measure

_MOST_NAMED = 3
_TEST_FILE = re.compile(
    r"""(^|/)(tests?|specs?|e2e|testdata|__(tests|snapshots|mocks|fixtures)__)/
      | (^|/)(test(?!ing\.)[^/]*|conftest)\.py$ | (^|/)tests?(-[^/]*)?\.([cm]?[jt]sx?|rs|rb|sh)$
      | [._-](tests?|spec)\.\w+$ | [a-z]Tests?\.\w+$ | \.(t|bats|feature)$""",
    re.VERBOSE,
)
_MAY_BE_CODE = re.compile(r"(^|/)test(?!s?[_.])[a-z]\w*\.py$")
"""Matches `testcrates.py`, which unittest would run, and equally `testimonials.py`."""
_TESTS_SOMETHING = re.compile(r"\bdef test(?![a-z])|\b(?:pytest|unittest|TestCase|assert)")


class ChangedFiles:
    """A task's changed files, by their paths from the top of the repository."""

    def __init__(self, changes: TaskChanges, files: Differences) -> None:
        self.changes, self.files = changes, files
        self.names = dict(zip(files, changes.named(files), strict=True))
        """Each file's path from the project's folder."""
        self._text_of = cache(self._read)
        self.tests = [path for path in files if self._is_test(path)]
        """The tests, with their helpers and data. They are known by their names."""

    def versions(self, path: str) -> tuple[str, str]:
        """Returns a file's text before and after the task. One that is absent is empty."""
        return self._text_of(self.files[path][0]), self._text_of(self.files[path][1])

    @cached_property
    def definition(self) -> Definition:
        """What defined the project's check before the task."""
        return Definition(self.changes.project.check or "", cache(self._as_it_was))

    @cached_property
    def of_check(self) -> list[str]:
        """The files whose changes alter what the check does. A test that it names is not one."""
        definition = self.definition
        return [
            path
            for path, name in self.names.items()
            if definition.may_read(name)
            and (path not in self.tests or name.endswith(("conftest.py", ".sh")))
            and definition.is_changed(name, *self.versions(path))
        ]

    def measure(self, others: int = 0) -> Measure:
        """Counts the files, with `others` whose contents are the same, and names the check's."""
        named = [some_of([self.names[path]]) for path in self.of_check[:_MOST_NAMED]]
        return Measure(
            files=len(self.files) + others, test_files=len(self.tests), check_files=named
        )

    def _is_test(self, path: str) -> bool:
        """Returns whether a file belongs to the tests. Its text decides if its name cannot."""
        name = self.names[path]
        if _MAY_BE_CODE.search(name) and not _TEST_FILE.search(_MAY_BE_CODE.sub(r"\1", name)):
            return any(map(_TESTS_SOMETHING.search, self.versions(path)))
        return bool(_TEST_FILE.search(name))

    def _read(self, entry: str | None) -> str:
        return self.changes.store.git.output("cat-file", "blob", entry.split()[1]) if entry else ""

    def _as_it_was(self, name: str) -> str:
        """Returns a file of the project from before the task, or "" if there is no such file."""
        top, file = self.changes.folder.top, os.path.normpath(self.changes.path / name)
        if (path := os.path.relpath(file, top)) in self.files:
            return self.versions(path)[0]
        with suppress(OSError, ValueError, guarded_files.ToolError):
            return "" if path.startswith("..") else os.fsdecode(guarded_files.read(top / path))
        return ""
