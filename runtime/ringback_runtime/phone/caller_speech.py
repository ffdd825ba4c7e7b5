"""Handles what the caller says, hiding the PIN before a model or the store gets the words.

This is the only place where text is compared with the PIN, other than as a counted guess. That is
done only to what a caller says on a real call, once they have given the PIN.

Only in English are a recogniser's ways of mishearing digits known well enough to hide every guess.
In another language the PIN is keyed, and nothing that is said before it is kept or passed on.
"""

import re

from ringback_runtime.access.digests import keyed_digest
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.transcript import Said, history_of, transcribe
from ringback_runtime.delivery.unhandled_requests import note_unmet
from ringback_runtime.phone import approval_menu, confirmation, phrases
from ringback_runtime.phone.announcements import invite, offer_menu
from ringback_runtime.phone.pin_entry import try_pin
from ringback_runtime.phone.playback import cut_in
from ringback_runtime.phone.step import Step
from ringback_runtime.settings.pin import is_pin_shaped
from ringback_runtime.text.digits import MASK, Run, find_runs, mask_runs, without_long_numbers
from ringback_runtime.text.languages import is_english

_LONGEST_UTTERANCE = 4000  # Several minutes of speech.
_MOST_REPEATS = 2
_MOST_TOOLS_NUMBERS = 4000
_TELLING_DIGITS = 3
_NEARLY_A_PIN = 5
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
    confirmation.drop(step)
    if call.keypad.entry and call.prompt:  # Or the last digit of a PIN could pass for a lone key.
        call.prompt.heard = False
    call.keypad.entry = None
    if call.trust is not Trust.PIN and not is_english(call.language):
        step.say(phrases.KEYS_UNTIL_PIN)
        invite(step, phrases.KEY_PIN)
        return
    text = text[:_LONGEST_UTTERANCE]
    runs = find_runs(text, call.language)
    other_words = len(re.findall(r"\w+", mask_runs(text, runs).replace(MASK, "")))
    only_digits = bool(runs) and not other_words
    if call.trust is not Trust.PIN:
        masked = MASK if only_digits else _without_any_guess(text, runs)
    elif call.browser:  # A thief who shares the browser's sign-in could join in, and try numbers.
        masked = without_long_numbers(text, call.language)
    else:
        masked = _without_the_pin(text, _callers_own(step, runs), step.pin.digits or "")
        masked = _without_long_words(masked, call.language)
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
    elif approval_menu.is_listening(step):
        approval_menu.take_words(step, masked)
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
    return mask_runs(text, suspects)


def _without_the_pin(text: str, runs: list[Run], pin: str) -> str:
    """Masks the PIN, and pieces of it, in the words of a caller who has already given it.

    Other numbers are kept where possible, because work needs them.
    """
    is_all_there = pin in "".join(run.digits for run in runs)

    def gives_it_away(run: Run) -> bool:
        is_piece, is_long = run.digits in pin, len(run.digits) >= _TELLING_DIGITS
        return (is_piece or is_long) if is_all_there else (is_piece and is_long)

    return mask_runs(text, filter(gives_it_away, runs))


def _without_long_words(text: str, language: str) -> str:
    """Masks long numbers in another language's words, which may be the PIN read a little wrongly.

    Work does not miss them, since a recogniser writes an ordinary long number in figures.
    """
    runs = [] if is_english(language) else find_runs(text, language)
    long = (run for run in runs if len(run.digits) >= _NEARLY_A_PIN)
    return mask_runs(
        text, (run for run in long if re.search(r"[^\W\d]", text[run.start : run.end]))
    )


def _callers_own(step: Step, runs: list[Run]) -> list[Run]:
    """Returns the runs of digits, less the long ones that Ringback or a tool has said on this call.

    An agent, an e-mail or a chat can choose those, and an echo or the owner may repeat them.
    Whether they were then masked would show whether they are in the PIN.
    """
    if not runs:
        return []
    history = history_of(step.tx, step.call)
    said = (m.text for m in history.memories if isinstance(m, Said) and m.speaker == "ringback")
    repeated = {_digest(step, run) for text in said for run in find_runs(text, step.call.language)}
    repeated.update(history.tools_numbers)
    return [r for r in runs if len(r.digits) < _TELLING_DIGITS or _digest(step, r) not in repeated]


def note_tools_numbers(step: Step, answer: str) -> None:
    """Remembers the numbers in a tool's answer, so that none is compared if it is said back."""
    numbers = {_digest(step, run) for run in find_runs(answer, step.call.language)}
    if numbers and step.call.state != "ended":
        history = history_of(step.tx, step.call)
        history.tools_numbers = [*history.tools_numbers, *numbers][-_MOST_TOOLS_NUMBERS:]
        step.tx.put(history)


def _digest(step: Step, run: Run) -> str:
    return keyed_digest(step.tx.settings, "said", step.call.key, run.digits)[:12]


def _is_task_number(text: str, run: Run) -> bool:
    """Returns whether a run of digits is a short number that follows the word "task"."""
    is_plausible = len(run.digits) <= 4 and not run.digits.startswith("0")
    return is_plausible and bool(_AFTER_TASK.search(text[max(0, run.start - 16) : run.start]))
