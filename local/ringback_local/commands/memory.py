"""Read and change the memory, and the briefs of projects."""

import os
import shlex
import subprocess
import sys
from datetime import datetime
from functools import partial
from pathlib import Path
from secrets import token_hex

from invoke.context import Context

from ringback_local.commands.declaring import JSON_HELP, command
from ringback_local.commands.numbers import whole_number
from ringback_local.commands.output import print_json, print_table, say
from ringback_local.installation import Installation
from ringback_runtime.errors import RingbackError
from ringback_runtime.memory import notebook
from ringback_runtime.memory.notebook import MEMORY, Version, listing_of, notebook_of
from ringback_runtime.settings.private_files import create_file
from ringback_runtime.settings.text_files import text_in
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import project_names
from ringback_runtime.text.literal import visible

_PROJECT_HELP = "This project's brief, instead of the memory."
_LARGEST_READ = 100_000


@command(project=_PROJECT_HELP, version="An earlier version's number.", json=JSON_HELP)
def show(_: Context, project: str = "", version: str = "", json: bool = False) -> None:
    """Print what Ringback remembers of you."""
    view = Installation(os.environ).context().read()
    name = _page_named(view, project)
    page = notebook_of(view).page(name)
    if version:
        page = notebook.version_of(view, name, _number(version)).page
    if json:
        print_json(page.model_dump(include={"text", "version"}))
    elif page.text:
        print(visible(page.text))
    else:
        print("It is empty. Write in it with: ringback memory.edit", file=sys.stderr)


@command(project=_PROJECT_HELP)
def edit(_: Context, project: str = "") -> None:
    """Open the memory in your editor. What is learned meanwhile is kept."""
    installation = Installation(os.environ)
    view = installation.context().read()
    name = _page_named(view, project)
    before = notebook_of(view).text_of(name)
    create_file(draft := installation.data_dir / f"memory-{token_hex(4)}.md", before + "\n")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        if subprocess.run(f"{editor} {shlex.quote(str(draft))}", shell=True).returncode:
            raise RingbackError(f"{editor} failed, so nothing changed")
        save = partial(notebook.save_edit, name=name, text=_text_of(draft), begun_from=before)
        installation.context().transact(save)
    except RingbackError as error:
        raise RingbackError(f"{error}; your text is still in {draft}") from None
    draft.unlink()
    say("Saved.")


@command(file="A Markdown file. Default: standard input.", project=_PROJECT_HELP)
def seed(_: Context, file: str = "", project: str = "") -> None:
    """Add text to the memory, keeping what is there."""
    context = Installation(os.environ).context()
    name = _page_named(context.read(), project)
    if not file and sys.stdin.isatty():
        say(
            "What should Ringback know? Your name, how you work, what you call things. End with ^D."
        )
    text = _text_of(Path(os.path.expanduser(file or "/dev/stdin")))  # noqa: PTH111 - never raises
    if not text.strip():
        raise RingbackError("there was no text to add")
    context.transact(partial(notebook.append, name=name, text=text))
    say("Saved.")


@command(project=_PROJECT_HELP, json=JSON_HELP)
def history(_: Context, project: str = "", json: bool = False) -> None:
    """List the memory's versions, oldest first."""
    view = Installation(os.environ).context().read()
    versions = [
        {
            "version": each.page.version,
            "at": datetime.fromtimestamp(each.at).astimezone().isoformat(timespec="seconds"),
            "by": each.by,
            "characters": len(each.page.text),
        }
        for each in view.scan(Version, listing_of(_page_named(view, project)))
    ]
    if json:
        print_json(versions)
        return
    rows = (list(each.values()) for each in versions)
    print_table(("version", "at", "by", "characters"), rows, empty="Nothing has been saved yet.")


@command(version="Its number in memory.history.", project=_PROJECT_HELP)
def restore(_: Context, version: str, project: str = "") -> None:
    """Bring back an earlier version. The present one stays in the history."""
    context = Installation(os.environ).context()
    name = _page_named(context.read(), project)
    context.transact(partial(notebook.restore, name=name, version=_number(version)))
    say("Restored.")


def _page_named(view: Transaction, project: str) -> str:
    names = project_names(view)
    if project and project not in (*names, *notebook_of(view).pages):
        raise RingbackError(f"there is no project {project}; see: ringback project.list")
    return project or MEMORY


def _number(typed: str) -> int:
    return whole_number(typed, "a version is a number; see: ringback memory.history")


def _text_of(file: Path) -> str:
    with file.open("rb") as source:
        content = source.read(_LARGEST_READ + 1)
    if len(content) > _LARGEST_READ:
        raise RingbackError(
            f"that is too long: the memory holds {notebook.LONGEST_MEMORY:,} characters"
        )
    return text_in(content, "that")
