"""Ensures that a chat gives further proof before it can allow a `confirm` request.

The proof is an authenticator code or the PIN on a call, or a second tap if there is no factor at
all. A passkey is a factor too, but signs only on the page, so a chat is sent there.
"""

from dataclasses import dataclass, replace
from itertools import islice

from ringback_runtime.access import authenticator
from ringback_runtime.access.guesses import claim_lock_alert
from ringback_runtime.access.origin import Origin
from ringback_runtime.access.passkeys import HOW_TO_ADD, has_passkeys, passkeys_of
from ringback_runtime.approvals import chat_posts, wording
from ringback_runtime.approvals.approval import Approval
from ringback_runtime.approvals.verdicts import ring_now
from ringback_runtime.channels.chat import Button
from ringback_runtime.chat.dialogue import Dialogue
from ringback_runtime.chat.verdicts.parse import Answer, digits_anywhere, read_answer
from ringback_runtime.context import Context
from ringback_runtime.delivery.alerts import alert
from ringback_runtime.delivery.callbacks import ringing_in_words
from ringback_runtime.delivery.posts import Link
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

_REMEMBERED_SECONDS = 3600
_MOST_SPENT = 5
_LOCK_ALERT = (
    "Security alert. Someone gave too many wrong authenticator codes in a paired chat,"
    " so codes were locked for a while."
)
_LOCK_ADVICE = 'If that was not you, send "lockdown".'


@dataclass(frozen=True)
class Factors:
    """Which of the second factors that a chat can use are set up. It is true if there is any."""

    pin: bool
    """Whether the PIN can be asked for, on a call that Ringback places."""
    authenticator: bool

    @classmethod
    def of(cls, context: Context) -> "Factors":
        """Returns the factors that are configured.

        One that is out of order still counts. Otherwise breaking it would leave only a tap.
        """
        has_pin = bool(context.settings.twilio_number and context.pin.source)
        return cls(has_pin, context.settings.authenticator_secret is not None)

    def __bool__(self) -> bool:
        return self.pin or self.authenticator


class CodesAsked(Record):
    """The verdicts for which one chat was lately asked for an authenticator code.

    Its key is the chat's. A request stays here for a while after it ends. Otherwise a thief in the
    chat could deny the owner's request, and have the code that the owner was typing taken for the
    thief's own.
    """

    kind = "codes_asked"

    answers: list[str] = []


def seek_proof(
    dialogue: Dialogue, approval: Approval, answer: Answer, factors: Factors
) -> str | None:
    """Returns the name of the valid proof that came with an answer, or None if there is none.

    With no proof given, it asks for a second tap or an authenticator code, or rings for the PIN.
    """
    if not factors and has_passkeys(dialogue.tx):
        where = where_passkeys_work(dialogue.tx, approval)
        dialogue.say(f"That one needs a second factor. {where}", task=approval.task)
    elif not factors:
        if answer.word == "confirm":
            return "a second tap"
        chat_posts.ask_to_confirm(
            dialogue.tx, approval, dialogue.place, for_task=answer.is_for_task
        )
    elif factors.authenticator and answer.digits:
        return "an authenticator code" if _is_right(dialogue, approval, answer) else None
    elif factors.pin and (answer.word == "confirm" or not factors.authenticator):
        words = ring_for_pin(dialogue.tx, approval, dialogue.origin, for_task=answer.is_for_task)
        dialogue.say(words, task=approval.task)
    else:
        _ask_for_code(dialogue, approval, answer, can_ring=factors.pin)
    return None


def awaiting_code(dialogue: Dialogue, digits: str, link: Link | None) -> list[Answer]:
    """Returns the verdicts that an authenticator code, sent by itself, may be meant to complete."""
    answers = filter(None, map(read_answer, _asked(dialogue).answers))
    asked = [replace(each, digits=digits) for each in answers]
    if link is None or link.approval is None:
        return asked
    once = Answer("yes", link.approval, "", digits)
    fitting = [each for each in asked if each.code == once.code]
    # Only a reply to the message that gave a grant's terms can be for a grant.
    return fitting if len(fitting) == 1 and once.as_on_a_button not in link.choices else [once]


