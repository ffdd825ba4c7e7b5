"""Fires timers, and lists the handler for each kind. Firing one and deleting it are one commit."""

import logging
from collections.abc import Callable
from functools import partial

from ringback_runtime import old_pin
from ringback_runtime.calls.lines import end_call
from ringback_runtime.chat import offers
from ringback_runtime.chat.batches.batch import explain_slow_fetch
from ringback_runtime.chat.readings.queue import give_up
from ringback_runtime.chat.voice_notes.backlog import explain_slow_note
from ringback_runtime.context import Context
from ringback_runtime.delivery.callbacks import ring_if_owed
from ringback_runtime.delivery.outbound_calls import mark_call_unknown
from ringback_runtime.delivery.post_outcomes import mark_post_unknown
from ringback_runtime.delivery.script_messages import send_message
from ringback_runtime.jobs.job import lapse_unless_alive
from ringback_runtime.lockdown import clear_up
from ringback_runtime.memory.update_queue import after_call
from ringback_runtime.pull_requests.merges import act_on_answer
from ringback_runtime.pull_requests.steps import make_due
from ringback_runtime.schedules.timer import fire
from ringback_runtime.store.timers import Due, Timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks import outages
from ringback_runtime.tasks.chat_posts import explain_delay, text_result
from ringback_runtime.tasks.escalation import escalate
from ringback_runtime.tasks.queue import resume_after_reset
from ringback_runtime.tasks.runs import expire_approval
from ringback_runtime.tasks.setbacks import look_for_desk, look_for_machine

log = logging.getLogger(__name__)

_RETRY_SECONDS = 60

HANDLERS: dict[Due, Callable[[Transaction, str], object]] = {
    Due.RING: ring_if_owed,
    Due.CLIMB: escalate,
    Due.LOCKDOWN: clear_up,
    Due.DESK_LEASE: look_for_desk,
    Due.APPROVAL_EXPIRY: expire_approval,
    Due.LINE_LEASE: end_call,
    Due.SEND_LEASE: mark_call_unknown,
    Due.POST_LEASE: mark_post_unknown,
    Due.TASK_LEASE: look_for_machine,
    Due.JOB_LEASE: lapse_unless_alive,
    Due.OUTAGE: outages.end,
    Due.RESUME: resume_after_reset,
    Due.PICKUP: explain_delay,
    Due.SLOW_FETCH: explain_slow_fetch,
    Due.SLOW_NOTE: explain_slow_note,
    Due.SLOW_READING: give_up,
    Due.OFFER: offers.withdraw,
    Due.AFTER_CALL: after_call,
    Due.SCHEDULE: fire,
    Due.MESSAGE: send_message,
    Due.TEXT: text_result,
    Due.PULL_REQUEST: make_due,
    Due.PULL_REQUEST_ANSWER: act_on_answer,
}


def fire_due(context: Context) -> float | None:
    """Fires every timer that is due, and returns when the next one is."""
    old_pin.end_what_it_earned(context)
    while timer := next(context.read().scan(Timer, "pending"), None):
        if timer.at > context.clock.time():
            return timer.at
        try:
            context.transact(partial(_fire, key=timer.key))
        except Exception:
            log.exception("timer %s failed, and is put off so that the others can fire", timer.key)
            context.transact(partial(_put_off, timer=timer))
    return None


def _fire(tx: Transaction, key: str) -> None:
    """Deletes a timer and runs its handler, if the timer is still due."""
    timer = tx.get(Timer, key)
    if timer and timer.at <= tx.now:
        tx.delete(Timer, key)
        HANDLERS[timer.due](tx, timer.subject)


def _put_off(tx: Transaction, timer: Timer) -> None:
    """Sets a timer whose handler failed to fire again in a minute."""
    set_timer(tx, timer.due, timer.subject, tx.now + _RETRY_SECONDS)
