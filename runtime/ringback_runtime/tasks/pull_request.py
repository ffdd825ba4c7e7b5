"""Defines what Ringback knows of a task's pull request."""

from typing import Literal

from pydantic import BaseModel

from ringback_runtime.store.records import Prose

PullRequestState = Literal["open", "merged", "closed"]
Course = Literal["pending", "mending", "green", "unchecked", "stuck", "unfollowed"]
"""Where following an open pull request has got to."""

MOST_ROUNDS = 3

_SENTENCES = {
    "merged": "Pull request {} is merged.",
    "closed": "Pull request {} was closed without being merged.",
    "pending": "Pull request {} is open, and I am following it.",
    "mending": "Pull request {} is being mended.",
    "green": "Pull request {} is green.",
    "unchecked": "Pull request {} is open, but no check has run on it.",
    "stuck": "Pull request {} is stuck.",
    "unfollowed": "I am no longer following pull request {}.",
}


class PullRequest(BaseModel):
    """A task's one pull request, as it was when Ringback last pushed to it or looked at it."""

    url: str
    base: str
    """The branch that it would be merged into. A stacked one's is an earlier task's branch."""
    pushed: str
    """The commit that Ringback last pushed to the task's branch."""
    state: PullRequestState = "open"
    course: Course = "unfollowed"
    remark: Prose = ""
    """What it waits for, or why it is stuck. Only the owner may be told."""

    @property
    def number(self) -> int:
        return int(self.url.rpartition("/")[2])


def pull_request_in_words(opened: PullRequest | None, *, with_remark: bool = True) -> str:
    """Returns a sentence such as "Pull request 12 is green.", and any remark. None gives ""."""
    if opened is None:
        return ""
    if opened.state != "open":
        return _SENTENCES[opened.state].format(opened.number)
    remark = opened.remark if with_remark else ""
    return f"{_SENTENCES[opened.course].format(opened.number)} {remark}".strip()
