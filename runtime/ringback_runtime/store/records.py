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
    """The name of a group of waiters, such as a background loop, that a commit can wake."""

    TIMERS = "timers"
    OUTBOX = "outbox"
    POSTS = "posts"
    PUSHES = "pushes"
    BATCHES = "batches"
    FILES = "files"
    VOICE = "voice"
    BOTS = "bots"
    WORKER = "worker"
    CALLS = "calls"
    MEMORY = "memory"
    READINGS = "readings"
    HOUSEKEEPING = "housekeeping"
    NEWS = "news"


def _redacted(text: str, info: ValidationInfo | SerializationInfo) -> str:
    """Removes secrets from text, with the redactor given as pydantic's context, if there is one."""
    redact: Callable[[str], str] | None = info.context
    return redact(text) if redact else text


Prose = Annotated[str, AfterValidator(_redacted), PlainSerializer(_redacted)]
"""Text from a person, model or agent. It is redacted going into the store and coming out."""


class Record(BaseModel):
    """The base class of everything that is stored, as JSON, under its `kind` and `key`.

    A new field needs a default, so that older data opens, and a new `FORMAT`.
    """

    model_config = ConfigDict(hide_input_in_errors=True)

    kind: ClassVar[str]
    wakes: ClassVar[tuple[Topic, ...]] = ()
    """The topics that are woken when a record of this kind is written or deleted."""

    key: str

    def listings(self) -> dict[str, float]:
        """Returns the listings that this record is now in, each with the number it sorts by."""
        return {}

    def searchable(self) -> str:
        """Returns the text by which a search now finds this record."""
        return ""
