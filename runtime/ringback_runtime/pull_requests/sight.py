"""Defines what a machine sees of a pull request on GitHub. None of it is stored."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from ringback_runtime.tasks.pull_request import PullRequestState

Outcome = Literal["running", "passed", "skipped", "failed", "halted"]
"""How a check stands. One that is `halted` was cancelled, or waits for a person."""


@dataclass(frozen=True)
class CheckRun:
    """One check of one commit: a job of GitHub Actions, another app's check, or a status."""

    name: str
    outcome: Outcome
    output: str = ""
    """What it says of itself, apart from any log."""
    job: int | None = None
    workflow_run: int | None = None
    is_from_comment: bool = False
    """Whether a review or comment set it off, so that its log may hold anybody's words."""

    def mark(self, head: str) -> str:
        """Identifies this check of a commit, however often it is run."""
        return hashlib.sha256(f"{head} {self.name}".encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Comment:
    """The text of a review, or one of its comments on a line."""

    mark: str
    author: str
    text: str
    place: str = ""
    permission: str | None = None
    """What GitHub says that its author may do in the repository, or None if it was not asked."""

    @property
    def is_collaborators(self) -> bool:
        return self.permission in ("write", "admin")


@dataclass(frozen=True)
class Sight:
    """A pull request as GitHub showed it at one moment."""

    state: PullRequestState
    head: str
    base: str
    can_merge: bool | None = None
    """False for a conflict, and None while GitHub works that out."""
    merge_state: str = ""
    """GitHub's own word for whether it would merge it, such as `blocked` or `behind`."""
    is_draft: bool = False
    checks: tuple[CheckRun, ...] = ()
    base_checks: tuple[CheckRun, ...] = ()
    """The checks of the commit that it would be merged into. Fetched only if one has failed."""
    required: tuple[str, ...] = ()
    """The checks that the base branch insists on. Fetched only if GitHub blocks the merge."""
    comments: tuple[Comment, ...] = ()
    beneath: tuple[int, PullRequestState] | None = None
    """The task on whose unmerged pull request it is stacked, and that one's state."""

    def named(self, *outcomes: Outcome) -> list[str]:
        """Returns the names of the checks that have one of these outcomes."""
        return list(dict.fromkeys(each.name for each in self.checks if each.outcome in outcomes))

    def on_base(self, outcome: Outcome) -> set[str]:
        """Returns the names of the base's checks that have this outcome."""
        return {each.name for each in self.base_checks if each.outcome == outcome}

    @property
    def missing(self) -> list[str]:
        """The required checks that have not reported at all."""
        return sorted(set(self.required).difference(each.name for each in self.checks))
