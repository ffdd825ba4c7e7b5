"""Handles incoming text messages, which can never start work or give an agent any words.

Their sender can be forged. All that a text can do is answer an `ask` approval, with the code that
was texted to that number.
"""

from typing import Literal

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.origin import Place
from ringback_runtime.access.senders import text_message_place
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals import chat_posts, wording
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.chat.dedupe import mark_seen, was_seen
from ringback_runtime.chat.verdicts import questions
from ringback_runtime.chat.verdicts.parse import Answer, read_answer
from ringback_runtime.chat.words import take_word
from ringback_runtime.delivery import ladder
from ringback_runtime.delivery.posts import post, revise
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import SMS
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.wording import as_sentence

# Alone in a message, these are addressed to the carrier.
_RESERVED = {
    *("stop", "stopall", "unsubscribe", "cancel", "end", "quit", "revoke", "optout"),
    *("start", "unstop", "yes", "help", "info"),
}
_MOST_WRONG_CODES = 5
_DAY_SECONDS = 24 * 3600
_CODE_LENGTH = 5
_KEY = "owner"
_ADVICE = "A text can only answer a request, with its code. For work, call or use a chat."

Fate = Literal["delivered", "undelivered", "failed"]


class Texter(Record):
    """Records recent wrong codes from the owner's number, and when it was last sent advice."""

    kind = "texter"

    wrong_codes: list[float] = []
    advised_at: float | None = None


class TextFate(Record):
    """Records whether the carrier delivered one outgoing text.

    Twilio accepts a text long before a carrier refuses it, so this is reported separately.
    """

    kind = "text_fate"

    fate: Fate
    error: str
    at: float

    def listings(self) -> dict[str, float]:
        return {"all": self.at}


def receive_text(tx: Transaction, sid: str, sender: str, body: str) -> None:
    """Handles a text from the owner's number as a verdict, and queues the reply.

    A text that is not a verdict gets advice, at most once a day. Other senders are ignored.
    """
    place, (first, rest) = text_message_place(tx), take_word(body)
    if place is None or sender != place.chat or (first in _RESERVED and not rest):
        return
    if was_seen(tx, tx.settings.bots[SMS], sid) or is_locked_down(tx):
        return
    texter = tx.get(Texter, _KEY) or Texter(key=_KEY)
    texter.wrong_codes = [at for at in texter.wrong_codes if at > tx.now - _DAY_SECONDS]
    if len(texter.wrong_codes) >= _MOST_WRONG_CODES:
        return
    answer = read_answer(body)
    if answer and len(answer.code) == _CODE_LENGTH:
        reply = post(tx, place)  # First, to come before the next question of a set.
        revise(tx, reply.key, _verdict(tx, place, answer, body) or _count_wrong_code(tx, texter))
    elif texter.advised_at is None or texter.advised_at <= tx.now - _DAY_SECONDS:
        texter.advised_at = tx.now  # Each reply costs money, and a forger could draw many.
        post(tx, place, _ADVICE)
    else:
        return
    tx.put(texter)
    mark_seen(tx, tx.settings.bots[SMS], sid)


def record_fate(tx: Transaction, part: str, fate: Fate, error: str) -> None:
    """Stores a text's delivery report. If the text failed, its notice tries the next channel."""
    if tx.get(TextFate, part) is None:  # Reports come in any order, and a final one stays final.
        tx.put(TextFate(key=part, fate=fate, error=error, at=tx.now))
        if fate != "delivered":
            ladder.move_on(tx, part.rpartition("-")[0])


def _verdict(tx: Transaction, place: Place, answer: Answer, body: str) -> str | None:
    """Applies a texted verdict and returns the reply, or None if its code was not texted here."""
    approval = tx.get(Approval, answer.code)
    if approval is None or place.chat_key not in approval.copies:
        return None
    if attempt := questions.attempt_in(tx, body):
        return _answer(tx, place, attempt)
    is_offered = chat_posts.was_offered(tx, approval, place, answer.as_on_a_button)
    if approval.state == "pending" and answer.word != "no" and not is_offered:
        return wording.NOT_AN_ANSWER
    # The code shows that they hold the owner's phone, as a key on a call-back does.
    allow, fingerprint = answer.word == "yes", approval.request.fingerprint
    by = f"{place.chat} by text"
    verdict = Verdict(approval.key, fingerprint, allow, Trust.DIALLED, by=by)
    note = " A text cannot give a reason." if answer.rest and not allow else ""
    return _give(tx, approval, verdict, note)


def _answer(tx: Transaction, place: Place, attempt: questions.Attempt) -> str:
    """Applies a texted answer to a question, which can only be of its options, and replies."""
    approval = attempt.approval
    if approval.state != "pending":
        return wording.what_became_of(approval)
    try:
        reply = questions.reply_in(tx, attempt)
    except RingbackError as error:
        return as_sentence(error)
    if reply and reply.words:
        return "A text cannot carry your own words, so it is still waiting. Use a chat, or call."
    if reply is None or (reply and not chat_posts.was_asked(tx, approval, place)):
        return wording.NOT_AN_ANSWER
    by = f"{place.chat} by text"
    return _give(
        tx, approval, Verdict.answering(approval, reply, Trust.DIALLED, place=place, by=by)
    )


def _give(tx: Transaction, approval: Approval, verdict: Verdict, note: str = "") -> str:
    """Gives a verdict, and returns the reply, which ends with `note` if it took effect."""
    match give_verdict(tx, verdict):
        case Effect.SETTLED:
            return wording.verdict_taken(approval) + note
        case Effect.DISABLED:
            return f"{wording.SWITCHED_OFF} {approval.key}"
        case _:
            return wording.what_became_of(approval)


def _count_wrong_code(tx: Transaction, texter: Texter) -> str:
    """Records a wrong approval code, and returns the reply to it."""
    texter.wrong_codes.append(tx.now)
    if len(texter.wrong_codes) < _MOST_WRONG_CODES:
        return "There is no such request."
    return "That was too many wrong codes, so I will ignore texts for up to a day."
