"""The typed values that the store holds."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
)


class Topic(StrEnum):
    """Who is woken by a commit."""

    TIMERS = "timers"
    OUTBOX = "outbox"
    POSTS = "posts"
    BATCHES = "batches"
    FILES = "files"
    VOICE = "voice"
    BOTS = "bots"
    WORKER = "worker"
    CALLS = "calls"
    MEMORY = "memory"
    HOUSEKEEPING = "housekeeping"


def _redacted(text: str, info: ValidationInfo | SerializationInfo) -> str:
    redact: Callable[[str], str] | None = info.context
    return redact(text) if redact else text


Prose = Annotated[str, AfterValidator(_redacted), PlainSerializer(_redacted)]
"""Text from a person, model or agent. It is redacted going into the store and coming out."""


class Record(BaseModel):
    """Stored as JSON. A new field needs a default, so that older data opens, and a new `FORMAT`."""

    model_config = ConfigDict(hide_input_in_errors=True)

    kind: ClassVar[str]
    wakes: ClassVar[tuple[Topic, ...]] = ()

    key: str

    def listings(self) -> dict[str, float]:
        """The lists that this record is in just now, each with the number it sorts by."""
        return {}

    def searchable(self) -> str:
        """The text by which a search finds this record just now."""
        return ""
