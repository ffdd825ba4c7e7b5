"""Does to a task's changes what the owner asked, whether from a job or at the terminal."""

from collections.abc import Callable
from dataclasses import replace

from ringback_local.changes import pull_requests
from ringback_local.changes.apply import Conflict
from ringback_local.changes.diff import diff
from ringback_local.changes.keep import keep
from ringback_local.changes.records import Delta, Differences
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.changes.undo import redo, require_changes, undo
from ringback_local.checks.failures import explained
from ringback_local.checks.launch import NO_CHECK, check_of
from ringback_local.copies.copy import copy_in_use, recover
from ringback_local.copies.ignored import bring_ignored
from ringback_local.machine.installation import Installation
from ringback_local.worker.results import left_behind, note_if_moved_on, publish_changes
from ringback_local.worker.sandboxed_command import trial_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import JobResult, Verb, require_ready
from ringback_runtime.tasks.evidence import check_in_words
from ringback_runtime.tasks.task import Task

_OUTPUT_SHOWN = 1500


def review(installation: Installation, task: Task, verb: Verb) -> JobResult:
    act, failure = _ACTS[verb]
    require_ready(task, verb)
    try:
        account = TaskChanges(installation, task)
        if task.is_unfinished:
            return act(account)
        recover(account)
        try:
            return act(account)
        finally:
            publish_changes(account)
    except RingbackError as error:
        raise RingbackError(f"I could not {failure} task {task.id}, because {error}") from error


def is_conflict(error: RingbackError) -> bool:
    return isinstance(error.__cause__, Conflict)


def files_so_far(account: TaskChanges) -> Differences:
    """Those of a run that is going on, too."""
    copy = copy_in_use(account)
    return account.changed_files(account.ledger(), Delta(copy.changed_files()) if copy else None)


def _diff(account: TaskChanges) -> JobResult:
    if not (files := files_so_far(account)) and account.ledger().is_pruned:
        require_changes(account.ledger())
    found = diff(account.task.id, account.store, files, account.named(files))
    return replace(found, words=" ".join([found.words, *left_behind(account, account.ledger())]))


def _keep(account: TaskChanges) -> JobResult:
    was_checked = account.task.check and account.ledger().waiting
    moved_on = note_if_moved_on(account) if was_checked else []
    return replace(found := keep(account), words=" ".join([found.words, *moved_on]))


def _check(account: TaskChanges) -> JobResult:
    task, context = account.task, account.installation.context()
    if not (command := account.project.check):
        raise RingbackError(f"{NO_CHECK.remark}; set one with: ringback project.set")
    with trial_of(account) as trial:
        ended = trial.run(command)
    check = explained(check_of(ended), ended, None, trial.withheld)
    output = context.redact(ended.account)[-_OUTPUT_SHOWN:] if check.result == "failed" else ""
    without = ", without its undone changes" * (account.ledger().standing == "undone")
    words = f"Task {task.id} in {task.project}{without}. {context.redact(check_in_words(check))}"
    return JobResult(words, output, check=check)


_ACTS: dict[Verb, tuple[Callable[[TaskChanges], JobResult], str]] = {
    Verb.DIFF: (_diff, "show the changes of"),
    Verb.CHECK: (_check, "check"),
    Verb.KEEP: (_keep, "keep"),
    Verb.UNDO: (undo, "undo"),
    Verb.REDO: (redo, "bring back"),
    Verb.IGNORED: (bring_ignored, "bring the ignored files of"),
    Verb.PULL_REQUEST: (pull_requests.open_pull_request, "open a pull request for"),
}
