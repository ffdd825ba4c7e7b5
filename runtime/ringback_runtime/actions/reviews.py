"""Declares the actions that get a second opinion on a task, and send its findings back.

A group or the API reaches both the review and the task only through `task_for` and `may_see`.
"""

from typing import Annotated

from pydantic import Field

from ringback_runtime.access.origin import Enclosure
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Result, action
from ringback_runtime.actions.scope import may_see, task_for
from ringback_runtime.actions.tasks import WhichTask, how_result_comes
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import queue
from ringback_runtime.tasks.fuzzy_names import match_agent
from ringback_runtime.tasks.machines import agent_names, wait_in_words
from ringback_runtime.tasks.review import listed
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import counted
from ringback_runtime.utterances import FORGOTTEN

_WEIGH_THESE = (
    "Another agent has reviewed your change, as task {}. Check each of its findings against the"
    " code. Fix those that are right, and say which you reject and why."
)


class NewReview(WhichTask):
    agent: Annotated[str, Field(max_length=200)] | None = Field(
        None, description="Only if the owner names the reviewer, such as Codex or Claude."
    )


@action(NewReview, scoped=True, needs_key=False)
def review_task(tx: Transaction, caller: Caller, arguments: NewReview) -> Result:
    """Gets a second opinion on what an ended task changed, from a fresh agent that can only read.
    To have any other code reviewed, use dispatch_task."""
    task = reviewed_task(tx, caller, arguments.task_id)
    if why := why_not_reviewable(task):
        raise RingbackError(why)
    if arguments.agent and caller.project:
        raise RingbackError("only a paired sender can choose the agent")
    agent = match_agent(arguments.agent, agent_names(tx, task.project)) if arguments.agent else None
    under_way = (each for each in reviews_of(tx, caller, task) if each.is_unfinished)
    if review := next((each for each in under_way if agent in (None, each.agent)), None):
        words = f"Task {review.id} is already reviewing task {task.id}."
    else:
        review = queue.start_review(tx, caller, task, agent)
        words = f"Task {review.id} will review task {task.id}, with {agent or 'a fresh agent'}."
        words += f" It can only read.{wait_in_words(tx, review)}"
        words += f" {how_result_comes(tx, review)}" if caller.call else ""
    data = {"task_id": review.id, "reviews": task.id, "state": review.state}
    return Result(data, words, always_said=True)


@action(WhichTask, scoped=True, needs_key=False)
def send_findings(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Sends a review's findings back to the task that it reviewed, for its agent to fix. Give the
    number of either task."""
    named = task_for(tx, caller, arguments.task_id)
    source = named if named.review else next(iter(reviews_of(tx, caller, named)), None)
    if source is None or (review := source.review) is None:
        raise RingbackError(f"task {named.id} has not been reviewed")
    if source.is_unfinished:
        raise RingbackError(f"task {source.id} has not finished its review")
    if not review.findings or source.description == FORGOTTEN:
        raise RingbackError(f"task {source.id} has no findings to send")
    if review.is_sent:
        raise RingbackError(f"task {review.of} has already been sent task {source.id}'s findings")
    task = task_for(tx, caller, review.of)
    if task.standing == "undone":
        raise RingbackError(f"task {task.id}'s changes are undone, so there is nothing to fix")
    findings = Enclosure(kind="review", text=listed(review.findings))
    queue.follow_up(tx, caller, task, _WEIGH_THESE.format(source.id), [findings])
    review.is_sent = True
    tx.put(source)
    count = counted(len(review.findings), "finding").lower()
    words = f"I've sent {count} to task {task.id}.{wait_in_words(tx, task)}"
    return Result({"task_id": task.id, "state": task.state}, words, always_said=True)


def reviewed_task(tx: Transaction, caller: Caller, task_id: int | None) -> Task:
    """Returns the task with this number or, if that is a review, the task that it reviewed."""
    task = task_for(tx, caller, task_id)
    return task_for(tx, caller, task.review.of) if task.review else task


def why_not_reviewable(task: Task) -> str | None:
    """Returns why a task has no finished change to review, or None if it has one."""
    if task.is_unfinished:
        return f"task {task.id} is still {task.state}; ask again once it has ended"
    if task.standing == "undone":
        return f"task {task.id}'s changes are undone, so there is nothing to review"
    return None if task.has_changes else f"task {task.id} has no changes to review"


def reviews_of(tx: Transaction, caller: Caller, task: Task) -> list[Task]:
    """Returns the reviews of a task that the caller may see, newest first."""
    reviews = (tx.require(Task, str(each)) for each in reversed(task.reviews))
    return [each for each in reviews if may_see(tx, caller, each)]
