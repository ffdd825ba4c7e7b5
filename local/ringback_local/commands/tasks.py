"""The `task` commands that start, follow, stop and export tasks."""

import os
import re
import sys
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from invoke.context import Context

from ringback_local.commands.base.actions import perform_here, task_number
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.base.projects import require_project
from ringback_local.machine.cloud import joined_as
from ringback_local.machine.console import print_json, print_table, say
from ringback_local.machine.installation import Installation
from ringback_local.worker.journal import Journal
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import create_file
from ringback_runtime.tasks.audience import CARRY_ON
from ringback_runtime.tasks.issue_requests import request_for
from ringback_runtime.tasks.machines import wait_in_words
from ringback_runtime.tasks.public_json import TaskDetail, TaskSummary
from ringback_runtime.tasks.spend import spent_since
from ringback_runtime.tasks.task import Report, Task
from ringback_runtime.tasks.wording import findings

ID_HELP = "The task's number."


@command("list", json=JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """List the tasks, oldest first."""
    tasks = Installation(os.environ).context().read().scan(Task, "all")
    if json:
        print_json([_public(task) for task in tasks])
        return
    rows = ((task.id, task.state, task.project, task.description[:80]) for task in tasks)
    print_table(("id", "state", "project", "description"), rows, empty="No tasks yet.")


@command(id=ID_HELP, json=JSON_HELP)
def show(_: Context, id: str, json: bool = False) -> None:
    """Show a task, with its follow-ups and the agent's report."""
    context = Installation(os.environ).context()
    view = context.read()
    task = view.require(Task, str(task_number(id)))
    report = view.get(Report, task.key)
    if json:
        print_json(TaskDetail.read(view, task).model_dump(mode="json"))
        return
    say(f"Task {task.id} in {task.project}: {task.state} (${task.cost_usd:.2f})", "bold")
    say(task.description)
    for followup in task.followups:
        say(f"Follow-up: {followup.text}")
    proof = "\n".join(task.proof.details)
    for text in filter(None, (findings(task), proof, task.summary, report and report.text)):
        say(f"\n{text}")
    if sys.stdout.isatty() and not task.is_unfinished:  # A person has now read the result.
        context.transact(lambda tx: tx.delete(Notice, task.result_notice))


@command(
    description="What to do.",
    project="Where. Not needed with only one project.",
    agent="The agent. Default: the project's, or the `agent` setting.",
    model="The agent's model.",
    issue="The number of a GitHub issue to resolve. The description can then be left out.",
    json=JSON_HELP,
)
def start(
    _: Context,
    description: str,
    project: str = "",
    model: str = "",
    json: bool = False,
    agent: str = "",
    issue: str = "",
) -> None:
    """Queue a task. It runs while serve, or a worker with its project, does."""
    if issue:
        if not (number := re.fullmatch(r"#?([1-9][0-9]{0,8})", issue.strip())):
            raise RingbackError("--issue needs an issue's number, such as 212")
        description = request_for(int(number[1]), description)
    if project:  # A typed name is not misheard, so it is not guessed at.
        require_project(Installation(os.environ).context().read(), project)
    arguments = {"description": description, "project": project or None, "model": model or None}
    _perform("dispatch_task", arguments | {"agent": agent or None}, "Queued", as_json=json)


@command(id=ID_HELP, message="What to tell the agent.", json=JSON_HELP)
def followup(_: Context, id: str, message: str, json: bool = False) -> None:
    """Tell a task's agent something more, resuming the task if it has ended."""
    arguments = {"task_id": task_number(id), "message": message}
    _perform("send_followup", arguments, "Sent that to", as_json=json)


@command(
    id=ID_HELP,
    json=JSON_HELP,
    at_reset="Do not try a model that is known to be at its usage limit until that resets.",
)
def resume(_: Context, id: str, json: bool = False, at_reset: bool = False) -> None:
    """Have an interrupted task carry on."""
    which = {"task_id": task_number(id)}
    if at_reset:
        _perform("resume_at_reset", which, "Once any usage limit allows, I'll resume", as_json=json)
    else:
        _perform("send_followup", which | {"message": CARRY_ON}, "Resumed", as_json=json)


@command(id=ID_HELP, message="What the new task is to do.", json=JSON_HELP)
def fork(_: Context, id: str, message: str, json: bool = False) -> None:
    """Start a new task from a copy of an ended task's conversation."""
    _perform("fork_task", {"task_id": task_number(id), "message": message}, "Queued", as_json=json)


@command(
    id=ID_HELP,
    agent="The reviewer. Default: another agent that is set up, or else the task's own.",
    send="Start no review, but send the findings of this one, or of its last, back to the task.",
    json=JSON_HELP,
)
def review(_: Context, id: str, agent: str = "", send: bool = False, json: bool = False) -> None:
    """Have a second agent, which can only read, review a task's change."""
    which = {"task_id": task_number(id)}
    if send and agent:
        raise RingbackError("--send starts no review, so it takes no --agent")
    if send:
        _perform("send_findings", which, "Sent the findings to", as_json=json)
    else:
        _perform("review_task", which | {"agent": agent or None}, "Its review is", as_json=json)


@command(days="How many days back to go.", json=JSON_HELP)
def usage(_: Context, days: str = "30", json: bool = False) -> None:
    """Show what agents have spent, by day, project and agent."""
    if not re.fullmatch(r"[1-9][0-9]{0,3}", days.strip()):
        raise RingbackError("--days needs a whole number from 1 to 9999")
    first = datetime.now().astimezone().date() - timedelta(days=int(days) - 1)
    rows = spent_since(Installation(os.environ).context().read(), first)[::-1]
    if json:
        print_json([each.model_dump(mode="json", exclude={"key"}) for each in rows])
        return
    table = [(e.day, e.project, e.agent, f"{e.tokens:,}", _dollars(e.usd)) for e in rows]
    print_table(("day", "project", "agent", "tokens", "cost"), table, empty="Nothing was spent.")
    if priced := [each.usd for each in rows if each.usd is not None]:
        say(f"In all: {_dollars(sum(priced))}, at list prices.")


@command(id=ID_HELP, json=JSON_HELP)
def cancel(_: Context, id: str, json: bool = False) -> None:
    """Stop a task. What this run has changed waits in its copy, to be kept or undone."""
    _perform("cancel_task", {"task_id": task_number(id)}, "Cancelled", as_json=json)


@command(id=ID_HELP)
def attach(_: Context, id: str) -> None:
    """Open a task in its agent's own terminal program, with its changes in your folder."""
    from ringback_local.commands.hand_back import hand_back

    sys.exit(hand_back(*task_on_this_machine(id)))


@command(id=ID_HELP, out="A new file to write. Default: standard output.", json=JSON_HELP)
def export(_: Context, id: str, out: str = "", json: bool = False) -> None:
    """Write out a task's conversation, as Markdown or JSON."""
    installation, task = task_on_this_machine(id)
    journal = Journal(installation, task)
    text = journal.as_json() if json else journal.as_markdown()
    if not out:
        print(text)
    elif not create_file(Path(os.path.expanduser(out)), f"{text}\n"):  # noqa: PTH111 - never raises
        raise RingbackError(f"{out} already exists; name a new file")


def task_on_this_machine(typed: str) -> tuple[Installation, Task]:
    """Returns the installation and the task with this number. Raises if it ran elsewhere."""
    installation = Installation(os.environ)
    context = installation.context()
    task = context.read().require(Task, str(task_number(typed)))
    if (here := joined_as(context.settings)) and task.machine not in (None, here):
        raise RingbackError(f"task {task.id} ran on {task.machine}, so run this there")
    return installation, task


def _perform(action: str, arguments: dict[str, Any], verb: str, *, as_json: bool) -> None:
    """Performs an action on a task, and prints the task as JSON or in a line after `verb`."""
    number = perform_here(action, **arguments).data["task_id"]
    view = Installation(os.environ).context().read()
    task = view.require(Task, str(number))
    if as_json:
        print_json(_public(task))
    else:
        say(f"{verb} task {task.id} in {task.project}.{wait_in_words(view, task)}")


def _public(task: Task) -> dict[str, Any]:
    """Returns a task's summary as `--json` prints it."""
    return TaskSummary.of(task).model_dump(mode="json")


def _dollars(usd: float | None) -> str:
    """Formats a cost as "$1.23", or as "not given" if it is unknown."""
    return "not given" if usd is None else f"${usd:.2f}"
