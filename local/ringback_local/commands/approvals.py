"""The commands for approvals and grants, and `away`, `back`, `lockdown` and `audit`."""

import os
import sys
from datetime import datetime
from functools import partial
from itertools import islice
from textwrap import indent

from invoke.context import Context
from rich.prompt import Prompt

from ringback_local.commands.base.actions import perform_here, task_number, whole_number
from ringback_local.commands.base.decorator import JSON_HELP, command
from ringback_local.commands.base.prompts import until_accepted
from ringback_local.machine.console import print_json, print_table, say
from ringback_local.machine.installation import Installation
from ringback_runtime.access.trust import AT_THE_TERMINAL, Trust
from ringback_runtime.approvals import wording
from ringback_runtime.approvals.approval import FOR_TASK, Approval, latest, set_disabled
from ringback_runtime.approvals.questions import LONGEST_WORDS, Reply, read_reply
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.audit import Entry, with_quotation
from ringback_runtime.errors import RingbackError
from ringback_runtime.lockdown import ANNOUNCEMENT, clear_up_now, lift_lockdown, lock_down
from ringback_runtime.policy.request import Request

_BY = AT_THE_TERMINAL.name


@command("list", json=JSON_HELP)
def list_(_: Context, json: bool = False) -> None:
    """Show, in full, each request that is waiting."""
    pending = list(Installation(os.environ).context().read().scan(Approval, "pending"))
    if json:
        print_json([_public(approval) for approval in pending])
        return
    for approval in pending:
        say(f"{approval.key} ({approval.rating.level})", "bold")
        say(f"{wording.written(approval)}\n")
    say("Answer one with: ringback approvals.answer CODE" if pending else "Nothing is waiting.")


@command(code="The request's five letters, from approvals.list.")
def answer(_: Context, code: str) -> None:
    """Answer a request at this terminal. It asks, so no script or agent can use it."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise RingbackError("approvals.answer needs a person at a terminal")
    context = Installation(os.environ).context()
    approval = latest(context.read(), code.strip().lower())
    while approval.state == "pending":
        effect = context.transact(partial(give_verdict, verdict=ask_for_verdict(approval)))
        view = context.read()
        approval = view.require(Approval, approval.key)
        if effect is not Effect.SETTLED:
            break
        say(wording.verdict_taken(approval))
        if approval.next_code is None:
            return
        approval = latest(view, approval.next_code)
    raise RingbackError(wording.what_became_of(approval))


@command(json=JSON_HELP)
def grants(_: Context, json: bool = False) -> None:
    """Show the commands that you have allowed for the rest of a task."""
    result = perform_here("list_grants")
    if json:
        print_json(result.data["grants"])
    else:
        rows = (grant.values() for grant in result.data["grants"])
        print_table(
            ("code", "task", "command", "minutes left"), map(list, rows), empty=result.words
        )


@command(code="The grant's five letters, from approvals.grants, or all.")
def revoke(_: Context, code: str) -> None:
    """Take back a grant, so that its command is asked about again."""
    say(perform_here("revoke_grants", code=None if code.strip().lower() == "all" else code).words)


@command()
def disable(_: Context) -> None:
    """Stop all remote verdicts, at once."""
    Installation(os.environ).context().transact(lambda tx: set_disabled(tx, True, _BY))
    say("Requests can now be answered only with approvals.answer.")


@command()
def enable(_: Context) -> None:
    """Let remote verdicts count again."""
    Installation(os.environ).context().transact(lambda tx: set_disabled(tx, False, _BY))
    say("Requests can be answered by phone and in chat.")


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


def ask_for_verdict(approval: Approval) -> Verdict:
    """Shows a request at the terminal, and returns the owner's answer as a verdict."""
    say(wording.written(approval))
    if approval.request.options:
        reply = _ask_for_reply(approval.request)
        return Verdict.answering(approval, reply, Trust.PIN, remote=False, by=_BY)
    code, fingerprint = approval.key, approval.request.fingerprint
    verdict = partial(Verdict, code, fingerprint, trust=Trust.PIN, remote=False, by=_BY)
    choices = ["yes", "no"]
    if approval.can_be_granted:
        say(f"You can also answer {FOR_TASK}. {wording.grant_terms(approval)}")
        choices.append(FOR_TASK)
    typed = Prompt.ask("Your answer", choices=choices, case_sensitive=False)
    if typed != "no":
        return verdict(True, is_for_task=typed == FOR_TASK)
    while len(reason := Prompt.ask("A reason for the agent, if you like")) > LONGEST_WORDS:
        say(f"That is over {LONGEST_WORDS:,} characters.", "red")
    return verdict(False, reason=reason)


def _ask_for_reply(question: Request) -> Reply:
    """Asks at the terminal for the answer to a question, until it has a clear one."""
    what = "all that apply, with commas" if question.takes_several else "an option"
    say(f"Give {what}, or your own words, or none.")
    replies: list[Reply] = []
    until_accepted("Your answer", lambda typed: replies.append(read_reply(question, typed)))
    return replies[0]


def _public(approval: Approval) -> dict[str, object]:
    """Returns an approval as `approvals.list --json` prints it."""
    return {
        "code": approval.key,
        "task": approval.task,
        "desk": approval.desk.program if approval.desk else None,
        "project": approval.project,
        "level": approval.rating.level,
        "rule": approval.rating.rule,
        "request": approval.request.model_dump(exclude={"sandboxed"}),
    }


def _show(entry: Entry) -> None:
    """Prints one entry of the audit trail: a heading, and then its detail."""
    about = filter(None, (f"task {entry.task}" if entry.task else None, entry.approval))
    who = " ".join(entry.who.split())
    say("  ".join([_time(entry), entry.event, *about, f"({who})"]), "bold")
    if entry.detail:  # Indented, so that no line of it can pass for an entry.
        say(indent(entry.detail, "    "))


def _time(entry: Entry) -> str:
    """Returns an audit entry's local time, in ISO 8601."""
    return datetime.fromtimestamp(entry.at).astimezone().isoformat(timespec="seconds")
