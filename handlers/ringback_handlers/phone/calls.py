"""Handles the webhooks that start and end a call, in either direction and any voice mode."""

import logging

from ringback_handlers.events import Host, HttpReply, HttpRequest, Refused, TurnDue
from ringback_handlers.phone import twiml
from ringback_handlers.phone.webhook import Repeated, Webhook, is_fresh, read_webhook
from ringback_runtime.access.lockdown_state import is_locked_down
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
    """Raised to reject an incoming call because every line is in use."""


class _LockedDown(Exception):
    """Raised to reject an incoming call because Ringback is locked down."""


def on_incoming(request: HttpRequest, context: Context, host: Host) -> HttpReply:
    """Answers an incoming call, or rejects it if it is not allowed, in a lockdown or when busy."""
    webhook = read_webhook(request, context.settings)
    if webhook.call_is_over:
        return end(webhook, context)
    number = webhook.form.get("From", "")
    if number not in context.settings.allowed_callers:
        log.info("rejected a call from a number that is not in allowed_callers")
        return twiml.reject("rejected")
    briefed = may_brief(context, is_attested=webhook.form.get("StirVerstat") == _FULLY_ATTESTED)
    cannot_hear = _cannot_hear(context, host)

    def answer(tx: Transaction) -> Call:
        """Creates the call's record, or raises if the call is refused or already known."""
        if is_locked_down(tx):
            raise _LockedDown
        if known := tx.get(Call, webhook.sid):
            raise _seen_before(tx, known)
        call = answer_call(tx, webhook.sid, number, briefed=briefed)
        if call is None:
            raise _Busy
        return _adapted_to_host(call, host, cannot_hear=cannot_hear)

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
    """Starts the conversation when a call that Ringback placed is answered, unless by a machine.

    Only Ringback's own record makes a call a placed one. `From` and `To` are not read.
    """
    webhook = read_webhook(request, context.settings)
    if webhook.call_is_over or webhook.form.get("AnsweredBy", "").startswith(_MACHINES):
        return end(webhook, context)
    cannot_hear = _cannot_hear(context, host)

    def connect(tx: Transaction) -> Call:
        """Marks the dialled call as live, or raises if it was not waiting to be answered."""
        call = webhook.call(tx)
        if call.direction != "placed":
            raise Refused(404, "Ringback did not place this call")
        if call.state != "dialling":
            raise _seen_before(tx, call)
        call.sid, call.state, call.started_at = webhook.sid, "live", tx.now
        call.leg = Leg(issued_at=tx.now)
        keep_line(tx, call)
        tx.put(call)
        return _adapted_to_host(call, host, cannot_hear=cannot_hear)

    return open_leg(context, host, connect)


def on_status(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Handles Twilio's status callback, ending the call if it is reported to be over."""
    webhook = read_webhook(request, context.settings)
    if webhook.call_is_over:
        end(webhook, context)
    return HttpReply(200)


def open_leg(context: Context, host: Host, find_call: FindCall) -> HttpReply:
    """Commits the start of a call's new leg, and returns its TwiML. A retry gets the same TwiML."""
    try:
        step = run_step(context, find_call, open_unless_streaming)
    except Repeated as repeated:
        return twiml.for_call(repeated.call, context.read())
    defer_turn(step, host)
    return twiml.for_call(step.call, context.read())


def defer_turn(step: Step, host: Host) -> None:
    """Has the host run the model's turn in the background, if the step started one."""
    if step.starts_turn:
        host.defer(TurnDue(step.call.key, step.call.turn, step.call.leg.connection))


def end(webhook: Webhook, context: Context) -> HttpReply:
    """Records that the webhook's call has hung up, and returns TwiML that hangs up."""

    def decide(tx: Transaction) -> None:
        if tx.get(Call, webhook.key):  # Twilio also reports calls that were rejected.
            hung_up(tx, webhook.call(tx))

    context.transact(decide)
    return twiml.hang_up()


def _cannot_hear(context: Context, host: Host) -> bool:
    """Returns whether `media` mode cannot hear because local speech is not ready, and logs it."""
    cannot_hear = context.settings.voice_mode == "media" and not host.can_hear()
    if cannot_hear:
        log.warning("a call takes only keys, as local speech is not ready")
    return cannot_hear


def _adapted_to_host(call: Call, host: Host, *, cannot_hear: bool) -> Call:
    """Returns a new call, taken off its stream if the host cannot hear or keep frames in order."""
    if call.is_media and cannot_hear:
        call.streaming = False
    if call.streaming and not host.keeps_order:
        call.streaming, call.is_unordered = False, True
    return call


def _seen_before(tx: Transaction, call: Call) -> Exception:
    """Returns the exception for a repeat of a call's first request: `Repeated`, or a 409.

    Only a prompt retry gets `Repeated`.
    """
    if call.state == "live" and call.leg.previous is None and is_fresh(tx, call):
        return Repeated(call)
    return Refused(409, "the call has already begun")


def may_brief(context: Context, *, is_attested: bool) -> bool:
    """Returns whether an incoming caller may hear results and project names before the PIN."""
    setting = context.settings.briefing_before_pin
    allowed = setting == "always" or (setting == "verified" and is_attested)
    return allowed and context.pin.digits is not None
