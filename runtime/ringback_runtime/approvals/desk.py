"""Turns permission prompts from a program that the owner started by hand into approvals.

The prompt itself stays on their screen. Its approval lasts until the bridge withdraws it or, in a
deployment, its machine goes offline.
"""

from functools import partial

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.origin import Place
from ringback_runtime.approvals.approval import Approval, Desk, are_disabled, why_unshowable
from ringback_runtime.approvals.verdicts import new_approval, put_to_owner, withdraw
from ringback_runtime.context import Context
from ringback_runtime.delivery import ladder
from ringback_runtime.policy.request import Rating, Request
from ringback_runtime.store.records import Record, Topic
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.store.transaction import Transaction

_FIRST_LOOK_SECONDS = 90
_KEY = "owner"


class Away(Record):
    """A marker record that exists while the owner is away from their desk."""

    kind = "away"
    wakes = (Topic.WORKER,)

    chat: Place | None = None
    """The chat in which they said so."""


def open_prompt(
    tx: Transaction, desk: Desk, project: str, request: Request, rating: Rating
) -> Approval | None:
    """Creates an approval for a desk program's prompt, and puts it to the owner.

    Returns None if the prompt can be answered only on the screen.
    """
    if is_locked_down(tx) or are_disabled(tx) or why_unshowable(tx, request):
        return None
    approval = new_approval(tx, request, rating, project=project, desk=desk)
    put_to_owner(tx, approval, is_on_screen=not is_away(tx))
    if desk.machine:
        set_timer(tx, Due.DESK_LEASE, approval.key, tx.now + _FIRST_LOOK_SECONDS)
    return approval


def withdraw_leftovers(context: Context, machine: str | None) -> None:
    """Withdraws the desk approvals left pending by a restart, on one machine or (None) on all."""
    for approval in list(context.read().scan(Approval, "pending")):
        if approval.desk and machine in (None, approval.desk.machine):
            context.transact(partial(withdraw, code=approval.key, because="Ringback was restarted"))


def record_outcome(tx: Transaction, approval: Approval, words: str) -> None:
    """Records in the audit trail what became of a desk prompt."""
    approval.audit(tx, "outcome", "Ringback", words)


def away_of(tx: Transaction) -> Away | None:
    return tx.get(Away, _KEY)


def is_away(tx: Transaction) -> bool:
    return away_of(tx) is not None


def set_away(tx: Transaction, away: bool, chat: Place | None = None) -> None:
    """Marks the owner as away or back. Going away forwards the prompts left on their screen."""
    if away:
        tx.put(Away(key=_KEY, chat=chat))
        ladder.move_on(tx, ladder.SCREEN)
    else:
        tx.delete(Away, _KEY)
