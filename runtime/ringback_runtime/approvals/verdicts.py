"""Settles each approval once, by the first verdict that has the right to settle it.

Only `give_verdict` can make one `allowed`. Every other way out of `pending` is a refusal.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any

from ringback_runtime.access.lockdown_state import WAS_LOCKED_DOWN, is_locked_down
from ringback_runtime.access.origin import Place
from ringback_runtime.access.trust import Trust
from ringback_runtime.approvals import chat_posts, wording
from ringback_runtime.approvals.approval import (
    CODE_LETTERS,
    GRANT_SECONDS,
    Approval,
    Ending,
    are_disabled,
    latest,
)
from ringback_runtime.approvals.questions import Reply
from ringback_runtime.delivery import ladder
from ringback_runtime.delivery.notices import Notice, new_notice, notice_key, ring_at
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.policy.request import Rating, Request
from ringback_runtime.store.timers import Due, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.utterances import said_in_task


@dataclass(frozen=True)
class Verdict:
    """The owner's answer to one approval, with the trust at which it was given."""

    code: str
    fingerprint: str
    """The fingerprint of the request that the owner was shown."""
    allow: bool
    trust: Trust
    chosen: tuple[int, ...] = ()
    """For a question, the indexes of the options."""
    remote: bool = True
    reason: str = ""
    is_confirmed: bool = False
    """Whether a passkey or authenticator code confirmed it, or a second tap for want of any."""
    is_for_task: bool = False
    place: Place | None = None
    """The chat in which it was given, where the next question of a set is then asked."""
    by: str = field(kw_only=True)
    """Who gave it and on which channel, for the audit trail."""

    @classmethod
    def answering(cls, approval: Approval, reply: Reply, trust: Trust, **more: Any) -> "Verdict":
        """Returns the verdict that answers a question. One with no option in it allows nothing."""
        code, fingerprint, chosen = approval.key, approval.request.fingerprint, reply.chosen
        return cls(code, fingerprint, bool(chosen), trust, chosen, reason=reply.words, **more)


class Effect(Enum):
    """The outcome of giving a verdict: it settled the approval, or why it did not."""

    SETTLED = auto()
    TOO_LATE = auto()
    UNKNOWN = auto()
    DISABLED = auto()
    PIN_REQUIRED = auto()


def new_approval(tx: Transaction, request: Request, rating: Rating, **fields: Any) -> Approval:
    """Stores a pending approval under a fresh code, with its expiry timer and audit entry."""
    code = _unused_code(tx)
    # The time to answer does not run while quiet hours hold back the phone call.
    call_at = tx.now + tx.settings.call_delay_seconds
    held_back = after_quiet_hours(tx.settings, call_at) - call_at
    expires_at = tx.now + held_back + tx.settings.approval_timeout_hours * 3600
    approval = Approval(key=code, request=request, rating=rating, expires_at=expires_at, **fields)
    tx.put(approval)
    set_timer(tx, Due.APPROVAL_EXPIRY, code, expires_at)
    words = wording.parts(approval, own=str, exact=str, prose=str)
    approval.audit(tx, "asked", approval.asker, "\n".join([*words, rating.in_words]))
    return approval


def put_to_owner(
    tx: Transaction,
    approval: Approval,
    *,
    home: Place | None = None,
    number: str | None = None,
    is_on_screen: bool = False,
) -> None:
    """Starts notifying the owner of an approval: by chat, then by text, then by a call.

    `number` is set when the owner asked for the work by phone, and so expects a call.
    """
    text = f"{wording.who(approval)} is waiting for you."
    awaited = [ladder.SCREEN] if is_on_screen else []
    about = {"task": approval.task, "home": home, "number": number, "awaited": awaited}
    notice = new_notice(tx, "approval", approval.key, text, **about)
    delay = tx.settings.callback_delay_seconds if number else tx.settings.call_delay_seconds
    ladder.start(tx, notice, partial(chat_posts.offer, tx, approval), call_after=delay)


