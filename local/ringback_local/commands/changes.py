"""The `task` commands that review, keep and undo a task's changes, and link to its report.

All but `link` and `unlink` need the machine that ran the task. They work whether or not Ringback is
running there.
"""

import os
from functools import partial

from invoke.context import Context

from ringback_local.commands.base.actions import task_number
from ringback_local.commands.base.decorator import command
from ringback_local.commands.tasks import ID_HELP, task_on_this_machine
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult, Verb
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.report_links import LinkKey, link_to, revoke_links
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible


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


@command(id=ID_HELP)
def keep(_: Context, id: str) -> None:
    """Commit a task's changes, first applying any that wait."""
    _review(id, Verb.KEEP)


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


@command(id=ID_HELP)
def pr(_: Context, id: str) -> None:
    """Push a task's changes to a branch of their own, and open a pull request with gh."""
    _review(id, Verb.PULL_REQUEST)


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


def _review(typed: str, verb: Verb) -> JobResult:
    """Does `verb`, such as diff or undo, to the task with this number, and prints the result."""
    from ringback_local.worker.jobs.changes import review

    installation, task = task_on_this_machine(typed)
    context, result = installation.context(), review(installation, task, verb)
    say(context.redact(result.words), "bold")
    if result.detail:
        print(visible(context.redact(result.detail)))
    return result
