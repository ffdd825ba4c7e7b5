"""Declares the action that adds a project from afar, in the folder that the owner set for them."""

from typing import Literal

from pydantic import Field

from ringback_runtime import audit
from ringback_runtime.access.trust import Caller
from ringback_runtime.actions.action import Arguments, Result, action
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Verb, start_job
from ringback_runtime.jobs.projects import NO_FOLDER, Addition, Remote, name_from
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.fuzzy_names import letters_of
from ringback_runtime.tasks.machines import fleet_of, online
from ringback_runtime.text.literal import spelled

_ADDING_SECONDS = 600


class NewProject(Arguments):
    how: Literal["existing", "new", "clone"] = Field(
        description="Whether to take a folder that is there, make an empty one, or clone."
    )
    name: str = Field(
        "",
        max_length=200,
        pattern=r"^[^\x00-\x1f]*$",
        description="The folder's name. Left out, Ringback lists the existing folders, or names a"
        " clone after its repository.",
    )
    repository: str = Field(
        "", max_length=300, description="For a clone: GitHub's owner/name, or an address."
    )
    machine: str | None = Field(
        None, max_length=40, description="Only if Ringback asks which machine."
    )


def _adding(tx: Transaction, _caller: Caller, arguments: NewProject) -> str:
    """Says what would be added and where, with a repository's address in full."""
    addition, machine = _addition(arguments), _machine(tx, arguments.machine)
    what = addition.in_words
    if addition.url:
        what = f"a clone of {spelled(addition.url)}, as {addition.name}"
    return f"add {what}{f' on {machine}' if machine else ''}, and let tasks work in it"


@action(NewProject, in_words=_adding, quotes_others=False)
def add_project(tx: Transaction, caller: Caller, arguments: NewProject) -> Result:
    """Adds a project in the owner's folder of projects, so that tasks can work in it. Ringback
    says when it is ready."""
    addition, machine = _addition(arguments), _machine(tx, arguments.machine)
    job = start_job(
        tx,
        caller,
        f"project:{machine or ''}",
        Verb.ADD_PROJECT,
        subject=tx.redact(addition.in_words) + (f" on {machine}" if machine else ""),
        machine=machine,
        arguments=addition.model_dump_json(),
        seconds=_ADDING_SECONDS,
    )
    if not addition.name:
        return Result.under_way("looking in your folder of projects")
    audit.record(tx, "switched", caller.name, f"asked for {job.doing}")
    return Result.under_way(job.doing)


def _addition(arguments: NewProject) -> Addition:
    """Works out what is to be added, or raises if its name or address is not allowed."""
    addition = Addition(how=arguments.how, name=arguments.name)
    if arguments.how == "clone":
        remote = Remote.read(arguments.repository)
        addition.url = remote.url
        addition.name = arguments.name or name_from(remote.path.rpartition("/")[2])
    elif arguments.repository:
        raise RingbackError("only a clone takes a repository")
    addition.require_plain_name()
    return addition


def _machine(tx: Transaction, named: str | None) -> str | None:
    """Returns the machine that is to hold the project, or None under `serve`, which has only one.

    It raises unless exactly one has a folder of projects and fits the name, and it is online.
    """
    if not tx.settings.deployment:
        if named:
            raise RingbackError("there is only one machine, so leave its name out")
        if tx.settings.projects_folder is None:
            raise RingbackError(NO_FOLDER)
        return None
    able = [name for name, each in fleet_of(tx).machines.items() if each.has_projects_folder]
    if not able:
        raise RingbackError(NO_FOLDER)
    meant = [name for name in able if not named or letters_of(name) == letters_of(named)]
    if len(meant) != 1:
        raise RingbackError(f"say on which machine: {' or '.join(f'on {name}' for name in able)}")
    if meant[0] not in online(tx):
        raise RingbackError(f"{meant[0]} is offline")
    return meant[0]
