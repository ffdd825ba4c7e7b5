"""Handles Telegram's webhook, and reads only requests that repeat the secret Ringback gave it.

Telegram signs nothing, so that secret is the only proof.
"""

import hmac

from ringback_handlers.chat.webhook import bot_for
from ringback_handlers.events import JSON, Host, HttpReply, HttpRequest, Refused
from ringback_runtime.channels.bot_state import saved_state
from ringback_runtime.channels.telegram.updates import parse_update, read_update, webhook_secret
from ringback_runtime.chat.inbound import receive
from ringback_runtime.context import Context


def on_update(request: HttpRequest, context: Context, _host: Host) -> HttpReply:
    """Checks a webhook request's secret, and delivers the message or tap in it."""
    request.require_type(JSON)
    bot = bot_for(request, context.settings)
    known = saved_state(context.read(), bot)
    given = request.headers.get("x-telegram-bot-api-secret-token", "").encode()
    salt = known.get("salt")
    if not (salt and hmac.compare_digest(given, webhook_secret(bot, salt).encode())):
        raise Refused(403, "the secret is wrong")
    update = parse_update(request.body)
    if update and (incoming := read_update(update, bot, known["username"], context.clock.time())):
        receive(context, bot, incoming)
    return HttpReply(200)  # Even for what is ignored: Telegram would retry it, and block the chat.
