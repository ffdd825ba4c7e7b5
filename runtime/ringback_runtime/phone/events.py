"""Defines the events that can happen on a call, whichever voice mode reports them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Opened:
    """The caller can hear Ringback: for the first time, or again after a dropped stream."""


@dataclass(frozen=True)
class Speaking:
    """The caller is in mid-sentence."""


@dataclass(frozen=True)
class Spoke:
    """The caller has finished saying something."""

    text: str
    at: float = 0
    """When the words reached the host, for a host that may deliver frames out of order."""
    is_whole: bool = True
    """False if the line dropped in mid-sentence."""


@dataclass(frozen=True)
class Pressed:
    """The caller pressed one or more keys."""

    keys: str
    then_paused: bool = False


@dataclass(frozen=True)
class Interrupted:
    """The caller spoke over Ringback, having heard only the text in `after_hearing`."""

    after_hearing: str
    at: float = 0


@dataclass(frozen=True)
class Played:
    """The speech before this mark has reached the caller, and none of it was dropped."""

    mark: str


@dataclass(frozen=True)
class StayedSilent:
    """All the speech played, and then the caller did nothing for this long."""

    seconds: float


@dataclass(frozen=True)
class Tick:
    """Time has passed, or something in the store may concern this call."""


Event = Opened | Speaking | Spoke | Pressed | Interrupted | Played | StayedSilent | Tick
