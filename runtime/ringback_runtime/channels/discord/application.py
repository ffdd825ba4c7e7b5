"""Fetches the bot's entry in Discord's portal, and finds what the owner has to change there."""

from pydantic import BaseModel

from ringback_runtime.channels.discord.api import Api
from ringback_runtime.settings.bots import Bot

NEEDS_MESSAGE_CONTENT = (
    "Discord does not let the bot read messages; switch on Message Content Intent, under Bot in"
    " its portal, and restart Ringback"
)

_MESSAGE_CONTENT_FLAGS = 1 << 18 | 1 << 19  # For verified bots, and for the rest.


class Application(BaseModel):
    """The bot's entry in Discord's developer portal."""

    id: str
    verify_key: str
    flags: int = 0
    interactions_endpoint_url: str | None = None

    @property
    def may_read_messages(self) -> bool:
        return bool(self.flags & _MESSAGE_CONTENT_FLAGS)

    def key_problem(self, bot: Bot) -> str | None:
        """Describes the mismatch if the configured public key is not this application's."""
        if (key := bot.settings.discord_public_key) is None or key.lower() == self.verify_key:
            return None
        setting = bot.setting("discord_public_key")
        return f"{setting} is not this bot's; copy it from General Information in Discord's portal"


def fetch_application(api: Api) -> Application:
    return Application.model_validate(api.call("GET", "/applications/@me"))
