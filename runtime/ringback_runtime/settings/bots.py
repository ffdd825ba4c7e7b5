"""Defines the chat providers' settings, and the bots that they configure.

A bot is one provider as configured in the main settings or in one named instance of them.
"""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, SecretStr

from ringback_runtime.settings.values import (
    STRICT,
    AnyCase,
    BaseUrl,
    LoopbackUrl,
    PhoneNumber,
    Secret,
    matching,
)

SMS, WEB = "sms", "web"
# A provider is on when this setting of it is given.
CREDENTIALS = {
    "telegram": "telegram_token",
    "discord": "discord_token",
    "slack": "slack_token",
    "signal": "signal_account",
}


def to_instance_name(name: str) -> str:
    """Returns the name unchanged, or raises if it is not a valid name for an instance."""
    if not re.fullmatch(r"[a-z0-9]{1,20}", name):
        raise ValueError("an instance's name is up to 20 lower-case letters and digits")
    return name


_PublicKey = Annotated[
    str,
    matching(
        r"[0-9a-fA-F]{64}", "needs the 64 hex digits under General Information in Discord's portal"
    ),
]
InstanceName = Annotated[str, AfterValidator(to_instance_name)]


class ChatSettings(BaseModel):
    """The settings of every chat provider, at the top level or in one named instance."""

    model_config = STRICT

    telegram_token: Secret = None
    """Telegram bot token, from BotFather."""
    telegram_mode: Annotated[Literal["webhook", "poll"] | None, AnyCase] = None
    """`webhook` or `poll`. Default: `webhook` when `public_url` is set."""
    telegram_api_url: BaseUrl = "https://api.telegram.org"
    """Telegram's API."""

    discord_token: Secret = None
    """Discord bot token."""
    discord_public_key: _PublicKey | None = None
    """With `public_url`, has Discord send commands and taps there, not over the Gateway."""
    discord_api_url: BaseUrl = "https://discord.com/api/v10"
    """Discord's API."""

    slack_token: Secret = None
    """Slack bot token, starting `xoxb-`."""
    slack_signing_secret: Secret = None
    """Checks the events that Slack sends to `public_url`."""
    slack_app_token: Secret = None
    """Slack app-level token, starting `xapp-`. It turns on Socket Mode, which needs no tunnel."""
    slack_api_url: BaseUrl = "https://slack.com/api"
    """Slack's API."""

    signal_account: PhoneNumber | None = None
    """The number of the account that signal-cli runs."""
    signal_api_url: LoopbackUrl = "http://127.0.0.1:8080"
    """The signal-cli daemon. It has no authentication, so it must be on loopback."""

    spoken_replies: bool = False
    """Follows each result in a chat with a voice message. It needs the `speech` extra."""


@dataclass(frozen=True)
class Bot:
    """One configured chat account: a provider, with the settings of the instance that it is in."""

    provider: str
    instance: str | None
    settings: ChatSettings = field(repr=False)
    public_url: str | None

    @property
    def name(self) -> str:
        """The bot's name, such as "telegram", or "telegram:work" in an instance."""
        return f"{self.provider}:{self.instance}" if self.instance else self.provider

    @property
    def path(self) -> str:
        """The URL path of the bot's webhook, such as "/telegram/work"."""
        return "/" + self.name.replace(":", "/")

    @property
    def webhook_url(self) -> str | None:
        return self.public_url and self.public_url + self.path

    @property
    def credential(self) -> str:
        """The bot's token or Signal account, or an empty string for a provider that has none."""
        value = getattr(self.settings, CREDENTIALS.get(self.provider, ""), "")
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    @property
    def account(self) -> str:
        """An id made of the bot's name and a hash of its credential.

        Event and message ids mean something only under the credential that saw them.
        """
        return f"{self.name}/{hashlib.sha256(self.credential.encode()).hexdigest()[:12]}"

    @property
    def configuration(self) -> tuple[object, ...]:
        """The values of this bot's own settings. Its listener is restarted when they change."""
        own = (value for name, value in self.settings if name.startswith(f"{self.provider}_"))
        return self.public_url, *own

    @property
    def holds_connection(self) -> bool:
        """Whether some of its events come over a connection, which only a machine can keep open."""
        match self.provider:
            case "telegram":
                default = "webhook" if self.public_url else "poll"
                return (self.settings.telegram_mode or default) == "poll"
            case "slack":
                return self.settings.slack_app_token is not None
        return self.provider != SMS

    @property
    def is_on_loopback(self) -> bool:
        """Whether its API is local, so that only the machine that holds its connection can send."""
        return self.provider == "signal"

    def setting(self, name: str) -> str:
        """Returns the full name of one of this bot's settings, as the owner would type it."""
        return f"instances.{self.instance}.{name}" if self.instance else name
