"""The events that a `Listener` reports about the caller's speech.

Each report that a voice has begun is followed, in the end, by one `Said`.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class VoiceStarted:
    """The caller's voice has begun. It may yet prove to be a cough."""


@dataclass(frozen=True)
class Talking:
    """The caller's voice has gone on too long to be a cough. This is repeated each second."""


@dataclass(frozen=True)
class Paused:
    """The caller has paused. Unless `Resumed` comes first, their turn will end with these words."""

    text: str = field(repr=False)


@dataclass(frozen=True)
class Resumed:
    """The caller has gone on after `Paused`."""


@dataclass(frozen=True)
class Said:
    """The caller's turn has ended, and this is its transcript."""

    text: str = field(repr=False)
    """The words that the caller said, or "" if there were none."""
    is_whole: bool = True
    """False if the call ended while the caller was still speaking."""


Cue = VoiceStarted | Talking | Paused | Resumed | Said
