"""Shows a task's commit message, and alters it in the store, its commit and its pull request."""

import re

from ringback_local.changes import pull_requests
from ringback_local.changes.history import History
from ringback_local.changes.keep import reword
from ringback_local.changes.messages import BREAK, Messages, agents_commits
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.changes.undo import require_changes
from ringback_local.worker.git_hooks import Hooks
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.commits import Choices
from ringback_runtime.jobs.job import JobResult
from ringback_runtime.tasks.commit_message import CommitMessage, altered, message_of, split


def show_message(changes: TaskChanges) -> JobResult:
    """Returns the subject of a task's commit, with its message and description as the detail.

    It leaves out the template's comments, as GitHub does.
    """
    message, description = _words(changes)
    number = changes.task.id
    words = (
        f'Task {number}\'s commit message is "{split(message)[0]}".'
        f' To change it, send "/message {number}" and your own.'
    )
    shown = re.sub(r"(?s)<!--.*?-->\s*", "", description.replace(BREAK, "")).strip()
    closing = f"\n\nCloses #{changes.task.issue}" if changes.task.issue else ""
    return JobResult(words, f"{message}\n\n[Pull request]\n{shown}{closing}")


def alter_message(changes: TaskChanges, choices: Choices) -> JobResult:
    """Stores the owner's words, and gives them to the task's kept commit and pull request.

    If a hook refuses the new message, nothing changes.
    """
    task, context, parts = changes.task, changes.installation.context(), choices.parts
    stored = altered(message_of(context.read(), task.key), task.run, parts)
    message, description = _words(changes, stored)
    said = [f'Task {task.id}\'s commit message is now "{split(message)[0]}".']
    if parts.keys() == {"description"}:
        said = [f"Task {task.id} has its new description."]
    else:
        with Hooks(changes, choices, None) as hooks:
            said.append(reword(changes, hooks, message))
    context.transact(lambda tx: tx.put(altered(message_of(tx, task.key), task.run, parts)))
    if (opened := task.pull_request) and opened.state == "open":
        try:
            pull_requests.edit(changes, opened.url, split(message)[0], description, None, parts)
            said.append(f"Pull request {opened.number} is up to date; its commits stay as pushed.")
        except RingbackError as error:
            said.append(f"I could not edit pull request {opened.number}, because {error}.")
    return JobResult(" ".join(filter(None, said)))


def _words(changes: TaskChanges, stored: CommitMessage | None = None) -> tuple[str, str]:
    """Returns the commit message for all of a task's change, and its pull request's description."""
    if (history := changes.folder.history("")) is None:
        raise RingbackError("its folder is not a git repository")
    require_changes(ledger := changes.ledger())
    messages = Messages(changes, history, stored)
    message = messages.first(changes.whole(ledger).files, agents_commits(changes, history, ledger))
    return message, messages.description(message, _template_commit(changes, history))


def _template_commit(changes: TaskChanges, history: History) -> str | None:
    """Returns the commit to take the template from, without asking the remote."""
    return next(iter(changes.ledger().pushed), history.refs().get("HEAD"))
