"""The `task` commands for links to report pages."""

import os
from functools import partial

from invoke.context import Context

from ringback_local.commands.declaring import command
from ringback_local.commands.numbers import task_number
from ringback_local.commands.output import say
from ringback_local.commands.task import ID_HELP
from ringback_local.installation import Installation
from ringback_runtime.access.lockdown import require_open
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.report_links import LinkKey, link_to, revoke_links
from ringback_runtime.tasks.task import Task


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
