"""Tracks which speech the caller has really heard, as opposed to what was only sent."""

from ringback_runtime.approvals.approval import Approval
from ringback_runtime.delivery.notices import mark_heard
from ringback_runtime.phone.step import Step

_WAIT_FOR_CALLER_SECONDS = 4
_UNSENT_SECONDS = 3


def credit_heard(step: Step) -> None:
    """Marks as heard the notices and the approval whose speech has had time to play."""
    call, playback = step.call, step.call.playback
    for mark in playback.marks:
        if not mark.has_played(step.now):
            continue
        if call.prompt and call.prompt.code == mark.approval and not call.prompt.heard:
            call.prompt.heard = True
            if not call.proposal:
                how = "Read out in full." if call.prompt.is_whole else "Too long to read out."
                approval = step.tx.require(Approval, call.prompt.code)
                approval.audit(step.tx, "shown", call.caller.name, how)
        for key in mark.notices:
            mark_heard(step.tx, call, key)
            if not call.authorised:
                call.heard_unproven.append(key)
    playback.marks = [mark for mark in playback.marks if not mark.has_played(step.now)]
    if call.is_unordered:  # The process that was to send it has died, so it will never play.
        playback.marks = [mark for mark in playback.marks if mark.at > step.now - _UNSENT_SECONDS]


def credit_played(step: Step, name: str) -> None:
    """Counts the speech up to the mark `name` as heard, because the stream reported it played."""
    playback = step.call.playback
    if mark := next((each for each in playback.marks if each.awaits == name), None):
        mark.awaits, mark.at = None, step.now
        credit_heard(step)
        if not playback.marks:
            playback.until = step.now


def credit_everything(step: Step) -> None:
    """Counts all the speech as heard, because the voice mode reported that it all played."""
    for mark in step.call.playback.marks:
        mark.at = step.now
    step.call.playback.until = step.now
    credit_heard(step)


def wait_for_caller(step: Step) -> None:
    """Keeps Ringback quiet for a few seconds, since a speaking caller's words arrive late."""
    playback = step.call.playback
    if playback.until < step.now + _WAIT_FOR_CALLER_SECONDS / 2:
        playback.until = step.now + _WAIT_FOR_CALLER_SECONDS


def cut_in(step: Step) -> None:
    """Handles an interruption: drops the unplayed speech as unheard, and stops the model's turn."""
    call, playback = step.call, step.call.playback
    playback.marks, playback.until, step.clears = [], step.now, True
    playback.silent_seconds, playback.prompted = 0, False
    call.cut_off |= call.thinking_until is not None
    call.thinking_until, call.ending = None, None
