"""Serves requests as forms, and turns a form's answer into a verdict.

A verdict carries the fingerprint of the request that its form showed. What cannot be shown exactly
can only be refused. Everything else is decided by `give_verdict`, as for a chat or a call.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from ringback_handlers.page.chat import styled
from ringback_handlers.page.request import Operations, PageRequest
from ringback_runtime.access import authenticator, browsers, passkeys
from ringback_runtime.access.origin import PAGE
from ringback_runtime.access.passkeys import Purpose, Signed
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.action import Arguments
from ringback_runtime.approvals import chat_posts, wording
from ringback_runtime.approvals.approval import Approval, are_disabled, why_unshowable
from ringback_runtime.approvals.questions import require_short
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.chat.inbound import ONLY_DIGITS
from ringback_runtime.chat.verdicts.parse import approval_with, take_digits
from ringback_runtime.chat.verdicts.second_factor import (
    Factors,
    problem_with_code,
    ring_for_pin,
    spend_codes_in,
    where_passkeys_work,
)
from ringback_runtime.delivery.post_layout import spans_of
from ringback_runtime.errors import RingbackError
from ringback_runtime.policy.request import Level
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.digits import could_be_a_pin
from ringback_runtime.text.literal import legible, visible
from ringback_runtime.text.spans import text_of
from ringback_runtime.text.wording import as_sentence

_MOST_FORMS = 30
_MOST_CHARACTERS = 200_000  # With every one hidden and escaped, that fits in a function's reply.

Proof = Literal["passkey", "code", "ring", "tap"]
"""A way to confirm a risky request."""


# Whose requests to list: one task's, or everyone's.
class _Whose(Arguments):
    task: int | None = None


class _Which(Arguments):
    code: str


# What a yes would cover.
class _Scope(_Which):
    fingerprint: str = Field(pattern=r"^[0-9a-f]{64}$")
    for_task: bool = False
    chosen: list[Annotated[int, Field(ge=0, strict=True)]] = []


# A form's answer. For a question, `allow` means that an option is chosen.
class _Answer(_Scope):
    allow: bool
    words: str = ""
    proof: Proof | None = None
    digits: str = Field("", max_length=20)
    signed: Signed | None = None


def list_requests(page: PageRequest) -> dict[str, Any]:
    """Returns a form for each of the oldest open requests, and how many more there are."""
    task, view = page.body(_Whose).task, page.read()
    pending = view.scan(Approval, "pending")
    waiting = [each for each in pending if each.is_open(view.now) and task in (None, each.task)]
    waiting.sort(key=lambda each: (each.expires_at, each.request.number))
    forms, room = [], _MOST_CHARACTERS
    for approval in waiting[:_MOST_FORMS]:
        forms.append(_form(page, view, approval))
        if (room := room - sum(len(span["text"]) for span in forms[-1]["body"])) < 0:
            break
    return {"requests": forms, "more": len(waiting) - len(forms)}


def show_request(page: PageRequest) -> dict[str, Any]:
    """Returns the form of one request, with how it ended if it has."""
    view = page.read()
    return _form(page, view, _named(view, page.body(_Which).code))


def give_challenge(page: PageRequest) -> dict[str, Any]:
    """Returns what a passkey must sign for this browser to allow this request in this scope."""
    purpose = _purpose(page, page.body(_Scope))
    return passkeys.request_options(page.read(), page.proof.address, purpose, names_them=True)


def answer_request(page: PageRequest) -> dict[str, Any]:
    """Gives a form's answer as a verdict, and returns the form as it then stands.

    `is_taken` says whether this answer settled it. If not, `note` says why.
    """
    answer = page.body(_Answer)
    require_short(answer.words)

    def decide(tx: Transaction) -> str | None:
        note = _give(page, tx, _named(tx, answer.code), answer)
        if digits := take_digits(answer.digits)[1]:  # Even unasked for, it has now been seen.
            authenticator.spend(tx, digits)
        spend_codes_in(tx, answer.words)
        return note

    note, view = page.transact(decide), page.context.read()
    form = _form(page, view, _named(view, answer.code))
    return {"is_taken": note is None, "note": view.redact(note or ""), "form": form}


def _give(page: PageRequest, tx: Transaction, approval: Approval, answer: _Answer) -> str | None:
    """Settles a request and returns None, or returns why not in words that a commit must precede.

    A wrong code has to be counted, so that is no error, which would take the count back.
    """
    if answer.allow and approval.is_open(tx.now) and (why := _why_hidden(tx, approval)):
        raise RingbackError(f"that cannot be allowed here, as {why}")
    is_question = bool(approval.request.options)
    is_reason = not (answer.allow or approval.request.kind == "question")
    if is_reason and approval.is_open(tx.now) and could_be_a_pin(answer.words):
        return ONLY_DIGITS
    verdict = Verdict(
        approval.key,
        answer.fingerprint,
        answer.allow,
        Trust.PAIRED,
        tuple(sorted(answer.chosen)),
        reason=answer.words if is_question or not answer.allow else "",
        is_for_task=answer.for_task,
        place=PAGE,
        by=Caller(Trust.PAIRED, origin=page.admit(tx)).name,
    )
    if (effect := give_verdict(tx, verdict)) is Effect.PIN_REQUIRED:
        if answer.proof not in _proofs(page, tx, approval):
            return "That one needs a second factor, so it is still waiting."
        if answer.proof == "ring":
            return ring_for_pin(tx, approval, page.admit(tx), for_task=answer.for_task)
        if answer.proof == "code" and (problem := _problem_with(tx, approval, answer, verdict.by)):
            return problem
        by = f"{verdict.by}, with {_name_of_proof(page, tx, answer)}"
        effect = give_verdict(tx, replace(verdict, is_confirmed=True, by=by))
    match effect:
        case Effect.SETTLED:
            return None
        case Effect.TOO_LATE:
            return wording.what_became_of(approval)
        case Effect.DISABLED:
            return f"{wording.SWITCHED_OFF} {approval.key}"
    raise RingbackError("that answer does not fit this request, so nothing was decided")


def _problem_with(tx: Transaction, approval: Approval, answer: _Answer, by: str) -> str | None:
    """Checks an answer's authenticator code. What is not six digits costs no guess."""
    before, digits = take_digits(answer.digits)
    if before or not digits:
        return "An authenticator's code has six digits. The request is still waiting."
    return problem_with_code(tx, approval, digits, by)


