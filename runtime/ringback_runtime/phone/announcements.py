"""Speaks unprompted on a call: the greeting, waiting notices, and what the caller can do next."""

from collections.abc import Iterator
from itertools import islice

from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.lines import exempt_from_hourly_limit
from ringback_runtime.calls.transcript import Earlier
from ringback_runtime.delivery.notices import About, Notice, mark_heard, owed_to
from ringback_runtime.delivery.script_messages import message_in_words
from ringback_runtime.memory.previous_conversation import carry_over, carry_over_last_call
from ringback_runtime.phone import approval_menu, phrases
from ringback_runtime.phone.step import Step
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.text.languages import quoted
from ringback_runtime.text.wording import sentence, shortened

_NOTICES_AT_A_TIME = 5
_LONGEST_REQUEST = 1000


def greet(step: Step) -> None:
    """Greets the caller, or picks the conversation up again after a dropped stream."""
    call = step.call
    if call.trust is Trust.NONE:
        step.say(phrases.PRESS_ANY_KEY)
    elif call.greeted:
        call.offered, call.prompt = [], None
        step.say(phrases.RECONNECTED)
        _say_if_keys_only(step)
        if call.cut_off:
            step.resume_turn()
        else:
            carry_on(step)
    else:
        step.say(phrases.HELLO)
        _say_if_keys_only(step)
        carry_on(step)
    call.greeted = True


def raise_trust(step: Step, trust: Trust) -> None:
    """Raises a call's trust, and counts the notices that were already heard as delivered."""
    call = step.call
    call.trust = trust
    call.keypad.enrolling = trust is Trust.DIALLED and step.pin.source is None
    if trust is Trust.PIN:
        call.pin_only = False
        exempt_from_hourly_limit(step.tx, call)
        carry_over_last_call(step.tx, call)
    for key in call.heard_unproven[-_NOTICES_AT_A_TIME * 4 :]:
        if (notice := step.tx.get(Notice, key)) and not notice.note:  # A note was left unsaid.
            mark_heard(step.tx, call, key)
    # Whatever the keys cut short is told again, and an open request gets its new choices.
    call.offered, call.heard_unproven, call.prompt = [], [], None


def carry_on(step: Step, question: str = phrases.ANYTHING_ELSE) -> None:
    """Says any waiting notices, and ends by saying what the caller can do next."""
    asked_already = step.call.prompt
    announce(step)
    if step.call.prompt is asked_already:
        invite(step, question)


def announce(step: Step, *, mid_speech: bool = False) -> None:
    """Says the waiting notices and reads out the next approval, unless the call is busy.

    It waits for earlier speech to end, unless this step has spoken or `mid_speech` is set.
    """
    call = step.call
    is_busy = call.thinking_until or call.keypad.entry or call.ending or step.guess or step.new_pin
    if is_busy or (call.playback.until > step.now and not (step.speech or mid_speech)):
        return
    approval_menu.close_if_settled(step)
    if prompt := call.prompt:
        is_playing = any(mark.approval == prompt.code for mark in call.playback.marks)
        if not (prompt.heard or is_playing) and call.keypad.focus == "menu":
            approval_menu.read_out(step, prompt.code)
        return
    takes_keys = not (call.streaming and call.is_unordered)
    if call.proposal:
        if takes_keys:
            approval_menu.read_out(step, call.proposal.code)
        return
    if sum(len(mark.notices) for mark in call.playback.marks) >= _NOTICES_AT_A_TIME:
        return
    news = _unoffered(step, "alert", "unmet", "reminder", "result", "skipped", "message")
    for notice in islice(news, _NOTICES_AT_A_TIME):
        is_from_script = notice.about == "message"
        words = message_in_words(step.tx, notice) if is_from_script else _in_words(step, notice)
        if notice.note and call.authorised:
            words += f" Your note was: {quoted(sentence(notice.note), call.language)}"
        step.say(words, notices=(notice.key,), is_kept=not is_from_script)
        _carry_over(step, notice)
    if takes_keys and (waiting := unoffered_approval(step)):
        approval_menu.read_out(step, waiting.subject)
        _carry_over(step, waiting)


