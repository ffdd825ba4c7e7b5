"""Chooses what to send when an undelivered notice is due to try its next channel."""

from functools import partial

from ringback_runtime.approvals import chat_posts
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.delivery import ladder, script_messages
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.chat_posts import stored_answer, tell_news, tell_result
from ringback_runtime.tasks.task import Task


def escalate(tx: Transaction, key: str) -> None:
    """Sends a notice's approval, message or result on the next channels that are due.

    The notice's timer calls this. `delivery/ladder.py` decides which channels those are.
    """
    notice = tx.get(Notice, key)
    if notice is None or not notice.rungs:
        return
    if notice.about == "approval":
        ladder.climb(
            tx, notice, partial(chat_posts.offer, tx, tx.require(Approval, notice.subject))
        )
    elif notice.about in ("message", "skipped"):
        ladder.climb(tx, notice, partial(script_messages.show, tx, notice))
    else:
        task = tx.require(Task, str(notice.task))
        if notice.key == task.pull_request_notice:
            ladder.climb(tx, notice, partial(tell_news, tx, task, notice))
        else:
            ladder.climb(tx, notice, partial(tell_result, tx, task, stored_answer(tx, task)))
