"""Checks a caller's PIN, or lets them choose the first, so that no guess goes uncounted.

Each takes two commits. The first counts the guess, or records the owner's alert; only then does the
engine compare or save the digits; the second acts on how that went.

The first PIN is chosen only on a call that Ringback placed to the owner, since caller ID can be
forged.
"""

from ringback_runtime.access.digests import unseal_digits
from ringback_runtime.access.enrolment import count_enrolment_call
from ringback_runtime.access.guesses import claim_lock_alert, refund_guess, reserve_guess
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Entry
from ringback_runtime.calls.lines import may_ring_at
from ringback_runtime.delivery.alerts import alert
from ringback_runtime.delivery.notices import new_notice, ring_at
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.phone import phrases
from ringback_runtime.phone.announcements import carry_on, raise_trust
from ringback_runtime.phone.step import Guess, Step
from ringback_runtime.settings.pin import is_pin_shaped

_TRIES_A_CALL = 3
_WAYS_IN = {
    "incoming": 'Send "call me" to get in: your PIN still works on a call that I place.',
    "placed": "It was on a call that I placed, so someone else may have your phone.",
}
_CARRY_ON = "(The PIN was accepted. Do what the caller was asking for.)"


def try_pin(step: Step, digits: str) -> None:
    """Counts a guess at the PIN and leaves it on the step for the engine to compare.

    If the guess cannot be tried, the caller is told why.
    """
    keypad = step.call.keypad
    if step.offers_enrolment:
        step.say(phrases.OFFER_ENROLMENT)
    elif step.pin.digits is None:
        step.say(phrases.ENROL_BY_KEYPAD if keypad.enrolling else phrases.NO_PIN)
    elif not is_pin_shaped(digits):
        step.say(phrases.PIN_LENGTH)
    elif keypad.wrong_pins >= _TRIES_A_CALL:
        step.hang_up(phrases.PIN_WRONG_THRICE)
    elif receipt := reserve_guess(step.tx, step.call.direction):
        keypad.wrong_pins += 1
        step.guess = Guess(digits, receipt)
    else:
        step.say(phrases.PIN_LOCKED)


def after_guess(step: Step, guess: Guess, *, right: bool) -> None:
    """Acts on a compared guess: admits the caller, asks again, or hangs up after three wrong.

    A guess that locks PIN entry also alerts the owner.
    """
    call = step.call
    if right:
        refund_guess(step.tx, call.direction, guess.receipt)
    elif claim_lock_alert(step.tx, call.direction):
        alert(
            step.tx,
            "pin-lock",
            phrases.PIN_LOCK_ALERT,
            call=call.key,
            advice=_WAYS_IN[call.direction],
        )
    if call.state == "ended" or call.ending == "now":
        return
    if right:
        _admit(step, phrases.PIN_ACCEPTED)
    elif call.keypad.wrong_pins >= _TRIES_A_CALL:
        step.hang_up(phrases.PIN_WRONG_THRICE)
    else:
        step.say(phrases.PIN_WRONG)


def answer_enrolment_offer(step: Step, digits: str) -> None:
    """Has the owner rung, once, to choose the first PIN, if the caller pressed 1.

    A call that quiet hours or a limit would hold back is refused, and not saved for later.
    """
    tx = step.tx
    if digits != "1":
        step.say(phrases.OFFER_ENROLMENT)
    elif after_quiet_hours(step.settings, may_ring_at(tx)) <= tx.now and count_enrolment_call(tx):
        text, number = phrases.ENROLMENT_ASKED, step.call.number
        notice = new_notice(tx, "reminder", "enrolment", text, number=number)
        ring_at(tx, notice, tx.now)
        notice.rings = step.settings.callback_attempts - 1  # It is not tried again.
        step.hang_up(phrases.WILL_RING)
    else:
        step.hang_up(phrases.CANNOT_RING)


def try_enrolment(step: Step, entry: Entry, digits: str) -> None:
    """Takes one entry of a new PIN. Once two match, it leaves the PIN for the engine to save."""
    keypad = step.call.keypad
    first, keypad.first_enrolment = keypad.first_enrolment, None
    if step.pin.source is not None:
        _end_enrolment(step)
    elif not is_pin_shaped(digits):
        _unusable(step, phrases.ENROL_LENGTH)
    elif first is None:
        keypad.first_enrolment = entry
        step.say(phrases.ENROL_AGAIN)
    elif unseal_digits(step.settings, first.salt, first.seals) != digits:
        _unusable(step, phrases.ENROL_MISMATCH)
    else:
        step.new_pin = digits
        alert(step.tx, "enrolment", phrases.ENROL_ALERT, call=step.call.key)


def after_enrolment(step: Step, *, saved: bool) -> None:
    """Admits the caller if their new PIN was saved, or else says that none can be set."""
    if step.call.state == "ended":
        return
    if saved:
        _admit(step, phrases.ENROLLED)
    else:
        _end_enrolment(step)


def _admit(step: Step, words: str) -> None:
    """Gives the call `PIN` trust, says `words`, and resumes any request that waited for the PIN."""
    raise_trust(step, Trust.PIN)
    step.call.keypad.focus = "pin"
    step.say(words)
    if step.call.awaits_pin and step.has_model:
        step.call.awaits_pin = False
        step.start_turn(_CARRY_ON)
    else:
        carry_on(step, phrases.INVITATION)


def _unusable(step: Step, words: str) -> None:
    """Counts a failed try at choosing a PIN, and asks again or, after three, gives up."""
    step.call.keypad.unusable_enrolments += 1
    if step.call.keypad.unusable_enrolments < _TRIES_A_CALL:
        step.say(words)
    else:
        _end_enrolment(step)


def _end_enrolment(step: Step) -> None:
    """Stops offering to set a PIN on this call, and tells the caller."""
    step.call.keypad.enrolling = False
    step.say(phrases.ENROL_CLOSED)
