"""Applies verdicts typed or tapped in a chat. Only a whole, exactly matching message can allow."""

import re
from dataclasses import replace
from itertools import islice

from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals import chat_posts, wording
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.verdicts.parse import WORDS, Answer, read_answer, take_digits
from ringback_runtime.chat.verdicts.second_factor import Factors, awaiting_code, seek_proof
from ringback_runtime.chat.words import as_number, is_marked, take_word
from ringback_runtime.delivery.posts import Link
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Level
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.wording import capitalised

SWITCHED_OFF = "Remote verdicts are switched off. Answer it with: ringback approvals.answer"

_LONGEST_REASON = 4000
_MOST_NAMED = 10
_MOST_SPOKEN_WORDS = 6  # "Yes", and a code spelled out.
_STILL_A_COMMAND = re.compile(r"(?i)\W*(stop|status|lock\s*down)\b")
_SOUNDS_LIKE_A_VERDICT = re.compile(
    r"(?i)\W*(yes|yeah|yep|no|nope|confirm(ed)?|approved?|denied"
    r"|(ok(ay)?|allow|deny|go ahead|do it)( it| that)?\W*$)(?![\w-])"
)


def apply_verdict(
    dialogue: Dialogue, text: str, link: Link | None, *, tapped: str | None, factors: Factors
) -> bool:
    """Handles a message as a verdict on an approval, and returns False if it is not meant as one.

    `link` is for the message replied to, and `tapped` is the id of the message with the button.
    """
    tx, answer = dialogue.tx, read_answer(text)
    is_named = answer and (answer.looks_like_one or _approval(tx, answer.code))
    if dialogue.caller.trust is not Trust.PAIRED:
        if is_named:
            raise RingbackError("that cannot be done from a group")
        return False
    meant = [answer] if answer and is_named else _implied(dialogue, text, link, factors)
    if len(meant) > 1:
        dialogue.say(
            "I cannot tell which request that is for. Reply to the request itself, with a new code."
        )
        return True
    if not meant:
        return not _answers_the_agent(tx, link) and _ask_which(dialogue, text)
    approval = _approval(tx, meant[0].code)
    if approval and approval.state == "pending" and approval.expires_at > tx.now:
        _give(dialogue, approval, meant[0], factors, is_tap=bool(tapped))
    else:
        dialogue.say(wording.what_became_of(approval) if approval else "There is no such request.")
    if tapped and not (approval and approval.state == "pending"):
        chat_posts.close_tapped_message(tx, approval, dialogue.place, tapped)
    return True


def answers_a_request(dialogue: Dialogue, text: str, link: Link | None, factors: Factors) -> bool:
    """Returns whether a message replies to an open question, or is a code that was asked for."""
    return dialogue.caller.trust is Trust.PAIRED and bool(_implied(dialogue, text, link, factors))


def how_to_answer_questions(dialogue: Dialogue) -> str:
    """Returns a sentence on how to answer an agent's question, or "" if none is open here."""
    is_open = any(each.request.options for each in dialogue.tx.scan(Approval, "pending"))
    is_owner = dialogue.caller.trust is Trust.PAIRED
    return " To answer a question, reply to its message." if is_open and is_owner else ""


def decline_spoken(dialogue: Dialogue, text: str, link: Link | None, factors: Factors) -> bool:
    """Refuses a voice note that sounds like a verdict, and returns whether it did.

    A voice note never counts as a verdict.
    """
    tx = dialogue.tx
    if dialogue.caller.trust is not Trust.PAIRED:
        return False
    is_implied = bool(_implied(dialogue, text, link, factors))
    # Wider than for typing, since a code is seldom heard as its five letters.
    is_short = len(text.split()) <= _MOST_SPOKEN_WORDS
    sounds_like_one = (is_short and _SOUNDS_LIKE_A_VERDICT.match(text)) or as_number(text)
    if not (is_implied or (sounds_like_one and not _answers_the_agent(tx, link))):
        return False
    if waiting := _list_pending(tx):
        dialogue.say(
            "A voice note cannot answer a request, so it is still waiting."
            f" Tap its button, or type your answer.{waiting}"
        )
    elif is_implied:
        dialogue.say("A voice note cannot answer a request, and none is waiting.")
    return bool(waiting or is_implied)


def describe_verdict(approval: Approval) -> str:
    """Returns the reply that confirms a verdict which took effect."""
    verdict = "Answered" if approval.request.options else approval.state.capitalize()
    scope = " for this task" if approval.granted_until else ""
    return f"{verdict}{scope}. {capitalised(approval.asker)} carries on."


