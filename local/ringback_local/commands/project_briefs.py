"""Shows the owner an agent's drafts of project briefs, and keeps only those that they accept."""

import sys
from functools import partial
from pathlib import Path
from textwrap import wrap

from rich.prompt import Confirm, Prompt
from rich.text import Text

from ringback_local.agents.builtin.project_briefs import propose_briefs
from ringback_local.commands.base.projects import offer_check
from ringback_local.machine.console import console, say
from ringback_local.machine.installation import Installation
from ringback_local.machine.project_folders import add_project, folder_for_projects
from ringback_runtime.access.lockdown_state import require_open
from ringback_runtime.errors import RingbackError
from ringback_runtime.memory.notebook import notebook_of, save_edit
from ringback_runtime.settings.home import Home


def draft_briefs(home: Home, path: str) -> None:
    """Has an agent draft a brief of each project under `path`, and offers each to the owner."""
    if not sys.stdin.isatty():
        raise RingbackError("each draft is yours to accept, so run this at a terminal")
    folder, installation = folder_for_projects(home, path), Installation(home.environment)
    require_open(installation.context().read())
    say(f"Reading {folder}. What the agent reads goes to Anthropic.")
    drafts = propose_briefs(installation, folder)
    for outside in drafts.refused:
        say(f"Refused a brief for {str(outside)!r}, which is outside {folder}.", "yellow")
    if drafts.stopped_because and not drafts.briefs:
        raise RingbackError(f"the agent drafted nothing. {drafts.stopped_because.rstrip('.')}")
    say(f"It drafted {len(drafts.briefs)}, for ${drafts.usd:.2f}. {drafts.stopped_because}")
    for project, brief in drafts.briefs.items():
        try:
            _offer(installation, project, brief)
        except RingbackError as error:
            say(f"{error}.", "red")


def _offer(installation: Installation, folder: Path, brief: str) -> None:
    """Shows one draft, and saves it if the owner accepts, adding its folder as a project if new."""
    home = installation.home
    projects = home.settings().projects
    name = next((name for name, each in projects.items() if each.path.resolve() == folder), None)
    before = notebook_of(installation.context().read()).text_of(name) if name else ""
    say(f"\n{folder}", "bold")
    say(_quoted(brief))
    question = f"Keep this {'instead of' if before else 'as'} the brief of {name}?"
    if name is None:
        question = "Keep this, and let tasks work in that folder?"
    if not Confirm.ask(Text(question), default=False):
        return
    name = name or _add(home, folder)
    installation.context().transact(partial(save_edit, name=name, text=brief, begun_from=before))
    say(f"Saved the brief of {name}.")


def _add(home: Home, folder: Path) -> str:
    """Asks for a name until the folder can be added as a project, and returns that name."""
    while True:
        name = Prompt.ask("What will you call it", default=folder.name)
        if folder_for_projects(home, str(folder)) != folder:
            raise RingbackError(f"{folder} has become a link since it was read, so it is left out")
        try:
            name = add_project(home, str(folder), name)
        except RingbackError as error:
            say(f"{error}.", "red")
        else:
            offer_check(home, name)
            return name


def _quoted(brief: str) -> str:
    """Returns a brief wrapped to the screen, with a bar before each line.

    It is wrapped here, not by the terminal, so that no line can pass for a path or a question.
    """
    width = max(console().width - 4, 20)
    lines = (each for line in brief.splitlines() for each in wrap(line, width) or [""])
    return "\n".join(f"  | {line}" for line in lines)
