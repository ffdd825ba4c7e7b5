"""Asks the owner about merging a task's pull request, and merges it, for a job or the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ringback_local.machine.github_pulls import Refused, RemotePullRequest
from ringback_local.machine.installation import Installation
from ringback_local.worker.bases import sight_in_stack
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, JobResult
from ringback_runtime.pull_requests import merges
from ringback_runtime.tasks.followings import Following, Merge
from ringback_runtime.tasks.task import Task


def offer_merge(installation: Installation, job: Job) -> None:
    """Handles the job that puts a merge to the owner. The approval is its only answer."""
    ask_to_merge(installation, str(job.task), job)


def merge_allowed(installation: Installation, job: Job) -> JobResult:
    """Handles the job that an allowed merge starts."""
    key = str(job.task)
    with _explained(key):
        allowed = installation.context().transact(partial(merges.take_allowed, key=key))
    return JobResult(merge(installation, key, allowed))


def ask_to_merge(installation: Installation, key: str, job: Job | None = None) -> Approval | None:
    """Looks at a task's pull request as it is now, and opens the approval for merging that."""
    view = installation.context().read()
    opened = merges.pull_request_to_merge(view, view.require(Task, key))
    with _explained(key):
        remote = RemotePullRequest(installation, opened.url)
        sight = sight_in_stack(installation, key, remote)
        method = remote.merge_method(sight.base)
        ask = partial(merges.ask, key=key, sight=sight, method=method, job=job)
        return installation.context().transact(ask)


def merge(installation: Installation, key: str, allowed: Merge) -> str:
    """Makes a merge that the owner has allowed, and returns the words that say so."""
    context = installation.context()
    with _explained(key):
        remote = RemotePullRequest(installation, context.read().require(Following, key).url)
        merges.require_as_shown(remote.sight(), allowed)
    try:
        remote.merge(allowed.head, allowed.method)
    except Refused as refused:
        raise _not_merged(key, refused) from refused
    except RingbackError as error:
        words = f"I cannot tell whether task {key}'s pull request was merged, because {error}"
        raise RingbackError(words) from error
    return context.transact(partial(merges.note_merged, key=key))


@contextmanager
def _explained(key: str) -> Iterator[None]:
    """Raises an error from the block again, as the reason why nothing was merged."""
    try:
        yield
    except RingbackError as error:
        raise _not_merged(key, error) from error


def _not_merged(key: str, error: RingbackError) -> RingbackError:
    return RingbackError(f"I did not merge task {key}'s pull request, because {error}")
