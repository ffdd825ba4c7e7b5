"""Applies verdicts typed or tapped in a chat. Only a whole, exactly matching message can allow."""

import re
from dataclasses import replace
from itertools import islice

from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals import chat_posts, wording
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.questions import require_short
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.verdicts import next_message, questions
from ringback_runtime.chat.verdicts.parse import (
    WORDS,
    Answer,
    approval_with,
    is_pick,
    is_still_a_command,
    read_answer,
    take_digits,
    yes_or_no,
)
from ringback_runtime.chat.verdicts.second_factor import Factors, awaiting_code, seek_proof
from ringback_runtime.chat.words import as_number, take_word
from ringback_runtime.delivery.posts import Link
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Level
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.tasks.task import Task
from ringback_runtime.text.digits import could_be_a_pin

_MOST_NAMED = 10
_MOST_SPOKEN_WORDS = 6  # "Yes", and a code spelled out.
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
    is_named = answer and (answer.looks_like_one or approval_with(tx, answer.code))
    if dialogue.caller.trust is not Trust.PAIRED:
        if is_named:
            raise RingbackError("that cannot be done from a group")
        return False
    attempt = questions.attempt_in(tx, text)
    if not (attempt or is_named or is_pick(text)):
        attempt = questions.attempt_by_reply(dialogue, text, link)
    if attempt:
        if attempt.approval.is_open(tx.now):
            questions.answer(dialogue, attempt, tapped=tapped)
        else:
            _answer_late(dialogue, attempt.approval, attempt.rest if attempt.word == "no" else "")
        _tidy_up(dialogue, attempt.approval, tapped)
        return True
    if next_message.answer_offer(dialogue, text, link):
        return True
    meant = [answer] if answer and is_named else _implied(dialogue, text, link, factors)
    if len(meant) > 1:
        dialogue.say(
            "I cannot tell which request that is for. Reply to the request itself, with a new code."
        )
        return True
    if not meant:
        return not _answers_the_agent(tx, link) and _ask_which(dialogue, text)
    approval = approval_with(tx, meant[0].code)
    if approval and approval.is_open(tx.now):
        _give(dialogue, approval, meant[0], factors, is_tap=bool(tapped))
    else:
        _answer_late(dialogue, approval, meant[0].rest if meant[0].word == "no" else "")
    _tidy_up(dialogue, approval, tapped)
    return True


def can_be_a_verdict(dialogue: Dialogue, incoming: Incoming, link: Link | None) -> bool:
    """Returns whether a verdict could carry all that a message holds, which is only words.

    Any other message is a follow-up. It raises if that is for a desk's agent, which takes none.
    """
    text, answer = incoming.text, read_answer(incoming.text)
    is_bare = answer and (answer.looks_like_one or not answer.code)
    is_terse = is_bare or as_number(text) or could_be_a_pin(text) or yes_or_no(text)
    has_more = incoming.attachments or incoming.has_forward
    if not (has_more or (incoming.has_quotation and not is_terse)):
        return True
    approval = dialogue.tx.require(Approval, link.approval) if link and link.approval else None
    is_open = approval and (approval.state == "pending" or approval.held_until > dialogue.tx.now)
    is_spoken = any(each.voice for each in incoming.attachments)
    if approval and approval.desk and is_open and not (is_spoken or is_still_a_command(text)):
        raise RingbackError(
            f"{approval.asker} can be sent only your own words from here, so I did nothing;"
            " send them with no file or quote"
        )
    return False


def pressed_by_number(dialogue: Dialogue, text: str, link: Link | None) -> str:
    """Returns the words of the button that a reply gives the number of, or else the text itself.

    A number in reply to a question is left alone, since it may be the name of an option.
    """
    number = as_number(text)
    if not (link and number and number <= len(link.choices)):
        return text
    is_question = link.approval and dialogue.tx.require(Approval, link.approval).request.options
    return text if is_question else link.choices[number - 1]


def answers_a_request(dialogue: Dialogue, text: str, link: Link | None, factors: Factors) -> bool:
    """Returns whether a message replies to an open question, or is a code that was asked for."""
    if dialogue.caller.trust is not Trust.PAIRED:
        return False
    attempt = questions.attempt_by_reply(dialogue, text, link)
    return bool(attempt or _implied(dialogue, text, link, factors))


def how_to_answer_questions(dialogue: Dialogue) -> str:
    """Returns a sentence on how to answer an agent's question, or "" if none is open here."""
    is_open = any(each.request.options for each in dialogue.tx.scan(Approval, "pending"))
    is_owner = dialogue.caller.trust is Trust.PAIRED
    return " To answer a question, reply to its message." if is_open and is_owner else ""


def decline_spoken(dialogue: Dialogue, text: str, link: Link | None, factors: Factors) -> bool:
    """Refuses a voice note that sounds like a verdict, and returns whether it did.

    A voice note never counts as a verdict. In reply to a task's question it is a follow-up, which
    a tap can then make the answer.
    """
    tx = dialogue.tx
    if dialogue.caller.trust is not Trust.PAIRED:
        return False
    is_implied = answers_a_request(dialogue, text, link, factors)
    # Wider than for typing, since a code is seldom heard as its five letters.
    is_short = len(text.split()) <= _MOST_SPOKEN_WORDS
    sounds_like_one = (is_short and _SOUNDS_LIKE_A_VERDICT.match(text)) or as_number(text)
    attempt = questions.attempt_by_reply(dialogue, text, link)
    if attempt and attempt.approval.task and not sounds_like_one:
        return False
    if not (is_implied or (sounds_like_one and not _answers_the_agent(tx, link))):
        return False
    if waiting := _list_pending(dialogue):
        dialogue.say(
            "A voice note cannot answer a request, so it is still waiting."
            f" Tap its button, or type your answer.{waiting}"
        )
    elif is_implied:
        dialogue.say("A voice note cannot answer a request, and none is waiting.")
    return bool(waiting or is_implied)


