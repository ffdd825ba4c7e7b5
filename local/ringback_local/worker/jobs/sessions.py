"""Carries out this machine's part in a search for desk sessions, and the last one's answer."""

from functools import partial

from ringback_local.machine.installation import Installation
from ringback_local.worker import desk_sessions
from ringback_runtime.access.senders import caller_for
from ringback_runtime.actions.tasks import how_result_comes
from ringback_runtime.chat.batches.collect import turn_to_takeover
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.jobs.job import Job, JobResult, discard_job, finish_job
from ringback_runtime.jobs.sessions import (
    MOST_SHOWN,
    Search,
    matching,
    named,
    pass_on,
    show,
)
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import queue
from ringback_runtime.tasks.desk_sessions import DeskSession, start_now
from ringback_runtime.tasks.machines import wait_in_words


def search_sessions(installation: Installation, job: Job) -> None:
    """Adds this machine's sessions to a search, and ends the job in the commit that acts on it."""
    search = Search.model_validate_json(job.arguments)
    here = desk_sessions.recent(installation, job.machine, search.wanted)
    best = matching(here, search.wanted)[:MOST_SHOWN] or here[:MOST_SHOWN]
    search.found = sorted([*search.found, *best], key=lambda each: -each.updated_at)
    search.asked.append(job.machine or "")
    installation.context().transact(partial(_conclude, job=job, search=search))


def _conclude(tx: Transaction, job: Job, search: Search) -> None:
    """Passes a search to the next machine, or else answers it, unless its asker is now shut out."""
    origin = search.caller.origin or search.caller.browser
    is_shut_out = origin and caller_for(tx, origin) is None
    if job.is_awaited:
        finish_job(tx, job, JobResult(search.model_dump_json(context=tx.redact)))
    elif tx.get(Job, job.key) != job or is_shut_out or pass_on(tx, search):
        discard_job(tx, job.key)
    else:
        finish_job(tx, *_answer(tx, job, search))


def _answer(tx: Transaction, job: Job, search: Search) -> tuple[Job, JobResult]:
    """Takes over the one session that was meant, or else lists those to choose from."""
    fitting = matching(search.found, search.wanted)
    if len(fitting) == 1:
        return _take(tx, job, search, fitting[0])
    if fitting:
        opening = "Several sessions fit that, so I have taken none over. Which do you mean?"
    elif not search.found:
        opening = "I found no Claude Code or Codex session of yours in any project."
    elif search.wanted:
        opening = "I found no such session. These are the latest:"
    else:
        opening = "Your latest sessions at the desk:"
    return job, show(tx, search.caller, opening, fitting or search.found)


def _take(tx: Transaction, job: Job, search: Search, session: DeskSession) -> tuple[Job, JobResult]:
    """Starts a task from a session, and turns the asker's chat to it."""
    caller = search.caller
    task, is_new = queue.take_over(tx, caller, session, search.message)
    if caller.origin:
        dialogue = Dialogue(tx, caller, caller.origin)
        turn_to_takeover(dialogue, task)
    words = f"Task {task.id} {'takes' if is_new else 'has already taken'} over "
    words += f"{named(session, caller)}."
    if search.message and not is_new:
        words += " I've passed that to it."
    elif not search.message and is_new:
        words += " It will only finish what was under way."
    words += wait_in_words(tx, task)
    if caller.call and task.waits_for_desk:
        words += ' To go ahead sooner, tell the task "start now".'
    if caller.call:
        words += f" {how_result_comes(tx, task)}"
    result = JobResult(words, buttons=start_now(task))
    job = job.model_copy(update={"task": task.id if job.chat else None})
    tx.put(job)  # Only the job as it is stored can be ended.
    return job, result
