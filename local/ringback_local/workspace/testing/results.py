"""Runs tests, and puts what any runner reports into one form."""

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
    test: str
    message: str


@dataclass
class Result:
    runner: str
    status: Literal["pass", "fail", "missing"]
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    failures: list[Failure] = field(default_factory=list)
    """Only JUnit XML names them."""
    output: str = ""
    coverage: float | None = None
    has_run: bool = True

    @property
    def words(self) -> str:
        if self.status == "missing":
            return "no test ran" if self.has_run else f"{self.runner} is missing"
        if self.failed:
            return f"{self.failed} of {self.failed + self.passed} failed"
        if self.status == "fail":
            return f"{self.runner} failed"
        return f"{self.passed} passed" if self.passed else f"{self.runner} passed, with no count"


def tests_for(graph: Graph, changed: Collection[str]) -> list[str] | None:
    """None means all, since nothing says which tests read a setting or a data file."""
    known = {path for path in changed if grammar_of(path) or path in graph.importers}
    if not all(path in known or _PROSE.search(path) for path in changed):
        return None
    if not known:
        return []
    # What a skipped file imports is unknown, so it may be any of these.
    tests = graph.tests_that_load({*changed, *graph.skipped})
    return tests if len(tests) <= MOST_NAMED else None


def run_tests(shell: Shell, runners: Sequence[Runner], tests: Sequence[str] | None) -> list[Result]:
    shares = ((each, None if tests is None else each.share_of(tests)) for each in runners)
    return [_run(shell, each, each.command, share)[0] for each, share in shares if share != []]


def run_with_coverage(shell: Shell, runner: Runner) -> Result:
    """Without it, if its tool is missing."""
    if (tool := runner.coverage) is None or shell(
        runner.line(tool.probe, None, shell.scratch)
    ).status != 0:
        return _run(shell, runner, runner.command, None)[0]
    result, ran = _run(shell, runner, tool.command, None)
    with suppress(IndexError, ValueError):
        result.coverage = float(re.findall(tool.total, ran.output, re.MULTILINE)[-1])
    return result


def _run(
    shell: Shell, runner: Runner, command: str, tests: Sequence[str] | None
) -> tuple[Result, Ran]:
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
    """Runners disagree on how suites nest and what their totals mean, so only cases count."""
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
