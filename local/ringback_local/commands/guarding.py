"""Where you are, the emergency stop, and the record of what was done."""

import os
from datetime import datetime
from itertools import islice
from textwrap import indent

from invoke.context import Context

from ringback_local.commands.declaring import JSON_HELP, command
from ringback_local.commands.numbers import task_number, whole_number
from ringback_local.commands.output import print_json, say
from ringback_local.commands.performing import perform_here
from ringback_local.installation import Installation
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.audit import Entry, with_quotation
from ringback_runtime.lockdown import ANNOUNCEMENT, clear_up_now, lift_lockdown, lock_down


@command()
def away(_: Context) -> None:
    """Have prompts at your desk sent to you at once, Codex's too."""
    say(perform_here("set_away", away=True).words)


@command()
def back(_: Context) -> None:
    """Give prompts at your desk their time on the screen again."""
    say(perform_here("set_away", away=False).words)


@command(lift="End the lockdown.")
def lockdown(_: Context, lift: bool = False) -> None:
    """Stop every task, void every request and grant, and close every channel."""
    context = Installation(os.environ).context()
    if lift:
        lift_lockdown(context, AT_THE_TERMINAL.name)
        say("The lockdown is lifted. Whoever was paired still is; see: ringback access.list")
    else:
        context.transact(lambda tx: lock_down(tx, AT_THE_TERMINAL.name))
        clear_up_now(context)
        say(ANNOUNCEMENT)


@command(
    task="Only this task's entries.",
    code="Only those of the request with these five letters.",
    limit="How many of the latest to show, or all. Default: 50.",
    json=JSON_HELP,
)
def audit(
    _: Context, task: str = "", code: str = "", limit: str = "50", json: bool = False
) -> None:
    """Show who asked, what was shown, who answered, and what happened."""
    limit, code = limit.strip().lower(), code.strip().lower()
    most = None if limit == "all" else whole_number(limit, "--limit needs a number, or all")
    number = task_number(task) if task else None
    view = Installation(os.environ).context().read()
    trail = view.scan(Entry, "all", descending=True)
    wanted = (each for each in trail if number in (None, each.task) and code in ("", each.approval))
    latest = islice(wanted, most)
    entries = [with_quotation(view, each) for each in latest][::-1]
    if json:
        print_json(
            [each.model_dump(exclude={"key", "quotes"}) | {"at": _time(each)} for each in entries]
        )
        return
    for entry in entries:
        _show(entry)
    if not entries:
        say("There are no entries.")


def _show(entry: Entry) -> None:
    about = filter(None, (f"task {entry.task}" if entry.task else None, entry.approval))
    who = " ".join(entry.who.split())
    say("  ".join([_time(entry), entry.event, *about, f"({who})"]), "bold")
    if entry.detail:  # Indented, so that no line of it can pass for an entry.
        say(indent(entry.detail, "    "))


def _time(entry: Entry) -> str:
    return datetime.fromtimestamp(entry.at).astimezone().isoformat(timespec="seconds")
