"""Finds the bot that a provider's webhook request is for."""

from ringback_handlers.events import HttpRequest, Refused
from ringback_runtime.settings.bots import Bot
from ringback_runtime.settings.schema import Settings


def bot_for(request: HttpRequest, settings: Settings) -> Bot:
    """Returns the bot whose webhook has the request's path, or refuses the request."""
    for bot in settings.bots.values():
        if bot.path == request.path:
            return bot
    raise Refused(403, "no bot is set up at this path")
