"""The `workspace` commands for flows, which hold work to acceptance criteria fixed at its start.

An agent may list the flows, and nothing more.
"""

import os
import sys
from pathlib import Path

from invoke.context import Context

from ringback_local.commands.base.actions import whole_number
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.workspace.base import here, show
from ringback_local.machine.console import print_json, say
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.text_files import text_in

_NAME = "The flow's name."


@command(name="Only this one.", json=JSON_HELP)
def flows(_: Context, name: str = "", json: bool = False) -> None:
    """Show the flows: criteria, tasks, findings and gates."""
    from ringback_local.workspace import knowledge_answers

    show(knowledge_answers.flows(here(), name), json)


@command(
    name=_NAME, file="Its criteria, one on each line, as TEXT or TEXT => `COMMAND`. Or - for input."
)
def flow_start(_: Context, name: str, file: str) -> None:
    """Start a flow, and freeze its acceptance criteria."""
    from ringback_local.workspace.flows.flow import start_flow

    content = sys.stdin.buffer.read() if file == "-" else Path(file).expanduser().read_bytes()
    flow = start_flow(here(), name, text_in(content, "that" if file == "-" else file))
    say(f"Started {flow.name}, with these criteria frozen:\n{flow.listed_criteria}")


@command(name=_NAME, description="What the task is to do. It is told the criteria too.")
def flow_task(_: Context, name: str, description: str) -> None:
    """Start a task for a flow."""
    from ringback_local.commands.base.actions import perform_here
    from ringback_local.machine.installation import Installation
    from ringback_local.workspace.flows.flow import FlowTask, changing
    from ringback_runtime.tasks.task import Task

    workspace, context = here(), Installation(os.environ).context()
    projects = context.settings.projects.items()
    project = next((name for name, each in projects if each.path.resolve() == workspace.root), None)
    if project is None:
        raise RingbackError("tasks cannot work here yet; run: ringback project.add .")
    with changing(workspace, name) as flow:
        criteria = (
            f"It is part of {flow.name}, whose acceptance criteria are:\n{flow.listed_criteria}"
        )
        work = f"{description.strip()}\n\n{criteria}" if description.strip() else ""
        number = perform_here("dispatch_task", project=project, description=work).data["task_id"]
        task = context.read().require(Task, str(number))
        flow.tasks.append(FlowTask(id=task.id, created_at=task.created_at))
    say(f"Task {number} is queued for {flow.name}.")


@command(name=_NAME, number="The criterion's number.")
def flow_confirm(_: Context, name: str, number: str) -> None:
    """Confirm a criterion that has no command, for the files as they are now."""
    from ringback_local.workspace.flows.flow import confirm

    confirm(here(), name, _whole(number))
    say("Confirmed.")


@command(name=_NAME)
def flow_review(_: Context, name: str) -> None:
    """Have a second agent, which can only read, review a flow's change."""
    from ringback_local.machine.installation import Installation
    from ringback_local.workspace import knowledge_answers
    from ringback_local.workspace.flows.review import review_flow
    from ringback_runtime.access.lockdown_state import require_open

    installation, workspace = Installation(os.environ), here()
    require_open(installation.context().read())
    say("The diff, and what the reviewer reads, go to Anthropic.")
    say(f"Reviewed, for ${review_flow(installation, workspace, name):.2f}.")
    show(knowledge_answers.flows(here(), name), json=False)


@command(name=_NAME, number="The finding's number.", reason="Why it need not be fixed.")
def flow_dismiss(_: Context, name: str, number: str, reason: str) -> None:
    """Dismiss one of a review's findings."""
    from ringback_local.workspace.flows.flow import dismiss

    dismiss(here(), name, _whole(number), reason)
    say("Dismissed.")


@command(name=_NAME, json=JSON_HELP)
def flow_complete(_: Context, name: str, json: bool = False) -> None:
    """Complete a flow, if its criteria, tests, health, review and secret scan all pass."""
    from ringback_local.machine.installation import Installation
    from ringback_local.workspace.flows.flow import FlowTask
    from ringback_local.workspace.flows.gates import complete
    from ringback_local.workspace.shell import own_shell
    from ringback_runtime.tasks.task import Task

    def is_unfinished(listed: FlowTask) -> bool:
        task = Installation(os.environ).context().read().get(Task, str(listed.id))
        return bool(task and task.created_at == listed.created_at and task.is_unfinished)

    with own_shell(workspace := here()) as shell:
        flow = complete(workspace, name, shell, is_unfinished)
    if json:
        print_json(flow.model_dump())
    else:
        for gate in flow.gates:
            say(f"{'pass' if gate.passed else 'fail':6}{gate.name:10}{gate.words}".rstrip())
        say(f"{flow.name} is {'complete' if flow.state == 'complete' else 'still open'}.")
    sys.exit(0 if flow.state == "complete" else 1)


def _whole(typed: str) -> int:
    """Parses the number of a criterion or of a review's finding, typed as `2`, `#2` or `2.`."""
    return whole_number(typed.strip(" #."), "give its number; see: ringback workspace.flows")
