"""The `memory` commands, and `recall` and `forget`, which search and remove what was said."""

import os
import re
import shlex
import subprocess
import sys
from datetime import datetime
from functools import partial
from json import loads
from pathlib import Path
from secrets import token_hex

from invoke.context import Context
from rich.prompt import Confirm

from ringback_local.commands.base.actions import perform_here, task_number, whole_number
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.machine.cloud import joined_as
from ringback_local.machine.console import print_json, print_table, say
from ringback_local.machine.installation import Installation
from ringback_runtime import audit, retention
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.calls.call import Call
from ringback_runtime.errors import RingbackError
from ringback_runtime.memory import notebook
from ringback_runtime.memory.notebook import MEMORY, Version, listing_of, notebook_of
from ringback_runtime.page.feed import forget_matching, settled_lines
from ringback_runtime.retention import Match
from ringback_runtime.schedules.timetable import timetable_of
from ringback_runtime.settings.private_files import create_file
from ringback_runtime.settings.text_files import text_in
from ringback_runtime.store.backups import holds, list_backups
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.machines import project_names
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.literal import visible
from ringback_runtime.text.wording import counted
from ringback_runtime.utterances import conversation_of

_PROJECT_HELP = "This project's brief, instead of the memory."
_LARGEST_READ = 100_000
_SHORTEST_TEXT = 3
_SIGNAL_KEEPS = (
    "signal-cli still has every file, voice note and long message that it received, and offers no"
    " way to delete them. Empty its attachments folder, by default"
    " ~/.local/share/signal-cli/attachments."
)
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
"""Matches each string in a record's JSON."""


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
    draft = installation.data_dir / f"memory-{token_hex(4)}.md"
    create_file(draft, before + "\n")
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


@command(words="What to look for, in quotes.", json=JSON_HELP)
def recall(_: Context, words: str, json: bool = False) -> None:
    """Search earlier calls, chats and task reports."""
    result = perform_here("recall", query=words)
    if json:
        print_json(result.data["found"])
    else:
        say(result.words)


@command(
    text="Every call and task that has these words, and the memory's lines that do.",
    task="One task, by its number.",
    call="One call, by the name that recall --json gives.",
    all="Every call and task. The memory stays.",
    yes="Do not ask first.",
)
def forget(
    _: Context, text: str = "", task: str = "", call: str = "", all: bool = False, yes: bool = False
) -> None:
    """Remove what was said in calls and tasks, for good."""
    from ringback_local.worker.forgotten_conversations import what_agents_keep
    from ringback_local.worker.housekeeping import clear_leftovers

    if [bool(text), bool(task), bool(call), all].count(True) != 1:
        raise RingbackError("give exactly one of --text, --task, --call and --all")
    if text and len(_plain(text)) < _SHORTEST_TEXT:
        raise RingbackError(f"--text needs at least {_SHORTEST_TEXT} characters")
    installation, matches = Installation(os.environ), partial(_holds, _plain(text))
    context = installation.context()
    view = context.read()
    chosen = _named(view, task, call) or _conversations_with(installation, matches)
    lines = sum(map(matches, _lines(view))) if text else 0
    backups = partial(_backups_with, installation, matches if text or all else None)
    # A line of the chat may repeat any call or task.
    in_chat: Match = (lambda _: True) if chosen else matches
    chat = _chat_in_words(view, in_chat)
    _require_yes(_in_words(chosen, lines, chat, backups(chosen)), is_given=yes)

    kept = retention.forget(context, chosen)
    forgotten = [each for each in chosen if each not in kept]
    if text:
        retention.forget_lines(context, matches)
        for draft in installation.data_dir.glob("memory-*.md"):  # Left by an edit that failed.
            if matches(draft.read_text("utf-8", errors="replace")):
                draft.unlink()
    if not (forgotten or all):
        in_chat = matches if text else lambda _: False
    chat = _chat_in_words(context.read(), in_chat)
    forget_matching(context, in_chat)
    clear_leftovers(installation, joined_as(context.settings))
    for backup in (deleted := backups(forgotten)):
        backup.unlink(missing_ok=True)
    gone = _in_words(forgotten, lines, chat, deleted)
    context.transact(lambda tx: audit.record(tx, "forgot", AT_THE_TERMINAL.name, gone))
    context.store.scrub()
    say(f"Forgot {gone}." + (" Calls that spoke of it stay; see --text." if task else ""))
    for schedule in timetable_of(view).schedules.values():
        if text and matches(schedule.order.description):
            say(f"Schedule {schedule.id} has those words, and stays until you remove it.")
    for sentence in what_agents_keep(installation):
        say(sentence)
    if forgotten and any(bot.provider == "signal" for bot in context.settings.bots.values()):
        say(_SIGNAL_KEEPS)
    if kept:
        reasons = (f"{name.replace('task-', 'task ')}, because {why}" for name, why in kept.items())
        raise RingbackError(f"kept {'; '.join(reasons)}")


