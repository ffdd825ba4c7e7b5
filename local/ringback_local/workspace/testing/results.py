"""Runs tests, and puts what any test runner reports into one form."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal
from xml.etree import ElementTree

from ringback_local.checks.launch import count_tests
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.graph.languages import grammar_of
from ringback_local.workspace.output_filter import shortened_output
from ringback_local.workspace.shell import Ran, Shell
from ringback_local.workspace.testing.runners import Runner

MOST_NAMED = 200

_PROSE = re.compile(
    r"^(?:docs?/.*|[^/]*)\.(?:md|rst)$|(?:^|/)(?:LICEN[CS]E[^/]*|README[^/]*|\.gitignore)$"
)


@dataclass
class Failure:
    """A test that failed, and the first line of its message."""

    test: str
    message: str


@dataclass
class Result:
    """The outcome of running one test runner."""

    runner: str
    status: Literal["pass", "fail", "missing"]
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failures: list[Failure] = field(default_factory=list)
    """The tests that failed. They are known only if the runner wrote JUnit XML."""
    output: str = ""
    coverage: float | None = None
    has_run: bool = True

    @property
    def words(self) -> str:
        """Returns the outcome as a short phrase, such as "2 of 40 failed"."""
        if self.status == "missing":
            return "no test ran" if self.has_run else f"{self.runner} is missing"
        if self.failed:
            return f"{self.failed} of {self.failed + self.passed} failed"
        if self.status == "fail":
            return f"{self.runner} failed"
        return f"{self.passed} passed" if self.passed else f"{self.runner} passed, with no count"


def tests_for(graph: Graph, changed: Collection[str]) -> list[str] | None:
    """Returns the test files to run for the changed files, or None to run them all.

    All are run if a settings or data file changed, since nothing says which tests read it, or if
    there are too many to name.
    """
    known = {path for path in changed if grammar_of(path) or path in graph.importers}
    if not all(path in known or _PROSE.search(path) for path in changed):
        return None
    if not known:
        return []
    # What a skipped file imports is unknown, so it may be any of these.
    tests = graph.tests_that_load({*changed, *graph.skipped})
    return tests if len(tests) <= MOST_NAMED else None


def run_tests(shell: Shell, runners: Sequence[Runner], tests: Sequence[str] | None) -> list[Result]:
    """Runs each runner on its share of `tests`, or on all of its tests if that is None."""
    shares = ((each, None if tests is None else each.share_of(tests)) for each in runners)
    return [_run(shell, each, each.command, share)[0] for each, share in shares if share != []]


def run_with_coverage(shell: Shell, runner: Runner) -> Result:
    """Runs all of a runner's tests, and measures coverage if the tool for that is installed."""
    tool = runner.coverage
    if tool is None or shell(runner.line(tool.probe, None, shell.scratch)).status != 0:
        return _run(shell, runner, runner.command, None)[0]
    result, ran = _run(shell, runner, tool.command, None)
    with suppress(IndexError, ValueError):
        result.coverage = float(re.findall(tool.total, ran.output, re.MULTILINE)[-1])
    return result


def _run(
    shell: Shell, runner: Runner, command: str, tests: Sequence[str] | None
) -> tuple[Result, Ran]:
    """Runs one test command, and returns both the parsed result and the raw output."""
    report = shell.new_file().with_suffix(".xml")
    ran = shell(runner.line(command, tests, report))
    if ran.is_missing:
        return Result(runner.name, "missing", has_run=False), ran
    result = Result(runner.name, "pass")
    if not _count_report(result, shell.contents(report)):
        result.failed, total = count_tests(ran.output)
        result.passed = total - result.failed
    if ran.status != 0 or result.failed:
        result.status = "fail"
        # Mocha prints nothing while it writes XML.
        unsaid = [f"{f.test}: {f.message}" for f in result.failures if f.message not in ran.output]
        late = ["It ran out of time."] if ran.status is None else []
        result.output = shortened_output("\n".join([ran.output.rstrip(), *unsaid, *late]).strip())
    elif not result.passed and (runner.family or result.skipped):
        result.status = "missing"  # Only a command of the owner's may pass with no count.
    return result, ran


def _count_report(result: Result, xml: bytes) -> bool:
    """Adds the cases in a JUnit XML report to `result`, and returns whether there were any.

    Runners disagree on how suites nest and what their totals mean, so only cases are counted.
    """
    try:
        cases = list(ElementTree.fromstring(xml).iter("testcase"))
    except (ElementTree.ParseError, LookupError, ValueError):
        return False
    for case in cases:
        if faults := [*case.findall("failure"), *case.findall("error")]:
            name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            message = (faults[0].get("message") or faults[0].text or "").strip()
            result.failures.append(Failure(name, message.partition("\n")[0][:300]))
        elif case.find("skipped") is not None:
            result.skipped += 1
        else:
            result.passed += 1
    result.failed = len(result.failures)
    return bool(cases)
