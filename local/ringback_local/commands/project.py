"""The `project` commands, which manage the folders in which tasks may work."""

import os

from invoke.context import Context
from pydantic import ValidationError

from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.base.projects import named_project, offer_check
from ringback_local.machine.console import print_json, print_table, say
from ringback_local.machine.project_folders import add_project, folder_for_projects
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Project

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
    if setting == "shared_with_groups" and project.shared_with_groups:
        say("Its groups can now use its readable files and ports, and your downloads.", "yellow")


@command(path="The folder that holds your projects. An empty one turns this off.")
def folder(_: Context, path: str) -> None:
    """Let your calls and chats add, make and clone projects in one folder."""
    home = Home(os.environ)
    home.require_no_override("projects_folder")
    if not path.strip():
        home.set("projects_folder", "")
        say("Projects can now be added only at the terminal.")
        return
    saved = home.set("projects_folder", str(folder_for_projects(home, path)))
    say(f"Your calls and chats can now make any folder in {saved} a project, or clone into it.")
    say('In a chat, send "projects" to see how.')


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