def _page_named(view: Transaction, project: str) -> str:
    """Returns the name of the notebook's page for a project's brief, or for the memory if ""."""
    names = project_names(view)
    if project and project not in (*names, *notebook_of(view).pages):
        raise RingbackError(f"there is no project {project}; see: ringback project.list")
    return project or MEMORY


def _number(typed: str) -> int:
    """Parses the number of a version of the memory."""
    return whole_number(typed, "a version is a number; see: ringback memory.history")


def _text_of(file: Path) -> str:
    """Reads a text file for the memory, and refuses one that is far too long."""
    with file.open("rb") as source:
        content = source.read(_LARGEST_READ + 1)
    if len(content) > _LARGEST_READ:
        raise RingbackError(
            f"that is too long: the memory holds {notebook.LONGEST_MEMORY:,} characters"
        )
    return text_in(content, "that")


def _named(view: Transaction, task: str, call: str) -> list[str]:
    """Returns the id of the conversation that `--task` or `--call` names, in a list, or []."""
    if task:
        return [conversation_of(view.require(Task, str(task_number(task))).id)]
    return [view.require(Call, call.strip()).key] if call else []


def _lines(view: Transaction) -> list[str]:
    """Returns each distinct line in any version, past or present, of the memory and briefs."""
    return list(
        {line for each in view.scan(Version, "all") for line in each.page.text.splitlines()}
    )


def _conversations_with(installation: Installation, matches: Match) -> list[str]:
    """Returns the calls and tasks with text that `matches`, in the store or in a journal here."""
    from ringback_local.worker.journal import Journal

    view = installation.context().read()
    found = retention.conversations_with(view, matches)
    for task in view.scan(Task, "all"):
        if any(matches(each.text) for each in Journal(installation, task).entries()):
            found.append(conversation_of(task.id))
    return list(dict.fromkeys(found))


def _backups_with(
    installation: Installation, matches: Match | None, conversations: list[str]
) -> list[Path]:
    """Lists the backups that hold any of these calls and tasks, or any text that `matches`."""

    def is_wanted(kind: str, key: str, body: str) -> bool:
        if kind in ("task", "call") and (f"task-{key}" if kind == "task" else key) in conversations:
            return True
        return matches is not None and any(matches(loads(each)) for each in _STRING.findall(body))

    return [each for each in list_backups(installation.data_dir) if holds(each, is_wanted)]


def _chat_in_words(view: Transaction, matches: Match) -> str:
    """Says how many lines of the page's chat `matches` would remove, or returns "" for none."""
    count = len(list(settled_lines(view, matches)))
    return f"{counted(count, 'line').lower()} of your page's chat" if count else ""


def _in_words(conversations: list[str], lines: int, chat: str, backups: list[Path]) -> str:
    """Returns all that is to be forgotten, such as "one call, two tasks", or "nothing"."""
    tasks = sum(each.startswith("task-") for each in conversations)
    counts = {"call": len(conversations) - tasks, "task": tasks, "remembered line": lines}
    parts = [*(counted(n, noun).lower() for noun, n in counts.items() if n), chat]
    parts += [
        f"the backup {each.name} (your way back from an upgrade or import)" for each in backups
    ]
    return ", ".join(filter(None, parts)) or "nothing"


def _require_yes(what: str, *, is_given: bool) -> None:
    """Raises unless `what` is nothing, or the owner confirms it, here or with `--yes`."""
    if is_given or what == "nothing":
        return
    if not sys.stdin.isatty():
        raise RingbackError(f"that would remove {what} for good; to go ahead, add --yes")
    if not Confirm.ask(f"Remove {what} for good?", default=False):
        raise RingbackError("nothing was removed")


def _holds(wanted: str, text: str) -> bool:
    """Returns whether `text` contains `wanted`, which must already have been through `_plain`."""
    return wanted in _plain(text)


def _plain(text: str) -> str:
    """Returns text with its case, apostrophes and spacing normalised, for matching."""
    return " ".join(text.casefold().replace("\u2019", "'").split())
