"""Handles Twilio's webhooks for text messages."""

from typing import get_args
from urllib.parse import parse_qsl

from ringback_handlers.events import Host, HttpReply, HttpRequest, Refused
from ringback_handlers.phone.signature import verified_form
from ringback_runtime.channels.chat import LONGEST_ID
from ringback_runtime.chat.sms import Fate, receive_text, record_fate
from ringback_runtime.context import Context


def on_text(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Verifies and handles an incoming text message. Any reply is sent separately."""
    form = verified_form(request, context.settings)
    if not _is_id(sid := form.get("MessageSid", "")):
        raise Refused(400, "there is no MessageSid")
    context.transact(lambda tx: receive_text(tx, sid, form.get("From", ""), form.get("Body", "")))
    return HttpReply(200, "<Response/>", "text/xml")


def on_status(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Verifies Twilio's report on an outgoing text, and records it if it is final."""
    form = verified_form(request, context.settings)
    part = dict(parse_qsl(request.query)).get("part", "")
    fate = next((each for each in get_args(Fate) if each == form.get("MessageStatus")), None)
    if _is_id(part) and fate:
        context.transact(lambda tx: record_fate(tx, part, fate, form.get("ErrorCode", "")[:10]))
    return HttpReply(200)


def _is_id(text: str) -> bool:
    """Returns whether the text can be part of a store key: ASCII, not empty and not too long."""
    return text.isascii() and 0 < len(text) <= LONGEST_ID
