"""Defines what voice messages need from the host, which alone can run a speech model."""

from collections.abc import Sequence
from typing import Protocol

from ringback_runtime.errors import RingbackError

LONGEST_NOTE_SECONDS = 10 * 60


class Speech(Protocol):
    """The host's speech recognition and synthesis, for voice messages.

    A method raises `RingbackError` with the cause of a failure, or `Unavailable` to leave the work
    for later.
    """

    def require_hearing(self) -> None:
        """Raises if the host cannot transcribe. Call it first, so nothing is downloaded in vain."""

    def transcribe(self, audio: bytes, seconds: float | None, hints: Sequence[str]) -> str:
        """Returns the words in the audio, or "" if there are none.

        `seconds` is the length that the sender claims, and `hints` are words to expect.
        """

    def speak(self, text: str) -> bytes:
        """Returns the text spoken aloud, as Ogg Opus audio."""


class BadNote(RingbackError):
    """A fault in the voice note itself. Unlike a fault of the machine, anyone may be told of it."""


def require_short_enough(seconds: float) -> None:
    """Raises `BadNote` if a voice note of this length is too long to transcribe."""
    if seconds >= LONGEST_NOTE_SECONDS + 1:  # An encoder pads the end.
        raise BadNote(f"it is over {LONGEST_NOTE_SECONDS // 60} minutes long; send it in parts")
