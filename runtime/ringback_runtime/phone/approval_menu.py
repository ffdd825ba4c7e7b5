"""Puts one approval, or a proposal of the model's, to the caller, and takes an approval's key.

A key counts only for the request that was read out, and only if it was pressed after the whole
request had played. Nothing that is spoken, and nothing that a model does, comes through here.
"""

from ringback_runtime.access.senders import caller_for
from ringback_runtime.approvals import wording
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.calls.call import Prompt
from ringback_runtime.delivery.notices import Notice, notice_key, ring_at
from ringback_runtime.phone import phrases
from ringback_runtime.phone.step import Step
from ringback_runtime.text.wording import sentence

_APPROVE, _REJECT, _OTHER_SCOPE, _LEAVE = "1", "2", "3", "0"


def read_out(step: Step, code: str) -> None:
    """Reads an approval and its choices to the caller, and makes it the one that keys answer."""
    if proposal := step.call.proposal:
        step.call.prompt = Prompt(code=proposal.code, fingerprint="")
        _ask(step, sentence(phrases.PLEASE_CONFIRM.format(proposal.words)), proposal.code)
        return
    call, approval = step.call, step.tx.require(Approval, code)
    is_whole = _spoken(step, approval) is not None
    is_for_task = approval.wants_grant and is_whole
    if call.prompt and call.prompt.code == code:
        is_for_task = call.prompt.is_for_task
    fingerprint = approval.request.fingerprint
    call.prompt = Prompt(
        code=code, fingerprint=fingerprint, is_whole=is_whole, is_for_task=is_for_task
    )
    call.offered.append(notice_key("approval", code))
    words = _in_full(step, approval) or f"{wording.who(approval)} {phrases.TOO_LONG_TO_READ}"
    terms = wording.grant_terms(approval) if call.prompt.is_for_task else ""
    _ask(step, f"{words} {terms}".strip(), code)


def _ask(step: Step, words: str, code: str) -> None:
    """Says the words that must be heard before a key counts, and then the choices."""
    step.call.keypad.focus = "menu"
    step.say(words, approval=code)
    # Said after the mark, so that a voice quicker than reckoned does not void a prompt answer.
    say_choices(step)
    # A hang-up may be a dropped line in the middle of a PIN, so it cannot end a key's pause.
    step.say(phrases.WAIT_FOR_CONFIRMATION)


def say_choices(step: Step) -> None:
    """Says which keys this caller can press to answer the open approval or proposal."""
    if step.call.proposal:
        step.say(phrases.GO_AHEAD_OR_DROP)
        return
    approval = _open_approval(step)
    if _in_full(step, approval) is None:
        step.say(phrases.REJECT_ONLY)
    elif approval.request.options:
        step.say(phrases.CHOOSE_OPTION)
    elif approval.can_be_allowed_at(step.call.caller.proven):
        step.say(phrases.APPROVE_OR_REJECT)
        if approval.can_be_granted and (prompt := step.call.prompt):
            step.say(phrases.OR_JUST_ONCE if prompt.is_for_task else phrases.OR_FOR_TASK)
    elif step.call.browser:
        step.say(f"{phrases.NOT_IN_PRACTICE} {phrases.REJECT_ONLY}")
    else:
        step.say(phrases.PIN_TO_APPROVE)


def answer(step: Step, prompt: Prompt, key: str, *, after_hearing: bool) -> None:
    """Acts on a key pressed for the open approval.

    A key pressed before the whole request had played can only leave it waiting.
    """
    approval = _open_approval(step)
    readable = _in_full(step, approval) is not None
    options = approval.request.options if readable else ()
    if approval.state != "pending":
        close(step, wording.what_became_of(approval))
    elif key == _LEAVE:
        _leave_waiting(step, approval, phrases.LEFT_WAITING)
    elif not after_hearing:
        step.say(phrases.HEAR_IT_FIRST)
        read_out(step, prompt.code)
    elif int(key) <= len(options):
        _give(step, prompt, phrases.ANSWERED, allow=True, choice=int(key) - 1)
    elif key == _APPROVE and readable:
        _give(step, prompt, phrases.APPROVED, allow=True)
    elif key == _OTHER_SCOPE and readable and approval.can_be_granted:
        prompt.is_for_task = not prompt.is_for_task  # It is heard again, with its new terms.
        read_out(step, prompt.code)
    elif key == _REJECT and not options:
        _give(step, prompt, phrases.REJECTED, allow=False)
    else:
        say_choices(step)


def close_if_settled(step: Step) -> None:
    """Closes the approval menu and says why, if its approval was settled elsewhere or expired."""
    is_approval = step.call.prompt and not step.call.proposal
    if is_approval and (approval := _open_approval(step)).state != "pending":
        close(step, wording.what_became_of(approval))


def close(step: Step, words: str = "") -> None:
    """Leaves the approval menu, saying `words`."""
    step.call.prompt = step.call.proposal = None
    step.call.keypad.focus = "pin" if step.has_model else "menu"
    step.say(words)


def _give(
    step: Step, prompt: Prompt, words: str, *, allow: bool, choice: int | None = None
) -> None:
    """Gives the caller's verdict, then says `words` if it counted, or else why it did not."""
    caller, is_for_task = step.call.caller, allow and prompt.is_for_task
    verdict = Verdict(
        prompt.code,
        prompt.fingerprint,
        allow,
        caller.proven,
        choice,
        is_for_task=is_for_task,
        by=caller.name,
    )
    match give_verdict(step.tx, verdict):
        case Effect.SETTLED:
            close(step, words)
        case Effect.PIN_REQUIRED if caller.browser:
            say_choices(step)
        case Effect.PIN_REQUIRED:
            step.call.keypad.focus = "pin"
            step.say(phrases.NEEDS_PIN)
        case Effect.DISABLED:
            _leave_waiting(step, _open_approval(step), phrases.APPROVALS_DISABLED)
        case Effect.TOO_LATE | Effect.UNKNOWN:
            close(step, wording.what_became_of(_open_approval(step)))


def _leave_waiting(step: Step, approval: Approval, words: str) -> None:
    """Closes the menu with the approval still pending, and stops Ringback ringing about it."""
    if notice := step.tx.get(Notice, notice_key("approval", approval.key)):
        ring_at(step.tx, notice, None)
    close(step, words)


def _spoken(step: Step, approval: Approval) -> str | None:
    """Returns the request as speech, or None if it cannot be said in full or holds a secret."""
    spoken = wording.spoken(approval)
    return spoken if spoken and step.tx.redact(spoken) == spoken else None


def _in_full(step: Step, approval: Approval) -> str | None:
    """Returns the words after which the caller may approve a request, or None if they may not.

    They are the request itself or, if that cannot be said, a note that it was allowed in a chat.
    """
    if spoken := _spoken(step, approval):
        return spoken
    reader = approval.allowed_in_chat_by
    has_read_it = reader and caller_for(step.tx, reader)
    return f"{wording.who(approval)} {phrases.READ_IN_CHAT}" if has_read_it else None


def _open_approval(step: Step) -> Approval:
    """Returns the approval that the keypad is answering just now."""
    assert step.call.prompt
    return step.tx.require(Approval, step.call.prompt.code)
