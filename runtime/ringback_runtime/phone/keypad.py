"""Gathers key presses into entries, and decides what each entry is for.

An entry ends at `#` or a pause, never at a length, so the keypad gives away nothing about the
PIN, and a PIN typed from habit is never taken for a menu choice.
"""

from ringback_runtime.access.digests import seal_digit, unseal_digits
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call, Entry
from ringback_runtime.phone import approval_menu, confirmation, phrases
from ringback_runtime.phone.announcements import carry_on, invite, offer_menu, raise_trust
from ringback_runtime.phone.pin_entry import answer_enrolment_offer, try_enrolment, try_pin
from ringback_runtime.phone.playback import cut_in
from ringback_runtime.phone.step import Step
from ringback_runtime.settings.pin import is_pin_shaped
from ringback_runtime.settings.schema import Settings

_LONGEST_ENTRY = 9  # Already too long for a PIN, so more would change nothing.


def press(step: Step, keys: str, *, then_paused: bool) -> None:
    """Handles key presses: digits join the entry, `*` switches PIN and menu, and `#` ends it."""
    call = step.call
    cut_in(step)
    if call.cut_off and call.trust < Trust.PIN:  # Most likely this is the PIN that it will need.
        call.cut_off, call.awaits_pin = False, True
    for key in keys:
        if key == "#":
            _end_entry(step, by_pound=True)
            return
        if key == "*":
            _switch_focus(step)
        else:
            _add_digit(step, key)
    if call.keypad.entry is None:
        _end_entry(step, by_pound=False)
    elif then_paused:
        end_by_pause(step)


def end_by_pause(step: Step) -> None:
    """Acts on the digits keyed so far, because the caller has paused."""
    _end_entry(step, by_pound=False)


def pause_ends_at(call: Call, settings: Settings) -> float | None:
    """Returns when a pause will end the keypad entry, or None if no entry is under way."""
    if (entry := call.keypad.entry) is None:
        return None
    expects_one_key = call.keypad.focus == "menu" or call.trust is Trust.NONE
    pauses = 1 if expects_one_key and len(entry.seals) == 1 else 2
    return entry.last_key_at + pauses * settings.key_pause_seconds


def _add_digit(step: Step, digit: str) -> None:
    """Adds a digit, as a keyed digest, to the keypad entry, starting an entry if need be."""
    call = step.call
    entry = call.keypad.entry or Entry(began_after_hearing=bool(call.prompt and call.prompt.heard))
    if len(entry.seals) < _LONGEST_ENTRY:
        entry.seals.append(seal_digit(step.settings, entry.salt, len(entry.seals), digit))
    entry.last_key_at = step.now
    call.keypad.entry = entry


def _switch_focus(step: Step) -> None:
    """Discards the keypad entry, and switches between PIN entry and the menu if there is one."""
    call, keypad = step.call, step.call.keypad
    keypad.entry = None
    confirmation.drop(step)
    has_menu = not (call.pin_only or call.trust is Trust.NONE)
    keypad.focus = "menu" if keypad.focus == "pin" and has_menu else "pin"


def _end_entry(step: Step, *, by_pound: bool) -> None:
    """Acts on a finished keypad entry, as a PIN, a new PIN, a verdict or a menu choice."""
    call, keypad = step.call, step.call.keypad
    entry, keypad.entry = keypad.entry, None
    digits = unseal_digits(step.settings, entry.salt, entry.seals) if entry else ""
    is_for_pin = keypad.focus == "pin" or is_pin_shaped(digits)
    if call.trust is Trust.NONE:
        _person_answered(step, digits)
    elif call.proposal:
        is_heard = bool(entry and entry.began_after_hearing)
        _answer_proposal(step, digits, by_pound=by_pound, after_hearing=is_heard)
    elif entry is None:
        _say_what_keys_do(step, repeat=by_pound)
    elif step.offers_enrolment:
        answer_enrolment_offer(step, digits)
    elif keypad.enrolling and is_for_pin:
        try_enrolment(step, entry, digits)
    elif call.trust < Trust.PIN and is_for_pin:
        try_pin(step, digits)
    elif keypad.focus == "pin":
        step.say(phrases.PIN_ALREADY_GIVEN if len(digits) > 1 else "")
        offer_menu(step)
    elif len(digits) != 1 or (by_pound and call.prompt):
        # With `#`, one digit may be the tail of a PIN whose start Twilio did not report.
        step.say(phrases.ONE_KEY_ONLY)
        offer_menu(step)
    elif call.prompt:
        _answer_prompt(step, digits, entry)
    else:
        # A greeting performs no action, so a cold start does not wait for them all.
        from ringback_runtime.phone import main_menu

        main_menu.choose(step, digits)


def _answer_prompt(step: Step, key: str, entry: Entry) -> None:
    """Passes a key to the open approval, and moves the call on if that closes it."""
    assert step.call.prompt
    approval_menu.answer(step, step.call.prompt, key, after_hearing=entry.began_after_hearing)
    if step.call.prompt is None:
        carry_on(step)


def _answer_proposal(step: Step, digits: str, *, by_pound: bool, after_hearing: bool) -> None:
    """Passes an entry to the action that waits for a key, and moves the call on.

    With `#`, one digit may be the tail of a PIN. A whole PIN drops the action, and is still tried.
    """
    call = step.call
    confirmation.answer(step, "" if by_pound else digits, after_hearing=after_hearing)
    if call.trust < Trust.PIN and is_pin_shaped(digits):
        try_pin(step, digits)
    elif not (call.thinking_until or call.ending):
        carry_on(step)


def _person_answered(step: Step, digits: str) -> None:
    """Raises a placed call's trust at its first key, which shows that it is not voicemail."""
    is_owners = step.call.number in step.settings.owner_numbers
    raise_trust(step, Trust.DIALLED if is_owners else Trust.CLAIMED)
    if is_pin_shaped(digits) and not step.call.keypad.enrolling:
        try_pin(step, digits)
    else:
        carry_on(step)


def _say_what_keys_do(step: Step, *, repeat: bool) -> None:
    """Says what the keypad expects just now, after a `*` or `#` with no digits."""
    call = step.call
    if call.keypad.focus == "pin" and not (call.keypad.enrolling or step.offers_enrolment):
        step.say(phrases.KEY_PIN if call.trust < Trust.PIN else phrases.PIN_ALREADY_GIVEN)
    elif call.prompt and (repeat or not call.prompt.heard):
        approval_menu.read_out(step, call.prompt.code)
    else:
        invite(step)
