"""A task as scripts see it, through `--json` and the HTTP API. Fields may only be added."""

from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from ringback_runtime.store.records import Prose
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.evidence import Standing
from ringback_runtime.tasks.task import Report, State, Task
from ringback_runtime.tasks.wording import findings

Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Published(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


class TaskSummary(Published):
    id: int
    project: str
    description: Prose
    state: State
    summary: Prose | None = Field(description="The agent's own account, or why it stopped.")
    check: Literal["passed", "failed"] | None = Field(description="What Ringback found itself.")
    findings: Prose | None
    changes: Standing = Field(description="Those that wait are in its copy, and not your folder.")
    agent: str
    machine: str | None
    cost_usd: float
    created_at: Time

    @classmethod
    def of(cls, task: Task, **more: object) -> Self:
        same = ("id", "project", "description", "state", "check", "agent", "machine", "cost_usd")
        return cls(
            **{name: getattr(task, name) for name in same},
            summary=task.summary or None,
            findings=findings(task) or None,
            changes=task.standing,
            created_at=time_of(task.created_at),
            **more,
        )


class PastFollowup(Published):
    text: Prose
    at: Time


class TaskDetail(TaskSummary):
    followups: list[PastFollowup]
    report: Prose | None = Field(description="The agent's latest written report, in Markdown.")

    @classmethod
    def read(cls, tx: Transaction, task: Task) -> Self:
        report = tx.get(Report, task.key)
        followups = [PastFollowup(text=each.text, at=time_of(each.at)) for each in task.followups]
        return cls.of(task, followups=followups, report=report and report.text)


def numbers_before(tx: Transaction, before: int | None) -> range:
    """Newest first. No task is ever deleted, so their numbers have no gaps."""
    newest = next(tx.scan(Task, "all", descending=True), None)
    last = newest.id if newest else 0
    return range(min(last, before - 1) if before else last, 0, -1)


def time_of(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