def spend_codes_in(tx: Transaction, text: str) -> None:
    """Marks the authenticator codes in a message as used, so that they cannot be replayed.

    Whatever became of the message, a thief in the chat has now seen them.
    """
    if tx.settings.authenticator_secret:
        for digits in islice(digits_anywhere(text), _MOST_SPENT):
            authenticator.spend(tx, digits)


def ring_for_pin(tx: Transaction, approval: Approval, reader: Origin, *, for_task: bool) -> str:
    """Rings the owner to confirm a request with their PIN, and returns words that say if it did."""
    if not tx.settings.can_ring:
        return "That one needs your PIN, but I cannot ring you. Run: ringback doctor"
    approval.allowed_in_chat_by, approval.wants_grant = reader, for_task
    tx.put(approval)
    ring_now(tx, approval)
    return f"That one needs your PIN. {ringing_in_words(tx)}"


def problem_with_code(tx: Transaction, approval: Approval, digits: str, by: str) -> str | None:
    """Uses up an authenticator code, or returns why it is not accepted.

    A wrong code is audited, and the owner is alerted if it locks further codes. So the caller must
    commit whatever the result.
    """
    if not authenticator.usable_secret(tx.settings):
        return "I cannot check codes here, so it is still waiting. Run: ringback doctor"
    match authenticator.try_code(tx, digits):
        case "right":
            return None
        case "wrong":
            approval.audit(tx, "wrong_code", by)
            if claim_lock_alert(tx, "authenticator"):
                alert(tx, "code-lock", _LOCK_ALERT, advice=_LOCK_ADVICE, is_always_rung=True)
            return "That code is wrong or already used. The request is still waiting."
        case "locked":
            return "Codes are locked for now, after too many wrong ones. It is still waiting."


def where_passkeys_work(tx: Transaction, approval: Approval) -> str:
    """Says where a request can be allowed with a passkey, or what to do as none works any more."""
    working = {each.host for each in passkeys_of(tx).enrolled.values() if not each.why_unusable(tx)}
    if working - {"localhost"}:
        return f"Allow it with your passkey, on your page: {tx.settings.public_url}"
    if working:
        return "Allow it with your passkey, on the page at localhost on your machine."
    return (
        "None of your passkeys works any more. On your machine, answer it with"
        f" ringback approvals.answer {approval.key}, or make a new one with: {HOW_TO_ADD}"
    )


def _ask_for_code(
    dialogue: Dialogue, approval: Approval, answer: Answer, *, can_ring: bool
) -> None:
    """Asks the chat for an authenticator code, and remembers which verdict it is for."""
    asked = _asked(dialogue)
    asked.answers = sorted({*asked.answers, replace(answer, word="yes").as_on_a_button})
    dialogue.tx.put(asked)
    ring = Button(label="Ring me instead", says=replace(answer, word="confirm").as_on_a_button)
    dialogue.say(
        f"To allow {approval.key}, from {approval.asker}, send the code from your authenticator.",
        f" {wording.grant_terms(approval)}" if answer.is_for_task else "",
        buttons=[ring] if can_ring else [],
        task=approval.task,
        approval=approval.key,
    )


def _is_right(dialogue: Dialogue, approval: Approval, answer: Answer) -> bool:
    """Checks the answer's authenticator code, and tells the chat why if it is not accepted."""
    if problem := problem_with_code(dialogue.tx, approval, answer.digits, dialogue.caller.name):
        dialogue.say(problem)
        return False
    asked = _asked(dialogue)
    asked.answers = [each for each in asked.answers if _code_in(each) != approval.key]
    dialogue.tx.put(asked)
    return True


def _asked(dialogue: Dialogue) -> CodesAsked:
    """Loads this chat's `CodesAsked`, without the requests that ended over an hour ago."""
    tx, key = dialogue.tx, dialogue.place.chat_key
    asked = tx.get(CodesAsked, key) or CodesAsked(key=key)
    since = tx.now - _REMEMBERED_SECONDS
    asked.answers = [
        words
        for words in asked.answers
        if (tx.require(Approval, _code_in(words)).closed_at or tx.now) > since
    ]
    return asked


def _code_in(words: str) -> str:
    """Returns the approval's code from a verdict in standard form, such as "yes abcde"."""
    return words.split()[1]
