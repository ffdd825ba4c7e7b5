"""Defines a flow's file, and the changes that the owner may make to it.

Each confirmation and review records the fingerprint of the project's files, so a later edit voids
it.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field

from ringback_local.workspace.folder import Workspace
from ringback_local.workspace.formats import FORMAT, Stored, damaged
from ringback_local.workspace.knowledge.pages import Skipped, slug
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import WORKSPACE

FOLDER = f"{WORKSPACE}/flows"

_MOST_CRITERIA = 50
_CHECKED = re.compile(r"(.+)=>\s*`\s*([^`\s][^`]*)`\.?")
_BULLET = re.compile(r"^(?:[-*+\u2022]|\d+[.)])\s+(?:\[[ xX]\]\s*)?")


class Criterion(Stored):
    """One acceptance criterion of a flow."""

    text: str
    command: str | None = None
    """The shell command that checks the criterion. Without one, the owner confirms it."""
    confirmed_for: str | None = None
    """The fingerprint that the files had when the owner confirmed the criterion."""


class FlowTask(Stored):
    """A reference to a task that works on a flow."""

    id: int
    created_at: float
    """When the task was created. Its id alone could be that of a task in another Ringback."""


class Remark(Stored):
    """One finding from the review of a flow, which the owner may dismiss with a reason."""

    severity: Literal["blocking", "minor"]
    where: str
    text: str
    dismissed_because: str | None = None

    @property
    def is_blocking(self) -> bool:
        return self.severity == "blocking" and self.dismissed_because is None


class Review(Stored):
    """The findings of a flow's review, and the fingerprint of the files that were reviewed."""

    fingerprint: str
    findings: list[Remark]


class Gate(Stored):
    """The result of one of the checks that a flow must pass to be complete."""

    name: str
    passed: bool
    words: str


class Flow(Stored):
    """A piece of work with frozen acceptance criteria, as stored in its JSON file."""

    format: int = FORMAT
    name: str
    state: Literal["open", "complete"] = "open"
    base: str = Field(pattern=r"^[0-9a-f]{40,64}$")
    """The commit that the flow began from."""
    criteria: list[Criterion] = Field(min_length=1)
    seal: str = ""
    """A hash of the base and the criteria, which shows if they were edited afterwards."""
    tasks: list[FlowTask] = []
    review: Review | None = None
    gates: list[Gate] = []
    """The gates' results at the last attempt to complete the flow."""

    def sealed(self) -> str:
        """Returns the hash of the base commit and the criteria, which `seal` must equal."""
        frozen = [self.base, *([each.text, each.command] for each in self.criteria)]
        return hashlib.sha256(json.dumps(frozen).encode()).hexdigest()[:20]

    @property
    def listed_criteria(self) -> str:
        """Returns the criteria as a numbered list, each with its command if it has one."""
        return "\n".join(
            f"{number}. {each.text}" + (f" => `{each.command}`" if each.command else "")
            for number, each in enumerate(self.criteria, 1)
        )


def start_flow(workspace: Workspace, name: str, criteria: str) -> Flow:
    """Creates a flow at the current commit, from criteria that are given one on each line."""
    workspace.require("flows")
    lines = [_BULLET.sub("", line.strip()) for line in criteria.splitlines()]
    parts = [_criterion(line) for line in lines if line and not line.startswith("#")]
    if not 0 < len(parts) <= _MOST_CRITERIA:
        raise RingbackError(f"give from 1 to {_MOST_CRITERIA} criteria, one on each line")
    flow = Flow(
        name=_name(name),
        base=workspace.sources.commit(),
        criteria=parts,
    )
    flow.seal = flow.sealed()
    with workspace.locked():
        if workspace.content(_path(name)) is not None:
            raise RingbackError(f"there is already a flow {flow.name}, and its criteria are frozen")
        workspace.write(_path(name), flow.as_text())
    return flow


def flow_named(workspace: Workspace, name: str) -> Flow:
    """Loads a flow. Raises if there is none, or if its criteria have been edited."""
    workspace.require("flows")
    path = _path(name)
    if (flow := workspace.load(Flow, path)) is None:
        raise RingbackError(f"there is no flow {name}; see: ringback workspace.flows")
    if flow.seal != flow.sealed():
        raise damaged(path, "its criteria were changed after they were frozen")
    flow.name = _name(name)  # The file may have been renamed.
    return flow


def open_flow(workspace: Workspace, name: str) -> Flow:
    """Loads a flow, and raises if it is already complete."""
    if (flow := flow_named(workspace, name)).state != "open":
        raise RingbackError(f"{flow.name} is complete; start another flow")
    return flow


def flows_of(workspace: Workspace, skipped: Skipped) -> Iterator[Flow]:
    """Yields every flow that can be loaded, and notes in `skipped` why any other cannot."""
    workspace.require("flows")
    for path in workspace.listed(FOLDER, "*.json"):
        try:
            yield flow_named(workspace, path.removeprefix(f"{FOLDER}/").removesuffix(".json"))
        except RingbackError as error:
            skipped[path] = str(error).removeprefix(f"{path} ")


@contextmanager
def changing(workspace: Workspace, name: str) -> Iterator[Flow]:
    """Yields an open flow under the workspace's lock, and saves it when the block ends."""
    workspace.require("flows")
    with workspace.locked():
        flow = open_flow(workspace, name)
        yield flow
        workspace.write(_path(name), flow.as_text())


def confirm(workspace: Workspace, name: str, number: int) -> None:
    """Records that the owner confirms criterion `number` for the files as they are now."""
    with changing(workspace, name) as flow:
        if not 1 <= number <= len(flow.criteria):
            raise RingbackError(f"its criteria are numbered 1 to {len(flow.criteria)}")
        if (criterion := flow.criteria[number - 1]).command:
            raise RingbackError(f"criterion {number} is decided by its command")
        criterion.confirmed_for = workspace.sources.fingerprint()


def dismiss(workspace: Workspace, name: str, number: int, reason: str) -> None:
    """Dismisses review finding `number` with the owner's reason, so that it no longer blocks."""
    with changing(workspace, name) as flow:
        if not (flow.review and 1 <= number <= len(flow.review.findings)):
            raise RingbackError(f"there is no finding {number}; see: ringback workspace.flows")
        if not reason.strip():
            raise RingbackError("say why it is dismissed")
        flow.review.findings[number - 1].dismissed_because = reason.strip()


def _criterion(line: str) -> Criterion:
    """Parses a line as a criterion: its text, and optionally `=>` and a command in backticks."""
    if found := _CHECKED.fullmatch(line):
        return Criterion(text=found[1].strip(), command=found[2].strip())
    if "=>" in re.sub("`[^`]*`", "", line):
        raise RingbackError(f"put the command after => in backticks, or else the => itself: {line}")
    return Criterion(text=line)


def _name(typed: str) -> str:
    """Returns a typed flow name as a slug, and refuses one with no letter or digit."""
    if not (name := slug(typed)):
        raise RingbackError("a flow's name needs a letter or a digit")
    return name


def _path(name: str) -> str:
    """Returns the path of a flow's JSON file."""
    return f"{FOLDER}/{_name(name)}.json"
