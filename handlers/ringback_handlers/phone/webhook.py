"""Verifies a voice webhook, and finds the call and leg that it is for."""

import hmac
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from ringback_handlers.events import HttpRequest, Refused
from ringback_handlers.phone.signature import verified_form
from ringback_runtime.calls.call import Call
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.transaction import Transaction
from ringback_runtime.text.logs import name_call

_FINAL_STATUSES = {"completed", "busy", "failed", "no-answer", "canceled"}
_SID = re.compile(r"\w{1,64}", re.ASCII)
# Twilio retries within seconds. Anything later is a replay, and is told nothing.
_RETRY_SECONDS = 30


class Repeated(Exception):
    """Raised for a retry of a request already acted on, so the call's TwiML is just sent again."""

    def __init__(self, call: Call) -> None:
        self.call = call


@dataclass(frozen=True)
class Webhook:
    """A voice webhook whose signature has been verified, with its form and query fields."""

    sid: str
    form: dict[str, str] = field(repr=False)
    query: dict[str, str]

    @property
    def key(self) -> str:
        """The key of the call's record: the one in the URL, or else Twilio's id for the call."""
        return self.query.get("call", self.sid)

    @property
    def call_is_over(self) -> bool:
        return self.form.get("CallStatus") in _FINAL_STATUSES

    def call(self, tx: Transaction) -> Call:
        """Loads the call that the webhook is for, or refuses with a 404."""
        call = tx.get(Call, self.key)
        if call is None or call.sid not in (self.sid, None):
            raise Refused(404, "there is no such call")
        return call

    def call_on_this_leg(self, tx: Transaction) -> Call:
        """Loads the webhook's call, or refuses with a 409 if the call has moved to another leg."""
        call = self.call(tx)
        if not _same(self.query.get("leg"), call.leg.nonce):
            raise Refused(409, "the call has moved on")
        return call

    def take_leg(self, tx: Transaction) -> Call:
        """Moves the call to its next leg, so that this request takes effect only once."""
        call = self.call(tx)
        if _same(self.query.get("leg"), call.leg.previous) and is_fresh(tx, call):
            raise Repeated(call)
        if self.call_on_this_leg(tx).state == "ended":
            raise Refused(409, "the call is over")
        call.next_leg(tx.now)
        tx.put(call)
        return call


def read_webhook(request: HttpRequest, settings: Settings) -> Webhook:
    """Verifies and parses a voice webhook, and names its call in later log lines."""
    form = verified_form(request, settings)
    if not _SID.fullmatch(sid := form.get("CallSid", "")):
        raise Refused(400, "there is no CallSid")
    webhook = Webhook(sid, form, dict(parse_qsl(request.query)))
    name_call(webhook.key)
    return webhook


def is_fresh(tx: Transaction, call: Call) -> bool:
    """Returns whether the call's leg is recent enough for a request to be a retry, not a replay."""
    return tx.now - call.leg.issued_at <= _RETRY_SECONDS


def _same(given: str | None, nonce: str | None) -> bool:
    """Compares two nonces in constant time. A missing one never matches."""
    return bool(given and nonce and hmac.compare_digest(given.encode(), nonce.encode()))
