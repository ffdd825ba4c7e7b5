"""The chat commands that list the projects, and add to them."""

import re

from ringback_runtime.chat.commands.command import Command, Use
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.machines import fleet_of

_HOW_TO_ADD = '"projects add NAME", "projects new NAME" or "projects clone OWNER/NAME"'
_WAYS = {"add": "existing", "new": "new", "create": "new", "clone": "clone"}
_A_WAY = "|".join(_WAYS)
_AS_AND_ON = r"( as \S+)?( on \S+)?"
_LONGEST_REQUEST = 600

MISSING_S = rf"(?i)^project(?=\s+(?:{_A_WAY})\s+\S)"
"""Finds `project add NAME`, which is how the terminal spells `projects add NAME`."""


def _projects(use: Use) -> None:
    """Runs `projects`, which lists the projects or, with more words, adds one."""
    way, _, rest = " ".join(use.incoming.text.split()).partition(" ")
    if not way:
        _list(use.dialogue)
    elif how := _WAYS.get(way.lower()):
        _add(use.dialogue, how, rest)
    else:
        raise RingbackError(f'send "projects", {_HOW_TO_ADD}')


def _clone(use: Use) -> None:
    """Runs `clone`, which is short for `projects clone`."""
    _add(use.dialogue, "clone", " ".join(use.incoming.text.split()))


def _list(dialogue: Dialogue) -> None:
    """Lists the projects, marks the one that new tasks go to, and says how to add one."""
    names, current = dialogue.perform("list_projects").data["projects"], dialogue.defaults.project
    listed = ", ".join(f"{name} (new tasks go here)" if name == current else name for name in names)
    said = f"The projects are: {listed}." if names else "There are no projects yet."
    machines = fleet_of(dialogue.tx).machines.values()
    if dialogue.tx.settings.projects_folder or any(each.has_projects_folder for each in machines):
        said += f" To add one, send {_HOW_TO_ADD}."
    elif not names:
        said += " At your terminal, run: ringback project.add PATH"
    dialogue.say(said)


def _add(dialogue: Dialogue, how: str, text: str) -> None:
    """Asks for a project to be added, from `NAME` or `REPOSITORY [as NAME]`, then `[on MACHINE]`.

    The job's result is the reply, but a clone is slow enough to need a word first.
    """
    machine, repository, text = None, "", text[:_LONGEST_REQUEST].rstrip(".!")
    if dialogue.tx.settings.deployment and (found := re.fullmatch(r"(?i)(|.+ )on (\S+)", text)):
        text, machine = found.groups()
    if how == "clone":
        repository, text, *_ = *re.split(r"(?i) as ", text, maxsplit=1), ""
    name = text.strip(" \"'`\u201c\u201d")
    result = dialogue.perform(
        "add_project", how=how, name=name, repository=repository, machine=machine
    )
    if how == "clone":
        dialogue.say(result.words)


COMMANDS = {
    "projects": Command(
        _projects,
        "projects [add NAME | new NAME]",
        "lists the projects, or adds one in your folder of projects",
        rf"(add|({_A_WAY}) \S+{_AS_AND_ON})?",
        in_groups=False,
    ),
    "clone": Command(
        _clone,
        "/clone REPOSITORY [as NAME]",
        "clones an address, or GitHub's owner/name, into that folder",
        rf"<?(https?://|ssh://|git@|github\.com/)\S+{_AS_AND_ON}",
        in_groups=False,
    ),
}
