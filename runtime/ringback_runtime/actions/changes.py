"""Declares the actions on a task's changes, such as diff, keep and undo.

Most of them start a job, and Ringback reports the job's result when it ends.
"""

from typing import Annotated

from pydantic import Field

from ringback_runtime.access.senders import alerting_chats, direct_chats, text_message_place
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Result, action
from ringback_runtime.actions.scope import task_for
from ringback_runtime.actions.tasks import ThisTask, WhichTask, on_task
from ringback_runtime.delivery.posts import post
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.commits import Choices
from ringback_runtime.jobs.job import Verb, submit_job
from ringback_runtime.settings.bots import SMS
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.commit_message import LONGEST_SUBJECT, LONGEST_TEXT
from ringback_runtime.tasks.report_links import link_to
from ringback_runtime.text.spoken import speakable_in_full

_Subject = Annotated[str, Field(min_length=1, max_length=LONGEST_SUBJECT, pattern=r"^[^\n]*$")]
_Text = Annotated[str, Field(max_length=LONGEST_TEXT)]


class Keeping(ThisTask):
    without_hooks: bool = Field(
        False, description="True only if the owner asks to skip the repository's git hooks."
    )


class Publishing(Keeping):
    on: int | None = Field(
        None, description="Only if the owner asks to stack it: the number of the task beneath."
    )
    with_mine: bool = Field(
        False, description="True only if the owner asks to include their own unpushed commits."
    )
    anyway: bool = Field(
        False, description="True only if the owner wants it although its check fails on its own."
    )


class Rewording(ThisTask):
    subject: _Subject | None = Field(
        None, description="The commit's subject, which is also the pull request's title."
    )
    body: _Text | None = Field(None, description="The commit's body.")
    description: _Text | None = Field(None, description="The pull request's description.")


def _keeping(tx: Transaction, caller: Caller, arguments: Keeping) -> str:
    skipping = ", without git's hooks" if arguments.without_hooks else ""
    return f"{on_task('keep and commit the changes of {}')(tx, caller, arguments)}{skipping}"


def _publishing(tx: Transaction, caller: Caller, arguments: Publishing) -> str:
    said = (
        on_task("push {}, and open a pull request")(tx, caller, arguments),
        f"stacked on task {arguments.on}" if arguments.on else "",
        "with your own unpushed commits" if arguments.with_mine else "",
        "even if its check fails" if arguments.anyway else "",
        "without git's hooks" if arguments.without_hooks else "",
    )
    return ", ".join(filter(None, said))


def _rewording(tx: Transaction, caller: Caller, arguments: Rewording) -> str:
    parts = arguments.model_dump(exclude={"task_id"}, exclude_none=True)
    said = (
        f", with the {part}: {speakable_in_full(text, language=tx.settings.call_language)}"
        for part, text in parts.items()
    )
    return f"{on_task('change the commit message of {}')(tx, caller, arguments)}{''.join(said)}"


@action(WhichTask, needs_key=False)
def show_diff(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Says which files a task changed, and sends the diff to the owner's chat."""
    return _start(tx, caller, arguments.task_id, Verb.DIFF)


@action(WhichTask, needs_key=False)
def run_check(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Runs the project's tests again, on the files of a task that has ended."""
    return _start(tx, caller, arguments.task_id, Verb.CHECK)


@action(WhichTask, needs_key=False)
def get_task_proof(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Says, test by test, how a task's new tests go without its change, and what it did to the
    earlier ones."""
    task = task_for(tx, caller, arguments.task_id)
    summary = task.proof.summary or "I have no proof, because no code of its last run was checked."
    words = "\n".join([f"Task {task.id} in {task.project}. {summary}", *task.proof.details])
    return Result({"task_id": task.id, "proof": summary, "details": task.proof.details}, words)


@action(Keeping, in_words=_keeping)
def keep_changes(tx: Transaction, caller: Caller, arguments: Keeping) -> Result:
    """Commits what a task changed, first applying any changes that wait. It pushes nothing."""
    return _start(tx, caller, arguments.task_id, Verb.KEEP, Choices(**arguments.model_dump()))


@action(ThisTask, in_words=on_task("undo {}"))
def undo_task(tx: Transaction, caller: Caller, arguments: ThisTask) -> Result:
    """Puts back the files that a task changed."""
    return _start(tx, caller, arguments.task_id, Verb.UNDO)


@action(ThisTask, in_words=on_task("redo {}"))
def redo_task(tx: Transaction, caller: Caller, arguments: ThisTask) -> Result:
    """Undoes an undo, bringing a task's changes back."""
    return _start(tx, caller, arguments.task_id, Verb.REDO)


@action(ThisTask, in_words=on_task("apply what {} did to files that git ignores"))
def bring_ignored_files(tx: Transaction, caller: Caller, arguments: ThisTask) -> Result:
    """Applies a task's changes to files that git ignores, which otherwise stay in its copy."""
    return _start(tx, caller, arguments.task_id, Verb.IGNORED)


@action(Publishing, in_words=_publishing)
def open_pull_request(tx: Transaction, caller: Caller, arguments: Publishing) -> Result:
    """Pushes a task's changes to a branch of their own and opens a pull request. Use it only when
    the caller has just asked for that."""
    choices = Choices(**arguments.model_dump())
    return _start(tx, caller, arguments.task_id, Verb.PULL_REQUEST, choices)


@action(WhichTask, needs_key=False)
def show_commit_message(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Says the subject of a task's commit and pull request, and sends the rest to the chat."""
    return _start(tx, caller, arguments.task_id, Verb.MESSAGE)


@action(Rewording, in_words=_rewording)
def set_commit_message(tx: Transaction, caller: Caller, arguments: Rewording) -> Result:
    """Changes a task's commit message, and its pull request if it has one. Give only the parts
    that the owner wants changed, in their own words."""
    if not (parts := arguments.model_dump(exclude={"task_id"}, exclude_none=True)):
        raise RingbackError("give a subject, a body or a description")
    return _start(tx, caller, arguments.task_id, Verb.REWORD, Choices(parts=parts))


@action(WhichTask, in_words=on_task("send you a link to the report of {}"))
def send_report(tx: Transaction, caller: Caller, arguments: WhichTask) -> Result:
    """Sends the owner a link to a page with a task's report, evidence, diff and cost."""
    task = task_for(tx, caller, arguments.task_id)
    link = link_to(tx, task)
    places = (caller.place, *alerting_chats(tx), text_message_place(tx), *direct_chats(tx))
    if (place := next(filter(None, places), None)) is None:
        raise RingbackError("there is nowhere to send it; pair a chat, or set sms_enabled")
    post(tx, place, f"Task {task.id}'s report: {link}", task=task.id, must_arrive=True)
    words = f"I'm sending task {task.id}'s report by {'text' if place.bot == SMS else place.bot}."
    return Result({"task_id": task.id}, words, always_said=True)


def _start(
    tx: Transaction, caller: Caller, task_id: int | None, verb: Verb, choices: Choices | None = None
) -> Result:
    """Submits a job on one of the caller's tasks, and returns a result saying that it has begun."""
    task = task_for(tx, caller, task_id)
    job = submit_job(tx, caller, task, verb, choices.model_dump_json() if choices else "{}")
    return Result.under_way(job.doing, task_id=task.id)
