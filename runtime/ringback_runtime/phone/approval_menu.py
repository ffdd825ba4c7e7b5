"""Puts one approval, or a proposal of the model's, to the caller, and takes an approval's key.

A key counts only for the request that was read out, and only if it was pressed after the whole
request had played. Nothing that a model does comes through here. Speech gives only the words of a
reason or an answer, on a call with the PIN, and they are read back and sent by a key.
"""

from ringback_runtime.access.senders import caller_for
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals import questions, wording
from ringback_runtime.approvals.approval import Approval, next_in_set
from ringback_runtime.approvals.questions import Reply
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict, tick
from ringback_runtime.calls.call import Prompt
from ringback_runtime.delivery.notices import Notice, notice_key, ring_at
from ringback_runtime.phone import phrases
from ringback_runtime.phone.step import Step
from ringback_runtime.text.digits import MASK
from ringback_runtime.text.languages import quoted
from ringback_runtime.text.wording import sentence

_APPROVE, _REJECT, _OTHER_SCOPE, _LEAVE = "1", "2", "3", "0"
_SAY_WHY, _OWN_WORDS, _NO_MORE = "4", "8", "9"
_SEND, _AGAIN = "1", "2"


def read_out(step: Step, code: str) -> None:
    """Reads an approval and its choices to the caller, and makes it the one that keys answer."""
    if proposal := step.call.proposal:
        step.call.prompt = Prompt(code=proposal.code, fingerprint="")
        _ask(step, sentence(phrases.PLEASE_CONFIRM.format(proposal.words)), proposal.code)
        return
    call, approval = step.call, step.tx.require(Approval, code)
    if call.prompt and call.prompt.code == code and call.prompt.words is not None:
        _read_back(step, call.prompt)
        return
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
    if step.call.prompt and (words := step.call.prompt.words) is not None:
        step.say(phrases.SEND_OR_SAY_AGAIN if words else phrases.SAY_IT_NOW)
    elif _in_full(step, approval) is None:
        step.say(phrases.REJECT_ONLY)
    elif approval.request.options:
        step.say(_question_keys(step, approval))
    elif approval.can_be_allowed_at(step.call.caller.proven):
        step.say(phrases.APPROVE_OR_REJECT)
        if approval.can_be_granted and (prompt := step.call.prompt):
            step.say(phrases.OR_JUST_ONCE if prompt.is_for_task else phrases.OR_FOR_TASK)
        if step.call.trust is Trust.PIN and not step.call.takes_only_keys:
            step.say(phrases.OR_SAY_WHY)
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
    elif prompt.words is not None:
        _answer_read_back(step, prompt, key, after_hearing=after_hearing)
    elif key == _LEAVE:
        _leave_waiting(step, approval, phrases.LEFT_WAITING)
    elif not after_hearing:
        step.say(phrases.HEAR_IT_FIRST)
        read_out(step, prompt.code)
    elif options:
        _answer_question(step, prompt, approval, key)
    elif key == _APPROVE and readable:
        _give(step, prompt, phrases.APPROVED, allow=True)
    elif key == _OTHER_SCOPE and readable and approval.can_be_granted:
        prompt.is_for_task = not prompt.is_for_task  # It is heard again, with its new terms.
        read_out(step, prompt.code)
    elif key == _REJECT:
        can_pass_on = approval.task and step.call.trust is Trust.PIN and step.has_model
        offer = f" {phrases.TELL_ME_WHY}" if can_pass_on else ""
        _give(step, prompt, phrases.REJECTED + offer, allow=False)
    elif key == _SAY_WHY:
        _listen(step, prompt)
    else:
        say_choices(step)


def is_listening(step: Step) -> bool:
    """Returns whether the caller has been asked to say a reason, or an answer of their own."""
    prompt = step.call.prompt
    return prompt is not None and prompt.words is not None and step.call.trust is Trust.PIN


def take_words(step: Step, masked: str) -> None:
    """Adds to the reason or answer that the caller is giving, and reads all of it back."""
    prompt = step.call.prompt
    assert prompt
    words = f"{prompt.words} {masked}".strip()
    if MASK in masked:
        step.say(phrases.NUMBER_HIDDEN)
    elif len(words) > questions.LONGEST_WORDS:
        step.say(phrases.TOO_LONG_TO_ADD)
    else:
        prompt.words = words
    _read_back(step, prompt)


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


