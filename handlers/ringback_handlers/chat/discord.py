"""Handles Discord's webhook, and reads only what Discord signed in the last few minutes."""

import json
import re
from functools import partial

from ringback_handlers.chat.webhook import bot_for
from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest, Refused
from ringback_runtime.channels.bot_state import saved_state
from ringback_runtime.channels.discord.interactions import Interaction, take_interaction
from ringback_runtime.channels.discord.objects import parse
from ringback_runtime.chat.inbound import receive
from ringback_runtime.context import Context
from ringback_runtime.settings.bots import Bot

_FRESH_SECONDS = 300


def on_interaction(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Verifies a slash command, tap or ping from Discord, delivers it, and returns the response."""
    request.require_type(JSON)
    bot = bot_for(request, context.settings)
    _verify(request, _public_key(context, bot), context.clock.time())
    if (interaction := parse(Interaction, request.body)) is None:
        raise Refused(400, "it is not an interaction")
    answer = take_interaction(interaction, bot, partial(receive, context, bot))
    return HttpReply(200, json.dumps(answer), JSON)


def _public_key(context: Context, bot: Bot) -> bytes:
    """Returns the configured public key, or refuses unless Discord has confirmed it as the bot's.

    Anyone can sign for a placeholder key, such as all zeros.
    """
    key = bot.settings.discord_public_key
    if not (key and bot.public_url):
        raise Refused(401, "the endpoint is off")
    if key.lower() != saved_state(context.read(), bot).get("verify_key"):
        raise Refused(401, "the public key is not known to be this bot's")
    return bytes.fromhex(key)


def _verify(request: HttpRequest, key: bytes, now: float) -> None:
    """Refuses the request unless it has a valid and recent Ed25519 signature."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    timestamp = request.headers.get("x-signature-timestamp", "")
    if not re.fullmatch(r"[0-9]{1,12}", timestamp) or abs(now - int(timestamp)) > _FRESH_SECONDS:
        raise Refused(401, "the timestamp is missing or stale")
    try:
        signature = bytes.fromhex(request.headers.get("x-signature-ed25519", ""))
        Ed25519PublicKey.from_public_bytes(key).verify(signature, timestamp.encode() + request.body)
    except (InvalidSignature, ValueError):
        raise Refused(401, "the signature is wrong") from None
