"""The `policy` commands, which rate a shell command and list the owner's own rules."""

import os

from invoke.context import Context

from ringback_local.commands.base import decorator
from ringback_local.commands.base.projects import named_project
from ringback_local.machine.console import print_json, print_table, say
from ringback_local.machine.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.literal import encodable


@decorator.command(
    project="The project to rate it in. Not needed with only one.",
    command="The command. It is rated, never run.",
    json=decorator.JSON_HELP,
)
def check(_: Context, project: str = "", command: str = "", json: bool = False) -> None:
    """Rate a command as if a task asked to run it outside the sandbox."""
    from ringback_local.agents.policy import rating_of
    from ringback_runtime.policy.request import Request
    from ringback_runtime.tasks.fuzzy_names import match_project

    if not command.strip():
        raise RingbackError("give the command to rate with --command")
    installation = Installation(os.environ)
    settings = installation.context().settings
    name = project or match_project(None, settings.projects)
    places = installation.places(named_project(settings, name).path)
    request = Request(kind="command", subject=encodable(command))
    rating = rating_of(installation, request, places, name, is_owners=True)
    if json:
        print_json(rating.model_dump(mode="json"))
    else:
        say(f"{rating.level}: {rating.reason} (rule {rating.rule})")


@decorator.command("list", json=decorator.JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """Check your policy file, and list its rules."""
    from ringback_local.agents.policy import owners_policy

    installation = Installation(os.environ)
    entries = owners_policy(installation).items()
    if json:
        print_json([{"rule": name, **entry.model_dump(mode="json")} for name, entry in entries])
        return
    rows = (
        (
            name,
            entry.level,
            ", ".join(entry.projects or ["(all)"]),
            entry.command or entry.tool or f"{entry.access or 'read or write'}: {entry.path}",
            entry.reason,
        )
        for name, entry in entries
    )
    empty = f"No rules of your own. They go in {installation.home.policy_file}."
    print_table(("rule", "level", "projects", "pattern", "reason"), rows, empty=empty)
