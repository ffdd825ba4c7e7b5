"""What a listener makes of the caller. Each `Stirred` is followed, in the end, by one `Said`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Stirred:
    """A voice has begun. It may yet prove to be a cough."""


@dataclass(frozen=True)
class Talking:
    """It has gone on too long for a cough. This is repeated each second."""


@dataclass(frozen=True)
class Said:
    text: str = field(repr=False)
    """Empty if there were no words."""
    is_whole: bool = True
    """False if the line went while they were still coming."""


Cue = Stirred | Talking | Said
