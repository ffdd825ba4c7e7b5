"""Runs a project's check once in the sandbox, and finds out what it lacks there."""

import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from rich.prompt import Confirm
from rich.text import Text

from ringback_local.agents.protocol import Ended
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.checks.failures import explained, likeliest_first
from ringback_local.checks.launch import check_of
from ringback_local.commands.doctor.result import CheckResult
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_local.worker.sandboxed_command import Trial, trial_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.evidence import Check, check_in_words
from ringback_runtime.text.literal import visible

_PATH = re.compile(r"(?<![\w/.:-])(?:/[\w.@+-]+){2,}")
_MOST_TRIED, _MOST_WITHHELD_TRIED = 4, 8
_LINES_SHOWN = 12
_WANTS = {"readable": "needs to read", "ports": "tries port", "domains": "tries to reach"}


@dataclass(frozen=True)
class Diagnosis:
    """How a project's check did in the sandbox, what it printed, and what it lacked there."""

    check: Check
    output: str
    needs: dict[str, list[str]]
    """The values that should be added to each of the project's settings, by setting."""


def diagnose(installation: Installation, name: str) -> Diagnosis:
    """Runs a project's check in the sandbox, and finds the files, ports and domains that it needs.

    It runs the check again with extra files, which is safe because nothing leaves the sandbox. It
    only reports ports and domains, since opening one needs the owner's consent.
    """
    first, lacked = _run(installation, name, [])
    files, last = [], first
    if _falls_short(first) and lacked:
        best, _ = _run(installation, name, lacked)
        if _outcome(best) != _outcome(first):
            files, last = lacked, best
    for file in list(files):
        fewer = [each for each in files if each != file]
        if fewer and _outcome(_run(installation, name, fewer)[0]) == _outcome(last):
            files = fewer
    needs = {
        "readable": files,
        "ports": list(map(str, last.refused_ports)),
        "domains": last.refused_hosts if _falls_short(last) else [],
    }
    bare = first.model_copy(update={"refused_ports": [], "refused_hosts": []})
    check = explained(check_of(first), bare, None, [])
    return Diagnosis(check, first.account, {key: each for key, each in needs.items() if each})


def try_check(installation: Installation, name: str) -> None:
    """Runs a project's check in the sandbox, and prints the result and any settings that it needs.

    At a terminal it offers each setting, and tries again with those that the owner accepts.
    """
    say("Trying the check in the sandbox...")
    try:
        found = diagnose(installation, name)
    except RingbackError as error:
        say(f"I could not try it, because {error}.", "yellow")
        return
    redact, passes = installation.context().redact, found.check.result == "passed"
    say(redact(check_in_words(found.check)), "green" if passes else "yellow")
    if not (passes or found.needs):
        print(visible(redact("\n".join(found.output.strip().splitlines()[-_LINES_SHOWN:]))))
    before = project = installation.context().settings.projects[name]
    for setting, values in found.needs.items():
        question = Text(f"{_need_in_words(setting, values)}. Allow that for this project's tasks?")
        if not sys.stdin.isatty():
            say(_advice(name, project, setting, values), "yellow")
        elif Confirm.ask(question, default=True):
            changed = {setting: _extended(project, setting, values)}
            project = Project.model_validate(project.model_dump() | changed)
    if project != before:
        installation.home.set_project(name, project)
        try_check(installation, name)


def check_checks(installation: Installation) -> CheckResult:
    """Runs every project's check in the sandbox, and sums them up for `doctor`.

    A check that fails is only a warning, since the project's code may simply be broken.
    """
    projects, passing, problems = installation.context().settings.projects, [], []
    for name, project in projects.items():
        if not (project.check and project.path.is_dir()):
            continue
        try:
            found = diagnose(installation, name)
        except RingbackError as error:
            problems.append(f"{name}: it could not be run, because {error}.")
            continue
        advice = [_advice(name, project, *each) for each in found.needs.items()]
        if found.check.result == "passed" and not advice:
            passing.append(name)
        else:
            problems.append("\n".join([f"{name}: {check_in_words(found.check)}", *advice]))
    if problems:
        return "warn", "\n".join(problems)
    return "ok", f"they pass in the sandbox: {', '.join(passing)}" if passing else "none is set"


def _run(installation: Installation, name: str, files: list[str]) -> tuple[Ended, list[str]]:
    """Runs a project's check in the sandbox, with `files` readable as well.

    Returns how it ended, and the files that it could not read and may have needed.
    """
    account = TaskChanges.of_no_task(installation, name)
    readable = (*account.project.readable, *files)
    account.project = account.project.model_copy(update={"readable": readable})
    with trial_of(account) as trial:
        ended = trial.run(str(account.project.check))
        withheld = likeliest_first(trial.withheld, ended.account)
        return ended, [
            *withheld[:_MOST_WITHHELD_TRIED],
            *_paths_outside_sandbox(trial, ended.account)[:_MOST_TRIED],
        ]


def _paths_outside_sandbox(trial: Trial, output: str) -> list[str]:
    """Returns the paths in a check's output that this machine has and the sandbox does not.

    Those that would be unsafe to offer, such as credentials, are left out.
    """
    places = trial.site.places

    def is_offered(path: Path) -> bool:
        is_there = places.is_tasks_own(path) or places.is_listed(path)
        is_barred = places.is_private(path) or places.is_credential(path)
        is_wide = places.home.is_relative_to(path) or path.parts[1] in ("proc", "dev", "sys")
        is_owners = path.is_relative_to(trial.site.view.original)
        return os.access(path, os.R_OK) and not (is_there or is_barred or is_wide or is_owners)

    named = {Path(os.path.normpath(each.rstrip("."))) for each in _PATH.findall(output)}
    return sorted(map(str, filter(is_offered, named)))


def _falls_short(ended: Ended) -> bool:
    """Returns whether a check failed or skipped tests.

    A check can pass by skipping the very tests that lack something.
    """
    return ended.status != 0 or check_of(ended).skipped > 0


def _outcome(ended: Ended) -> tuple[object, ...]:
    """Returns the parts of a check's result by which two runs of it are compared."""
    check = check_of(ended)
    return ended.status, check.failing, check.skipped, ended.refused_ports, ended.refused_hosts


def _need_in_words(setting: str, values: list[str]) -> str:
    """Returns a sentence that says what the check needs, such as "It tries port 5432"."""
    return f"It {_WANTS[setting]} {visible(' and '.join(values))}"


def _extended(project: Project, setting: str, values: list[str]) -> str:
    """Returns a project's list setting with `values` added, as comma-separated text."""
    return ", ".join(map(str, (*getattr(project, setting), *values)))


def _advice(name: str, project: Project, setting: str, values: list[str]) -> str:
    """Returns what the check needs, and the `project.set` command that would allow it."""
    command = shlex.join(
        ["ringback", "project.set", name, setting, _extended(project, setting, values)]
    )
    return f"{_need_in_words(setting, values)}. To allow that: {visible(command)}"
