"""The requests that wait for you."""

import os
import sys

from invoke.context import Context
from rich.prompt import Prompt

from ringback_local.commands.declaring import JSON_HELP, command
from ringback_local.commands.output import print_json, print_table, say
from ringback_local.commands.performing import perform_here
from ringback_local.installation import Installation
from ringback_runtime.access.trust import AT_THE_TERMINAL, Trust
from ringback_runtime.approvals import wording
from ringback_runtime.approvals.approval import FOR_TASK, Approval, set_disabled
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.errors import RingbackError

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
    approval = context.read().require(Approval, code.strip().lower())
    if approval.state == "pending":
        verdict = _ask_for_verdict(approval)
        if context.transact(lambda tx: give_verdict(tx, verdict)) is Effect.SETTLED:
            say("Done.")
            return
    raise RingbackError(wording.what_became_of(context.read().require(Approval, approval.key)))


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


def _ask_for_verdict(approval: Approval) -> Verdict:
    say(wording.written(approval))
    numbers = [str(number) for number in range(1, len(approval.request.options) + 1)]
    choices = [*(numbers or ["yes"]), "no"]
    if approval.can_be_granted:
        say(f"You can also answer {FOR_TASK}. {wording.grant_terms(approval)}")
        choices.append(FOR_TASK)
    typed = Prompt.ask("Your answer", choices=choices, case_sensitive=False)
    return Verdict(
        approval.key,
        approval.request.fingerprint,
        typed != "no",
        Trust.PIN,
        numbers.index(typed) if typed in numbers else None,
        remote=False,
        is_for_task=typed == FOR_TASK,
        by=_BY,
    )


def _public(approval: Approval) -> dict[str, object]:
    return {
        "code": approval.key,
        "task": approval.task,
        "desk": approval.desk.program if approval.desk else None,
        "project": approval.project,
        "level": approval.rating.level,
        "rule": approval.rating.rule,
        "request": approval.request.model_dump(exclude={"sandboxed"}),
    }
