"""Counts a task's changed files, and finds those that could make a check pass unfairly."""

import os
import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ringback_local.changes.diff import some_of
from ringback_runtime.policy.shell import parse
from ringback_runtime.tasks.evidence import Measure

_MOST_NAMED = 3
_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|testdata)/|(^|/)test[^/]*\.py$"
    r"|[._-](test|spec)s?\.\w+$|[a-z]Tests?\.\w+$"
)
_PYTHON = ("conftest.py", "*pytest.ini", "*pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_NODE = ("package.json", ".npmrc", "jest.config.*", "vite*.config.*", ".mocharc.*")
# For a word in a check command, the files that decide what it does.
_DECIDED_BY = {
    **dict.fromkeys(("pytest", "tox"), (*_PYTHON, "pytest.py", "sitecustomize.py")),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun", "jest", "vitest", "mocha"), _NODE),
    "unittest": ("unittest.py", "sitecustomize.py"),
    "nox": ("noxfile.py", *_PYTHON),
    "make": ("[Mm]akefile", "GNUmakefile", "*.mk", "conftest.py"),
    "just": ("[Jj]ustfile", "conftest.py"),
    "cargo": ("Cargo.toml", "build.rs"),
    "mvn": ("pom.xml",),
    "gradlew": ("*.gradle", "*.gradle.kts"),
    "rake": ("Rakefile",),
    "rspec": (".rspec",),
}


def measure(paths: Collection[str], check: str | None) -> Measure:
    """Counts the changed files and test files, and names a few that decide what `check` does."""
    words = {word for command in parse(check or "").commands for word in command}
    named = {os.path.normpath(word) for word in words}
    patterns = [each for word in words for each in _DECIDED_BY.get(PurePosixPath(word).name, ())]

    def decides_check(path: str) -> bool:
        name = PurePosixPath(path).name
        # The parser gives a program by its name alone.
        return path in named or name in words or any(fnmatchcase(name, each) for each in patterns)

    deciding = [some_of([path]) for path in paths if decides_check(path)]
    tests = sum(1 for path in paths if _TEST_FILE.search(path))
    return Measure(files=len(paths), test_files=tests, check_files=deciding[:_MOST_NAMED])
