"""Finds which project a prompt comes from, if any."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ringback_local.desk.events import Event
from ringback_local.machine.installation import Installation
from ringback_runtime.policy.places import AGENT_FOLDERS, Places

_NO_PROJECT = Path(os.devnull)  # Nothing is inside it.


@dataclass(frozen=True)
class Location:
    """Where a prompt comes from: its working folder, its project, and the paths to rate it by."""

    name: str
    """The name of the project or folder, as the owner is told it."""
    project: str
    """The project whose settings apply. It is empty unless the owner has added the project."""
    folder: Path
    places: Places


def location_of(installation: Installation, prompt: Event) -> Location:
    """Returns where a prompt comes from: the project, or else the repository, around its folder."""
    folder, home = Path(prompt.cwd).resolve(), installation.places(_NO_PROJECT).home
    projects = installation.context().settings.projects
    known = {project.path.resolve(): name for name, project in projects.items()}
    # What is inside a project is rated leniently, which a repository of dotfiles must not earn.
    upwards = [
        each
        for each in (folder, *folder.parents)
        if not home.is_relative_to(each) and each.name not in AGENT_FOLDERS
    ]
    tops = [each for each in upwards if each in known]
    # Unlike `Path.exists`, this does not raise on a name that is too long.
    tops += [each for each in upwards if os.path.exists(each / ".git")]  # noqa: PTH110
    top = tops[0] if tops else folder
    # The policy knows only where the program's settings usually are.
    places = installation.places(top if tops else _NO_PROJECT)
    settings = prompt.source.folder(prompt.environment).resolve()
    places = replace(places, private=(*places.private, settings))
    if top in known:
        return Location(known[top], known[top], folder, places)
    is_ambiguous = not top.name or top.name in projects
    return Location(str(top) if is_ambiguous else top.name, "", folder, places)
