"""Measures a project's health against its baseline. What could not be measured never passes."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.formats import ASPECTS, FORMAT, Aspect, Stored
from ringback_local.workspace.graph.graph import Graph
from ringback_local.workspace.output_filter import shortened_output
from ringback_local.workspace.shell import Shell
from ringback_local.workspace.testing.linters import Linter, linters_for
from ringback_local.workspace.testing.results import Result, run_tests, run_with_coverage
from ringback_local.workspace.testing.runners import Runner, runners_of
from ringback_runtime.policy.places import WORKSPACE
from ringback_runtime.text.literal import encodable

Status = Literal["pass", "warn", "fail", "missing"]

_BASELINE = f"{WORKSPACE}/baseline.json"
_LATEST = "health.json"
_HOT = 1000  # Ten commits to a file with a hundred branches.
_MOST_HOTSPOTS = 10
_COVERAGE_WARNS, _COVERAGE_FAILS = 0.5, 2.0


class Reading(Stored):
    """One tool's measurement of one aspect of a project's health, such as lint or coverage."""

    aspect: Aspect
    tool: str
    status: Status
    words: str
    value: float | None = None
    detail: str = ""

    @property
    def key(self) -> str:
        """Returns the name under which the baseline stores this reading's value."""
        return f"{self.aspect}: {self.tool}"


class Health(Stored):
    """A health report: the overall status, each reading, and when it was measured."""

    status: Literal["pass", "warn", "fail"]
    readings: list[Reading]
    at: float
    fingerprint: str
    """The fingerprint of the files that were measured."""


class Baseline(Stored):
    """The content of `baseline.json`: the figures that later readings are compared with."""

    format: int = FORMAT
    values: dict[str, float] = {}


def measure_health(workspace: Workspace, shell: Shell) -> Health:
    """Runs the project's tools, grades them against the baseline, and caches the report."""
    baseline = workspace.load(Baseline, _BASELINE) or Baseline()
    fingerprint = workspace.sources.fingerprint()
    readings = [
        _judged(each, baseline.values.get(each.key)) for each in _measured(workspace, shell)
    ]
    return _recorded(workspace, readings, fingerprint)


def latest_health(workspace: Workspace) -> Health | None:
    """Returns the cached report of the last measurement, or None if there is none."""
    with suppress(ValueError):
        return Health.model_validate_json(workspace.read_cache(_LATEST) or b"")
    return None


def save_baseline(workspace: Workspace, shell: Shell) -> Health:
    """Measures the project's health, saves the figures as the baseline, and returns the report.

    A tool that is missing on this machine keeps the figure that it had.
    """
    baseline = workspace.load(Baseline, _BASELINE) or Baseline()
    fingerprint, readings = workspace.sources.fingerprint(), _measured(workspace, shell)
    values = baseline.values | {each.key: each.value for each in readings if each.value is not None}
    workspace.write(_BASELINE, Baseline(values=dict(sorted(values.items()))).as_text())
    return _recorded(workspace, [_judged(r, values.get(r.key)) for r in readings], fingerprint)


def _recorded(workspace: Workspace, readings: list[Reading], fingerprint: str) -> Health:
    """Builds a redacted health report from readings, caches it in `data/`, and returns it."""
    for each in readings:
        each.detail = workspace.redact(encodable(each.detail))
    seen = {each.status for each in readings}
    overall: Literal["pass", "warn", "fail"] = "warn"
    if "fail" in seen:
        overall = "fail"
    elif seen == {"pass"}:
        overall = "pass"
    health = Health(
        status=overall,
        readings=readings,
        at=time.time(),
        fingerprint=fingerprint,
    )
    workspace.write_cache(_LATEST, health.as_text().encode())
    return health


def _measured(workspace: Workspace, shell: Shell) -> list[Reading]:
    """Runs the tools for each aspect that is not turned off, and returns ungraded readings."""
    wanted = [each for each in ASPECTS if workspace.config.health.get(each) is not False]
    readings = list(_tested(workspace, shell, wanted))
    for aspect in ("lint", "types", "audit"):
        if aspect in wanted:
            readings += [_counted(aspect, each, shell) for each in linters_for(workspace, aspect)]
    if "hotspots" in wanted:
        readings.append(_hotspots(workspace))
    absent = (each for each in wanted if all(reading.aspect != each for reading in readings))
    readings += [_missing(each, "none", "no tool for it was found") for each in absent]
    return sorted(readings, key=lambda each: ASPECTS.index(each.aspect))


