"""Works out which test runners a project uses, and how to ask each for JUnit XML and coverage."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ringback_local.checks.proposing import python_check
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.languages import Family, family_of, is_test
from ringback_local.workspace.plain_files import Unreadable


@dataclass(frozen=True)
class Coverage:
    probe: str
    """Fails if the tool is not installed."""
    command: str
    total: str
    """A pattern for the percentage, in what the command prints."""


@dataclass(frozen=True)
class Runner:
    name: str
    family: Family | None
    """None: it takes the tests of every language."""
    command: str
    """With places for `{files}` and for the `{report}`."""
    coverage: Coverage | None = None
    everything: str = ""
    """What stands for the files when all are to be run."""

    def share_of(self, tests: Collection[str]) -> list[str]:
        return [path for path in tests if self.family in (None, family_of(path))]

    def line(self, command: str, tests: Sequence[str] | None, report: Path) -> str:
        named = [f"./{path}" if path.startswith("-") else path for path in tests or ()]
        if self.family == "go":
            named = sorted({f"./{posixpath.dirname(path)}" for path in named})
        words = {
            "{files}": shlex.join(named) or self.everything,
            "{report}": shlex.quote(str(report)),
        }
        return re.sub(r"\{files\}|\{report\}", lambda place: words[place[0]], command)


def _in_python(name: str, arguments: str) -> Runner:
    measured = (
        f"export COVERAGE_FILE={{report}}.coverage; python3 -m coverage run --source=. {arguments};"
        " status=$?; python3 -m coverage combine -q >/dev/null;"
        " echo Covered $(python3 -m coverage report -i --format=total --precision=1); exit $status"
    )
    coverage = Coverage("python3 -m coverage --version", measured, r"^Covered ([\d.]+)")
    return Runner(name, "python", f"python3 {arguments}", coverage)


def _in_javascript(name: str, command: str, probe: str, measured: str) -> Runner:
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
    if command := workspace.config.test_command:
        return [Runner("test_command", None, command)]
    families = {family_of(path) for path in workspace.sources.files if is_test(path)}
    found = [
        _for_python(workspace.root) if "python" in families else None,
        _for_javascript(workspace) if "javascript" in families else None,
        _GO if "go" in families else None,
    ]
    return list(filter(None, found))


def _for_python(root: Path) -> Runner:
    _, is_unittest, discovery = (python_check(root) or "").partition("-m unittest")
    return replace(_UNITTEST, everything=discovery) if is_unittest else _PYTEST


def _for_javascript(workspace: Workspace) -> Runner:
    with suppress(Unreadable):
        package = workspace.sources.read("package.json").decode(errors="replace")
        return next((runner for name, runner in _JAVASCRIPT if re.search(name, package)), _NODE)
    return _NODE
