"""Shows, checks, keeps, undoes or publishes a task's changes, for a job or the terminal."""

from collections.abc import Callable
from dataclasses import replace

from ringback_local.changes.apply import Conflict
from ringback_local.changes.diff import diff
from ringback_local.changes.keep import keep
from ringback_local.changes.records import Delta, Differences
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.changes.undo import redo, require_changes, undo
from ringback_local.checks.failures import explained
from ringback_local.checks.launch import NO_CHECK, check_of
from ringback_local.copies.ignored import bring_ignored
from ringback_local.copies.lifecycle import copy_in_use, recover
from ringback_local.machine.installation import Installation
from ringback_local.worker.git_hooks import Hooks, Refusal
from ringback_local.worker.jobs.messages import alter_message, show_message
from ringback_local.worker.jobs.publication import Publication, how_to_settle
from ringback_local.worker.results import left_behind, note_if_folder_changed, publish_changes
from ringback_local.worker.sandboxed_command import trial_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.commits import Choices
from ringback_runtime.jobs.job import JobResult, Verb, require_ready
from ringback_runtime.tasks.evidence import check_in_words
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import sentence

_Act = Callable[[TaskChanges, Choices], JobResult]

_OUTPUT_SHOWN = 1500


def review(
    installation: Installation, task: Task, verb: Verb, choices: Choices | None = None
) -> JobResult:
    """Does what `verb` asks to a task's changes, such as diff, keep or undo.

    An error is raised again as a sentence: "I could not keep task 3, because ...".
    """
    act, failure = _ACTS[verb]
    require_ready(task, verb)
    choices = choices or Choices()
    try:
        changes = TaskChanges(installation, task)
        if task.is_unfinished:
            return act(changes, choices)
        recover(changes)
        try:
            return act(changes, choices)
        finally:
            publish_changes(changes)
    except RingbackError as error:
        raise RingbackError(f"I could not {failure} task {task.id}, because {error}") from error


def failure_of(error: RingbackError) -> JobResult:
    """Returns a job's error as its result, with whatever `review`'s cause has to show or offer."""
    cause = error.__cause__
    result = JobResult(
        sentence(str(error)), is_failure=True, has_conflict=isinstance(cause, Conflict)
    )
    if isinstance(cause, Refusal):
        return replace(result, detail=visible(cause.output), buttons=cause.buttons)
    return result


def update_pull_request(changes: TaskChanges, *, may_change_workflows: bool) -> bool:
    """Commits and pushes the work that a task's pull request lacks. Returns whether there was any.

    It never forces. It raises `BranchMoved` if someone else has pushed to the task's branch, and
    `WorkflowChanged` if the new commits change GitHub's workflows and that was not allowed.
    """
    recover(changes)
    try:
        with Publication(changes, Choices()) as publication:
            return publication.update(may_change_workflows=may_change_workflows)
    finally:
        publish_changes(changes)


def conflict_instructions(changes: TaskChanges) -> str:
    """Returns the words that tell a task's agent how to settle a conflict with its base."""
    assert changes.task.pull_request
    return how_to_settle(changes, changes.task.pull_request.base)


def files_so_far(changes: TaskChanges) -> Differences:
    """Returns the files that a task has changed, including those of a run still going on."""
    return _so_far(changes).files


def _so_far(changes: TaskChanges) -> Delta:
    """Returns all that a task has changed, including in a run that is still going on."""
    copy = copy_in_use(changes)
    return changes.whole(changes.ledger(), copy.changed() if copy else None)


def _diff(changes: TaskChanges) -> JobResult:
    """Returns a summary and patch of the task's changes, and says what stays in its copy."""
    if not (whole := _so_far(changes)) and changes.ledger().is_pruned:
        require_changes(changes.ledger())
    result = diff(changes.task.id, changes.store, whole, changes.named)
    return replace(result, words=" ".join([result.words, *left_behind(changes, changes.ledger())]))


def _keep(changes: TaskChanges, choices: Choices) -> JobResult:
    """Keeps the task's changes, and warns if the owner's folder has changed since the check."""
    was_checked = changes.task.check and changes.ledger().waiting
    folder_notes = note_if_folder_changed(changes) if was_checked else []
    with Hooks(changes, choices, "keep") as hooks:
        result = keep(changes, hooks)
    return replace(result, words=" ".join([result.words, *folder_notes]))


def _undo(changes: TaskChanges) -> JobResult:
    """Undoes the task's changes, and says if a pull request has them, since that stays as it is."""
    result, opened = undo(changes), changes.task.pull_request
    if opened is None or opened.state == "closed":
        return result
    if opened.state == "merged":
        note = f"Pull request {opened.number} stays merged into {opened.base}."
    else:
        note = f"Pull request {opened.number} stays as it is, and I am not following it."
    return replace(result, words=f"{result.words} {note}")


def _check(changes: TaskChanges) -> JobResult:
    """Runs the project's check in a throwaway copy with the task's changes, and reports on it."""
    task, context = changes.task, changes.installation.context()
    if not (command := changes.project.check):
        raise RingbackError(f"{NO_CHECK.remark}; set one with: ringback project.set")
    with trial_of(changes) as trial:
        ended = trial.run(command)
    check = explained(check_of(ended), ended, None, trial.withheld, is_limited=changes.is_limited)
    output = context.redact(ended.account)[-_OUTPUT_SHOWN:] if check.result == "failed" else ""
    without = ", without its undone changes" if changes.ledger().standing == "undone" else ""
    words = f"Task {task.id} in {task.project}{without}. {context.redact(check_in_words(check))}"
    return JobResult(words, output, check=check)


def _open_pull_request(changes: TaskChanges, choices: Choices) -> JobResult:
    with Publication(changes, choices) as publication:
        return publication.open()


def _without_choices(act: Callable[[TaskChanges], JobResult]) -> _Act:
    return lambda changes, _: act(changes)


_ACTS: dict[Verb, tuple[_Act, str]] = {
    Verb.DIFF: (_without_choices(_diff), "show the changes of"),
    Verb.CHECK: (_without_choices(_check), "check"),
    Verb.KEEP: (_keep, "keep"),
    Verb.UNDO: (_without_choices(_undo), "undo"),
    Verb.REDO: (_without_choices(redo), "bring back"),
    Verb.IGNORED: (_without_choices(bring_ignored), "bring the ignored files of"),
    Verb.PULL_REQUEST: (_open_pull_request, "open a pull request for"),
    Verb.MESSAGE: (_without_choices(show_message), "show the commit message of"),
    Verb.REWORD: (alter_message, "change the commit message of"),
}
