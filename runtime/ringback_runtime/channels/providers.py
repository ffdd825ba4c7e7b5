"""Chooses the chat client for each provider."""

from collections.abc import Callable

from ringback_runtime.channels.chat import ChatClient
from ringback_runtime.channels.discord.client import DiscordClient
from ringback_runtime.channels.signal.client import SignalClient
from ringback_runtime.channels.slack.client import SlackClient
from ringback_runtime.channels.sms import SmsClient
from ringback_runtime.channels.telegram.client import TelegramClient
from ringback_runtime.settings.bots import SMS, Bot
from ringback_runtime.settings.schema import Settings

_CLIENTS: dict[str, Callable[[Bot], ChatClient]] = {
    "telegram": TelegramClient,
    "discord": DiscordClient,
    "slack": SlackClient,
    "signal": SignalClient,
}


def client_for(settings: Settings, name: str) -> ChatClient:
    """Returns a new client for the bot with this name, or for SMS."""
    if name == SMS:
        return SmsClient(settings)
    bot = settings.bots[name]
    return _CLIENTS[bot.provider](bot)
