"""The settings of the chat providers. A bot is one provider's part of one instance of them."""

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
    provider: str
    instance: str | None
    settings: ChatSettings = field(repr=False)
    public_url: str | None

    @property
    def name(self) -> str:
        return f"{self.provider}:{self.instance}" if self.instance else self.provider

    @property
    def path(self) -> str:
        return "/" + self.name.replace(":", "/")

    @property
    def webhook_url(self) -> str | None:
        return self.public_url and self.public_url + self.path

    @property
    def credential(self) -> str:
        value = getattr(self.settings, CREDENTIALS.get(self.provider, ""), "")
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    @property
    def account(self) -> str:
        """Event and message ids mean something only under the credential that saw them."""
        return f"{self.name}/{hashlib.sha256(self.credential.encode()).hexdigest()[:12]}"

    @property
    def configuration(self) -> tuple[object, ...]:
        """A listener is started again when this changes."""
        own = (value for name, value in self.settings if name.startswith(f"{self.provider}_"))
        return self.public_url, *own

    @property
    def holds_connection(self) -> bool:
        """Some of its events come over a connection, which only a machine can keep open."""
        match self.provider:
            case "telegram":
                return (
                    self.settings.telegram_mode or ("webhook" if self.public_url else "poll")
                ) == "poll"
            case "slack":
                return self.settings.slack_app_token is not None
        return self.provider != SMS

    @property
    def is_on_loopback(self) -> bool:
        """Only the machine that holds its connection can send for it."""
        return self.provider == "signal"

    def setting(self, name: str) -> str:
        """What the owner calls one of this bot's settings."""
        return f"instances.{self.instance}.{name}" if self.instance else name
