"""The frames of Twilio's Media Streams."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

_LARGEST_PAYLOAD = 8000  # One second.


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, hide_input_in_errors=True)


class _Start(_Part):
    stream_sid: str
    call_sid: str
    custom_parameters: dict[str, str] = {}


class _Media(_Part):
    payload: Annotated[Base64Bytes, Field(repr=False)]


class _Dtmf(_Part):
    digit: Annotated[str, Field(pattern=r"^[0-9*#]$", repr=False)]


class _Mark(_Part):
    name: str


class Inbound(_Part):
    event: str = ""
    start: _Start | None = None
    media: _Media | None = None
    dtmf: _Dtmf | None = None
    mark: _Mark | None = None


def parse(text: str | None) -> Inbound:
    """A frame that makes no sense comes back empty. It is no reason to end a call."""
    try:
        return Inbound.model_validate_json(text or "")
    except ValidationError:
        return Inbound()


@dataclass
class Outbound:
    send: Callable[[str], None]
    stream_sid: str = ""

    def play(self, mu_law: bytes, mark: str) -> None:
        for at in range(0, len(mu_law), _LARGEST_PAYLOAD):
            payload = base64.b64encode(mu_law[at : at + _LARGEST_PAYLOAD]).decode()
            self._send("media", media={"payload": payload})
        self._send("mark", mark={"name": mark})

    def clear(self) -> None:
        self._send("clear")

    def _send(self, event: str, **fields: object) -> None:
        self.send(json.dumps({"event": event, "streamSid": self.stream_sid, **fields}))
