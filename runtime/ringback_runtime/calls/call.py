"""Defines the stored state of a call, from which any process can handle the call's next event."""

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
    """The part of a call that one TwiML response covers.

    The response's URLs carry the nonce, so each is acted on only once.
    """

    nonce: str = Field(default_factory=new_nonce)
    previous: str | None = None
    issued_at: float = 0
    connection: str | None = None
    """The socket that used this leg's token."""


class Entry(BaseModel):
    """The digits keyed so far, each as a keyed digest. They take effect at `#` or a pause."""

    salt: str = Field(default_factory=new_nonce)
    seals: list[str] = []
    last_key_at: float = 0
    began_after_hearing: bool = False


class Keypad(BaseModel):
    """The state of a call's keypad: what keys are for just now, and what has been keyed."""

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
    """The approval, or the call's proposal, that the keypad answers just now."""

    code: str
    fingerprint: str
    heard: bool = False
    is_whole: bool = True
    """False if the request itself could not be read out."""
    is_for_task: bool = False
    """Whether approving would allow it for the rest of the task, as the caller has been told."""
    words: Prose | None = None
    """The reason or answer that the caller has said so far, once they have been asked for one."""


class Proposal(BaseModel):
    """An action that the model asked for, which waits for the caller's key."""

    code: str
    action: str
    arguments: Prose
    """The action's arguments, as JSON."""
    words: Prose
    """What Ringback says that the key will do."""


class Mark(BaseModel):
    """A point in the speech, with the notices and approval that count as heard once it plays.

    It has played if the speech runs uninterrupted until `at`.
    """

    at: float
    notices: list[str] = []
    approval: str | None = None
    awaits: str | None = None
    """The name under which the stream has yet to report the mark. Until then, `at` is ignored."""

    def has_played(self, now: float) -> bool:
        return self.awaits is None and self.at <= now


class Speech(BaseModel):
    """One piece of text to say on a call that has no stream."""

    text: Prose
    interruptible: bool = True


class Playback(BaseModel):
    """Tracks what has been said on a call, when it will end, and how long the caller was silent."""

    until: float = 0
    """When the speech sent so far should end, or else when the caller last did something."""
    marks: list[Mark] = []
    script: list[Speech] = []
    """What the current leg says, on a call without a stream."""
    silent_seconds: float = 0
    """How long Twilio has listened and heard nothing, on a call without a stream."""
    prompted: bool = False
    repeats: int = 0

    def split_script(self) -> tuple[list[Speech], list[Speech]]:
        """Splits the script in two, after the last speech that must not be interrupted."""
        ends = (at + 1 for at, speech in enumerate(self.script) if not speech.interruptible)
        end = max(ends, default=0)
        return self.script[:end], self.script[end:]


class Call(Record):
    """The whole state of one phone call."""

    kind = "call"

    sid: str | None
    """Twilio's id for the call. A placed call has none until Twilio accepts it."""
    direction: Direction
    number: str
    browser: Origin | None = None
    """The browser that placed the call, if it is a practice call. Such a call has no number."""
    state: Literal["dialling", "live", "ended"]
    started_at: float
    trust: Trust
    briefed: bool = False
    pin_only: bool = False
    has_old_pin: bool = False
    """Whether the PIN that it gave has since been replaced, so that it must end."""
    language: str = "en"
    """What the caller is heard and answered in. A change of the setting waits for the next call."""
    streaming: bool
    is_media: bool = False
    """Whether only Ringback may listen to the audio. If so, it takes only keys off its stream."""
    is_unordered: bool = False
    """Whether its stream's frames may arrive in any order, so keys count only off the stream."""
    is_switching: bool = False
    """Whether Ringback is deliberately moving the call onto its stream or off it."""
    has_hung_up: bool = False
    """Whether the caller has hung up. The call stays live briefly, for words that arrive late."""

    leg: Leg = Field(default_factory=Leg)
    lease_until: float = 0
    reconnects: int = 0
    greeted: bool = False
    warned: bool = False
    ending: Literal["after_speech", "now"] | None = None
    farewell: str = ""

    keypad: Keypad = Field(default_factory=Keypad)
    prompt: Prompt | None = None
    proposal: Proposal | None = None
    playback: Playback = Field(default_factory=Playback)
    offered: list[str] = []
    """The notices that Ringback has begun to say on this call, and will not bring up again."""
    heard_unproven: list[str] = []
    """The notices heard before the call was authorised. They count in full once it is."""

    turn: int = 0
    turn_begun: int = 0
    unkept_turn: int | None = None
    """The latest turn that repeated a tool's or a script's words, which no model may be given."""
    has_read_others: bool = False
    """Whether the model has been given anything that an agent or a tool wrote."""
    awaited_job: str | None = None
    """The job of a tool that a key confirmed, whose answer this turn is to pass on."""
    spoke_at: float = 0
    """When the caller's latest words reached a host that keeps no order."""
    request: Prose = ""
    """What the caller last said to the model."""
    thinking_until: float | None = None
    cut_off: bool = False
    """Whether a model turn was stopped. It is resumed unless the caller says something new."""
    awaits_pin: bool = False
    """Whether an action was refused for want of the PIN. The model carries on once it is given."""
    utterances: int = 0

    @property
    def authorised(self) -> bool:
        """Whether the caller has given the PIN, or pressed a key when rung at an owner number."""
        return self.trust >= Trust.DIALLED

    @property
    def streams_sound(self) -> bool:
        """Whether the call is on a stream of audio, as opposed to text.

        Such a stream reports what has played, and its words arrive after they were said.
        """
        return self.is_media and self.streaming

    @property
    def takes_only_keys(self) -> bool:
        """Whether speech cannot be heard, because a `media` call is without its stream."""
        return self.is_media and not self.streaming

    @property
    def caller(self) -> Caller:
        return Caller(self.trust, self.briefed, self.key, self.number or None, browser=self.browser)

    def listings(self) -> dict[str, float]:
        return {"authorised" if self.authorised else "unauthorised": self.started_at}

    def next_leg(self, now: float) -> None:
        """Starts a new leg, with a fresh nonce and an empty script."""
        self.leg = Leg(previous=self.leg.nonce, issued_at=now)
        self.playback.script = []


class Stream(Record):
    """Ties an admitted socket to its call, since only a socket's first frame names the call."""

    kind = "stream"

    call: str
    is_open: bool = True

    def listings(self) -> dict[str, float]:
        return {"open": 0} if self.is_open else {}
