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
    aspect: Aspect
    tool: str
    status: Status
    words: str
    value: float | None = None
    detail: str = ""

    @property
    def key(self) -> str:
        return f"{self.aspect}: {self.tool}"


class Health(Stored):
    status: Literal["pass", "warn", "fail"]
    readings: list[Reading]
    at: float
    fingerprint: str
    """Of the files that were measured."""


class Baseline(Stored):
    format: int = FORMAT
    values: dict[str, float] = {}


def measure_health(workspace: Workspace, shell: Shell) -> Health:
    baseline = workspace.load(Baseline, _BASELINE) or Baseline()
    fingerprint = workspace.sources.fingerprint()
    readings = [
        _judged(each, baseline.values.get(each.key)) for each in _measured(workspace, shell)
    ]
    return _recorded(workspace, readings, fingerprint)


def latest_health(workspace: Workspace) -> Health | None:
    with suppress(ValueError):
        return Health.model_validate_json(workspace.recall(_LATEST) or b"")
    return None


def save_baseline(workspace: Workspace, shell: Shell) -> Health:
    """A tool that is missing here keeps the figure that it had."""
    baseline = workspace.load(Baseline, _BASELINE) or Baseline()
    fingerprint, readings = workspace.sources.fingerprint(), _measured(workspace, shell)
    values = baseline.values | {each.key: each.value for each in readings if each.value is not None}
    workspace.write(_BASELINE, Baseline(values=dict(sorted(values.items()))).as_text())
    return _recorded(workspace, [_judged(r, values.get(r.key)) for r in readings], fingerprint)


def _recorded(workspace: Workspace, readings: list[Reading], fingerprint: str) -> Health:
    for each in readings:
        each.detail = workspace.redact(encodable(each.detail))
    seen = {each.status for each in readings}
    health = Health(
        status="fail" if "fail" in seen else "pass" if seen == {"pass"} else "warn",
        readings=readings,
        at=time.time(),
        fingerprint=fingerprint,
    )
    workspace.keep(_LATEST, health.as_text().encode())
    return health


def _measured(workspace: Workspace, shell: Shell) -> list[Reading]:
    wanted = [each for each in ASPECTS if workspace.config.health.get(each) is not False]
    readings = list(_tested(workspace, shell, wanted))
    for aspect in ("lint", "types", "audit"):
        if aspect in wanted:
            readings += [_counted(aspect, each, shell) for each in linters_for(workspace, aspect)]
    readings += [_hotspots(workspace)] if "hotspots" in wanted else []
    absent = (each for each in wanted if all(reading.aspect != each for reading in readings))
    readings += [_missing(each, "none", "no tool for it was found") for each in absent]
    return sorted(readings, key=lambda each: ASPECTS.index(each.aspect))


def _tested(workspace: Workspace, shell: Shell, wanted: list[Aspect]) -> Iterator[Reading]:
    """One run gives both results, unless the owner has named a command for coverage."""
    chosen = workspace.config.health
    own_tests, own_coverage = chosen.get("tests"), chosen.get("coverage")
    covers = "coverage" in wanted and not isinstance(own_coverage, str)
    runners = [Runner("tests", None, own_tests)] if isinstance(own_tests, str) else None
    for runner in (runners or runners_of(workspace)) if covers or "tests" in wanted else ():
        result = run_with_coverage(shell, runner) if covers else run_tests(shell, [runner], None)[0]
        if "tests" in wanted:
            yield _of_tests(result)
        if covers:
            yield _of_coverage(runner.name, result.coverage)
    if isinstance(own_coverage, str):
        ran = shell(own_coverage)
        figures = re.findall(r"(\d+(?:\.\d+)?) ?%", ran.output) if ran.status == 0 else []
        yield _of_coverage(own_coverage, float(figures[-1]) if figures else None)


def _of_tests(it: Result) -> Reading:
    return Reading(
        aspect="tests", tool=it.runner, status=it.status, words=it.words, detail=it.output
    )


def _of_coverage(tool: str, percent: float | None) -> Reading:
    if percent is None:
        return _missing("coverage", tool, "its tool is missing, or gave no figure")
    return Reading(
        aspect="coverage", tool=tool, status="pass", words=f"{percent:g}%", value=percent
    )


def _counted(aspect: Aspect, linter: Linter, shell: Shell) -> Reading:
    ran = shell(linter.command)
    if ran.is_missing:
        return _missing(aspect, linter.name, f"{linter.name} is missing")
    faults = len(re.findall(linter.fault, ran.output, re.MULTILINE)) if ran.status != 0 else 0
    reading = Reading(aspect=aspect, tool=linter.name, status="pass", words="no findings", value=0)
    if ran.status != 0:
        reading.detail = shortened_output(ran.output)
        reading.words, reading.value = f"{faults} finding{'s' * (faults != 1)}", faults
    if ran.status != 0 and not (faults and ran.status and ran.status in linter.finding_statuses):
        # An audit needs the network, and the lack of that says nothing of the project.
        reading.status = "missing" if aspect == "audit" else "fail"
        reading.words, reading.value = f"{linter.name} did not finish", None
    return reading


def _hotspots(workspace: Workspace) -> Reading:
    churn, details = workspace.sources.churn(), Graph(workspace).details
    scored = [(churn[path] * each.complexity, path) for path, each in details.items()]
    worst = sorted(scored, key=lambda each: (-each[0], each[1]))[:_MOST_HOTSPOTS]
    hot = sum(score >= _HOT for score, _ in scored)
    return Reading(
        aspect="hotspots",
        tool="churn times complexity",
        status="pass",
        words=f"{hot or 'no'} file{'s' * (hot != 1)} at {_HOT} or more",
        value=hot,
        detail="\n".join(
            f"{score} = {churn[path]} x {details[path].complexity}  {path}"
            for score, path in worst
            if score
        ),
    )


def _missing(aspect: Aspect, tool: str, words: str) -> Reading:
    return Reading(aspect=aspect, tool=tool, status="missing", words=words)


def _judged(reading: Reading, before: float | None) -> Reading:
    if (now := reading.value) is None:
        return reading
    status: Status
    if reading.aspect == "coverage":
        drop = 0 if before is None else before - now
        status = "fail" if drop > _COVERAGE_FAILS else "warn" if drop > _COVERAGE_WARNS else "pass"
    elif now <= (before or 0):
        status = "pass"
    else:
        status = "warn" if before is None or reading.aspect == "hotspots" else "fail"
    against = "" if before in (None, now) else f", against a baseline of {before:g}"
    return reading.model_copy(update={"status": status, "words": reading.words + against})
