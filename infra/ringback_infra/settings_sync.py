"""Decides which settings are sent to a deployment, and which of those a machine takes back.

A machine takes nothing that bears on the policy, the sandbox, its agent's limits, or where its own
secrets are sent.
"""

import hashlib
from collections.abc import Container
from typing import Any

from pydantic import BaseModel, SecretStr, ValidationError

from ringback_infra.aws import Json
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.bots import CREDENTIALS, ChatSettings
from ringback_runtime.settings.hours import machines_zone
from ringback_runtime.settings.schema import MACHINES_OWN, Settings, is_secret
from ringback_runtime.store.format import FORMAT
from ringback_runtime.store.records import Record
from ringback_runtime.store.transaction import Transaction

WITHHELD = "known-only-to-the-deployment"
"""The placeholder for a secret that is set, so that a machine knows which channels are on."""

_KEY = "current"
_TAKEN_FOR_EACH_BOT = {name for name in ChatSettings.model_fields if not name.endswith("_api_url")}
_TAKEN = {
    *("public_url", "twilio_account_sid", "twilio_auth_token", "twilio_number"),
    *("allowed_callers", "owner_number", "sms_enabled", "chat_batch_seconds"),
    *("pin_failure_limit", "pin_failure_window_hours", "pin_lockout_minutes"),
    *("desk_delay_seconds", "other_chats_delay_seconds", "sms_delay_seconds"),
    *("call_delay_seconds", "callback_delay_seconds", "max_calls_per_hour"),
    *("quiet_hours", "time_zone", "authenticator_secret", "notify_per_hour"),
    *("task_retention_days", "report_link_hours", "learns_from_conversations"),
    *("daily_task_cap", "approval_timeout_hours", *_TAKEN_FOR_EACH_BOT),
}


class Published(Record):
    """The deployment's settings without their secrets. A new revision makes functions reload."""

    kind = "published"

    key: str = _KEY
    revision: str
    data_format: int = 1
    """The data format of the release that made the deployment."""
    settings: Json
    has_pin: bool = False
    authenticator: str | None = None
    """A hash of the authenticator secret, by which a machine can tell that its own is stale."""

    @property
    def is_up(self) -> bool:
        """Whether the deployment is running, and has not been taken down."""
        return "public_url" in self.settings

    def require_todays_format(self) -> None:
        """Raises if the deployment is older than this release, whose data it could not read."""
        if self.data_format < FORMAT:
            raise RingbackError("the deployment is from an earlier Ringback; run: ringback deploy")


def published_in(tx: Transaction) -> Published | None:
    """Returns the record of the deployment's published settings, or None if there is none."""
    return tx.get(Published, _KEY)


def note_enrolment(tx: Transaction) -> None:
    """Records in the published settings that the deployment now has a PIN."""
    published = tx.require(Published, _KEY)
    published.has_pin = True
    tx.put(published)


def to_send(settings: Settings) -> Json:
    """Returns the settings to deploy, secrets included, without those that are per machine."""
    values = {name: value for name, value in _given(settings).items() if name not in MACHINES_OWN}
    if not settings.time_zone:  # A function's own zone is UTC.
        values["time_zone"] = machines_zone()
    return values


def without_secrets(values: Json) -> Json:
    """Returns the settings with each secret, at any depth, replaced by `WITHHELD`."""
    public: Json = {}
    for name, value in values.items():
        if isinstance(value, dict):
            public[name] = without_secrets(value)
        else:
            public[name] = WITHHELD if is_secret(name) else value
    return public


def authenticator_digest(values: Json) -> str | None:
    """Returns the SHA-256 of the authenticator secret in these settings, if there is one."""
    secret = values.get("authenticator_secret")
    return hashlib.sha256(secret.encode()).hexdigest() if secret else None


def with_deployment_settings(own: Settings, published: Published) -> Settings:
    """Returns a machine's settings, merged with those that it takes from its deployment.

    The deployment decides which channels are on. Where the machine has its own credential for one,
    that is kept.
    """
    values = _given(own)
    own_instances = values.pop("instances", {})
    if authenticator_digest(values) != published.authenticator:
        values.pop("authenticator_secret", None)
    try:
        instances = {
            name: _merged(own_instances.get(name, {}), theirs, _TAKEN_FOR_EACH_BOT)
            for name, theirs in published.settings.get("instances", {}).items()
        }
        merged = _merged(values, published.settings, _TAKEN)
        return Settings.model_validate(merged | {"instances": instances})
    except (ValidationError, AttributeError):
        raise RingbackError(
            "the deployment's settings cannot be read; run: ringback deploy"
        ) from None


def _merged(own: Json, theirs: Json, taken: Container[str]) -> Json:
    """Returns `own` with the settings named in `taken` replaced by the deployment's.

    For a credential that both have, the machine's own value is kept.
    """
    merged = {name: value for name, value in own.items() if name not in taken}
    for name, value in theirs.items():
        if name in taken:
            is_credential = is_secret(name) or name in CREDENTIALS.values()
            merged[name] = own.get(name, value) if is_credential else value
    return merged


def _given(model: BaseModel) -> Json:
    """Returns the settings that were explicitly set, as JSON, with the secrets in the clear."""
    values: dict[str, Any] = model.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    for name, value in model:
        if isinstance(value, SecretStr):
            values[name] = value.get_secret_value()
        elif name == "instances" and value:
            values[name] = {instance: _given(each) for instance, each in value.items()}
    return values
