"""Applies one event to a call, commits the new state and speaks, alike in every voice mode.

It also moves a call on and off a stream whose frames may arrive in any order. There, swapped digits
would make a right PIN wrong, and one digit that arrived well before the others could pass for a
verdict. So such a stream carries only talk, and opens only after the PIN.
"""

from collections.abc import Callable, Iterable
from functools import partial

from ringback_runtime import old_pin
from ringback_runtime.access.lockdown_state import is_void
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import MOST_RECONNECTS, Call
from ringback_runtime.context import Context
from ringback_runtime.phone import phrases, timeouts
from ringback_runtime.phone.announcements import announce, carry_on, greet, unoffered_approval
from ringback_runtime.phone.caller_speech import hear
from ringback_runtime.phone.events import (
    Event,
    Interrupted,
    Opened,
    Played,
    Pressed,
    Speaking,
    Spoke,
    StayedSilent,
    Tick,
)
from ringback_runtime.phone.keypad import press
from ringback_runtime.phone.pin_entry import after_enrolment, after_guess
from ringback_runtime.phone.playback import (
    credit_everything,
    credit_heard,
    credit_played,
    cut_in,
    wait_for_caller,
)
from ringback_runtime.phone.step import Step, Voice
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.spoken import speaking_length

FindCall = Callable[[Transaction], Call]

_ORDINARY_SEND_SECONDS = 1


def converse(context: Context, find_call: FindCall, event: Event, voice: Voice | None) -> Step:
    """Handles one event on a call, including any PIN that it completes, and returns the last step.

    `find_call` runs inside the commit, and raises to refuse the event. If the returned step
    `starts_turn`, the handler must see that `take_turn` runs.
    """
    old_pin.end_what_it_earned(context)
    step = run_step(context, find_call, lambda step: _react(step, event))
    speak(context, step, voice)
    key = step.call.key
    if guess := step.guess:
        right = context.pin.matches(guess.digits)
        step = run_step(context, by_key(key), lambda step: after_guess(step, guess, right=right))
        speak(context, step, voice)
    elif step.new_pin:
        saved = context.vault.enrol(step.new_pin)
        step = run_step(context, by_key(key), lambda step: after_enrolment(step, saved=saved))
        speak(context, step, voice)
    return step


def run_step(context: Context, find_call: FindCall, act: Callable[[Step], None]) -> Step:
    """Runs `act` on a call in one transaction, and returns the committed step, not yet spoken."""

    def decide(tx: Transaction) -> Step:
        step = Step(tx, find_call(tx), context.pin)
        act(step)
        _switch_stream_if_due(step)
        step.save()
        return step

    return context.transact(decide)


def rehearse(context: Context, find_call: FindCall, events: Iterable[Event]) -> Step:
    """Returns the step that these events would come to, without committing or saying anything."""
    view = context.read()
    step = Step(view, find_call(view), context.pin)
    for event in events:
        _react(step, event)
    return step


def speak(context: Context, step: Step, voice: Voice | None, *, last: bool = True) -> None:
    """Sends a committed step's speech to the caller, and records that it was sent.

    Speech that never left must not come to count as heard.
    """

    def note_sent(tx: Transaction, delay: float) -> None:
        """Records that the step's speech was sent `delay` seconds late, so its marks can play."""
        call = tx.require(Call, step.call.key)
        for mark in call.playback.marks:
            if mark.awaits == step.unsent:
                mark.awaits, mark.at = None, mark.at + delay  # It was timed from the commit.
                call.playback.until = max(call.playback.until, mark.at)
        tx.put(call)

    step.play(voice, last=last)
    if step.unsent and voice:
        stalled = context.clock.time() - step.now - _ORDINARY_SEND_SECONDS
        context.transact(partial(note_sent, delay=max(stalled, 0)))


def by_key(key: str) -> FindCall:
    """Returns a function that loads the call with this key in a transaction."""
    return lambda tx: tx.require(Call, key)


def open_unless_streaming(step: Step) -> None:
    """Begins a leg's speech, such as the greeting, if the call has no stream and no script yet.

    A call with a stream is greeted once its socket opens.
    """
    if not (step.call.streaming or step.call.playback.script):
        _react(step, Opened())


