"""Declares the actions on pending approvals, grants, being away from the desk, and lockdown."""

import math
from itertools import islice
from typing import Annotated

from pydantic import Field, StringConstraints

from ringback_runtime import lockdown
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.action import Arguments, Result, action
from ringback_runtime.approvals import desk
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import grants
from ringback_runtime.text.literal import spelled
from ringback_runtime.text.wording import shortened

_MOST_GRANTS = 30
_MOST_REQUESTS = 10
_LONGEST_COMMAND = 100


class WhichGrant(Arguments):
    code: Annotated[str, StringConstraints(to_lower=True, max_length=20)] | None = Field(
        None, description="From list_grants. Leave it out to revoke them all."
    )


class Whereabouts(Arguments):
    away: bool = Field(description="False when the owner is back at their desk.")


@action(Arguments, needs_key=False)
def list_grants(tx: Transaction, _caller: Caller, _arguments: Arguments) -> Result:
    """Lists the commands that the owner has allowed for the rest of a task."""
    listed = [
        {
            "code": grant.key,
            "task_id": grant.task,
            "command": grant.request.subject,
            "minutes_left": math.ceil(((grant.granted_until or 0) - tx.now) / 60),
        }
        for grant in islice(grants.live_grants(tx), _MOST_GRANTS)
    ]
    return Result({"grants": listed}, "" if listed else "No command is allowed for a whole task.")


def _revoking(tx: Transaction, _caller: Caller, arguments: WhichGrant) -> str:
    """Says which grants would be taken back."""
    if not arguments.code:
        return "take back every command that you allowed for the rest of a task"
    grant = tx.require(Approval, arguments.code)
    command = spelled(shortened(grant.request.subject, _LONGEST_COMMAND))
    return f"take back what you allowed for the rest of task {grant.task}: {command}"


@action(WhichGrant, in_words=_revoking)
def revoke_grants(tx: Transaction, caller: Caller, arguments: WhichGrant) -> Result:
    """Takes back a command that was allowed for the rest of a task, so that it is asked again."""
    live = {grant.key: grant for grant in grants.live_grants(tx)}
    if arguments.code and arguments.code not in live:
        raise RingbackError("there is no such grant, or it has ended")
    codes = [arguments.code] if arguments.code else list(live)[:_MOST_GRANTS]
    for code in codes:
        grants.revoke(tx, live[code], caller.name)
    words = f"Revoked {len(codes)}, which leaves {len(live) - len(codes) or 'none'}."
    return Result({"revoked": codes}, words if codes else "There are no grants.", always_said=True)


def _marking(_tx: Transaction, _caller: Caller, arguments: Whereabouts) -> str:
    """Says whether the owner would be marked as away or back."""
    return f"mark you as {'away from' if arguments.away else 'back at'} your desk"


@action(Whereabouts, in_words=_marking, quotes_others=False)
def set_away(tx: Transaction, caller: Caller, arguments: Whereabouts) -> Result:
    """Says that the owner is away from their desk, so that its prompts reach them at once."""
    desk.set_away(tx, arguments.away, caller.place)
    delay = f"{tx.settings.desk_delay_seconds:g} seconds"
    words = (
        "You are away, so prompts from your desk come straight to you. So does the last message"
        " of a session that finishes there."
        if arguments.away
        else f"You are back, so a prompt gets {delay} on your screen first."
    )
    return Result({"away": arguments.away}, words, always_said=True)


def _locking(_tx: Transaction, _caller: Caller, _arguments: Arguments) -> str:
    """Says what a lockdown would do."""
    return "lock down, which stops every task and closes every channel until you lift it"


@action(Arguments, in_words=_locking)
def lock_down(tx: Transaction, caller: Caller, _arguments: Arguments) -> Result:
    """For an emergency, and only if the owner asks for a lockdown in so many words. It stops
    every task and closes every channel, this call too. Only their terminal can lift it."""
    lockdown.lock_down(tx, caller.name)
    words = "Ringback is locked down, until you lift that on your computer."
    return Result({"locked_down": True}, words, always_said=True, then="hang_up")


@action(Arguments, Trust.DIALLED, needs_key=False)
def list_pending_approvals(tx: Transaction, _caller: Caller, _arguments: Arguments) -> Result:
    """Lists the requests that wait for the owner. Ringback then reads each out and takes a key."""
    pending = [
        {
            "task_id": each.task,
            "from": each.asker,
            "project": each.project,
            "kind": each.request.kind,
        }
        for each in islice(tx.scan(Approval, "pending"), _MOST_REQUESTS)
    ]
    words = "" if pending else "Nothing is waiting for you."
    return Result({"approvals": pending}, words, then="read_approvals")
