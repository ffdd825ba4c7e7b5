"""Each way that each provider can reach Ringback: its stand-in, and the settings that choose it."""

from tests.support import discord_api, signal_api, slack_api
from tests.support.telegram_api import TelegramApi


class PolledTelegram(TelegramApi):
    @property
    def settings(self):
        return {"telegram_mode": "poll"} | super().settings


TRANSPORTS = {
    "telegram-webhook": TelegramApi,
    "telegram-poll": PolledTelegram,
    **discord_api.TRANSPORTS,
    **slack_api.TRANSPORTS,
    **signal_api.TRANSPORTS,
}
