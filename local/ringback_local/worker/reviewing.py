"""Does to a task's changes what the owner asked, whether from a job or at the terminal."""

from collections.abc import Callable

from ringback_local.agents.site import in_place, site_in
from ringback_local.changes import describing, keeping, pull_requests, undoing
from ringback_local.changes.checkout import Checkout
from ringback_local.checks.running import NO_CHECK, check_of
from ringback_local.installation import Installation
from ringback_local.worker.unattended import run_unattended
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.evidence import check_in_words
from ringback_runtime.tasks.jobs import Finding, Verb, require_ready
from ringback_runtime.tasks.task import Task

_OUTPUT_SHOWN = 1500


def review(installation: Installation, task: Task, verb: Verb) -> Finding:
    act, failure = _ACTS[verb]
    require_ready(task, verb)
    try:
        checkout = Checkout(installation, task)
        if verb is Verb.DIFF:
            return act(checkout)
        with checkout.require_turn():
            return act(checkout)
    except RingbackError as error:
        raise RingbackError(f"I could not {failure} task {task.id}, because {error}") from None
    finally:
        installation.wakeups.wake(Topic.WORKER)  # A task may be waiting for its turn.


def _check(checkout: Checkout) -> Finding:
    installation, task = checkout.installation, checkout.task
    if not (command := checkout.project.check):
        raise RingbackError(f"{NO_CHECK.remark}; set one with: ringback project.set")
    context = installation.context()
    with site_in(
        installation, in_place(installation, checkout.places.project), checkout.project
    ) as site:
        if site.sandbox is None:
            raise RingbackError(
                "its machine has no sandbox; a follow-up will ask to run it without"
            )
        ended = run_unattended(
            installation, site, command, task.project, is_owners=not task.involves_others
        )
    check = check_of(ended)
    output = context.redact(ended.account)[-_OUTPUT_SHOWN:] if check.result == "failed" else ""
    return Finding(
        f"Task {task.id} in {task.project}. {check_in_words(check)}", output, check=check
    )


_ACTS: dict[Verb, tuple[Callable[[Checkout], Finding], str]] = {
    Verb.DIFF: (describing.diff, "show the changes of"),
    Verb.CHECK: (_check, "check"),
    Verb.KEEP: (keeping.keep, "keep"),
    Verb.UNDO: (undoing.undo, "undo"),
    Verb.REDO: (undoing.redo, "bring back"),
    Verb.PULL_REQUEST: (pull_requests.open_pull_request, "open a pull request for"),
}
