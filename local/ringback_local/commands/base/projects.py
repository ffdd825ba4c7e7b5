"""Looks up projects and offers them a check, for the several commands that do."""

import shlex
import sys

from rich.prompt import Confirm
from rich.text import Text

from ringback_local.checks.detect import propose_check
from ringback_local.machine.console import say
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.schema import Project, Settings
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import project_names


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
    """Returns this machine's project with exactly this name, or raises."""
    if name not in settings.projects:
        raise RingbackError(f"there is no project {name}; see: ringback project.list")
    return settings.projects[name]


def require_project(view: Transaction, name: str) -> None:
    """Raises unless a project has this name, here or on another machine of the deployment."""
    if name not in project_names(view):
        named_project(view.settings, name)
