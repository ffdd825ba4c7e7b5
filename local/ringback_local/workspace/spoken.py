"""Puts a workspace's answers into a few sentences, for a call or a chat."""

import re
import time
from pathlib import PurePosixPath

from ringback_local.changes.diff import some_of
from ringback_local.workspace.flows.flow import flows_of
from ringback_local.workspace.flows.gates import unreviewed
from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.graph.graph import Affected, Graph
from ringback_local.workspace.knowledge.pages import Skipped
from ringback_local.workspace.testing.health import Health
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.evidence import Reach
from ringback_runtime.tasks.fuzzy_names import letters_of
from ringback_runtime.text.wording import counted, sentence

_VERDICTS = {"pass": "is healthy", "warn": "has warnings", "fail": "is not healthy"}
_MOST_FLOWS = 5


def file_meant(graph: Graph, heard: str) -> str:
    """Returns the path of the one file that a spoken or typed name refers to, or raises.

    The name may be the path, the end of the path however it was spelled, or a symbol that the file
    defines.
    """
    if heard in graph.facts:
        return heard
    wanted = letters_of(
        re.sub(r"(?i)\b(?:the|dot|slash|underscore)\s|\s(?:file|module)$", "", heard)
    )
    fitting = [path for path in graph.facts if wanted in _spellings(path)]
    fitting = fitting or [
        path
        for path, known in graph.details.items()
        if any(letters_of(each.own_name) == wanted for each in known.symbols)
    ]
    if len(fitting) == 1:
        return fitting[0]
    raise RingbackError(f"say which: {some_of(fitting)}" if fitting else "I found no such file")


def reach_of(affected: Affected) -> Reach:
    """Summarises what a change affects: a few source files by name, and a count of tests."""
    tests = set(affected.tests)
    code = [path for path in affected.files if path not in tests]
    return Reach(files=some_of(code) if code else "", tests=len(tests))


def health_in_words(project: str, health: Health, *, is_stale: bool) -> str:
    """Describes a health report: its verdict, the tests, what did not pass, and its age."""
    told = [each for each in health.readings if each.status != "pass" or each.aspect == "tests"]
    said = [f"{project} {_VERDICTS[health.status]}."]
    said += [sentence(f"{each.aspect.capitalize()}: {each.words}") for each in told]
    if (minutes := int(time.time() - health.at) // 60) or is_stale:
        caveat = ", and files have changed since" if is_stale else ""
        said.append(f"That was {_ago(minutes)}{caveat}.")
    return " ".join(said)


def flows_in_words(project: str, workspace: Workspace) -> str:
    """Describes how many flows are open and complete, and where the first few open ones stand."""
    skipped: Skipped = {}
    every = list(flows_of(workspace, skipped))
    unfinished = [each for each in every if each.state == "open"]
    done = len(every) - len(unfinished)
    opening = f"{project} has {counted(len(unfinished), 'open flow').lower()}"
    said = [f"{opening}, and {done} complete." if done else f"{opening}."]
    fingerprint = workspace.sources.fingerprint() if unfinished else ""
    for flow in unfinished[:_MOST_FLOWS]:
        review = "; ".join(unreviewed(flow, fingerprint)) or "its review passed"
        failed = [each.name for each in flow.gates if not each.passed and each.name != "review"]
        said.append(f"{flow.name}: {counted(len(flow.tasks), 'task').lower()}, and {review}.")
        if failed:
            said.append(f"At the last try it failed on {some_of(failed)}.")
    if skipped:
        said.append(f"I could not read {some_of(list(skipped))}.")
    return " ".join(said)


def _spellings(path: str) -> set[str]:
    """Returns the letters of each tail of a path, with and without the file's extension."""
    file = PurePosixPath(path)
    ends = (PurePosixPath(*file.parts[n:]) for n in range(len(file.parts)))
    return {letters_of(str(form)) for each in ends for form in (each, each.with_suffix(""))}


def _ago(minutes: int) -> str:
    """Returns an age in words, such as "two hours ago"."""
    for unit, size in (("day", 1440), ("hour", 60), ("minute", 1)):
        if minutes >= size:
            return f"{counted(minutes // size, unit).lower()} ago"
    return "a moment ago"
