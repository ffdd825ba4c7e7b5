"""Handles a call's timeouts: silence, the time limit and a stalled model."""

from ringback_runtime.calls.call import Call
from ringback_runtime.calls.lines import RENEW_WITHIN_SECONDS
from ringback_runtime.delivery.unhandled_requests import unmet_key
from ringback_runtime.phone import phrases
from ringback_runtime.phone.announcements import invite
from ringback_runtime.phone.keypad import end_by_pause, pause_ends_at
from ringback_runtime.phone.playback import cut_in
from ringback_runtime.phone.step import Step
from ringback_runtime.settings.schema import Settings

_UNAUTHORISED_SECONDS = 3 * 60
_AUTHORISED_SECONDS = 30 * 60
_WARNING_SECONDS = 30


def abandon_stalled_turn(step: Step) -> None:
    """Stops a model turn that has passed its deadline, and asks the caller to say it again."""
    if (until := step.call.thinking_until) and until <= step.now:
        cut_in(step)
        step.call.playback.script, step.call.cut_off = [], False
        step.say(phrases.LOST_THE_THREAD, notices=(unmet_key(step.call),))


def is_out_of_time(step: Step) -> bool:
    """Returns whether the call has reached its time limit."""
    return _ends_at(step.call) <= step.now


def warn_if_nearly_out_of_time(step: Step) -> None:
    """Warns the caller, once, when the call has half a minute left."""
    call = step.call
    is_near = _ends_at(call) - _WARNING_SECONDS <= step.now
    if is_near and not call.warned and not call.ending:
        step.say(phrases.TIME_NEARLY_UP)
    call.warned = is_near  # The PIN moves the limit, and so earns another warning.


def pass_time(step: Step) -> None:
    """Does whatever has fallen due: ends a keypad entry, hangs up, resumes a turn or prompts."""
    call, playback = step.call, step.call.playback
    if (pause_ends := pause_ends_at(call, step.settings)) is not None:
        if pause_ends <= step.now:
            end_by_pause(step)
    elif call.thinking_until or playback.until > step.now:
        return
    elif call.ending:
        step.hang_up(call.farewell)
    elif call.cut_off:
        step.resume_turn()
    elif _has_been_silent(step):
        _break_silence(step)


def next_tick_at(call: Call, settings: Settings, now: float) -> float:
    """Returns when a streamed call next needs a tick, if nothing happens sooner."""
    playback = call.playback
    moments = (
        *(mark.at for mark in playback.marks),
        playback.until,
        playback.until + settings.silence_seconds,
        pause_ends_at(call, settings),
        call.thinking_until,
        call.lease_until - RENEW_WITHIN_SECONDS,
        _ends_at(call) - _WARNING_SECONDS,
        _ends_at(call),
    )
    return min((at for at in moments if at and at > now), default=now + 1)


def _has_been_silent(step: Step) -> bool:
    """Returns whether the caller has been silent for `silence_seconds`."""
    playback, limit = step.call.playback, step.settings.silence_seconds
    if step.call.streaming:
        return playback.until + limit <= step.now
    return playback.silent_seconds >= limit


def _break_silence(step: Step) -> None:
    """Prompts a silent caller, or hangs up if they have been prompted already."""
    call = step.call
    if call.playback.prompted:
        step.hang_up(phrases.GOODBYE)
        return
    call.playback.prompted = True
    if call.prompt or call.keypad.focus == "menu" or not call.authorised:
        invite(step)
    else:
        step.say(phrases.STILL_THERE)


def _ends_at(call: Call) -> float:
    """Returns when the call reaches its time limit, which is longer once it is authorised."""
    return call.started_at + (_AUTHORISED_SECONDS if call.authorised else _UNAUTHORISED_SECONDS)
