"""The state of one call. It all lives here, so any process can take the call's next event."""

import secrets
from typing import Literal

from pydantic import BaseModel, Field

from ringback_runtime.access.guesses import Direction
from ringback_runtime.access.origin import Origin
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.store.records import Prose, Record

MOST_RECONNECTS = 3


def new_nonce() -> str:
    return secrets.token_hex(12)


class Leg(BaseModel):
    """One piece of TwiML. Its URLs carry the nonce, so each is acted on once."""

    nonce: str = Field(default_factory=new_nonce)
    previous: str | None = None
    issued_at: float = 0
    connection: str | None = None
    """The socket that used this leg's token."""


class Entry(BaseModel):
    """Keys pressed so far, sealed. They mean nothing until `#` or a pause ends them."""

    salt: str = Field(default_factory=new_nonce)
    seals: list[str] = []
    last_key_at: float = 0
    began_after_hearing: bool = False


class Keypad(BaseModel):
    focus: Literal["pin", "menu"] = "pin"
    entry: Entry | None = None
    wrong_pins: int = 0
    enrolling: bool = False
    first_enrolment: Entry | None = None
    unusable_enrolments: int = 0
    reviewing: int | None = None
    """The task whose menu is open."""
    is_locking_down: bool = False


class Prompt(BaseModel):
    """The approval that the keypad answers just now."""

    code: str
    fingerprint: str
    heard: bool = False
    is_whole: bool = True
    """False if the request itself could not be read out."""
    is_for_task: bool = False
    """Approving would allow it for the rest of the task, as the caller has been told."""


class Mark(BaseModel):
    """What will have been heard if speech plays, uninterrupted, until `at`."""

    at: float
    notices: list[str] = []
    approval: str | None = None
    awaits: str | None = None
    """The name under which the stream has yet to report it. Until then, time proves nothing."""

    def has_played(self, now: float) -> bool:
        return self.awaits is None and self.at <= now


class Speech(BaseModel):
    text: Prose
    interruptible: bool = True


class Playback(BaseModel):
    until: float = 0
    """When the speech sent so far should end, or else when the caller last did something."""
    marks: list[Mark] = []
    script: list[Speech] = []
    """Without a stream: what the current leg says."""
    silent_seconds: float = 0
    """Without a stream: how long Twilio has listened and heard nothing."""
    prompted: bool = False
    repeats: int = 0

    def split_script(self) -> tuple[list[Speech], list[Speech]]:
        """All up to the last speech that must not be cut short, and what follows it."""
        ends = (at + 1 for at, speech in enumerate(self.script) if not speech.interruptible)
        end = max(ends, default=0)
        return self.script[:end], self.script[end:]


class Call(Record):
    kind = "call"

    sid: str | None
    """Twilio's name for the call. A placed call has none until Twilio accepts it."""
    direction: Direction
    number: str
    browser: Origin | None = None
    """The one that placed this practice call, which has no number."""
    state: Literal["dialling", "live", "ended"]
    started_at: float
    trust: Trust
    briefed: bool = False
    pin_only: bool = False
    streaming: bool
    is_media: bool = False
    """Only Ringback itself may listen to it. So without its stream, it takes only keys."""
    is_unordered: bool = False
    """Its stream's frames may arrive in any order, so keys are only ever taken without one."""
    is_switching: bool = False
    """It is on its way onto its stream or off it, on purpose."""
    has_hung_up: bool = False
    """It stays live a moment longer, for last words that were overtaken."""

    leg: Leg = Field(default_factory=Leg)
    lease_until: float = 0
    reconnects: int = 0
    greeted: bool = False
    warned: bool = False
    ending: Literal["after_speech", "now"] | None = None
    farewell: str = ""

    keypad: Keypad = Field(default_factory=Keypad)
    prompt: Prompt | None = None
    playback: Playback = Field(default_factory=Playback)
    offered: list[str] = []
    """Notices already begun on this call, which are not pressed on the caller again."""
    heard_unproven: list[str] = []
    """Notices heard before the PIN. Giving it makes those hearings count in full."""

    turn: int = 0
    turn_begun: int = 0
    unkept_turn: int | None = None
    """The latest that passed on a tool's or a script's words, which no model may be given."""
    spoke_at: float = 0
    """When the caller's latest words reached a host that keeps no order."""
    request: Prose = ""
    """What the caller last said to the model."""
    thinking_until: float | None = None
    cut_off: bool = False
    """A turn was stopped, and is taken up again unless the caller has something new to say."""
    awaits_pin: bool = False
    """An action was refused for want of the PIN, so the model carries on once it is given."""
    utterances: int = 0

    @property
    def authorised(self) -> bool:
        return self.trust >= Trust.DIALLED

    @property
    def streams_sound(self) -> bool:
        """Such a stream reports what has played, and its words arrive after they were said."""
        return self.is_media and self.streaming

    @property
    def takes_only_keys(self) -> bool:
        return self.is_media and not self.streaming

    @property
    def caller(self) -> Caller:
        return Caller(self.trust, self.briefed, self.key, self.number or None, browser=self.browser)

    def listings(self) -> dict[str, float]:
        return {"authorised" if self.authorised else "unauthorised": self.started_at}

    def next_leg(self, now: float) -> None:
        self.leg = Leg(previous=self.leg.nonce, issued_at=now)
        self.playback.script = []


class Stream(Record):
    """Ties an admitted socket to its call: only a socket's first frame names the call."""

    kind = "stream"

    call: str
    is_open: bool = True

    def listings(self) -> dict[str, float]:
        return {"open": 0} if self.is_open else {}
