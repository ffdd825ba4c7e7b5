"""Holds back an action that a model asked for, until the caller confirms it with a key.

The approval menu reads it out. It is done only if 1 is then pressed alone, and anything else drops
it. Word that it was not done is committed with it, so a caller who hangs up first is rung.
"""

import hashlib
import json

from ringback_runtime.calls.call import Proposal
from ringback_runtime.delivery.notices import Notice, new_notice, notice_key, ring_at
from ringback_runtime.delivery.unhandled_requests import note_met
from ringback_runtime.errors import RingbackError
from ringback_runtime.phone import approval_menu, phrases
from ringback_runtime.phone.step import Step
from ringback_runtime.text.wording import sentence, shortened

_GO_AHEAD, _DROP = "1", "2"
_LONGEST_REMINDER = 200
_DROPPED = (
    "(The action that waited for a key was not done. Only the key confirms, so use the tool again"
    " if the caller still wants it.)"
)
_CONFIRMED = (
    "(The caller pressed the key, and Ringback carried it out: {} Do not use that tool again for"
    " it. Do whatever is left of their request.)"
)


def propose(step: Step, action: str, arguments: object, words: str) -> None:
    """Makes an action wait for the caller's key, in place of any approval that is open."""
    call, asked = step.call, shortened(words, _LONGEST_REMINDER)
    code = hashlib.sha256(f"{call.key} {words}".encode()).hexdigest()[:16]
    text = sentence(phrases.NEVER_CONFIRMED.format(asked))
    about = {"number": call.number or None, "hidden_from": call.key, "is_urgent": True}
    notice = new_notice(step.tx, "unmet", code, text, **about)
    ring_at(step.tx, notice, None if call.browser else step.now)
    note_met(step.tx, call)
    if call.state == "ended" or call.has_hung_up:
        return
    for mark in call.playback.marks:  # The same action may have been dropped a moment ago.
        mark.notices = [key for key in mark.notices if key != notice.key]
    if call.prompt:
        is_open = notice_key("approval", call.prompt.code)
        call.offered, call.prompt = [key for key in call.offered if key != is_open], None
    call.proposal = Proposal(code=code, action=action, arguments=json.dumps(arguments), words=words)


def answer(step: Step, keys: str, *, after_hearing: bool) -> None:
    """Does the waiting action if the entry is 1 alone and began after it was heard, or drops it."""
    proposal = step.call.proposal
    assert proposal
    if keys == _DROP:
        step.tx.delete(Notice, notice_key("unmet", proposal.code))
        drop(step, phrases.DROPPED)
    elif keys != _GO_AHEAD:
        drop(step)
    elif not after_hearing:
        drop(step, phrases.KEY_TOO_SOON)
    else:
        try:
            _carry_out(step, proposal)
        except RingbackError as refusal:
            drop(step, phrases.COULD_NOT.format(refusal))


def drop(step: Step, words: str = phrases.NOT_CONFIRMED) -> None:
    """Drops the action that waits for a key, if there is one, and tells the caller and model."""
    if proposal := step.call.proposal:
        approval_menu.close(step)
        step.say(words, notices=(notice_key("unmet", proposal.code),))
        step.tell_model(_DROPPED)


def _carry_out(step: Step, proposal: Proposal) -> None:
    """Performs the action, says so, and has the model go on. It raises before it writes."""
    # A greeting performs no action, so a cold start does not wait for them all.
    from ringback_runtime.actions.table import action_for

    call, arguments = step.call, json.loads(proposal.arguments)
    action = action_for(step.tx, call.caller, proposal.action)
    if action.words_to_confirm(step.tx, call.caller, arguments) != proposal.words:
        raise RingbackError("it is no longer what I read out")
    result = action.perform(step.tx, call.caller, arguments)
    step.tx.delete(Notice, notice_key("unmet", proposal.code))
    approval_menu.close(step)
    if result.then == "hang_up":
        step.hang_up(f"{result.words} {phrases.GOODBYE}")
        return
    words = result.words or (phrases.TOOL_STARTED if result.awaits else phrases.DONE)
    step.say(words, notices=result.notices)
    if step.has_model:
        step.start_turn(_CONFIRMED.format(json.dumps(result.data, ensure_ascii=False)))
        call.awaited_job = result.awaits
        if not result.awaits:
            note_met(step.tx, call)
