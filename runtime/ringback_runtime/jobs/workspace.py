"""Sends a question about a project's workspace, as a job, to a machine that has the project."""

import secrets

from pydantic import BaseModel

from ringback_runtime.access.trust import Caller
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job, Verb, start_job
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import fleet_of, online

KINDS = ("decision", "constraint", "lesson", "mistake")
LONGEST_ENTRY = 2000

_LOOKING_SECONDS = 120
_SLOW_TOOLS = 3


class Question(BaseModel):
    """The arguments of a job on a project's workspace."""

    project: str = ""
    """The project's name, which is left out if the job names a task."""
    text: str = ""
    """A file's name as it was heard, or the text to remember."""
    kind: str = ""
    afresh: bool = False


def kind_named(typed: str) -> str:
    """Returns the kind of knowledge entry that `typed` names, ignoring case and plurals."""
    word = "".join(filter(str.isalpha, typed.casefold())).removeprefix("known").removesuffix("s")
    if word not in KINDS:
        raise RingbackError(f"the kinds of entry are: {', '.join(KINDS)}")
    return word


def ask(tx: Transaction, caller: Caller, verb: Verb, question: Question) -> Job:
    """Queues a workspace job. Only one health check can be under way for each project."""
    project, is_slow = question.project, verb is Verb.HEALTH
    # In the JSON, an escape beside a secret could keep the store from recognising it.
    question.text = tx.redact(question.text)
    return start_job(
        tx,
        caller,
        f"health:{project}" if is_slow else f"workspace-{secrets.token_hex(8)}",
        verb,
        subject=project,
        machine=_machine_with(tx, project),
        arguments=question.model_dump_json(),
        seconds=tx.settings.check_timeout_seconds * _SLOW_TOOLS if is_slow else _LOOKING_SECONDS,
    )


def _machine_with(tx: Transaction, project: str) -> str | None:
    """Returns an online machine that has the project, or None if no machine lists it.

    It raises if every machine that has the project is offline.
    """
    having = [name for name, each in fleet_of(tx).machines.items() if project in each.projects]
    if having and online(tx).keys().isdisjoint(having):
        raise RingbackError(f"that needs {' or '.join(having)}, which is offline")
    return next((name for name in having if name in online(tx)), None)