def _give(
    dialogue: Dialogue, approval: Approval, answer: Answer, factors: Factors, *, is_tap: bool
) -> None:
    """Gives the sender's verdict on a pending approval, asking for more proof if it needs any."""
    tx, allow = dialogue.tx, answer.word != "no"
    # With a second factor, `confirm` proves nothing, and only chooses the call.
    words = (replace(answer, word="yes") if factors else answer).as_on_a_button
    if allow and not chat_posts.was_offered(tx, approval, dialogue.place, words):
        dialogue.say(wording.NOT_AN_ANSWER)
        chat_posts.show(tx, approval, dialogue.place)
        return
    require_short(answer.rest)
    message = chat_posts.message_in(tx, approval, dialogue.place)
    verdict = Verdict(
        approval.key,
        approval.request.fingerprint,
        allow,
        Trust.PAIRED,
        reason="" if allow else answer.rest,
        is_for_task=answer.is_for_task,
        by=dialogue.caller.name,
    )
    effect = give_verdict(tx, verdict)
    if effect is Effect.PIN_REQUIRED and (proof := seek_proof(dialogue, approval, answer, factors)):
        proven = replace(verdict, is_confirmed=True, by=f"{verdict.by}, with {proof}")
        effect = give_verdict(tx, proven)
    # A desk's agent must wait for a reason, so it does only where the no could not carry one.
    may_ask_why = approval.task or is_tap or dialogue.numbers_its_buttons
    if effect is Effect.SETTLED and not (allow or answer.rest) and may_ask_why:
        next_message.offer_reason(dialogue, approval, message)
    elif effect is Effect.SETTLED and not is_tap:  # After a tap, the request's message is edited.
        dialogue.say(wording.verdict_taken(approval), task=approval.task)
    elif effect is Effect.DISABLED:
        dialogue.say(f"{wording.SWITCHED_OFF} {approval.key}")


def _answer_late(dialogue: Dialogue, approval: Approval | None, reason: str) -> None:
    """Says what became of a request that is no longer open, or passes on why it was denied."""
    if approval and approval.state == "denied" and reason:
        next_message.pass_on_reason(dialogue, approval, reason)
    else:
        dialogue.say(wording.what_became_of(approval) if approval else "There is no such request.")


def _tidy_up(dialogue: Dialogue, approval: Approval | None, tapped: str | None) -> None:
    """Takes the buttons off a tapped message, unless its request is still open."""
    if tapped and not (approval and approval.state == "pending"):
        chat_posts.close_tapped_message(dialogue.tx, approval, dialogue.place, tapped)


def _implied(dialogue: Dialogue, text: str, link: Link | None, factors: Factors) -> list[Answer]:
    """Returns the verdicts that a message with no approval code may mean.

    It may be a reply to a request, or an authenticator code that the chat was asked for.
    """
    approval = dialogue.tx.require(Approval, link.approval) if link and link.approval else None
    before, digits = take_digits(text)
    is_code = factors.authenticator and digits and WORDS.get(before.lower(), before) in ("", "yes")
    if is_code and (approval is None or approval.rating.level is Level.CONFIRM):
        return awaiting_code(dialogue, digits, link)
    answer = _as_reply(dialogue.tx, approval, text) if approval else None
    return [answer] if answer else []


def _as_reply(tx: Transaction, approval: Approval, text: str) -> Answer | None:
    """Reads a reply to an approval's message as a verdict, which then needs no code.

    Any words in reply to a desk's denied request are the reason, as no task could take them.
    """
    if approval.request.options:
        return None
    first, rest = take_word(text)
    if first in WORDS and not rest:
        return Answer(WORDS[first], approval.key, "")
    is_awaited = next_message.is_awaited_reason(tx, approval, text)
    if not text or (is_still_a_command(text) and not is_awaited):
        return None
    if approval.state != "pending":
        is_reason = approval.desk and approval.state == "denied"
        return Answer("no", approval.key, text) if is_reason else None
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
    if not is_still_a_command(text) and questions.ask_if_meant(dialogue, text):
        return True
    answer = read_answer(text)
    is_bare = answer and not answer.rest and len(answer.code) in (0, 5)
    if not (is_bare or as_number(text)):
        return False
    if choices := _list_pending(dialogue):
        opening = "There is no such request." if answer and answer.code else "Which request?"
        how = "" if dialogue.place == PAGE else " Reply to it, or give its code."
        dialogue.say(f"{opening}{how}{choices}")
    return bool(choices)


def _list_pending(dialogue: Dialogue) -> str:
    """Returns a line for each pending approval, saying how to answer it, or "" if there is none."""
    return "".join(
        f"\n{wording.who(each).rstrip(',')}: {wording.how_to_answer(each, dialogue.place)}"
        for each in islice(dialogue.tx.scan(Approval, "pending"), _MOST_NAMED)
    )