def _react(step: Step, event: Event) -> None:
    """Updates the call for one event, then says any waiting notices and checks the timeouts."""
    call = step.call
    if call.state == "ended" or call.ending == "now":
        return
    if is_void(step.tx, call.started_at):
        step.hang_up(phrases.LOCKED_DOWN)
        return
    if call.has_old_pin:
        step.hang_up(phrases.PIN_CHANGED)
        return
    if call.has_hung_up:
        if isinstance(event, Spoke):
            hear(step, event.text, is_whole=event.is_whole)
        return
    if isinstance(event, Opened):
        cut_in(step)  # Nothing sent to a stream that dropped is known to have played.
    timeouts.abandon_stalled_turn(step)
    credit_heard(step)
    if timeouts.is_out_of_time(step):
        step.hang_up(phrases.TIME_UP)
        return

    match event:
        case Opened() if call.is_switching:
            _finish_switch(step)
        case Opened():
            call.keypad.entry = None
            greet(step)
        case Speaking() if call.trust is not Trust.NONE:
            wait_for_caller(step)
        case Spoke(text, at, is_whole):
            call.spoke_at = max(call.spoke_at, at)
            hear(step, text, is_whole=is_whole)
        case Pressed() if call.streaming and call.is_unordered:
            _leave_stream_for_menu(step)
        case Pressed(keys, then_paused):
            press(step, keys, then_paused=then_paused)
        case Interrupted(after_hearing, at) if at >= call.spoke_at:
            _on_interrupted(step, after_hearing)
        case Played(mark):
            credit_played(step, mark)
        case StayedSilent(seconds):
            credit_everything(step)
            call.playback.silent_seconds += seconds
    announce(step)
    # A mark may have waited with further keys behind it, so it proves no pause.
    has_finished_speaking = isinstance(event, Played) and call.keypad.entry is None
    if has_finished_speaking or isinstance(event, StayedSilent | Tick):
        timeouts.pass_time(step)
    timeouts.warn_if_nearly_out_of_time(step)


def _on_interrupted(step: Step, after_hearing: str) -> None:
    """Stops speaking because the caller interrupted, and tells the model how much they heard."""
    call = step.call
    if call.trust is Trust.NONE:
        return
    is_keying = call.keypad.entry is not None
    cut_in(step)
    wait_for_caller(step)
    if after_hearing and not is_keying and call.turn != call.unkept_turn:
        step.tell_model(f'(The caller cut in, having heard only: "{after_hearing[-200:]}")')


def _switch_stream_if_due(step: Step) -> None:
    """Moves an idle call off an unordered stream when it needs keys, and back on afterwards."""
    call = step.call
    is_busy = call.thinking_until or call.ending or call.playback.marks or call.has_hung_up
    if not call.is_unordered or call.state != "live" or is_busy:
        return
    if call.streaming:
        is_quiet = call.playback.until <= step.now  # Leaving would cut the speech short.
        if call.leg.connection and is_quiet and _needs_keys(step):
            call.is_switching = step.leaves_stream = True
    elif call.trust is Trust.PIN and step.has_model and call.reconnects <= MOST_RECONNECTS:
        call.streaming = call.is_switching = not (_needs_keys(step) or call.cut_off)


def _leave_stream_for_menu(step: Step) -> None:
    """Opens the menu for a key pressed on an unordered stream, ignoring which key it was."""
    cut_in(step)
    step.call.keypad.focus = "menu"


def _finish_switch(step: Step) -> None:
    """Resumes the conversation once a call has moved onto its stream or off it."""
    call, playback = step.call, step.call.playback
    call.is_switching = False
    if call.streaming:  # What it had to say has waited for the stream, where it can be talked over.
        step.speech += [speech.text for speech in playback.script if speech.text]
        playback.until += sum(map(speaking_length, step.speech)) / step.settings.speaking_rate
        playback.script = []
    else:
        carry_on(step)


def _needs_keys(step: Step) -> bool:
    """Returns whether the call is taking keys, or has an approval waiting that will need them."""
    call = step.call
    is_keying = call.prompt or call.proposal or call.keypad.entry or call.keypad.focus == "menu"
    return bool(is_keying or unoffered_approval(step))
