"""What voice messages need of the host, which alone can run a speech model."""

from collections.abc import Sequence
from typing import Protocol

from ringback_runtime.errors import RingbackError

LONGEST_NOTE_SECONDS = 10 * 60


class Speech(Protocol):
    """A RingbackError gives the cause. `Unavailable` leaves the work for later."""

    def require_hearing(self) -> None:
        """Asked first, so that nothing is downloaded in vain."""

    def transcribe(self, audio: bytes, seconds: float | None, hints: Sequence[str]) -> str:
        """`seconds` is how long it is said to be. Empty if it has no words."""

    def speak(self, text: str) -> bytes:
        """As Opus, in Ogg."""


class BadNote(RingbackError):
    """The fault is the note's. So, unlike one of the machine's, anyone may be told of it."""


def require_short_enough(seconds: float) -> None:
    if seconds >= LONGEST_NOTE_SECONDS + 1:  # An encoder pads the end.
        raise BadNote(f"it is over {LONGEST_NOTE_SECONDS // 60} minutes long; send it in parts")
