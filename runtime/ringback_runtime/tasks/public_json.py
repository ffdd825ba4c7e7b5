"""Defines a task as scripts see it, through `--json` and the HTTP API.

Scripts rely on these fields, so fields may only be added. The models have comments in place of
docstrings, which would change the API's description.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ringback_runtime.store.records import Prose
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.evidence import Standing
from ringback_runtime.tasks.proof import NewTests, OldTests, TestChange
from ringback_runtime.tasks.pull_request import Course, PullRequestState
from ringback_runtime.tasks.review import Severity
from ringback_runtime.tasks.task import Report, State, Task
from ringback_runtime.tasks.wording import findings

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


# The base of every model that scripts are given. Its schema lists even defaulted fields as present.
class Published(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


# A task's pull request, as Ringback last saw it.
class PublishedPullRequest(Published):
    url: str
    state: PullRequestState
    course: Course = Field(description="Where following it has got to. `findings` says more.")


# One thing that a reviewer found.
class PublishedFinding(Published):
    severity: Severity
    file: Prose | None
    line: int | None
    text: Prose
    doubt: Prose = Field(description="Ringback's own words, if the file or line is not there.")


# What a task that reviews another has found.
class PublishedReview(Published):
    of: int = Field(description="The task whose change it reviews.")
    findings: list[PublishedFinding] | None = Field(description="Null until it has given a list.")


# What a task did to one test, or to a file of tests, and how that then went.
class PublishedTest(Published):
    name: Prose
    change: TestChange
    remark: Prose


# How a task's new tests go on the old code, and the old tests on its new code.
class PublishedProof(Published):
    new_tests: NewTests | None = Field(description="What its tests do without its other changes.")
    old_tests: OldTests | None = Field(description="The tests and check as they were, on its code.")
    summary: Prose
    tests: list[PublishedTest]
    never_ran: list[Prose]
    remarks: list[Prose]


# A task as it appears in a list.
class TaskSummary(Published):
    id: int
    project: str
    description: Prose
    state: State
    summary: Prose | None = Field(description="The agent's own account, or why it stopped.")
    check: Literal["passed", "failed"] | None = Field(description="What Ringback found itself.")
    proof: PublishedProof
    findings: Prose | None
    changes: Standing = Field(description="Those that wait are in its copy, and not your folder.")
    pull_request: PublishedPullRequest | None
    issue: int | None = Field(description="The GitHub issue that its pull request closes.")
    review: PublishedReview | None
    agent: str
    machine: str | None
    cost_usd: float
    created_at: Time

    @classmethod
    def of(cls, task: Task, **more: object) -> Self:
        """Builds the public form of a task. `more` gives the further fields of a subclass."""
        same = ("id", "project", "description", "state", "check", "agent", "machine", "cost_usd")
        return cls(
            **{name: getattr(task, name) for name in same},
            summary=task.summary or None,
            proof=task.proof.model_dump(),
            findings=findings(task) or None,
            changes=task.standing,
            pull_request=task.pull_request and task.pull_request.model_dump(),
            issue=task.issue,
            review=task.review and task.review.model_dump(),
            created_at=time_of(task.created_at),
            **more,
        )


# A further message that was sent to a task.
class PastFollowup(Published):
    text: Prose
    at: Time


# A task in full, with its follow-ups and the agent's report.
class TaskDetail(TaskSummary):
    followups: list[PastFollowup]
    report: Prose | None = Field(description="The agent's latest written report, in Markdown.")

    @classmethod
    def read(cls, tx: Transaction, task: Task) -> Self:
        """Builds the public form of a task, reading its report from the store."""
        report = tx.get(Report, task.key)
        followups = [PastFollowup(text=each.text, at=time_of(each.at)) for each in task.followups]
        return cls.of(task, followups=followups, report=report.text if report else None)


def numbers_before(tx: Transaction, before: int | None) -> range:
    """Returns the ids of the tasks below `before`, or of all tasks, newest first.

    No task is ever deleted, so their ids have no gaps.
    """
    newest = next(tx.scan(Task, "all", descending=True), None)
    last = newest.id if newest else 0
    return range(min(last, before - 1) if before else last, 0, -1)


def time_of(at: float) -> str:
    """Formats a Unix time as ISO 8601 in UTC, to the second."""
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
