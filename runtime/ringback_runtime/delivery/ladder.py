"""Escalates a notice from channel to channel until it reaches the owner.

The ladder's rungs are the chat that the notice came from, then the other chats, then a text
message. The rung that reaches the page also sends a push. `callbacks.py` takes the last step, a
call. Each rung has its time, and is taken early if the one before cannot have reached the owner.
The remaining rungs are part of the notice, so they survive a restart and end when the notice does.
"""

from collections.abc import Callable
from itertools import chain, islice

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.origin import PAGE, Place
from ringback_runtime.access.senders import direct_chats, may_reach, text_message_place
from ringback_runtime.calls.lines import is_owner_on_the_line
from ringback_runtime.delivery.notices import Notice, Rung, ring_at
from ringback_runtime.delivery.pushes import push
from ringback_runtime.delivery.quiet_hours import wait_out_quiet_hours
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.store.transaction import Transaction

Show = Callable[[Place], str | None]
"""Posts a notice's subject to one chat and returns the post's key, or None if it cannot."""

LIVE_CALL, SCREEN = "live call", "screen"
# How many notices of each kind `move_on` can fit in one commit. Others go on at their own times.
_MOST_MOVED = {"approval": 12, "result": 12, "message": 3}


def start(
    tx: Transaction, notice: Notice, show: Show, *, call_after: float | None, texts: bool = True
) -> None:
    """Plans when a notice goes to each channel, and sends it on those that are due at once.

    The owner is rung after `call_after` seconds, or never if that is None.
    """
    settings, is_at_desk = tx.settings, SCREEN in notice.awaited
    chats_after = settings.desk_delay_seconds if is_at_desk else settings.other_chats_delay_seconds
    notice.rungs = {"home": tx.now, "chats": tx.now + chats_after}
    if texts:
        notice.rungs["text"] = tx.now + max(chats_after, settings.sms_delay_seconds)
    if is_at_desk:
        notice.due_at = notice.rungs["chats"]
    elif is_owner_on_the_line(tx):
        notice.awaited.append(LIVE_CALL)
    if call_after is not None:
        ring_at(tx, notice, max(notice.due_at, tx.now + call_after))
    climb(tx, notice, show)


def climb(tx: Transaction, notice: Notice, show: Show) -> None:
    """Sends a notice on each channel (rung) whose time has come, and sets a timer for the next."""
    if is_locked_down(tx):
        notice.rungs = {}
    for rung in list(notice.rungs):
        if rung != "home" and notice.rungs[rung] <= tx.now and notice.priority != "urgent":
            wait_out_quiet_hours(tx, notice)
        if notice.rungs[rung] > tx.now:
            set_timer(tx, Due.CLIMB, notice.key, notice.rungs[rung])
            break
        del notice.rungs[rung]
        places = _places(tx, notice, rung)
        sent = list(filter(None, map(show, places)))
        if any(each.bot == PAGE.bot for each in places) and (pushed := push(tx, notice)):
            sent.append(pushed)
        notice.awaited = sent or notice.awaited
        if not notice.awaited:
            _bring_forward(tx, notice)
    tx.put(notice)


def move_on(tx: Transaction, lost: str) -> None:
    """Stops waiting on `lost`, and escalates at once the notices that have nothing else to wait on.

    `lost` is the key of a post that failed, or `LIVE_CALL` or `SCREEN` when the owner has left it.
    """
    latest = (
        islice(tx.scan(Notice, about, descending=True), n) for about, n in _MOST_MOVED.items()
    )
    for notice in list(chain(*latest)):
        stop_waiting(tx, notice, lost)


def stop_waiting(tx: Transaction, notice: Notice, lost: str) -> None:
    """Stops one notice from waiting on `lost`, and escalates it if it waits on nothing else."""
    if lost in notice.awaited:
        notice.awaited.remove(lost)
        if not notice.awaited:
            _bring_forward(tx, notice)
            set_timer(tx, Due.CLIMB, notice.key, tx.now)
        tx.put(notice)


def _places(tx: Transaction, notice: Notice, rung: Rung) -> list[Place]:
    """Returns the chats that a notice is sent to at one rung of the ladder."""
    home = notice.home
    match rung:
        case "home":
            return [home] if home and may_reach(tx, home) else []
        case "chats":
            return [each for each in direct_chats(tx) if not home or each != home.whole_chat]
        case "text":
            return list(filter(None, [text_message_place(tx)]))


def _bring_forward(tx: Transaction, notice: Notice) -> None:
    """Makes a notice's next step due now: its next rung or, if none is left, its first call."""
    notice.due_at = min(notice.due_at, tx.now)
    if rung := next(iter(notice.rungs), None):
        notice.rungs[rung] = min(notice.rungs[rung], tx.now)
    elif notice.ring_at and not notice.rings:
        ring_at(tx, notice, min(notice.ring_at, tx.now))
