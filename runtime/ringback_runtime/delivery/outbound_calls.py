"""Places queued phone calls through Twilio, each at most once.

Twilio has no idempotency key, so a request is repeated only when it surely did not arrive.
"""

import logging
from typing import Literal

from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.lines import end_call
from ringback_runtime.channels.http import REQUEST_SECONDS, ServiceFailure
from ringback_runtime.channels.twilio import place_call
from ringback_runtime.context import Context
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.timers import Due, Timer, clear_timer, set_timer
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.logs import about

log = logging.getLogger(__name__)

_RETRY_SECONDS = (1, 5, 20)
_LATE_SECONDS = 300
_LEASE_SECONDS = 3 * REQUEST_SECONDS


class Outgoing(Record):
    """A phone call to place, and how placing it went. It has the same key as its `Call`."""

    kind = "outgoing"
    wakes = (Topic.OUTBOX,)

    number: str
    send_at: float
    detects_voicemail: bool = False
    state: Literal["queued", "sending", "sent", "failed", "unknown"] = "queued"
    retries: int = 0
    problem: Prose = ""

    def listings(self) -> dict[str, float]:
        return {"all": self.send_at} | ({"queued": self.send_at} if self.state == "queued" else {})


def send_due(context: Context) -> float | None:
    """Places every queued call that is due, and returns when the next one is, if any."""
    while outgoing := next(context.read().scan(Outgoing, "queued"), None):
        if outgoing.send_at > context.clock.time():
            return outgoing.send_at
        with about(call=outgoing.key):
            _send(context, outgoing)
    return None


def minutes_overdue(tx: Transaction) -> int:
    """Returns how many minutes late the oldest queued call or timer is.

    It returns zero unless that is so late that no courier can be running.
    """
    call, timer = next(tx.scan(Outgoing, "queued"), None), next(tx.scan(Timer, "pending"), None)
    late = tx.now - min(call.send_at if call else tx.now, timer.at if timer else tx.now)
    return round(late / 60) if late >= _LATE_SECONDS else 0


def mark_call_unknown(tx: Transaction, key: str) -> None:
    """Marks a call's outcome as unknown, because the process that was placing it died.

    The call's own lease frees the line if it never rings.
    """
    outgoing = tx.require(Outgoing, key)
    if outgoing.state == "sending":
        outgoing.state, outgoing.problem = "unknown", "Ringback stopped while placing the call"
        tx.put(outgoing)


def _send(context: Context, outgoing: Outgoing) -> None:
    """Claims one queued call, asks Twilio to place it, and records the outcome."""
    key = outgoing.key
    if not context.transact(lambda tx: _claim(tx, key)):
        return
    try:
        sid = place_call(
            context.settings, outgoing.number, key, detects_voicemail=outgoing.detects_voicemail
        )
    except ServiceFailure as error:
        failure = error
        log.warning("could not ring the owner: %s", failure)
        context.transact(lambda tx: _record_failure(tx, key, failure))
    else:
        log.info("ringing the owner on call %s", sid)
        context.transact(lambda tx: _record_sent(tx, key, sid))


def _claim(tx: Transaction, key: str) -> bool:
    """Marks a queued call as being placed, under a lease, and returns whether to go ahead.

    A call that has already ended, or that a lockdown ends, is marked as failed.
    """
    outgoing = tx.require(Outgoing, key)
    if outgoing.state != "queued":
        return False
    if is_locked_down(tx):
        end_call(tx, key)
    if tx.require(Call, key).state == "ended":
        outgoing.state, outgoing.problem = "failed", "Ringback was stopped before placing the call"
    else:
        outgoing.state = "sending"
        set_timer(tx, Due.SEND_LEASE, key, tx.now + _LEASE_SECONDS)
    tx.put(outgoing)
    return outgoing.state == "sending"


def _record_sent(tx: Transaction, key: str, sid: str) -> None:
    """Records that Twilio accepted a call, and the SID that it gave the call."""
    outgoing, call = tx.require(Outgoing, key), tx.require(Call, key)
    outgoing.state, outgoing.problem, call.sid = "sent", "", call.sid or sid
    tx.put(outgoing)
    tx.put(call)
    clear_timer(tx, Due.SEND_LEASE, key)


def _record_failure(tx: Transaction, key: str, failure: ServiceFailure) -> None:
    """Records a failure to place a call, and queues a retry if the request surely never arrived."""
    outgoing = tx.require(Outgoing, key)
    outgoing.problem = str(failure)
    if failure.outcome == "unknown":
        outgoing.state = "unknown"
    elif failure.outcome == "not_sent" and outgoing.retries < len(_RETRY_SECONDS):
        outgoing.state, outgoing.send_at = "queued", tx.now + _RETRY_SECONDS[outgoing.retries]
        outgoing.retries += 1
    else:
        outgoing.state = "failed"
        end_call(tx, key)
    tx.put(outgoing)
    clear_timer(tx, Due.SEND_LEASE, key)
