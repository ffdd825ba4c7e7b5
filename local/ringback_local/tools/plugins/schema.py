"""Defines what each plugin's TOML file may hold.

A required key's description is the prompt with which the owner is asked for it.
"""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SecretStr

from ringback_runtime.settings.values import (
    STRICT,
    AbsolutePath,
    AnyCase,
    CommaSeparated,
    matching,
    to_base_url,
)

PLAIN = r"[A-Za-z0-9._][A-Za-z0-9._-]{0,252}"
"""A pattern for names that no program takes for an option, and a shell takes as one word."""

Plain = Annotated[
    str,
    matching(PLAIN, "takes only letters, digits, dot, underscore and hyphen, and no hyphen first"),
]
OneLine = Annotated[str, matching(r"[^\x00-\x1f]+", "must be one line of text")]


def _to_webhook(given: SecretStr) -> SecretStr:
    """Validates and normalises a webhook's address, without quoting it in the error."""
    try:
        return SecretStr(to_base_url(given.get_secret_value().strip()))
    except ValueError:
        raise ValueError("needs an address such as https://hooks.slack.com/services/...") from None


class Common(BaseModel):
    """The settings that every plugin has."""

    model_config = STRICT

    needs_pin: bool = False
    """Makes the plugin need the PIN. False cannot lift a need that the plugin itself declares."""


class Slack(Common):
    """The settings of the `send_to_slack` plugin."""

    webhook_url: Annotated[SecretStr, AfterValidator(_to_webhook)] = Field(
        description="The address of a Slack incoming webhook"
    )


class Email(Common):
    """The settings of the `check_email` plugin."""

    model_config = STRICT | ConfigDict(coerce_numbers_to_str=True)

    host: Plain = Field(description="The IMAP server's name")
    username: OneLine = Field(description="The user name")
    password: SecretStr = Field(min_length=1, description="The password, or an app password")
    security: Annotated[Literal["tls", "starttls"], AnyCase] = "tls"
    port: int | None = Field(None, ge=1, le=65535)
    mailbox: OneLine = "INBOX"
    ca_file: AbsolutePath | None = None


class Billing(Common):
    """The settings of the `check_billing` plugin."""

    aws: bool = False
    aws_profile: OneLine | None = None


class Cluster(Common):
    """The settings of the `cluster_stats` plugin."""

    hosts: Annotated[tuple[Plain, ...], CommaSeparated] = Field(
        min_length=1, description="The hosts, as plugins.hosts names them, with commas between"
    )
