"""What can happen on a call, whichever voice mode reported it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Opened:
    """The caller can hear Ringback: for the first time, or again after a dropped stream."""


@dataclass(frozen=True)
class Speaking:
    """The caller is in mid-sentence."""


@dataclass(frozen=True)
class Spoke:
    text: str
    at: float = 0
    """When it reached a host that keeps no order."""
    is_whole: bool = True
    """False if the line went in mid-sentence."""


@dataclass(frozen=True)
class Pressed:
    keys: str
    then_paused: bool = False


@dataclass(frozen=True)
class Interrupted:
    after_hearing: str
    at: float = 0


@dataclass(frozen=True)
class Played:
    """The speech before this mark has reached the caller, none of it cleared."""

    mark: str


@dataclass(frozen=True)
class StayedSilent:
    """All the speech played, and then the caller did nothing for this long."""

    seconds: float


@dataclass(frozen=True)
class Tick:
    """Time has passed, or something in the store may concern this call."""


Event = Opened | Speaking | Spoke | Pressed | Interrupted | Played | StayedSilent | Tick
