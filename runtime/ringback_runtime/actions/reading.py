"""Actions that tell the owner how things stand."""

from itertools import islice
from typing import Any

from pydantic import Field

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result
from ringback_runtime.actions.scope import projects_for, task_for, tasks_for
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import presence, presence_in_words
from ringback_runtime.tasks.task import Report, State, Task
from ringback_runtime.tasks.wording import findings, headline, result_in_words
from ringback_runtime.text.wording import shortened

_MOST_LISTED = 10
_FINISHED_LISTED = 3
_LONGEST_REPORT = 6000


class WhichTask(Arguments):
    task_id: int | None = Field(
        None, description="The task's number. Leave it out for the newest task."
    )


def list_tasks(tx: Transaction, caller: Caller, _arguments: Arguments) -> Result:
    """Lists the unfinished tasks and the latest finished ones, and which machines are online."""
    tasks = current_tasks(tx, caller)
    words = " ".join(map(headline, tasks)) or "There are no tasks yet."
    return _with_machines(tx, caller, {"tasks": [outline(task) for task in tasks]}, words)


def get_task_status(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Says what state one task is in."""
    task = task_for(tx, caller, arguments.task_id)
    minutes = round((tx.now - task.created_at) / 60)
    data = outline(task) | {"minutes_since_asked": minutes}
    return _with_machines(tx, caller, data, headline(task))


def get_task_result(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Gives a task's summary and the agent's written report. Ringback itself reads out a
    summary that has not been heard."""
    task = task_for(tx, caller, arguments.task_id)
    report = tx.get(Report, task.key) if task.state is State.DONE else None
    text = shortened(report.text, _LONGEST_REPORT) if report else None
    data = outline(task) | {"summary": task.summary, "report": text, "checked": findings(task)}
    notice = tx.get(Notice, task.result_notice)
    if notice and not notice.heard:
        return Result(data, notice.text, always_said=True, notices=(notice.key,))
    return Result(data, result_in_words(task))


def mark_reported(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Stops Ringback bringing up a result that the caller says they already know. Results that
    Ringback reads out need no marking."""
    task = task_for(tx, caller, arguments.task_id)
    if tx.get(Notice, key := task.result_notice) is None:
        return Result({"task_id": task.id, "marked": False, "why": "nothing is owed for it"})
    return Result({"task_id": task.id, "marked": True}, always_said=True, notices=(key,))


def list_projects(tx: Transaction, caller: Caller, _arguments: Arguments) -> Result:
    """Names the projects in which work may happen."""
    return Result({"projects": projects_for(tx, caller)})


def list_pending_approvals(tx: Transaction, _caller: Caller, _arguments: Arguments) -> Result:
    """Lists the requests that wait for the owner. Ringback then reads each out and takes a key."""
    pending = [
        {
            "task_id": each.task,
            "from": each.asker,
            "project": each.project,
            "kind": each.request.kind,
        }
        for each in islice(tx.scan(Approval, "pending"), _MOST_LISTED)
    ]
    words = "" if pending else "Nothing is waiting for you."
    return Result({"approvals": pending}, words, then="read_approvals")


def current_tasks(tx: Transaction, caller: Caller) -> list[Task]:
    states = (State.WAITING, State.RUNNING, State.QUEUED)
    unfinished = islice(
        (task for state in states for task in tasks_for(tx, caller, state)), _MOST_LISTED
    )
    newest = islice(tasks_for(tx, caller, "all", descending=True), _MOST_LISTED + _FINISHED_LISTED)
    finished = (task for task in newest if not task.is_unfinished)
    return [*unfinished, *islice(finished, _FINISHED_LISTED)]


def _with_machines(tx: Transaction, caller: Caller, data: dict[str, Any], words: str) -> Result:
    if caller.group or not (machines := presence(tx)):
        return Result(data, words)
    return Result(data | {"machines": machines}, f"{words} {presence_in_words(machines)}")


def outline(task: Task) -> dict[str, Any]:
    return {
        "task_id": task.id,
        "project": task.project,
        "state": task.state,
        "check": task.check,
        "description": shortened(task.description, 200),
    }