def unoffered_approval(step: Step) -> Notice | None:
    """Returns the notice of the next approval that has not been read out on this call."""
    return next(_unoffered(step, "approval"), None)


def invite(step: Step, question: str = phrases.ANYTHING_ELSE) -> None:
    """Prompts for whatever fits the call's state: a key, the PIN, a menu choice or `question`."""
    call, keypad = step.call, step.call.keypad
    if call.trust is Trust.NONE:
        step.say(phrases.PRESS_ANY_KEY)
    elif call.prompt and keypad.focus == "menu":
        approval_menu.say_choices(step)
    elif call.prompt and not keypad.enrolling:
        step.say(phrases.KEY_PIN)
    elif keypad.enrolling and keypad.focus == "pin":
        step.say(phrases.ENROL_AGAIN if keypad.first_enrolment else phrases.ENROL)
        if not (step.has_model or keypad.first_enrolment):
            step.say(phrases.STAR_FOR_MENU)
    elif step.offers_enrolment:
        step.say(phrases.OFFER_ENROLMENT)
    elif keypad.focus == "menu" or (call.authorised and not step.has_model):
        offer_menu(step)
    elif call.authorised:
        step.say(question)
    elif step.pin.digits is None:
        step.say(phrases.NO_PIN_TO_PRACTISE if call.browser else phrases.NO_PIN)
    elif step.has_model or call.pin_only:
        step.say(phrases.KEY_PIN)
    else:
        step.say(f"{phrases.KEY_PIN} {phrases.STAR_FOR_MENU}")


def offer_menu(step: Step) -> None:
    """Points the keypad at the menu that is open, and reads out its choices."""
    step.call.keypad.focus = "menu"
    if step.call.prompt:
        approval_menu.say_choices(step)
    elif step.offers_enrolment:
        step.say(phrases.OFFER_ENROLMENT)
    elif step.call.keypad.is_locking_down:
        step.say(phrases.CONFIRM_LOCKDOWN)
    elif task := step.call.keypad.reviewing:
        step.say(phrases.TASK_MENU.format(task))
    else:
        step.say(phrases.MENU)


def offer_approvals_again(step: Step) -> None:
    """Forgets which approvals this call has been read, so that they are read out again."""
    call = step.call
    call.offered = [key for key in call.offered if not key.startswith("approval:")]
    call.prompt = None


def _in_words(step: Step, notice: Notice) -> str:
    """Returns a notice's text, with any summary by an agent marked as in the owner's language."""
    task = step.tx.get(Task, str(notice.task)) if notice.about == "result" else None
    if not (task and task.state is State.DONE and task.summary):
        return notice.text
    return notice.text.replace(task.summary, quoted(task.summary, step.call.language), 1)


def _say_if_keys_only(step: Step) -> None:
    """Tells the caller if the call cannot hear speech and takes only keys."""
    if step.call.takes_only_keys:
        step.say(phrases.CANNOT_HEAR)


def _carry_over(step: Step, notice: Notice) -> None:
    """Gives the model the task, note and earlier call that a notice arose from."""
    earlier, asked_on = Earlier(task_id=notice.task, owners_note=notice.note), notice.asked_on
    if notice.task:
        task = step.tx.require(Task, str(notice.task))
        earlier.request, asked_on = shortened(task.description, _LONGEST_REQUEST), task.call
    carry_over(step.tx, step.call, earlier, asked_on)


def _unoffered(step: Step, *abouts: About) -> Iterator[Notice]:
    """Yields the waiting notices of these kinds that Ringback has not begun to say on this call."""
    for about in abouts:
        for notice in owed_to(step.tx, step.call, about):
            if notice.key not in step.call.offered:
                yield notice
