"""Handles Slack's events, taps and slash commands, which share one route.

Nothing in a body is read until its signature, made in the last five minutes, has been checked.
Socket Mode brings the same payloads, and joins at `take_payload`.
"""

import hmac
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from ringback_handlers.chat.webhook import bot_for
from ringback_handlers.events import FORM, JSON, Host, HttpReply, HttpRequest, Refused
from ringback_runtime.access.senders import access_of
from ringback_runtime.channels.bot_state import saved_state
from ringback_runtime.channels.chat import Incoming
from ringback_runtime.channels.slack import events
from ringback_runtime.chat.commands.table import COMMANDS
from ringback_runtime.chat.dedupe import mark_seen, was_seen
from ringback_runtime.chat.inbound import receive
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot
from ringback_runtime.store.transaction import Transaction

Json = dict[str, Any]
Deliver = Callable[[Incoming], bool]

_LARGEST_SKEW_SECONDS = 300


def on_request(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Verifies a webhook request from Slack, handles its payload, and acknowledges it."""
    media_type = request.require_type(JSON, FORM)
    bot = bot_for(request, context.settings)
    _verify(request, bot, context.clock.time())
    payload = _payload(request.body, media_type)
    if payload.get("type") == "url_verification":
        answer: Json | None = {"challenge": payload.get("challenge")}
    else:
        answer = take_payload(context, bot, payload, partial(receive, context, bot))
    # Even for what is ignored: Slack stops sending to an address that mostly fails.
    return HttpReply(200, json.dumps(answer), JSON) if answer else HttpReply(200)


def take_payload(context: Context, bot: Bot, payload: Json, deliver: Deliver) -> Json | None:
    """Delivers an event, tap or command, and returns any body for the acknowledgement."""
    if payload.get("type") == "event_callback":
        take_event(context, bot, payload.get("event"), deliver)
    elif payload.get("type") == "block_actions" and (tap := events.parse(events.Tap, payload)):
        deliver(events.read_tap(tap, bot, context.clock.time()))
    elif "command" in payload and (command := events.parse(events.SlashCommand, payload)):
        return _take_command(context, bot, command, deliver)
    return None


def take_event(context: Context, bot: Bot, event: object, deliver: Deliver) -> None:
    """Delivers a Slack event if it is a person's message or edit."""
    if not (own_id := saved_state(context.read(), bot).get("own_id")):
        raise Refused(503, "the bot's own id is not known yet")  # Slack will send it again.
    if incoming := events.read_event(event, bot, own_id):
        take_message(context, bot, incoming, deliver)


def take_message(context: Context, bot: Bot, incoming: Incoming, deliver: Deliver) -> None:
    """Delivers a message or its edit, and marks both as seen whatever became of them.

    It stays in the chat's history, where catching up would obey it after a pairing or an edit.
    """
    place = incoming.place

    def mark(tx: Transaction) -> None:
        if not place.is_group or place.chat in access_of(tx, bot.name).groups:
            for id in (incoming.id, f"{place.chat}:{incoming.message}"):
                if not was_seen(tx, bot, id):
                    mark_seen(tx, bot, id)

    if not deliver(incoming) or place.is_group or incoming.is_edit:
        context.transact(mark)


def _take_command(
    context: Context, bot: Bot, command: events.SlashCommand, deliver: Deliver
) -> Json | None:
    """Delivers a `/ringback` command, and returns any text to show at once to its sender.

    Outside a group, it counts as sent in the sender's direct chat with the bot.
    """
    access = access_of(context.read(), bot.name)
    member = access.paired.get(command.user_id)
    # It can be typed in a direct chat with anyone, and that must not become the sender's address.
    direct_chat = member.chat if member else None
    chat = command.channel_id if command.is_in_group else direct_chat
    if chat is None:
        is_welcome = access.policy == "pairing" or (member and access.policy == "allowlist")
        return {"text": "Send me a direct message first."} if is_welcome else None
    incoming = events.read_command(command, bot, chat, context.clock.time())
    text = incoming.text or "help"
    is_command = text.split()[0].casefold() in COMMANDS
    deliver(replace(incoming, text=f"/{text}" if is_command else text))
    return None


def _verify(request: HttpRequest, bot: Bot, now: float) -> None:
    """Refuses the request unless it has a valid and recent signature from Slack."""
    if not (secret := bot.settings.slack_signing_secret):
        raise Refused(403, f"{bot.setting('slack_signing_secret')} is not set")
    timestamp = request.headers.get("x-slack-request-timestamp", "")
    if not re.fullmatch(r"[0-9]{1,12}", timestamp):
        raise Refused(403, "there is no timestamp")
    signed = f"v0:{timestamp}:".encode() + request.body
    expected = "v0=" + hmac.digest(secret.get_secret_value().encode(), signed, "sha256").hex()
    given = request.headers.get("x-slack-signature", "")
    if not hmac.compare_digest(given.encode(), expected.encode()):
        raise Refused(403, f"the signature does not match {bot.setting('slack_signing_secret')}")
    if abs(now - int(timestamp)) > _LARGEST_SKEW_SECONDS:
        raise Refused(403, "the timestamp is over five minutes from this machine's clock")


def _payload(body: bytes, media_type: str) -> Json:
    """Parses a JSON or form body into Slack's payload, or refuses the request."""
    try:
        if media_type == JSON:
            payload = json.loads(body)
        else:
            form = dict(parse_qsl(body.decode()))
            payload = json.loads(form["payload"]) if "payload" in form else form
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise Refused(400, "the body cannot be read")
    return payload
