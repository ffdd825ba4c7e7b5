"""Search what was said, and remove it."""

import math
import os
import sys
from functools import partial

from invoke.context import Context
from rich.prompt import Confirm

from ringback_local.cloud import joined_as
from ringback_local.commands.declaring import JSON_HELP, command
from ringback_local.commands.numbers import task_number
from ringback_local.commands.output import print_json, say
from ringback_local.commands.performing import perform_here
from ringback_local.installation import Installation
from ringback_runtime import audit, retention
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.calls.call import Call
from ringback_runtime.errors import RingbackError
from ringback_runtime.memory.notebook import Version
from ringback_runtime.page.feed import forget_feed
from ringback_runtime.store.backups import backups_in, delete_backups, list_backups
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import counted
from ringback_runtime.utterances import conversation_of

_SHORTEST_TEXT = 3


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
    from ringback_local.housekeeping import clear_leftovers

    if [bool(text), bool(task), bool(call), all].count(True) != 1:
        raise RingbackError("give exactly one of --text, --task, --call and --all")
    if text and len(_plain(text)) < _SHORTEST_TEXT:
        raise RingbackError(f"--text needs at least {_SHORTEST_TEXT} characters")
    installation, matches = Installation(os.environ), partial(_holds, _plain(text))
    context = installation.context()
    view = context.read()
    chosen = _named(view, task, call) or retention.conversations_with(view, matches)
    lines = sum(map(matches, _lines(view))) if text else 0
    _require_yes(_in_words(chosen, lines), is_given=yes)

    kept = retention.forget(context, chosen)
    if text:
        retention.forget_lines(context, matches)
        for draft in installation.data_dir.glob("memory-*.md"):  # Left by an edit that failed.
            if matches(draft.read_text("utf-8", errors="replace")):
                draft.unlink()
    had_chat = forget_feed(context, before=math.inf)
    clear_leftovers(installation, joined_as(context.settings))
    gone = _in_words([each for each in chosen if each not in kept], lines)
    context.transact(lambda tx: audit.record(tx, "forgot", AT_THE_TERMINAL.name, gone))
    is_in_backups = all or gone != "nothing"
    had_backups = is_in_backups and delete_backups(installation.data_dir, before=math.inf)
    context.store.scrub()
    say(f"Forgot {gone}." + (" Calls that spoke of it stay; see --text." if task else ""))
    if had_backups:
        say("The copies made before an upgrade are deleted too, since they held it.")
    elif list_backups(installation.data_dir):
        say(f"The copies in {backups_in(installation.data_dir)} were not searched, and are kept.")
    if had_chat:
        say("Your page's chat is cleared too, since it may repeat anything.")
    if kept:
        reasons = (f"{name.replace('task-', 'task ')}, because {why}" for name, why in kept.items())
        raise RingbackError(f"kept {'; '.join(reasons)}")


def _named(view: Transaction, task: str, call: str) -> list[str]:
    if task:
        return [conversation_of(view.require(Task, str(task_number(task))).id)]
    return [view.require(Call, call.strip()).key] if call else []


def _lines(view: Transaction) -> list[str]:
    """The present pages are among the versions."""
    return list(
        {line for each in view.scan(Version, "all") for line in each.page.text.splitlines()}
    )


def _in_words(conversations: list[str], lines: int) -> str:
    tasks = sum(each.startswith("task-") for each in conversations)
    counts = {"call": len(conversations) - tasks, "task": tasks, "remembered line": lines}
    return ", ".join(counted(n, noun).lower() for noun, n in counts.items() if n) or "nothing"


def _require_yes(what: str, *, is_given: bool) -> None:
    if is_given or what == "nothing":
        return
    if not sys.stdin.isatty():
        raise RingbackError(f"that would remove {what} for good; to go ahead, add --yes")
    if not Confirm.ask(f"Remove {what} for good?", default=False):
        raise RingbackError("nothing was removed")


def _holds(wanted: str, text: str) -> bool:
    return wanted in _plain(text)


def _plain(text: str) -> str:
    return " ".join(text.casefold().replace("\u2019", "'").split())
