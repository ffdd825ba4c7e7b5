"""Declares the actions on a project's workspace.

Each starts a job, and Ringback reports the job's result when it ends.
"""

from typing import Annotated, Literal

from pydantic import Field

from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result, action
from ringback_runtime.actions.scope import project_for, task_for
from ringback_runtime.actions.tasks import WhichTask, require_every_number
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Verb, submit_job
from ringback_runtime.jobs.workspace import LONGEST_ENTRY, Question, ask
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.spoken import speakable_in_full


class WhichProject(Arguments):
    project: Annotated[str, Field(max_length=200)] | None = Field(
        None, description="The project's name as heard. With only one project, it can be left out."
    )


class WhichChange(WhichProject, WhichTask):
    file: str = Field(
        "", max_length=500, description="A file or function as heard, if one is named."
    )


class Checkup(WhichProject):
    afresh: bool = Field(False, description="Only if asked to measure again, which takes minutes.")


class Note(WhichProject):
    text: str = Field(min_length=1, max_length=LONGEST_ENTRY, description="In the owner's words.")
    kind: Literal["decision", "constraint", "lesson", "mistake"] = "decision"


@action(WhichChange, needs_key=False)
def what_it_affects(tx: Transaction, caller: Caller, arguments: WhichChange) -> Result:
    """Says which files and tests a task's change reaches, or a change to one file would."""
    if arguments.file:
        return _ask(tx, caller, Verb.AFFECTS, arguments, text=arguments.file)
    task = task_for(tx, caller, arguments.task_id)
    return Result.under_way(submit_job(tx, caller, task, Verb.AFFECTS).doing)


@action(Checkup, needs_key=False)
def project_health(tx: Transaction, caller: Caller, arguments: Checkup) -> Result:
    """Says how a project's lint, types, tests, coverage and dependencies stand."""
    return _ask(tx, caller, Verb.HEALTH, arguments, afresh=arguments.afresh)


def _noting(tx: Transaction, caller: Caller, arguments: Note) -> str:
    """Says which project a note would be written into, and all of its text."""
    project = project_for(tx, caller, arguments.project)
    text = speakable_in_full(arguments.text, tx.settings.call_language)
    return f"write this {arguments.kind} into {project}: {text}"


@action(Note, in_words=_noting)
def remember_for_project(tx: Transaction, caller: Caller, arguments: Note) -> Result:
    """Writes something about a project's code into its repository, for its agents to start with."""
    require_every_number(caller, arguments.text)
    if tx.redact.holds_credential(arguments.text):
        raise RingbackError("that holds a credential, so I did not write it down")
    return _ask(tx, caller, Verb.REMEMBER, arguments, text=arguments.text, kind=arguments.kind)


@action(WhichProject, needs_key=False)
def flow_status(tx: Transaction, caller: Caller, arguments: WhichProject) -> Result:
    """Says how a project's flows stand. A flow is work with acceptance criteria and a review."""
    return _ask(tx, caller, Verb.FLOWS, arguments)


def _ask(
    tx: Transaction, caller: Caller, verb: Verb, which: WhichProject, **more: object
) -> Result:
    """Starts a workspace job for the named project, and returns a result saying so."""
    project = project_for(tx, caller, which.project)
    question = Question.model_validate({"project": project, **more})
    return Result.under_way(ask(tx, caller, verb, question).doing)
