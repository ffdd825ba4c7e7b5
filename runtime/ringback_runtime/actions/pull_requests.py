"""Declares the action that merges a task's pull request."""

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Result, action
from ringback_runtime.actions.scope import task_for
from ringback_runtime.actions.tasks import ThisTask, on_task
from ringback_runtime.pull_requests import merges
from ringback_runtime.store.transaction import Transaction


@action(ThisTask, in_words=on_task("see about merging the pull request of {}"))
def merge_pull_request(tx: Transaction, caller: Caller, arguments: ThisTask) -> Result:
    """Has Ringback ask the owner to confirm merging a task's pull request. It takes the task's
    number, not the pull request's. Use it only when the caller has just asked for that."""
    task = task_for(tx, caller, arguments.task_id)
    return Result.under_way(merges.submit(tx, caller, task).doing, task_id=task.id)
