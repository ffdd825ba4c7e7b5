"""Keeps a deployment's settings and PIN as encrypted SSM parameters, which workers cannot read."""

import json
from dataclasses import dataclass

from ringback_infra.aws import Aws, AwsFailure, Json
from ringback_infra.names import Names
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.pin import Pin, is_pin_shaped

_LARGEST_PARAMETER = 8192


@dataclass(frozen=True)
class Vault:
    """A deployment's settings, secrets included, and its PIN, in SSM Parameter Store."""

    aws: Aws
    names: Names

    def read(self) -> tuple[Json, Pin]:
        """Returns the deployment's settings and its PIN, each empty if it has not been saved."""
        wanted = [self.names.parameter(name) for name in ("settings", "pin")]
        answer = self.aws.call("ssm", "GetParameters", Names=wanted, WithDecryption=True)
        settings, saved = map({each["Name"]: each for each in answer["Parameters"]}.get, wanted)
        pin = Pin(None)
        if saved:
            digits = saved["Value"] if is_pin_shaped(saved["Value"]) else None
            version = f"{saved['Version']}@{saved['LastModifiedDate'].timestamp():.0f}"
            pin = Pin("deployment", digits, version)
        return json.loads(settings["Value"]) if settings else {}, pin

    def stamp(self, pin: Pin) -> str | None:
        """Returns the version of the PIN's parameter, which a worker does not have."""
        return pin.version

    def save_settings(self, values: Json) -> None:
        text = json.dumps(values, separators=(",", ":"))
        if len(text) > _LARGEST_PARAMETER:
            raise RingbackError("the settings are over SSM's limit of 8 KB; use fewer instances")
        self._put("settings", text, overwrite=True)

    def enrol(self, digits: str) -> bool:
        """Saves the first PIN, and returns whether it did. It never replaces one."""
        try:
            self._put("pin", digits, overwrite=False)
        except AwsFailure as failure:
            if failure.code in ("ParameterAlreadyExists", "TooManyUpdates"):
                return False
            raise
        return True

    def replace_pin(self, digits: str) -> None:
        self._put("pin", digits, overwrite=True)

    def forget(self, *names: str) -> None:
        """Deletes the named parameters, such as "settings" or "pin"."""
        self.aws.call("ssm", "DeleteParameters", Names=list(map(self.names.parameter, names)))

    def _put(self, name: str, value: str, *, overwrite: bool) -> None:
        """Writes one encrypted SSM parameter."""
        self.aws.call(
            "ssm",
            "PutParameter",
            Name=self.names.parameter(name),
            Value=value,
            Type="SecureString",
            Tier="Intelligent-Tiering",
            Overwrite=overwrite,
        )
