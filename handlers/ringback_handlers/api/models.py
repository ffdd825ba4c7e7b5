"""Defines the API's requests and replies, from which its OpenAPI description is made."""

from http import HTTPStatus
from typing import Annotated, Literal, Self

from pydantic import Field

from ringback_runtime.actions.action import Arguments
from ringback_runtime.actions.tasks import Instruction
from ringback_runtime.settings.agents import PLAIN_NAME
from ringback_runtime.store.records import Prose
from ringback_runtime.tasks import timeline
from ringback_runtime.tasks.public_json import Published, TaskSummary, Time, time_of
from ringback_runtime.tasks.task import State

LONGEST_WAIT_SECONDS = 20

Name = Annotated[str, Field(min_length=1, max_length=200)]
Code = Literal[
    "bad_request",
    "unauthorized",
    "not_found",
    "method_not_allowed",
    "conflict",
    "now_private",
    "unsupported_media_type",
    "invalid",
    "unknown_project",
    "unknown_agent",
    "unsafe_prompt",
    "key_reused",
    "locked_down",
    "daily_cap",
]


# The body of a request to start a task.
class NewTask(Arguments):
    project: Name = Field(description="Its exact name. It is never guessed.")
    description: Instruction = Field(description="What to do.")
    agent: Name | None = Field(None, description="Default: the project's.")
    model: Annotated[str, Field(pattern=PLAIN_NAME)] | None = None


# The body of a request to follow a task up.
class NewFollowup(Arguments):
    message: Instruction = Field(description="What to tell the agent.")


# The query that selects one page of the list of tasks.
class Paging(Arguments):
    limit: int = Field(20, ge=1, le=100)
    before: int | None = Field(None, ge=1, description="The last page's `next_before`.")


# The query that says where to resume a task's events, and how long to wait for one.
class Resuming(Arguments):
    after: int = Field(0, ge=0, description="The last event read. `Last-Event-ID` overrides it.")
    wait: float = Field(
        LONGEST_WAIT_SECONDS,
        ge=0,
        le=LONGEST_WAIT_SECONDS,
        description="The most seconds to wait for an event, if there is none yet.",
    )


# One page of the list of tasks.
class TaskPage(Published):
    tasks: list[TaskSummary]
    next_before: int | None = Field(description="Null on the last page.")


# One event in a task's timeline.
class Event(Published):
    id: int
    at: Time
    kind: timeline.Kind
    state: State
    activity: Prose | None = Field(description="What the agent is doing, in an `activity` event.")

    @classmethod
    def of(cls, event: timeline.Event) -> Self:
        return cls(**dict(event) | {"at": time_of(event.at)})


# The body of every error reply.
class Problem(Published):
    error: Code
    message: Prose
    findings: list[str] = Field([], description="What an `unsafe_prompt` was found to hold.")


class Rejected(Exception):
    """Refuses an API request with a status and an error body. The request changed nothing."""

    def __init__(self, status: HTTPStatus, error: Code, message: str, *findings: str) -> None:
        super().__init__(message)
        self.status = status
        self.problem = Problem(error=error, message=message, findings=list(findings))