def _tested(workspace: Workspace, shell: Shell, wanted: list[Aspect]) -> Iterator[Reading]:
    """Runs the tests, and yields the wanted readings for tests and for coverage.

    One run gives both, unless the owner has named a command for coverage.
    """
    chosen = workspace.config.health
    own_tests, own_coverage = chosen.get("tests"), chosen.get("coverage")
    covers = "coverage" in wanted and not isinstance(own_coverage, str)
    runners = [Runner("tests", None, own_tests)] if isinstance(own_tests, str) else None
    if covers or "tests" in wanted:
        for runner in runners or runners_of(workspace):
            if covers:
                result = run_with_coverage(shell, runner)
            else:
                result = run_tests(shell, [runner], None)[0]
            if "tests" in wanted:
                yield _of_tests(result)
            if covers:
                yield _of_coverage(runner.name, result.coverage)
    if isinstance(own_coverage, str):
        ran = shell(own_coverage)
        figures = re.findall(r"(\d+(?:\.\d+)?) ?%", ran.output) if ran.status == 0 else []
        yield _of_coverage(own_coverage, float(figures[-1]) if figures else None)


def _of_tests(it: Result) -> Reading:
    """Turns the result of a test run into a health reading."""
    return Reading(
        aspect="tests", tool=it.runner, status=it.status, words=it.words, detail=it.output
    )


def _of_coverage(tool: str, percent: float | None) -> Reading:
    """Turns a coverage percentage into a health reading, which is `missing` for None."""
    if percent is None:
        return _missing("coverage", tool, "its tool is missing, or gave no figure")
    return Reading(
        aspect="coverage", tool=tool, status="pass", words=f"{percent:g}%", value=percent
    )


def _counted(aspect: Aspect, linter: Linter, shell: Shell) -> Reading:
    """Runs a linter, and returns a reading of how many faults it reported."""
    ran = shell(linter.command)
    if ran.is_missing:
        return _missing(aspect, linter.name, f"{linter.name} is missing")
    faults = len(re.findall(linter.fault, ran.output, re.MULTILINE)) if ran.status != 0 else 0
    reading = Reading(aspect=aspect, tool=linter.name, status="pass", words="no findings", value=0)
    if ran.status != 0:
        reading.detail = shortened_output(ran.output)
        reading.words = "1 finding" if faults == 1 else f"{faults} findings"
        reading.value = faults
    if ran.status != 0 and not (faults and ran.status and ran.status in linter.finding_statuses):
        # An audit needs the network, and the lack of that says nothing of the project.
        reading.status = "missing" if aspect == "audit" else "fail"
        reading.words, reading.value = f"{linter.name} did not finish", None
    return reading


def _hotspots(workspace: Workspace) -> Reading:
    """Returns a reading that counts the files that are both complex and often changed."""
    churn, details = workspace.sources.churn(), Graph(workspace).details
    scored = [(churn[path] * each.complexity, path) for path, each in details.items()]
    worst = sorted(scored, key=lambda each: (-each[0], each[1]))[:_MOST_HOTSPOTS]
    hot = sum(score >= _HOT for score, _ in scored)
    return Reading(
        aspect="hotspots",
        tool="churn times complexity",
        status="pass",
        words=f"{hot or 'no'} {'file' if hot == 1 else 'files'} at {_HOT} or more",
        value=hot,
        detail="\n".join(
            f"{score} = {churn[path]} x {details[path].complexity}  {path}"
            for score, path in worst
            if score
        ),
    )


def _missing(aspect: Aspect, tool: str, words: str) -> Reading:
    """Returns the reading for an aspect that could not be measured."""
    return Reading(aspect=aspect, tool=tool, status="missing", words=words)


def _judged(reading: Reading, before: float | None) -> Reading:
    """Returns the reading graded as pass, warn or fail against its baseline value, `before`."""
    if (now := reading.value) is None:
        return reading
    status: Status
    if reading.aspect == "coverage":
        drop = 0 if before is None else before - now
        if drop > _COVERAGE_FAILS:
            status = "fail"
        elif drop > _COVERAGE_WARNS:
            status = "warn"
        else:
            status = "pass"
    elif now <= (before or 0):
        status = "pass"
    else:
        status = "warn" if before is None or reading.aspect == "hotspots" else "fail"
    against = "" if before in (None, now) else f", against a baseline of {before:g}"
    return reading.model_copy(update={"status": status, "words": reading.words + against})
