"""Saves folders as projects, and refuses those in which tasks could not safely write."""

import os
from pathlib import Path

from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Project


def add_project(home: Home, path: str, name: str = "", check: str = "") -> str:
    """Saves a folder as a project, and returns its name, which by default is the folder's."""
    settings, folder = home.settings(), folder_for_projects(home, path)
    name = name.strip() or folder.name
    for other, project in settings.projects.items():
        if other.casefold() == name.casefold() and (other, project.path) != (name, folder):
            raise RingbackError(f"{other} already means {project.path}; pick another --name")
    kept = settings.projects.get(name, Project(path=folder))
    home.set_project(name, kept.model_copy(update={"check": check.strip() or kept.check}))
    return name


def folder_for_projects(home: Home, path: str) -> Path:
    """Resolves a typed path, and raises unless it is a folder in which tasks may safely write.

    It refuses the home folder and those above it, Ringback's own folders, and credentials.
    """
    folder = Path(os.path.realpath(os.path.expanduser(path.strip())))  # noqa: PTH111 - never raises
    if not folder.is_dir():
        raise RingbackError(f"{folder} is not a folder")
    owners = Path(home.environment.get("HOME") or Path.home()).resolve()
    places = Places(folder, owners, (home.path.resolve(), home.settings().data_dir.resolve()))
    if (
        places.home.is_relative_to(folder)
        or places.is_private(folder)
        or places.is_credential(folder)
    ):
        raise RingbackError(f"tasks may write anywhere in a project, so it cannot be {folder}")
    return folder
