"""Maps each kind of job to its handler, runs a job, and records its result."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ringback_local.machine.installation import Installation
from ringback_local.tools.launch import use_tool
from ringback_local.worker.jobs.issues import publish_issue
from ringback_local.worker.jobs.service import change_setting
from ringback_local.worker.jobs.sessions import search_sessions
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.commits import Choices
from ringback_runtime.jobs.job import Job, JobResult, Verb, finish_job, lapse_job
from ringback_runtime.store.files import file_key
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible

log = logging.getLogger(__name__)

_LONGEST_SHOWN = 3000
_LONGEST_SENT = 2_000_000


def carry_out(installation: Installation, job: Job) -> None:
    """Runs a claimed job and records its result. An unexpected error makes the job lapse."""
    try:
        result, file = _result_of(installation, job)
        if result:
            installation.context().transact(partial(finish_job, job=job, result=result, file=file))
    except Exception:
        log.exception("%s failed inside Ringback", job.doing)
        installation.context().transact(partial(lapse_job, key=job.key))


def _review(installation: Installation, job: Job) -> JobResult:
    """Handles a job about a task's changes, such as diff, keep or undo."""
    from ringback_local.worker.jobs.changes import review  # An idle server is smaller without it.

    task = installation.context().read().require(Task, job.key)
    return review(installation, task, job.verb, Choices.model_validate_json(job.arguments))


def _merge(installation: Installation, job: Job) -> JobResult | None:
    """Handles a job that offers or makes a pull request's merge, loading that code on demand."""
    from ringback_local.worker.jobs.pull_requests import merge_allowed, offer_merge

    return (merge_allowed if job.verb is Verb.MERGE else offer_merge)(installation, job)


def _add_project(installation: Installation, job: Job) -> JobResult:
    """Handles a job that adds, makes or clones a project, loading that code on demand."""
    from ringback_local.worker.jobs.projects import add_from_afar

    return add_from_afar(installation, job)


def _consult(installation: Installation, job: Job) -> JobResult:
    """Handles a job that asks a project's workspace a question, loading that code on demand."""
    from ringback_local.worker.jobs.workspace import consult  # Most servers never need it.

    return consult(installation, job)


def _not_for_a_worker(installation: Installation, job: Job) -> JobResult:
    """Refuses a restart or an upgrade, which only the supervisor can carry out."""
    raise RingbackError("only the running service can restart or upgrade itself")


HANDLERS: dict[Verb, Callable[[Installation, Job], JobResult | None]] = {
    Verb.DIFF: _review,
    Verb.CHECK: _review,
    Verb.KEEP: _review,
    Verb.UNDO: _review,
    Verb.REDO: _review,
    Verb.PULL_REQUEST: _review,
    Verb.IGNORED: _review,
    Verb.MESSAGE: _review,
    Verb.REWORD: _review,
    Verb.TOOL: use_tool,
    Verb.SET: change_setting,
    Verb.ISSUE: publish_issue,
    Verb.AFFECTS: _consult,
    Verb.HEALTH: _consult,
    Verb.REMEMBER: _consult,
    Verb.FLOWS: _consult,
    Verb.SESSIONS: search_sessions,
    Verb.ADD_PROJECT: _add_project,
    Verb.OFFER_MERGE: _merge,
    Verb.MERGE: _merge,
    # The supervisor takes these first, in `server/restart.py`.
    Verb.RESTART: _not_for_a_worker,
    Verb.UPGRADE: _not_for_a_worker,
}
"""Each kind's handler. One that returns None has ended its job itself."""


def _result_of(installation: Installation, job: Job) -> tuple[JobResult | None, str | None]:
    """Runs a job's handler. Returns its redacted result, and the key of a file for long detail.

    A `RingbackError` becomes a result that reports the failure.
    """
    context = installation.context()
    try:
        result = HANDLERS[job.verb](installation, job)
    except RingbackError as error:
        from ringback_local.worker.jobs.changes import failure_of

        return failure_of(error), None
    if result is None:
        return None, None
    if len(result.detail) > _LONGEST_SENT:
        advice = f"The diff is too large to send; see it with: ringback task.diff {job.key}"
        return JobResult(f"{result.words} {advice}"), None
    detail = visible(context.redact(result.detail))
    ending = "txt" if job.verb is Verb.MESSAGE else "diff"
    file = file_key(f"task-{job.key}.{ending}") if len(detail) > _LONGEST_SHOWN else None
    if file:
        context.files.put(file, detail.encode())
    return replace(result, detail=detail), file
