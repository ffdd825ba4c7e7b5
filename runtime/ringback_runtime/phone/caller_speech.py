"""Handles what the caller says, hiding the PIN before a model or the store gets the words."""

import re

from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.transcript import transcribe
from ringback_runtime.delivery.unhandled_requests import note_unmet
from ringback_runtime.phone import phrases
from ringback_runtime.phone.announcements import invite, offer_menu
from ringback_runtime.phone.pin_entry import try_pin
from ringback_runtime.phone.playback import cut_in
from ringback_runtime.phone.step import Step
from ringback_runtime.settings.pin import is_pin_shaped
from ringback_runtime.text.digits import MASK, Run, find_runs, mask_runs

_LONGEST_UTTERANCE = 4000  # Several minutes of speech.
_MOST_REPEATS = 2
_TELLING_DIGITS = 3
_MERE_WORDS = ("one", "oh")
_WORDS_AROUND_A_PIN = 3  # "My PIN is"
_AFTER_TASK = re.compile(r"\btasks? (?:number )?\Z", re.IGNORECASE)


def hear(step: Step, text: str, *, is_whole: bool) -> None:
    """Masks and transcribes the caller's words, then tries them as a PIN or starts a model turn."""
    call = step.call
    if call.trust is Trust.NONE:
        _ask_again_for_a_key(step)
        return
    cut_in(step)
    if call.keypad.entry and call.prompt:  # Or the last digit of a PIN could pass for a lone key.
        call.prompt.heard = False
    call.keypad.entry = None
    text = text[:_LONGEST_UTTERANCE]
    runs = find_runs(text)
    other_words = len(re.findall(r"\w+", mask_runs(text, lambda _: True).replace(MASK, "")))
    only_digits = bool(runs) and not other_words
    if call.trust is Trust.PIN:
        masked = _without_the_pin(text, runs, step.pin.digits or "")
    else:
        masked = MASK if only_digits else _without_any_guess(text, runs)
    transcribe(step.tx, call, "caller", masked)

    guess = next((run.digits for run in runs if is_pin_shaped(run.digits)), None)
    if not is_whole:  # Half a request can mean the opposite, so the owner is rung instead.
        if not call.cut_off:
            call.request = masked
        call.cut_off = False
        note_unmet(step.tx, call, give_until=step.now)
    elif call.trust < Trust.PIN and guess:
        if other_words > _WORDS_AROUND_A_PIN:
            step.tell_model(masked)
            call.request, call.awaits_pin = masked, True
        try_pin(step, guess)
    elif call.pin_only or (only_digits and call.prompt):
        invite(step)
    elif call.trust < Trust.PIN and only_digits:
        try_pin(step, "")
        if step.has_model and len(runs[0].digits) < _TELLING_DIGITS:
            step.say(phrases.NAME_A_TASK)
    elif step.has_model:
        if not call.awaits_pin:
            call.request = masked
        step.start_turn(masked)
    else:
        step.say(phrases.NO_MODEL)
        if call.keypad.enrolling:
            invite(step)
        else:
            offer_menu(step)


def _ask_again_for_a_key(step: Step) -> None:
    """Repeats "press any key" when speech cuts it short on a placed call, at most twice.

    The speech may be a voicemail greeting, so the words themselves are ignored.
    """
    playback = step.call.playback
    if playback.repeats < _MOST_REPEATS:
        playback.repeats, playback.until = playback.repeats + 1, step.now
        step.say(phrases.PRESS_ANY_KEY)


def _without_any_guess(text: str, runs: list[Run]) -> str:
    """Masks the numbers in `text` that could be a guess at the PIN, leaving task numbers.

    It takes no account of the real PIN, so the masking cannot show whether a guess was right.
    """
    suspects = [run for run in runs if not _is_task_number(text, run)]
    counted = (run for run in suspects if text[run.start : run.end].lower() not in _MERE_WORDS)
    if sum(len(run.digits) for run in counted) < _TELLING_DIGITS:
        return text
    return mask_runs(text, lambda run: run in suspects)


def _without_the_pin(text: str, runs: list[Run], pin: str) -> str:
    """Masks the PIN, and pieces of it, in the words of a caller who has already given it.

    Other numbers are kept where possible, because work needs them.
    """
    if pin not in "".join(run.digits for run in runs):
        return mask_runs(text, lambda run: len(run.digits) >= _TELLING_DIGITS and run.digits in pin)
    return mask_runs(text, lambda run: run.digits in pin or len(run.digits) >= _TELLING_DIGITS)


def _is_task_number(text: str, run: Run) -> bool:
    """Returns whether a run of digits is a short number that follows the word "task"."""
    is_plausible = len(run.digits) <= 4 and not run.digits.startswith("0")
    return is_plausible and bool(_AFTER_TASK.search(text[max(0, run.start - 16) : run.start]))
