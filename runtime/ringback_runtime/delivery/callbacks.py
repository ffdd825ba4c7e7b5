"""Decides when Ringback rings the owner. One call covers all that is waiting for its number."""

from itertools import islice

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.calls.lines import (
    calls_in_progress,
    is_owner_on_the_line,
    may_ring_at,
    real_calls,
    start_placed_call,
)
from ringback_runtime.delivery import ladder
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.delivery.outbound_calls import Outgoing
from ringback_runtime.delivery.quiet_hours import ring_time
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.store.transaction import Transaction

_RETRY_SECONDS = (120, 600, 1800)
_LONGEST_POSTPONEMENT_SECONDS = 180
_NOTICES_AT_ONCE = 30
_TOLD_IN_PRACTICE = ("result", "reminder")


def ring_if_owed(tx: Transaction, _subject: str = "") -> None:
    """Queues a call to the owner if a notice is due to be rung and nothing holds it back.

    It runs whenever a notice is made or a call ends, and sets its own timer for retries.
    """
    if is_owner_on_the_line(tx):
        return
    ladder.move_on(tx, ladder.LIVE_CALL)
    ringing = list(tx.scan(Notice, "ringing"))
    is_placing = "placed" in calls_in_progress(tx).values()
    if not ringing or not tx.settings.can_ring or is_placing or is_locked_down(tx):
        return
    first = min(ringing, key=lambda notice: _soonest(tx, notice))
    if (at := _soonest(tx, first)) > tx.now:
        set_timer(tx, Due.RING, "", at)
        return

    number = _number(tx, first)
    # What quiet hours hold is told too if the call is answered, but keeps its own attempts.
    waiting = (
        each
        for each in ringing
        if each.due_at <= tx.now
        and _number(tx, each) == number
        and ring_time(tx.settings, each, tx.now) == tx.now
    )
    covered = [first, *islice((each for each in waiting if each is not first), _NOTICES_AT_ONCE)]
    for notice in covered:
        _count_attempt(tx, notice)
    # Detection is slow, and takes about one person in eight for a machine.
    must_get_through = any(each.is_urgent or each.ring_at is None for each in covered)
    detects = tx.settings.detect_voicemail and not must_get_through
    call = start_placed_call(tx, number)
    tx.put(Outgoing(key=call.key, number=number, send_at=tx.now, detects_voicemail=detects))


def ringing_in_words(tx: Transaction) -> str:
    """Tells an owner who has asked to be rung when the call will come, given the hourly limit."""
    if (wait := may_ring_at(tx) - tx.now) <= 0:
        return "I am ringing you now."
    return (
        f"I have placed my {tx.settings.max_calls_per_hour} calls for this hour, so I will ring"
        f" you in {wait // 60 + 1:.0f} min. You can also ring me."
    )


def _soonest(tx: Transaction, notice: Notice) -> float:
    """Returns the earliest time to ring about a notice, given calls, limits and quiet hours."""
    at = notice.ring_at or tx.now
    # A call in progress may be the owner, about to give the PIN, or a forger. So wait a little.
    if calls_in_progress(tx) and (notice.about in _TOLD_IN_PRACTICE or real_calls(tx)):
        at += _LONGEST_POSTPONEMENT_SECONDS
    at = max(at, may_ring_at(tx))
    return ring_time(tx.settings, notice, at)


def _number(tx: Transaction, notice: Notice) -> str:
    """Returns the number to ring about a notice: its own, or else the owner's default."""
    return notice.number or tx.settings.owner_numbers[0]


def _count_attempt(tx: Transaction, notice: Notice) -> None:
    """Counts one call about a notice, and sets the time of the next unless that was the last."""
    retry_at = tx.now + _RETRY_SECONDS[min(notice.rings, len(_RETRY_SECONDS) - 1)]
    notice.rings += 1
    is_last = notice.rings >= tx.settings.callback_attempts
    notice.ring_at = None if is_last else max(retry_at, notice.ring_at or 0)
    tx.put(notice)
