"""Works out which test runners a project uses, and how to ask each for JUnit XML and coverage."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path

from ringback_local.checks.detect import python_check
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.languages import Family, family_of, is_test
from ringback_local.workspace.testing.parts import Part, parts_of


@dataclass(frozen=True)
class Coverage:
    """How to measure coverage with one test runner."""

    probe: str
    """A command that fails if the coverage tool is not installed."""
    command: str
    total: str
    """A pattern that captures the percentage in the output of `command`."""


@dataclass(frozen=True)
class Runner:
    """A test runner, such as pytest: how to run it, and which of the tests are its own."""

    name: str
    family: Family | None
    """The runner's language family, or None for a command that the owner configured."""
    command: str
    """The shell command, with the placeholders `{files}` and `{report}`."""
    coverage: Coverage | None = None
    everything: str = ""
    """What replaces `{files}` when all the tests are to be run."""
    part: Part | None = None
    tests: Collection[str] | None = None
    """The test files that belong to this runner, or None if it takes any."""

    def share_of(self, tests: Collection[str]) -> list[str]:
        """Returns those of `tests` that belong to this runner."""
        return [path for path in tests if self.tests is None or path in self.tests]

    def line(self, command: str, tests: Sequence[str] | None, report: Path) -> str:
        """Returns the shell line for `command`, with the test files and report path filled in."""
        folder = self.part.folder if self.part else ""
        inside = (posixpath.relpath(f"/{path}", f"/{folder}") for path in tests or ())
        named = [f"./{path}" if path.startswith("-") else path for path in inside]
        if self.family == "go":
            named = sorted({f"./{posixpath.dirname(path)}" for path in named})
        words = {
            "{files}": shlex.join(named) or self.everything,
            "{report}": shlex.quote(str(report)),
        }
        line = re.sub(r"\{files\}|\{report\}", lambda place: words[place[0]], command)
        return self.part.running(line) if self.part else line


def _in_python(name: str, arguments: str) -> Runner:
    """Returns the runner for `python3 ARGUMENTS`, with coverage.py to measure coverage."""
    measured = (
        f"export COVERAGE_FILE={{report}}.coverage; python3 -m coverage run --source=. {arguments};"
        " status=$?; python3 -m coverage combine -q >/dev/null;"
        " echo Covered $(python3 -m coverage report -i --format=total --precision=1); exit $status"
    )
    coverage = Coverage("python3 -m coverage --version", measured, r"^Covered ([\d.]+)")
    return Runner(name, "python", f"python3 {arguments}", coverage)


def _in_javascript(name: str, command: str, probe: str, measured: str) -> Runner:
    """Returns a JavaScript runner. `measured` is its coverage command, with `{}` for `command`."""
    coverage = Coverage(probe, measured.replace("{}", command), r"(?i:all files) *\| *([\d.]+)")
    return Runner(name, "javascript", command, coverage)


_PYTEST = _in_python("pytest", "-m pytest -q --junitxml={report} {files}")
_UNITTEST = _in_python("unittest", "-m unittest {files}")
_VITEST = _in_javascript(
    "vitest",
    "vitest run --reporter=default --reporter=junit --outputFile.junit={report} {files}",
    "ls node_modules/@vitest/coverage-*",
    "{} --coverage --coverage.reporter=text --coverage.reportOnFailure"
    " --coverage.reportsDirectory={report}.coverage",
)
_JEST = _in_javascript(
    "jest",
    "JEST_JUNIT_OUTPUT_FILE={report} jest --ci {files} --reporters=default"
    " $([ -d node_modules/jest-junit ] && echo --reporters=jest-junit)",
    "true",
    "{} --coverage --coverageReporters=text",
)
_MOCHA = _in_javascript(
    "mocha",
    "mocha --reporter=xunit --reporter-option=output={report} {files}",
    "command -v c8",
    "c8 --reporter=text --temp-directory={report}.coverage {}",
)
_NODE_OPTIONS = (
    "--test --test-reporter=spec --test-reporter-destination=stdout"
    " --test-reporter=junit --test-reporter-destination={report} {files}"
)
_NODE = _in_javascript(
    "node", f"node {_NODE_OPTIONS}", "true", f"node --experimental-test-coverage {_NODE_OPTIONS}"
)
_GO_TEST = (
    "GOTESTSUM_JUNITFILE={report}"
    " $(command -v gotestsum >/dev/null && echo gotestsum -- || echo go test -v)"
)
_GO = Runner(
    "go",
    "go",
    f"{_GO_TEST} {{files}}",
    Coverage(
        "true",
        f"{_GO_TEST} -coverprofile={{report}}.coverage {{files}}; status=$?;"
        " go tool cover -func={report}.coverage | tail -1; exit $status",
        r"^total:.*?([\d.]+)%",
    ),
    everything="./...",
)
_JAVASCRIPT = ((r'"vitest\b', _VITEST), (r'"jest\b', _JEST), (r'"mocha\b', _MOCHA))


def runners_of(workspace: Workspace) -> list[Runner]:
    """Returns the owner's test command, or else a runner for each part that has tests."""
    if command := workspace.config.test_command:
        return [Runner("test_command", None, command)]
    parts, shares = parts_of(workspace), defaultdict(set)
    named = cache(_named_by)
    for path in filter(is_test, workspace.sources.files):
        if family := family_of(path):
            around = [each for each in parts if each.family == family and each.holds(path)]
            nearest = (each for each in reversed(around) if named(each))
            shares[next(chain(nearest, around), Part("", family, workspace.sources))].add(path)
    runners = ((part, named(part) or _usual(part)) for part in shares)
    return [
        replace(runner, name=part.naming(runner.name), part=part, tests=shares[part])
        for part, runner in runners
    ]


def _named_by(part: Part) -> Runner | None:
    """Returns the runner that a part's manifest implies (Go, Vitest, Jest or Mocha), if any."""
    if part.family != "javascript":
        return _GO if part.family == "go" else None
    package = part.text("package.json")
    return next((runner for name, runner in _JAVASCRIPT if re.search(name, package)), None)


def _usual(part: Part) -> Runner:
    """Returns the runner for a part whose manifest names none: pytest, unittest or Node's own."""
    if part.family != "python":
        return _NODE
    check = python_check(part.sources.root / part.folder) or ""
    _, is_unittest, discovery = check.partition("-m unittest")
    if folder := discovery.removeprefix(" discover "):
        # Discovery lets a test import its neighbours, so naming one must too.
        command = f"PYTHONPATH={folder}${{PYTHONPATH:+:$PYTHONPATH}} {_UNITTEST.command}"
        return replace(_UNITTEST, command=command, everything=discovery)
    return _UNITTEST if is_unittest else _PYTEST
