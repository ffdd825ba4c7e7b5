"""The projects in which work may happen."""

import os
import shlex
import sys
from pathlib import Path

from invoke.context import Context
from pydantic import ValidationError
from rich.prompt import Confirm
from rich.text import Text

from ringback_local.checks.detect import propose_check
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.console import print_json, print_table, say
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.places import Places
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Project, Settings
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import project_names

_SETTINGS = [name for name in Project.model_fields if name != "path"]


@command(
    path="The project's folder.",
    name="What you will call it on the phone. Default: the folder's name.",
    check="The command that tests it, which Ringback runs after each task.",
)
def add(_: Context, path: str, name: str = "", check: str = "") -> None:
    """Let tasks work in a folder."""
    home = Home(os.environ)
    name = add_project(home, path, name, check)
    say(f"Added {name}.")
    offer_check(home, name)


@command(
    "set",
    name="The project's name.",
    setting=f"One of: {', '.join(_SETTINGS)}.",
    value="The value. An empty one restores the default.",
)
def set_(_: Context, name: str, setting: str, value: str) -> None:
    """Change one of a project's settings."""
    home, setting = Home(os.environ), setting.strip().lower().replace("-", "_")
    settings = home.settings()
    if setting not in _SETTINGS:
        raise RingbackError(f"a project's settings are: {', '.join(_SETTINGS)}")
    values = named_project(settings, name).model_dump(exclude={setting})
    try:
        project = Project.model_validate(
            values | ({setting: value.strip()} if value.strip() else {})
        )
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise RingbackError(f"{setting}: {problem}") from None
    if project.agent not in (None, *settings.agent_names):
        raise RingbackError(f"the agents are: {', '.join(settings.agent_names)}")
    home.set_project(name, project)
    say(f"Saved {setting} for {name}.")
    if setting == "check" and project.check:
        say("To try it in the sandbox, run: ringback doctor")
    if setting == "trusted" and project.trusted:
        say("Its tasks can now run anything as you, outside the sandbox, without asking.", "yellow")


@command(path="A project's folder, or one that holds several.")
def draft(_: Context, path: str) -> None:
    """Have an agent read a folder and draft a brief of each project in it, for you to accept."""
    from ringback_local.commands.project_briefs import draft_briefs

    draft_briefs(Home(os.environ), path)


@command("list", json=JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """List the projects."""
    projects = Home(os.environ).settings().projects
    if json:
        print_json([{"name": n, **each.model_dump(mode="json")} for n, each in projects.items()])
        return
    rows = ((name, each.path, each.check or "") for name, each in projects.items())
    print_table(("name", "path", "check"), rows, empty="No projects. Add one with project.add.")


@command(name="The project's name.")
def remove(_: Context, name: str) -> None:
    """Stop offering a project. Its folder is left alone."""
    home = Home(os.environ)
    named_project(home.settings(), name)
    home.set_project(name, None)
    say(f"Removed {name}.")


def add_project(home: Home, path: str, name: str = "", check: str = "") -> str:
    settings, folder = home.settings(), folder_for_projects(home, path)
    name = name.strip() or folder.name
    for other, project in settings.projects.items():
        if other.casefold() == name.casefold() and (other, project.path) != (name, folder):
            raise RingbackError(f"{other} already means {project.path}; pick another --name")
    kept = settings.projects.get(name, Project(path=folder))
    home.set_project(name, kept.model_copy(update={"check": check.strip() or kept.check}))
    return name


def folder_for_projects(home: Home, path: str) -> Path:
    folder = Path(os.path.realpath(os.path.expanduser(path.strip())))  # noqa: PTH111 - never raises
    if not folder.is_dir():
        raise RingbackError(f"{folder} is not a folder")
    places = Places(
        folder, Path.home().resolve(), (home.path.resolve(), home.settings().data_dir.resolve())
    )
    if (
        places.home.is_relative_to(folder)
        or places.is_private(folder)
        or places.is_credential(folder)
    ):
        raise RingbackError(f"tasks may write anywhere in a project, so it cannot be {folder}")
    return folder


def offer_check(home: Home, name: str) -> None:
    """Proposes a check if the project has none, and tries the one that it then has."""
    project = home.settings().projects[name]
    if not project.check:
        proposal = propose_check(project.path)
        question = Text(f"Check each task with `{proposal}`?")
        if not (proposal and sys.stdin.isatty() and Confirm.ask(question, default=True)):
            setting = shlex.join(["ringback", "project.set", name, "check", proposal or "COMMAND"])
            say(f"It has no check, so results are only the agent's word. To set one: {setting}")
            return
        home.set_project(name, project.model_copy(update={"check": proposal}))
    from ringback_local.commands.check_trial import try_check  # Slow to load, for other commands.
    from ringback_local.machine.installation import Installation

    try_check(Installation(home.environment), name)


def named_project(settings: Settings, name: str) -> Project:
    if name not in settings.projects:
        raise RingbackError(f"there is no project {name}; see: ringback project.list")
    return settings.projects[name]


def require_project(view: Transaction, name: str) -> None:
    """In a deployment it may be on another machine."""
    if name not in project_names(view):
        named_project(view.settings, name)