def _give(
    dialogue: Dialogue, approval: Approval, answer: Answer, factors: Factors, *, is_tap: bool
) -> None:
    """Gives the sender's verdict on a pending approval, asking for more proof if it needs any."""
    tx, allow = dialogue.tx, answer.word != "no"
    # With a second factor, `confirm` proves nothing, and only chooses the call.
    words = (replace(answer, word="yes") if factors else answer).as_on_a_button
    if allow and not chat_posts.was_offered(tx, approval, dialogue.place, words):
        dialogue.say("That is not one of its answers, so the request is still waiting.")
        chat_posts.show(tx, approval, dialogue.place)
        return
    if len(answer.rest) > _LONGEST_REASON:
        raise RingbackError(f"that is over {_LONGEST_REASON:,} characters, so it is still waiting")
    verdict = Verdict(
        approval.key,
        approval.request.fingerprint,
        allow,
        Trust.PAIRED,
        answer.choice,
        reason="" if allow else answer.rest,
        is_for_task=answer.is_for_task,
        by=dialogue.caller.name,
    )
    effect = give_verdict(tx, verdict)
    if effect is Effect.PIN_REQUIRED and (proof := seek_proof(dialogue, approval, answer, factors)):
        proven = replace(verdict, is_confirmed=True, by=f"{verdict.by}, with {proof}")
        effect = give_verdict(tx, proven)
    if effect is Effect.SETTLED and not is_tap:  # After a tap, the request's message is edited.
        dialogue.say(describe_verdict(approval), task=approval.task)
    elif effect is Effect.DISABLED:
        dialogue.say(f"{SWITCHED_OFF} {approval.key}")


def _implied(dialogue: Dialogue, text: str, link: Link | None, factors: Factors) -> list[Answer]:
    """Returns the verdicts that a message with no approval code may mean.

    It may be a reply to a request, or an authenticator code that the chat was asked for.
    """
    approval = dialogue.tx.require(Approval, link.approval) if link and link.approval else None
    before, digits = take_digits(text)
    is_code = factors.authenticator and digits and WORDS.get(before.lower(), before) in ("", "yes")
    if is_code and (approval is None or approval.rating.level is Level.CONFIRM):
        return awaiting_code(dialogue, digits, link)
    answer = _as_reply(approval, text) if approval else None
    return [answer] if answer else []


def _as_reply(approval: Approval, text: str) -> Answer | None:
    """Reads a reply to an approval's message as a verdict, which then needs no code.

    Free text in reply to a question with options becomes a "no" with that text as its reason.
    """
    first, rest = take_word(text)
    if first in WORDS and not rest:
        return Answer(WORDS[first], approval.key, "")
    is_command = is_marked(text) or _STILL_A_COMMAND.match(text)
    if approval.state != "pending" or not text or is_command:
        return None
    if approval.request.options:
        return Answer("no", approval.key, text)
    return Answer(WORDS[first], approval.key, rest) if first in WORDS else None


def _answers_the_agent(tx: Transaction, link: Link | None) -> bool:
    """Returns whether the message replies to a desk session, or a task with no request open."""
    if link and link.desk_session:
        return True
    return bool(link and link.task and not tx.require(Task, str(link.task)).approval)


def _ask_which(dialogue: Dialogue, text: str) -> bool:
    """Asks which request a bare yes, no or number is for, and returns whether it asked.

    A bare yes is never taken as a verdict, since a new request may have arrived as it was typed.
    One with a code that names no request is answered here too.
    """
    answer = read_answer(text)
    is_bare = answer and not answer.rest and len(answer.code) in (0, 5)
    if not (is_bare or as_number(text)):
        return False
    if choices := _list_pending(dialogue.tx):
        opening = "There is no such request." if answer and answer.code else "Which request?"
        dialogue.say(f"{opening} Reply to it, or give its code.{choices}")
    return bool(choices)


def _list_pending(tx: Transaction) -> str:
    """Returns a line for each pending approval, saying how to answer it, or "" if there is none."""
    return "".join(
        f"\n{wording.who(each).rstrip(',')}: yes {each.key} or no {each.key}"
        for each in islice(tx.scan(Approval, "pending"), _MOST_NAMED)
    )


def _approval(tx: Transaction, code: str) -> Approval | None:
    """Returns the approval that has this five-letter code, if there is one."""
    return tx.get(Approval, code) if re.fullmatch(r"[a-z]{5}", code) else None
