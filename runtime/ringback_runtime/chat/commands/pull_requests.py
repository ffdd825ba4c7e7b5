"""The chat command that merges a task's pull request."""

import re

from ringback_runtime.actions.scope import task_for, tasks_for
from ringback_runtime.chat.commands.command import A_NUMBER, Command, Use
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.task import Task

_OF_A_PULL_REQUEST = r"(?:pr|pull request)\s*#?(\d{1,9})\W?"


def _merge(use: Use) -> None:
    """Runs `merge`, whose only answer is the request to confirm."""
    use.dialogue.perform("merge_pull_request", task_id=_task_meant(use).id)
    use.dialogue.mention(None)


def _task_meant(use: Use) -> Task:
    """Returns the task to merge. A bare number is a task's, if that task has an open pull request.

    Otherwise it may be a pull request's, which is the number that the owner has just been told.
    """
    tx, caller, text = use.dialogue.tx, use.dialogue.caller, use.incoming.text
    if named := re.fullmatch(_OF_A_PULL_REQUEST, text, re.I):
        number = int(named[1])
    else:
        task = tx.get(Task, str(number := use.task_id or 0))
        is_open = task and _open_number(task)
        if is_open or use.incoming.is_tap or not text or "task" in text.casefold():
            return task_for(tx, caller, use.task_id)
    tasks = tasks_for(tx, caller, "all", descending=True)
    found = [each for each in tasks if _open_number(each) == number]
    if len(found) > 1:
        which = " and ".join(f"task {each.id} in {each.project}" for each in found)
        raise RingbackError(f'{which} each have a pull request {number}; send "merge task N"')
    if named and not found:
        raise RingbackError(f"none of my recent tasks has an open pull request {number}")
    return found[0] if found else task_for(tx, caller, number)


def _open_number(task: Task) -> int | None:
    opened = task.pull_request
    return opened.number if opened and opened.state == "open" else None


COMMANDS = {
    "merge": Command(
        _merge,
        "merge [N]",
        "merges a task's pull request, once you confirm",
        f"{A_NUMBER}|{_OF_A_PULL_REQUEST}",
        in_groups=False,
    ),
}
