"""A workspace's answers as a few sentences, for a call or a chat."""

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
    """By its path, by the end of that however it was spelled, or by a symbol that it defines."""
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
    tests = set(affected.tests)
    code = [path for path in affected.files if path not in tests]
    return Reach(files=some_of(code) if code else "", tests=len(tests))


def health_in_words(project: str, health: Health, *, is_stale: bool) -> str:
    told = [each for each in health.readings if each.status != "pass" or each.aspect == "tests"]
    said = [f"{project} {_VERDICTS[health.status]}."]
    said += [sentence(f"{each.aspect.capitalize()}: {each.words}") for each in told]
    if (minutes := int(time.time() - health.at) // 60) or is_stale:
        said.append(f"That was {_ago(minutes)}{', and files have changed since' * is_stale}.")
    return " ".join(said)


def flows_in_words(project: str, workspace: Workspace) -> str:
    skipped: Skipped = {}
    every = list(flows_of(workspace, skipped))
    unfinished = [each for each in every if each.state == "open"]
    done = len(every) - len(unfinished)
    opening = f"{project} has {counted(len(unfinished), 'open flow').lower()}"
    said = [opening + f", and {done} complete" * bool(done) + "."]
    fingerprint = workspace.sources.fingerprint() if unfinished else ""
    for flow in unfinished[:_MOST_FLOWS]:
        review = "; ".join(unreviewed(flow, fingerprint)) or "its review passed"
        failed = [each.name for each in flow.gates if not each.passed and each.name != "review"]
        said.append(f"{flow.name}: {counted(len(flow.tasks), 'task').lower()}, and {review}.")
        said += [f"At the last try it failed on {some_of(failed)}."] if failed else []
    said += [f"I could not read {some_of(list(skipped))}."] if skipped else []
    return " ".join(said)


def _spellings(path: str) -> set[str]:
    file = PurePosixPath(path)
    ends = (PurePosixPath(*file.parts[n:]) for n in range(len(file.parts)))
    return {letters_of(str(form)) for each in ends for form in (each, each.with_suffix(""))}


def _ago(minutes: int) -> str:
    for unit, size in (("day", 1440), ("hour", 60), ("minute", 1)):
        if minutes >= size:
            return f"{counted(minutes // size, unit).lower()} ago"
    return "a moment ago"
