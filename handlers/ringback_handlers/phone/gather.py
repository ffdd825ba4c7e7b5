"""Handles the `gather` voice mode, where Twilio says a script, listens, and posts what it got."""

import re
from collections.abc import Callable

from ringback_handlers.events import Handler, Host, HttpReply, HttpRequest, Refused
from ringback_handlers.phone import twiml
from ringback_handlers.phone.calls import defer_turn, end
from ringback_handlers.phone.webhook import Repeated, Webhook, read_webhook
from ringback_runtime.access.trust import Trust
from ringback_runtime.calls.call import Call
from ringback_runtime.context import Context
from ringback_runtime.phone.engine import FindCall, by_key, converse
from ringback_runtime.phone.events import Event, Pressed, Spoke, StayedSilent, Tick
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction

# Twilio gives up after 15 s, and a silent line feels dead well before that.
_PATIENCE_SECONDS = 8
_POLL_SECONDS = 0.02
_TYPING_IS_SLOWER_BY = 5
_KEYS = re.compile(r"[0-9*#]{1,64}")


def _signed(handle: Callable[[Webhook, Context, Host], HttpReply]) -> Handler:
    """Wraps `handle` as a handler that first verifies the webhook, and ends a call that is over."""

    def on_request(request: HttpRequest, context: Context, host: Host) -> HttpReply:
        webhook = read_webhook(request, context.settings)
        return end(webhook, context) if webhook.call_is_over else handle(webhook, context, host)

    return on_request


def take_input(webhook: Webhook, context: Context, host: Host) -> HttpReply:
    """Handles the keys, speech or silence that Twilio gathered, and returns the next TwiML."""
    if webhook.form.get("Digits") == "hangup":
        return end(webhook, context)
    event = _event(webhook, webhook.call(context.read()), context.settings)
    return _advance(context, host, webhook.take_leg, event)


def continue_script(webhook: Webhook, context: Context, host: Host) -> HttpReply:
    """Continues with the rest of the script, once its uninterruptible part has played."""

    def go_on_with_script(tx: Transaction) -> Call:
        """Moves the call to its next leg, keeping the part of the script yet to be said."""
        _, rest = webhook.call(tx).playback.split_script()
        call = webhook.take_leg(tx)
        call.playback.script = rest
        return call

    return _advance(context, host, go_on_with_script, Tick())


def hold(webhook: Webhook, context: Context, _host: Host) -> HttpReply:
    """Keeps a caller on hold while the model's turn runs, and returns the next TwiML."""
    view = context.read()
    call = webhook.call_on_this_leg(view)
    if call.state == "ended" and call.lease_until < view.now:
        raise Refused(409, "the call is over")
    return _when_ready(context, call)


on_input, on_played, on_hold = map(_signed, (take_input, continue_script, hold))


def _advance(context: Context, host: Host, take_leg: FindCall, event: Event) -> HttpReply:
    """Applies an event to a call that has no stream, and returns the TwiML that follows."""

    def find_call(tx: Transaction) -> Call:
        if (call := take_leg(tx)).streaming:
            raise Refused(409, "the call is not in gather mode")
        return call

    try:
        step = converse(context, find_call, event, None)
    except Repeated as repeated:
        return _when_ready(context, repeated.call)
    defer_turn(step, host)
    return _when_ready(context, step.call)


def _event(webhook: Webhook, call: Call, settings: Settings) -> Event:
    """Converts a gather webhook into the event that it reports: keys, speech or silence."""
    if keys := webhook.form.get("Digits") or webhook.form.get("FinishedOnKey"):
        if not _KEYS.fullmatch(keys):
            raise Refused(400, "Digits holds something other than keys")
        return Pressed(keys, then_paused=True)
    speech = webhook.form.get("SpeechResult", "").strip()
    if speech and call.trust is not Trust.NONE:
        return Spoke(speech)
    seconds = twiml.listening_seconds(call, settings)
    return StayedSilent(seconds / _TYPING_IS_SLOWER_BY if call.browser else seconds)


def _when_ready(context: Context, call: Call) -> HttpReply:
    """Waits up to 8 seconds for the model's turn to end, then returns the call's TwiML.

    It polls the store, because the turn may be running in another process.
    """
    clock = context.clock
    give_up_at = clock.time() + _PATIENCE_SECONDS
    while (call := context.read().require(Call, call.key)).thinking_until and call.state == "live":
        if call.thinking_until <= clock.time():
            converse(context, by_key(call.key), Tick(), None)
        elif clock.time() >= give_up_at:
            break
        clock.sleep(_POLL_SECONDS)
    return twiml.for_call(call, context.read())
