"""The `task.merge` command. It needs the machine that ran the task."""

import sys

from invoke.context import Context

from ringback_local.commands.approvals import ask_for_verdict
from ringback_local.commands.base.decorator import command
from ringback_local.commands.tasks import ID_HELP, task_on_this_machine
from ringback_local.machine.console import say
from ringback_runtime.approvals import wording
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import Effect, give_verdict, put_to_owner
from ringback_runtime.errors import RingbackError
from ringback_runtime.pull_requests.merges import take_allowed
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.followings import Merge


@command(id=ID_HELP)
def merge(_: Context, id: str) -> None:
    """Merge a task's pull request, once you have confirmed its last commit."""
    from ringback_local.worker.jobs import pull_requests

    installation, task = task_on_this_machine(id)
    context, approval = installation.context(), pull_requests.ask_to_merge(installation, task.key)
    assert approval
    code = approval.key
    if not (sys.stdin.isatty() and sys.stdout.isatty()):  # A script can only ask.
        context.transact(lambda tx: put_to_owner(tx, tx.require(Approval, code)))
        say(f"{wording.written(approval)}\nTo confirm it, run: ringback approvals.answer {code}")
        return
    verdict = ask_for_verdict(approval)

    def settle(tx: Transaction) -> Merge | None:
        """Gives the verdict and takes the merge in one commit, so that no worker makes it too."""
        if give_verdict(tx, verdict) is not Effect.SETTLED:
            raise RingbackError(wording.what_became_of(tx.require(Approval, code)))
        return take_allowed(tx, task.key) if verdict.allow else None

    allowed = context.transact(settle)
    say(pull_requests.merge(installation, task.key, allowed) if allowed else "I merged nothing.")