def give_verdict(tx: Transaction, verdict: Verdict) -> Effect:
    """Settles a pending approval if the verdict is valid and trusted enough, or says why not."""
    approval = tx.get(Approval, verdict.code)
    if approval is None or approval.request.fingerprint != verdict.fingerprint:
        return Effect.UNKNOWN
    if is_locked_down(tx):
        withdraw(tx, approval.key, because=WAS_LOCKED_DOWN)
    if approval.state != "pending" or approval.expires_at <= tx.now:
        return Effect.TOO_LATE
    if verdict.remote and are_disabled(tx):
        return Effect.DISABLED
    if verdict.trust < Trust.DIALLED:
        return Effect.PIN_REQUIRED
    is_confirmed = verdict.is_confirmed and verdict.trust is Trust.PAIRED
    if verdict.allow and not approval.can_be_allowed_at(
        Trust.PIN if is_confirmed else verdict.trust
    ):
        return Effect.PIN_REQUIRED
    options, chosen = approval.request.options, verdict.chosen if verdict.allow else ()
    if verdict.allow and not _is_a_choice(approval.request, chosen):
        return Effect.UNKNOWN
    if verdict.is_for_task and not (verdict.allow and approval.can_be_granted):
        return Effect.UNKNOWN
    approval.choice, approval.other_choices = next(iter(chosen), None), chosen[1:]
    approval.reason = verdict.reason
    approval.granted_until = tx.now + GRANT_SECONDS if verdict.is_for_task else None
    detail = "; ".join(options[index] for index in chosen)
    if verdict.is_for_task:
        detail = "for the rest of the task"
    notice = tx.get(Notice, notice_key("approval", approval.key)) if approval.following else None
    _close(tx, approval, "allowed" if verdict.allow else "denied", verdict.by, detail)
    if approval.following:
        _ask_next(tx, approval, verdict.place or (notice.home if notice else None))
    return Effect.SETTLED


def tick(tx: Transaction, approval: Approval, index: int, *, is_on: bool) -> None:
    """Picks or drops one option of a question that takes several. It settles nothing."""
    others = set(approval.ticked) - {index}
    approval.ticked = tuple(sorted(others | {index} if is_on else others))
    tx.put(approval)
    chat_posts.show_ticks(tx, approval)


def release_denial(tx: Transaction, approval: Approval, reason: str, by: str) -> bool:
    """Lets a desk's held denial go to its agent, with any reason. Returns False if it has gone."""
    if approval.held_until <= tx.now:
        return False
    approval.held_until, approval.reason = 0, reason
    tx.put(approval)
    if reason:
        approval.audit(tx, "denied", by, reason)
    return True


def withdraw(tx: Transaction, code: str, because: str) -> None:
    """Cancels an approval without a verdict, if it is still pending."""
    approval = latest(tx, code)
    if approval.state == "pending":
        approval.withdrawn_because = because
        _close(tx, approval, "withdrawn", "Ringback", because)


def expire(tx: Transaction, code: str) -> Approval | None:
    """Expires a pending approval, or ends its grant. Returns the approval if it went unanswered."""
    approval = tx.require(Approval, code)
    if approval.state == "pending":
        _close(tx, approval, "expired", "Ringback")
        return approval
    approval.granted_until = None
    tx.put(approval)
    return None


def ring_now(tx: Transaction, approval: Approval) -> None:
    """Rings the owner at once to get the PIN for an approval, always at their own number."""
    notice = tx.require(Notice, notice_key("approval", approval.key))
    notice.number, notice.is_urgent, notice.due_at = None, True, tx.now
    ring_at(tx, notice, tx.now)


def _is_a_choice(request: Request, chosen: Sequence[int]) -> bool:
    """Returns whether a yes names as many of a request's options as it takes, and no others."""
    if not request.options:
        return not chosen
    most = len(request.options) if request.takes_several else 1
    are_its_own = set(chosen) <= set(range(len(request.options)))
    return are_its_own and 0 < len(set(chosen)) == len(chosen) <= most


def _ask_next(tx: Transaction, answered: Approval, home: Place | None) -> None:
    """Opens the next question of a set, in the answer's own commit, so that it needs no agent."""
    request, *rest = answered.following
    same = answered.model_dump(include={"task", "run", "project"})
    approval = new_approval(tx, request, answered.rating, following=rest, **same)
    answered.next_code = approval.key
    tx.put(answered)
    put_to_owner(tx, approval, home=home)


def _unused_code(tx: Transaction) -> str:
    """Returns a random five-letter code that no approval has had."""
    while True:
        code = "".join(secrets.choice(CODE_LETTERS) for _ in range(5))
        if tx.get(Approval, code) is None:
            return code


def _close(tx: Transaction, approval: Approval, ending: Ending, by: str, detail: str = "") -> None:
    """Ends an approval: stores and audits the ending, stops notifying, and closes its chat posts.

    A grant keeps the expiry timer, which is moved to the end of the grant.
    """
    approval.state, approval.closed_at = ending, tx.now
    tx.put(approval)
    if approval.task and approval.reason:
        said = said_in_task(tx, approval.task, "caller", approval.reason, approval=approval.key)
        approval.audit(tx, ending, by, detail, quotes=said)
    else:
        approval.audit(tx, ending, by, "; ".join(filter(None, (detail, approval.reason))))
    tx.delete(Notice, notice_key("approval", approval.key))
    if approval.granted_until:
        set_timer(tx, Due.APPROVAL_EXPIRY, approval.key, approval.granted_until)
    else:
        clear_timer(tx, Due.APPROVAL_EXPIRY, approval.key)
    if approval.is_for_pull_request:
        set_timer(tx, Due.PULL_REQUEST_ANSWER, approval.key, tx.now)
    chat_posts.close_all(tx, approval)
