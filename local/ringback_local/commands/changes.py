"""The `task` commands that need the task's own machine. They work whether or not it is serving.

The `task` commands for links to report pages.
"""

import os
import re
import signal
import subprocess
from functools import partial
from pathlib import Path

from invoke.context import Context
from invoke.exceptions import Exit

from ringback_local.commands.base.actions import task_number
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.tasks import ID_HELP
from ringback_local.machine.cloud import joined_as
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_local.worker.journal import Journal
from ringback_runtime.access.lockdown import require_open
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult, Verb
from ringback_runtime.settings.private_files import create_file
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.report_links import LinkKey, link_to, revoke_links
from ringback_runtime.tasks.task import PLAIN_NAME, Task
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
def attach(_: Context, id: str) -> None:
    """Open a task's conversation in its agent's own terminal program, with your own settings."""
    from ringback_local.agents.table import agent_named
    from ringback_local.changes.account import project_named

    installation, task = _here(id)
    if task.is_unfinished:
        raise RingbackError(f"task {task.id} is {task.state}; wait for it, or stop it first")
    if task.shares_session or not re.fullmatch(PLAIN_NAME, task.session or ""):
        raise RingbackError(f"task {task.id} has no conversation to open")
    adapter, setup = agent_named(installation, task.agent)
    program = adapter.terminal_command(setup, str(task.session))
    folder = project_named(installation, task.project).path
    if task.standing == "waiting":
        say(f"Its changes are not in {folder} yet; task.keep brings them.", "yellow")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RINGBACK_")}
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the agent's program.
    raise Exit(code=subprocess.run(program, cwd=folder, env=environment).returncode)


@command(id=ID_HELP, out="A new file to write. Default: standard output.", json=JSON_HELP)
def export(_: Context, id: str, out: str = "", json: bool = False) -> None:
    """Write out a task's conversation, as Markdown or JSON."""
    installation, task = _here(id)
    journal = Journal(installation, task)
    text = journal.as_json() if json else journal.as_markdown()
    if not out:
        print(text)
    elif not create_file(Path(os.path.expanduser(out)), f"{text}\n"):  # noqa: PTH111 - never raises
        raise RingbackError(f"{out} already exists; name a new file")


def _review(typed: str, verb: Verb) -> JobResult:
    from ringback_local.worker.jobs.changes import review

    installation, task = _here(typed)
    context, finding = installation.context(), review(installation, task, verb)
    say(context.redact(finding.words), "bold")
    if finding.detail:
        print(visible(context.redact(finding.detail)))
    return finding


def _here(typed: str) -> tuple[Installation, Task]:
    installation = Installation(os.environ)
    context = installation.context()
    task = context.read().require(Task, str(task_number(typed)))
    if (here := joined_as(context.settings)) and task.machine not in (None, here):
        raise RingbackError(f"task {task.id} ran on {task.machine}, so run this there")
    return installation, task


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