def _question_keys(step: Step, approval: Approval) -> str:
    """Returns what the keys do for a question. Its options may use up the last two."""
    question, said = approval.request, []
    if approval.ticked:
        said.append(phrases.SO_FAR.format(questions.names_of(question, approval.ticked)))
    if question.takes_several:
        said.append(phrases.CHOOSE_SEVERAL)
    if len(question.options) < int(_OWN_WORDS) and not step.call.takes_only_keys:
        said.append(phrases.FOR_OWN_WORDS)
    if len(question.options) < int(_NO_MORE) and not question.takes_several:
        said.append(phrases.FOR_NONE)
    if question.takes_several:
        return " ".join([*said, phrases.LEAVE_OR_REPEAT])
    return " ".join([phrases.CHOOSE_OPTION, *said])


def _answer_question(step: Step, prompt: Prompt, approval: Approval, key: str) -> None:
    """Acts on a key pressed for a question that was heard in full."""
    question, index = approval.request, int(key) - 1
    if index < len(question.options) and question.takes_several:
        tick(step.tx, approval, index, is_on=index not in approval.ticked)
        so_far = questions.names_of(question, approval.ticked) or "nothing"
        step.say(f"{phrases.SO_FAR.format(so_far)} {phrases.MORE_OR_DONE}")
    elif index < len(question.options):
        _reply(step, prompt, Reply(chosen=(index,)))
    elif key == _NO_MORE:
        _reply(step, prompt, Reply(chosen=approval.ticked))
    elif key == _OWN_WORDS:
        _listen(step, prompt)
    else:
        say_choices(step)


def _listen(step: Step, prompt: Prompt) -> None:
    """Asks the caller for their own words. They can steer an agent, so that takes the PIN."""
    if step.call.takes_only_keys:
        step.say(phrases.CANNOT_HEAR)
    elif step.call.trust is not Trust.PIN:
        step.call.keypad.focus = "pin"
        step.say(phrases.NEEDS_PIN)
        return
    else:
        prompt.words = ""
    say_choices(step)


def _read_back(step: Step, prompt: Prompt) -> None:
    """Says what the caller's words were taken to be. No key sends them until that has played."""
    if not prompt.words:
        prompt.heard = True
        say_choices(step)
        return
    prompt.heard = False
    words = quoted(sentence(prompt.words), step.call.language)
    _ask(step, phrases.I_HEARD.format(words), prompt.code)


def _answer_read_back(step: Step, prompt: Prompt, key: str, *, after_hearing: bool) -> None:
    """Acts on a key pressed while the caller gives their own words."""
    approval = _open_approval(step)
    if key == _LEAVE:
        prompt.words = None
        read_out(step, prompt.code)
    elif key != _SEND or not prompt.words:
        prompt.words = "" if key == _AGAIN else prompt.words
        _read_back(step, prompt)
    elif not after_hearing:
        step.say(phrases.HEAR_IT_FIRST)
        _read_back(step, prompt)
    elif approval.request.options:
        _reply(step, prompt, Reply(chosen=approval.ticked, words=prompt.words))
    else:
        _give(step, prompt, phrases.REJECTED_WITH_REASON, allow=False, reason=prompt.words)


def _reply(step: Step, prompt: Prompt, reply: Reply) -> None:
    """Gives the caller's answer to a question, and says it back."""
    approval = _open_approval(step)
    words = questions.said_back(approval.request, reply)
    if not (approval.following or next_in_set(step.tx, approval)):  # A set is passed on whole.
        words += f" {phrases.ANSWERED}"
    _give(step, prompt, words, allow=bool(reply.chosen), chosen=reply.chosen, reason=reply.words)
    answered = step.tx.require(Approval, approval.key)
    if step.call.prompt is None and answered.next_code:  # No listing shows it until the commit.
        read_out(step, answered.next_code)


def _give(
    step: Step,
    prompt: Prompt,
    words: str,
    *,
    allow: bool,
    chosen: tuple[int, ...] = (),
    reason: str = "",
) -> None:
    """Gives the caller's verdict, then says `words` if it counted, or else why it did not."""
    caller, is_for_task = step.call.caller, allow and prompt.is_for_task
    verdict = Verdict(
        prompt.code,
        prompt.fingerprint,
        allow,
        caller.proven,
        chosen,
        reason=reason,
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
    spoken = wording.spoken(approval, step.call.language)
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
