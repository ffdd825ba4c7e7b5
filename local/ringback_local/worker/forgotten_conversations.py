"""Erases what this machine and its agents hold of a forgotten task's conversation.

A session that cannot go yet is noted, and tried again whenever another task is forgotten.
"""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from ringback_local.agents.table import agent_named
from ringback_local.copies.trees import remove
from ringback_local.machine.installation import Installation
from ringback_local.worker.journal import Journal
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.agents import NATIVE_AGENTS
from ringback_runtime.settings.private_files import locking, make_directory, replace_file
from ringback_runtime.tasks.task import Task


class _Session(NamedTuple):
    """An agent's session for a forgotten task, and why it is still there."""

    task: int
    agent: str
    name: str
    why: str = ""


def erase_conversation(installation: Installation, task: Task, last: str | None) -> None:
    """Erases a task's journal and its agents' sessions, of which `last` is the latest."""
    journal, file = Journal(installation, task), _file_of(installation)
    with locking(make_directory(file.parent)):
        # The journal does not say whose each was, and no agent has a session of another's name.
        names = {*journal.sessions(), last, *(each.session for each in task.earlier_agents)}
        own = {_Session(task.id, agent, name) for agent in task.agents for name in names if name}
        if installation.agents_folder_of(task).exists():  # An ACP program's are all in that folder.
            own = {each for each in own if each.agent in NATIVE_AGENTS}
        remove(installation.agents_folder_of(task))
        due = own | {each._replace(why="") for each in _unerased(installation)}
        tasks = installation.context().read().scan(Task, "all")
        in_use = {each.agent for each in tasks if each.session or each.is_unfinished}
        left = []
        for session in sorted(due, reverse=True):  # A fork goes first, since it needs its parent.
            try:
                _erase(installation, session, in_use)
            except (RingbackError, OSError, subprocess.SubprocessError) as error:
                left.append(session._replace(why=str(error)))
        replace_file(file, json.dumps(left))
        journal.erase()


def what_agents_keep(installation: Installation) -> list[str]:
    """Returns sentences on the conversations of forgotten tasks that agents still have."""
    tasks: dict[tuple[str, str], list[str]] = {}
    for each in sorted(_unerased(installation)):
        tasks.setdefault((each.agent, each.why), []).append(str(each.task))
    return [
        f"{agent} still has what was said in task {', '.join(dict.fromkeys(numbers))}: {why}."
        for (agent, why), numbers in tasks.items()
    ]


def unerased_sessions(installation: Installation) -> set[str]:
    """Returns the names of the forgotten tasks' sessions that agents still have."""
    return {each.name for each in _unerased(installation)}


def _erase(installation: Installation, session: _Session, in_use: set[str]) -> None:
    """Erases one session, or raises with the reason why it stays.

    Only an ACP program knows how it files its sessions, so they all go once it is not `in_use`.
    """
    adapter, setup = agent_named(installation, session.agent)
    if session.agent in NATIVE_AGENTS or session.agent in in_use:
        adapter.erase(setup, session.name)
    else:
        remove(setup.state)


def _unerased(installation: Installation) -> list[_Session]:
    file = _file_of(installation)
    return [_Session(*each) for each in json.loads(file.read_bytes())] if file.exists() else []


def _file_of(installation: Installation) -> Path:
    return installation.data_dir / "agents" / "unerased.json"
