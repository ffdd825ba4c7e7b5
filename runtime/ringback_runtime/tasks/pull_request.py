"""Defines what Ringback knows of a task's pull request."""

from typing import Literal

from pydantic import BaseModel

PullRequestState = Literal["open", "merged", "closed"]


class PullRequest(BaseModel):
    """A task's one pull request, as it was when Ringback last pushed to it or looked at it."""

    url: str
    base: str
    """The branch that it would be merged into. A stacked one's is an earlier task's branch."""
    pushed: str
    """The commit that Ringback last pushed to the task's branch."""
    state: PullRequestState = "open"

    @property
    def number(self) -> int:
        return int(self.url.rpartition("/")[2])