def _name_of_proof(page: PageRequest, tx: Transaction, answer: _Answer) -> str:
    """Returns how the audit trail names an answer's proof. A signature is verified first."""
    if answer.proof != "passkey":
        return "an authenticator code" if answer.proof == "code" else "a second tap"
    if answer.signed is None:
        raise RingbackError("no passkey signed that, so it is still waiting")
    passkey = passkeys.verify(tx, answer.signed, page.proof.address, _purpose(page, answer))
    browsers.note_passkey(tx, page.admit(tx).sender, passkey)
    return passkey


def _purpose(page: PageRequest, scope: _Scope) -> Purpose:
    """Returns all that a signature for a yes covers."""
    how_long = "for the task" if scope.for_task else "once"
    return "allow", scope.code, scope.fingerprint, how_long, str(scope.chosen), page.proof.digest


def _proofs(page: PageRequest, tx: Transaction, approval: Approval) -> list[Proof]:
    """Returns the ways to confirm this request, which are none unless it is risky."""
    return ways_to_confirm(page, tx) if approval.rating.level is Level.CONFIRM else []


def ways_to_confirm(page: PageRequest, tx: Transaction) -> list[Proof]:
    """Returns the ways in which this browser can confirm a risky request, the easiest first."""
    factors = Factors.of(page.context)
    offered: dict[Proof, object] = {
        "passkey": passkeys.usable_at(tx, page.proof.address),
        "code": factors.authenticator,
        "ring": factors.pin,
        "tap": not (factors or passkeys.has_passkeys(tx)),
    }
    return [proof for proof, is_offered in offered.items() if is_offered]


def _named(tx: Transaction, code: str) -> Approval:
    if (approval := approval_with(tx, code)) is None:
        raise RingbackError("there is no such request")
    return approval


def _why_hidden(tx: Transaction, approval: Approval) -> str | None:
    """Returns why a request cannot be shown exactly, or None if it can.

    A secret may appear only once the words are joined, or their Markdown is taken away.
    """
    if why := why_unshowable(tx, approval.request):
        return why
    texts = wording.written(approval), text_of(spans_of(chat_posts.pieces_of(approval), str))
    return "it contains a credential" if any(tx.redact(each) != each for each in texts) else None


def _form(page: PageRequest, tx: Transaction, approval: Approval) -> dict[str, Any]:
    """Returns a request as the JSON from which the page's scripts draw its form."""
    request, is_open = approval.request, approval.is_open(tx.now)
    is_risky, proofs = approval.rating.level is Level.CONFIRM, _proofs(page, tx, approval)
    hidden = _why_hidden(tx, approval)
    obstacle = ""
    if hidden:
        obstacle = f"It cannot be allowed here, as {hidden}. Read it with: ringback approvals.list"
    elif are_disabled(tx):
        obstacle = f"{wording.SWITCHED_OFF} {approval.key}"
    elif is_risky and not proofs:
        obstacle = f"It needs a second factor. {where_passkeys_work(tx, approval)}"
    grants = approval.can_be_granted and not obstacle
    heading, *body = chat_posts.pieces_of(approval, lists_options=False)
    return {
        "code": approval.key,
        "fingerprint": request.fingerprint,
        "task": approval.task,
        "kind": request.kind,
        "heading": tx.redact(heading.text.removesuffix(":")),
        "body": [] if hidden else styled(body[1:], tx.redact),
        "options": [] if hidden else _options(approval),
        "takes_several": request.takes_several,
        "ticked": approval.ticked,
        "risk": as_sentence(tx.redact(visible(approval.rating.reason))) if is_risky else "",
        "proofs": proofs,
        "grant_terms": wording.grant_terms(approval) if grants else "",
        "obstacle": obstacle if is_open else "",
        "expires_at": approval.expires_at,
        "ending": "" if is_open else tx.redact(wording.ending(approval)),
        "is_yes": approval.state == "allowed" or bool(request.options and approval.reason),
        "has_words": bool(approval.reason),
        "next": approval.next_code,
    }


def _options(approval: Approval) -> list[dict[str, str]]:
    """Returns each option of a question as its name, and the rest of its text."""
    return [
        {"name": legible(name), "detail": legible(text[len(name) :].removeprefix(".").strip(" "))}
        for name, text in zip(approval.request.names, approval.request.options, strict=True)
    ]


OPERATIONS: Operations = {
    "requests": list_requests,
    "request": show_request,
    "request-challenge": give_challenge,
    "verdict": answer_request,
}
