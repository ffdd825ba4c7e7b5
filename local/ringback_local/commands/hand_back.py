"""Hands a task back to the desk for `task.attach`: first its changes, then its conversation."""

import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from rich.prompt import Confirm, Prompt

from ringback_local.agents.instructions import text_of
from ringback_local.agents.policy import rating_of
from ringback_local.agents.table import agent_named
from ringback_local.changes.apply import Conflict, apply_waiting, unapproved
from ringback_local.changes.diff import some_of
from ringback_local.changes.records import short
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.commands.base.actions import perform_here
from ringback_local.copies.lifecycle import recover
from ringback_local.desk.resumption import desk_options
from ringback_local.machine.console import say
from ringback_local.machine.installation import Installation
from ringback_local.worker.results import left_behind, publish_changes
from ringback_runtime import audit
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Level, Request
from ringback_runtime.settings.agents import PLAIN_NAME
from ringback_runtime.store.records import Topic
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import make_private
from ringback_runtime.tasks.handovers import note_attached
from ringback_runtime.tasks.task import Task
from ringback_runtime.tasks.untrusted_text import untrusted
from ringback_runtime.tasks.wording import headline
from ringback_runtime.text.literal import encodable

_LOOK_SECONDS = 10


def hand_back(installation: Installation, task: Task) -> int:
    """Opens a task in its agent's own program, with its changes in place. Returns the exit code."""
    context, (adapter, setup) = installation.context(), agent_named(installation, task.agent)
    adapter.terminal_command(setup, "")  # An agent that has none refuses before anything is done.
    if task.is_unfinished:
        task = _once_ended(installation, task)
    session = task.session or ""
    if task.shares_session or not re.fullmatch(PLAIN_NAME, session):
        raise RingbackError(f"task {task.id} has no conversation to open")
    changes = TaskChanges(installation, task)
    recover(changes)
    news = context.redact(" ".join(_bring_changes(changes)))
    say(news)
    is_missing = bool(changes.ledger().waiting)
    if is_missing and _can_ask() and not Confirm.ask("Open it without them?", default=False):
        return 1
    context.transact(lambda tx: _note_opening(tx, task))
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RINGBACK_")}
    note = f"{text_of('desk')}\nOf your work so far:\n{untrusted(news, kind='changes')}"
    command = adapter.terminal_command(setup, session)
    command += desk_options(task.agent, Path(command[0]), session, note, changes.path, environment)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the agent's program.
    return subprocess.run(command, cwd=changes.path, env=environment).returncode


def _can_ask() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _once_ended(installation: Installation, task: Task) -> Task:
    """Waits for an unfinished task or stops it, as the owner chooses, and returns it as ended."""
    if not _can_ask():
        raise RingbackError(
            f"task {task.id} is {task.state}; wait for it, or stop it first with:"
            f" ringback task.cancel {task.id}"
        )
    with closing(installation.wakeups.listen(Topic.WORKER)) as commits:
        say(shown := _state_of(task))
        question = "Wait for it to end, or stop it now and keep what it has done?"
        stops = Prompt.ask(question, choices=["wait", "stop"], default="wait") == "stop"
        while (task := installation.context().read().require(Task, task.key)).is_unfinished:
            if stops:
                perform_here("cancel_task", task_id=task.id)
            elif shown != _state_of(task):
                say(shown := _state_of(task))
            commits.wait(_LOOK_SECONDS)
    say(headline(task))
    return task


def _state_of(task: Task) -> str:
    """Says what an unfinished task is doing, and how to answer it if it is asking."""
    answer = f" Answer it with: ringback approvals.answer {task.approval}" if task.approval else ""
    return headline(task) + answer


def _bring_changes(changes: TaskChanges) -> list[str]:
    """Applies a task's waiting changes if it can, and returns sentences on where its work is."""
    number, notes = changes.task.id, []
    try:
        if changes.ledger().waiting:
            _ask_about_guarded_files(changes)
            with changes.opened() as ledger:
                notes = apply_waiting(changes, ledger)
    except RingbackError as error:
        notes = [f"I applied nothing, because {error}."]
        if isinstance(error, Conflict):
            notes.append(f"To have it settle that: ringback task.followup {number} 'catch up'.")
    finally:
        publish_changes(changes)
    ledger, history = changes.ledger(), changes.folder.history("")
    where = {
        "none": f"Task {number} has changed no files.",
        "waiting": f"Task {number}'s latest changes are safe in its copy, but not in your folder.",
        "applied": f"Task {number}'s changes are in your folder; task.undo takes them out.",
        "kept": f"Task {number}'s changes are in your folder, and kept.",
        "undone": f"Task {number}'s changes were undone; task.redo brings them back.",
    }[ledger.standing]
    if ledger.branch and history and history.branch() != ledger.branch and not ledger.waiting:
        where = f"Task {number} worked on {short(ledger.branch)}, which is not checked out."
    return [where, *notes, *left_behind(changes, ledger)]


def _ask_about_guarded_files(changes: TaskChanges) -> None:
    """Asks at the terminal about waiting files that could run as the owner. Raises unless allowed.

    The yes is for the content that was waiting when it was asked.
    """
    if not (guarded := unapproved(changes, changes.ledger())):
        return
    installation, task, names = changes.installation, changes.task, changes.named(list(guarded))
    request = Request(kind="apply", subject=encodable("\n".join(names)))
    places = installation.places(changes.path)
    rating = rating_of(installation, request, places, task.project, is_owners=False)
    if rating.level is Level.DENY:
        raise RingbackError(rating.reason)
    if not _can_ask():
        raise RingbackError(f"it changes {some_of(names)}, which needs your yes at a terminal")
    beside = "lie outside its group's project or " if changes.is_groups else ""
    say(f"Task {task.id} has changed files that {beside}can run as you:", "bold")
    say(f"{request.subject}\nTo read them first: ringback task.diff {task.id}")
    if not Confirm.ask("Put them in your folder?", default=False):
        raise RingbackError(f"it changes {some_of(names)}, which you have not allowed")
    allowed = f"Allowed into the folder:\n{request.subject}"
    installation.context().transact(
        lambda tx: audit.record(tx, "allowed", AT_THE_TERMINAL.name, allowed, task=task.id)
    )
    with changes.opened() as ledger:
        ledger.approved += guarded.values()


def _note_opening(tx: Transaction, as_seen: Task) -> None:
    """Makes a task private and notes that it is at the desk. Raises if it has started again."""
    task = tx.require(Task, as_seen.key)
    if task.is_unfinished or task.session != as_seen.session:
        raise RingbackError(f"task {task.id} has just been given more to do; try again")
    make_private(tx, task)
    note_attached(tx, task)
