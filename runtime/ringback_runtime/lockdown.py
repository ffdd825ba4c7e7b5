"""Begins and lifts a lockdown, which stops all work and closes every remote channel.

One small commit closes every channel. What was under way is then ended piece by piece, since no one
commit could hold it all.
"""

from functools import partial
from itertools import chain

from ringback_runtime import audit
from ringback_runtime.access.lockdown_state import WAS_LOCKED_DOWN, Lockdown, is_locked_down
from ringback_runtime.access.passkeys import HOW_TO_ADD, has_passkeys
from ringback_runtime.access.senders import Access, direct_chats, text_message_place
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import withdraw
from ringback_runtime.context import Context
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.delivery.posts import post
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.job import Job
from ringback_runtime.store.timers import Due, Timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import queue
from ringback_runtime.tasks.task import State, Task

ANNOUNCEMENT = (
    "Ringback is locked down. Every task is stopped, and it takes no call or message"
    " until you run this on your machine: ringback lockdown --lift"
)


def lock_down(tx: Transaction, by: str) -> None:
    """Begins a lockdown, announces it to the owner, and sets the timer that ends work under way."""
    if is_locked_down(tx):
        return
    tx.put(Lockdown())
    audit.record(tx, "switched", by, "locked down")
    set_timer(tx, Due.LOCKDOWN, "", tx.now)
    for place in filter(None, [*direct_chats(tx), text_message_place(tx)]):
        post(tx, place, ANNOUNCEMENT, announces_lockdown=True)


def clear_up(tx: Transaction, _subject: str = "") -> bool:
    """Cancels one task, approval or other pending item during a lockdown.

    Returns False when nothing is left.
    """
    if not is_locked_down(tx):
        return False
    unfinished = (tx.scan(Task, state) for state in (State.WAITING, State.RUNNING, State.QUEUED))
    if task := next(chain(*unfinished), None):
        queue.cancel(tx, task, by="Ringback", because=WAS_LOCKED_DOWN)
    elif approval := next(tx.scan(Approval, "pending"), None):
        withdraw(tx, approval.key, WAS_LOCKED_DOWN)
    elif job := next(tx.scan(Job, "queued"), None):
        tx.delete(Job, job.key)
    elif resume := next((t for t in tx.scan(Timer, "pending") if t.due is Due.RESUME), None):
        tx.delete(Timer, resume.key)
    elif notice := next(filter(partial(_is_suspect, tx), tx.scan(Notice, "ringing")), None):
        tx.delete(Notice, notice.key)
    elif message := next(tx.scan(Notice, "message"), None):
        tx.delete(Notice, message.key)
    elif access := next((each for each in tx.scan(Access, "all") if each.pending), None):
        access.pending = {}
        tx.put(access)
    else:
        return False
    set_timer(tx, Due.LOCKDOWN, "", tx.now)
    return True


def clear_up_now(context: Context) -> None:
    """Cancels everything that a lockdown ends, without waiting for the timer.

    Commands use this, since `serve` may not be running.
    """
    while context.transact(clear_up):
        pass


def lift_lockdown(context: Context, by: str) -> None:
    """Finishes cancelling what was under way, then lifts the lockdown and tells the owner."""

    def reopen(tx: Transaction) -> None:
        if not is_locked_down(tx):
            raise RingbackError("Ringback is not locked down")
        tx.put(Lockdown(lifted_at=tx.now))
        audit.record(tx, "switched", by, "lockdown lifted")
        set_timer(tx, Due.RING, "", tx.now)
        cancelled = f" It cancelled your passkeys. For a new one, run: {HOW_TO_ADD}"
        for place in direct_chats(tx):
            post(tx, place, f"The lockdown is lifted.{cancelled if has_passkeys(tx) else ''}")

    clear_up_now(context)
    context.transact(reopen)


def _is_suspect(tx: Transaction, notice: Notice) -> bool:
    """Returns whether a notice would cause a call that an intruder could have asked for."""
    is_to_owner = notice.number in (None, *tx.settings.owner_numbers)
    return notice.about in ("reminder", "unmet") or not is_to_owner
