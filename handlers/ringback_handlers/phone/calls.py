"""The start and end of a call, in either direction and any voice mode."""

import logging

from ringback_handlers.events import Host, HttpReply, HttpRequest, Refused, TurnDue
from ringback_handlers.phone import twiml
from ringback_handlers.phone.webhook import Repeated, Webhook, is_fresh, read_webhook
from ringback_runtime.access.lockdown import is_locked_down
from ringback_runtime.calls.call import Call, Leg
from ringback_runtime.calls.lines import answer_call, hung_up, keep_line
from ringback_runtime.context import Context
from ringback_runtime.phone.engine import FindCall, open_unless_streaming, run_step
from ringback_runtime.phone.step import Step
from ringback_runtime.store.transaction import Transaction

log = logging.getLogger(__name__)

_FULLY_ATTESTED = "TN-Validation-Passed-A"
_MACHINES = ("machine", "fax")


class _Busy(Exception):
    pass


class _LockedDown(Exception):
    pass


def on_incoming(request: HttpRequest, context: Context, host: Host) -> HttpReply:
    webhook = read_webhook(request, context.settings)
    if webhook.call_is_over:
        return end(webhook, context)
    number = webhook.form.get("From", "")
    if number not in context.settings.allowed_callers:
        log.info("rejected a call from a number that is not in allowed_callers")
        return twiml.reject("rejected")
    briefed = may_brief(context, is_attested=webhook.form.get("StirVerstat") == _FULLY_ATTESTED)
    is_deaf = _is_deaf(context, host)

    def answer(tx: Transaction) -> Call:
        if is_locked_down(tx):
            raise _LockedDown
        if known := tx.get(Call, webhook.sid):
            raise _seen_before(tx, known)
        call = answer_call(tx, webhook.sid, number, briefed=briefed)
        if call is None:
            raise _Busy
        return _begun(call, host, is_deaf=is_deaf)

    try:
        reply = open_leg(context, host, answer)
    except _Busy:
        log.info("rejected a call, as every line is busy")
        return twiml.reject("busy")
    except _LockedDown:
        log.info("rejected a call, as Ringback is locked down")
        return twiml.reject("rejected")
    log.info("answered a call")
    return reply


def on_placed_answered(request: HttpRequest, context: Context, host: Host) -> HttpReply:
    """Only Ringback's own record makes a call a placed one. `From` and `To` are not read."""
    webhook = read_webhook(request, context.settings)
    if webhook.call_is_over or webhook.form.get("AnsweredBy", "").startswith(_MACHINES):
        return end(webhook, context)
    is_deaf = _is_deaf(context, host)

    def connect(tx: Transaction) -> Call:
        call = webhook.call(tx)
        if call.direction != "placed":
            raise Refused(404, "Ringback did not place this call")
        if call.state != "dialling":
            raise _seen_before(tx, call)
        call.sid, call.state, call.started_at = webhook.sid, "live", tx.now
        call.leg = Leg(issued_at=tx.now)
        keep_line(tx, call)
        tx.put(call)
        return _begun(call, host, is_deaf=is_deaf)

    return open_leg(context, host, connect)


def on_status(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    webhook = read_webhook(request, context.settings)
    if webhook.call_is_over:
        end(webhook, context)
    return HttpReply(200)


def open_leg(context: Context, host: Host, find_call: FindCall) -> HttpReply:
    try:
        step = run_step(context, find_call, open_unless_streaming)
    except Repeated as repeated:
        return twiml.for_call(repeated.call, context.read())
    defer_turn(step, host)
    return twiml.for_call(step.call, context.read())


def defer_turn(step: Step, host: Host) -> None:
    if step.starts_turn:
        host.defer(TurnDue(step.call.key, step.call.turn, step.call.leg.connection))


def end(webhook: Webhook, context: Context) -> HttpReply:
    def decide(tx: Transaction) -> None:
        if tx.get(Call, webhook.key):  # Twilio also reports calls that were rejected.
            hung_up(tx, webhook.call(tx))

    context.transact(decide)
    return twiml.hang_up()


def _is_deaf(context: Context, host: Host) -> bool:
    is_deaf = context.settings.voice_mode == "media" and not host.can_hear()
    if is_deaf:
        log.warning("a call takes only keys, as local speech is not ready")
    return is_deaf


def _begun(call: Call, host: Host, *, is_deaf: bool) -> Call:
    if call.is_media and is_deaf:
        call.streaming = False
    if call.streaming and not host.keeps_order:
        call.streaming, call.is_unordered = False, True
    return call


def _seen_before(tx: Transaction, call: Call) -> Exception:
    if call.state == "live" and call.leg.previous is None and is_fresh(tx, call):
        return Repeated(call)
    return Refused(409, "the call has already begun")


def may_brief(context: Context, *, is_attested: bool) -> bool:
    setting = context.settings.briefing_before_pin
    allowed = setting == "always" or (setting == "verified" and is_attested)
    return allowed and context.pin.digits is not None
