"""The `task` commands that review, keep and undo a task's changes, and link to its report.

All but `link` and `unlink` need the machine that ran the task. They work whether or not Ringback is
running there.
"""

import os
import re
import sys
from functools import partial

from invoke.context import Context

from ringback_local.commands.base.actions import task_number
from ringback_local.commands.base.decorator import command
from ringback_local.commands.tasks import ID_HELP, task_on_this_machine
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.commits import SWITCHES, Choices
from ringback_runtime.jobs.job import JobResult, Verb
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.report_links import LinkKey, link_to, revoke_links
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible

_WITHOUT_HOOKS = "Skip the repository's git hooks."


@command(id=ID_HELP)
def diff(_: Context, id: str) -> None:
    """Show what a task changed."""
    _review(id, Verb.DIFF)


@command(id=ID_HELP)
def check(_: Context, id: str) -> None:
    """Run the project's check on a task's files, in the sandbox."""
    found = _review(id, Verb.CHECK).check
    if found and found.result != "passed":
        raise RingbackError("the check did not pass")


@command(id=ID_HELP, without_hooks=_WITHOUT_HOOKS)
def keep(_: Context, id: str, without_hooks: bool = False) -> None:
    """Commit a task's changes, first applying any that wait."""
    _review(id, Verb.KEEP, Choices(without_hooks=without_hooks))


@command(id=ID_HELP)
def undo(_: Context, id: str) -> None:
    """Take a task's changes out of your folder, and leave your own."""
    _review(id, Verb.UNDO)


@command(id=ID_HELP)
def redo(_: Context, id: str) -> None:
    """Undo an undo."""
    _review(id, Verb.REDO)


@command(id=ID_HELP)
def ignored(_: Context, id: str) -> None:
    """Apply a task's changes to files that git ignores, which otherwise stay in its copy."""
    _review(id, Verb.IGNORED)


@command(
    id=ID_HELP,
    on="Stack it on this task's pull request.",
    with_mine="Let your own unpushed commits go with it.",
    anyway="Open it even if its check fails without your other work.",
    without_hooks=_WITHOUT_HOOKS,
)
def pr(
    _: Context,
    id: str,
    on: str = "",
    with_mine: bool = False,
    anyway: bool = False,
    without_hooks: bool = False,
) -> None:
    """Push a task's changes to a branch of their own, and open a pull request with gh."""
    beneath = task_number(on) if on else None
    choices = Choices(on=beneath, with_mine=with_mine, anyway=anyway, without_hooks=without_hooks)
    _review(id, Verb.PULL_REQUEST, choices)


@command(
    id=ID_HELP,
    subject="The commit's subject, which is also the pull request's title.",
    body="The commit's body.",
    description="The pull request's description.",
)
def message(
    _: Context,
    id: str,
    subject: str | None = None,
    body: str | None = None,
    description: str | None = None,
) -> None:
    """Show a task's commit message, or change it and its pull request."""
    from ringback_runtime.actions.changes import Rewording

    given = {"subject": subject, "body": body, "description": description}
    checked = Rewording.parse({"task_id": task_number(id), **given})
    parts = checked.model_dump(exclude={"task_id"}, exclude_none=True)
    _review(id, Verb.REWORD if parts else Verb.MESSAGE, Choices(parts=parts))


@command(id=ID_HELP)
def link(_: Context, id: str) -> None:
    """Print a link to a task's report page. Anyone who has it can read the page."""

    def make(tx: Transaction) -> str:
        require_open(tx)
        return link_to(tx, tx.require(Task, str(task_number(id))))

    print(Installation(os.environ).context().transact(make))


@command(id="The task's number, or all.")
def unlink(_: Context, id: str) -> None:
    """Revoke every link to a task's report page."""
    context = Installation(os.environ).context()
    if id.strip().lower() == "all":
        tasks = [each.key for each in context.read().scan(LinkKey, "all")]
    else:
        tasks = [context.read().require(Task, str(task_number(id))).key]
    for task in tasks:
        context.transact(partial(revoke_links, task=task))
    say("Those links no longer work.")


def _review(typed: str, verb: Verb, choices: Choices | None = None) -> JobResult:
    """Does `verb`, such as diff or undo, to the task with this number, and prints the result."""
    from ringback_local.worker.jobs.changes import failure_of, review

    installation, task = task_on_this_machine(typed)
    context = installation.context()
    try:
        result = review(installation, task, verb, choices)
    except RingbackError as error:
        failure = failure_of(error)
        if failure.detail:
            print(failure.detail, file=sys.stderr)
        for button in failure.buttons:
            print(f"{button.label}: {_at_the_terminal(button.says)}", file=sys.stderr)
        raise
    say(context.redact(result.words), "bold")
    if result.detail:
        print(visible(context.redact(result.detail)))
    return result


def _at_the_terminal(says: str) -> str:
    """Returns the command that does what a button's words do in a chat."""
    name, number, rest = [*says[1:].split(" ", 2), ""][:3]
    if name == "task":
        return f'ringback task.followup {number} "{rest}"'
    for switch in SWITCHES:
        rest = rest.replace(switch.replace("_", " "), f"--{switch.replace('_', '-')}")
    return f"ringback task.{name} {number} {re.sub('^on ', '--on ', rest)}".strip()
