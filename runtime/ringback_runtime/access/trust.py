"""Defines the levels of trust, and the `Caller` that carries one."""

from dataclasses import dataclass
from enum import IntEnum

from ringback_runtime.access.origin import API, Origin, Place


class Trust(IntEnum):
    """How strongly a caller has proved that they are the owner, from least to most."""

    # Stored by number. The gaps leave room for more.
    NONE = 0
    """Something answered a call that Ringback placed. It may be voicemail."""
    SCOPED = 5
    """The API, a permitted sender in a group, or a schedule.

    The first two may use only the actions that are marked scoped, and a schedule may use none.
    """
    CLAIMED = 10
    """The caller ID is allowed, but caller ID can be forged."""
    DIALLED = 20
    """Ringback rang one of the owner's numbers, and a person pressed a key."""
    PAIRED = 30
    """A paired sender in a direct chat, or a signed-in browser."""
    PIN = 40
    """The caller has given the PIN, or is at the terminal."""


@dataclass(frozen=True)
class Caller:
    """Whoever asks for an action, by phone, chat, API, schedule or terminal, and their trust."""

    trust: Trust
    briefed: bool = False
    """Whether results and project names may be told while trust is only `CLAIMED`."""
    call: str | None = None
    number: str | None = None
    origin: Origin | None = None
    project: str | None = None
    """The only project that this caller may use."""
    schedule: int | None = None
    browser: Origin | None = None
    """The browser that placed the call, if this is a practice call."""

    @property
    def proven(self) -> Trust:
        """The trust that counts for risky actions, which is at most `PAIRED` on a practice call.

        A stolen browser could work the PIN out, so there the PIN is no second factor.
        """
        return min(self.trust, Trust.PAIRED) if self.browser else self.trust

    @property
    def expects_a_call(self) -> bool:
        """Whether the caller is on a real phone call, and so can be rung back."""
        return self.call is not None and self.browser is None

    @property
    def is_api(self) -> bool:
        return self.origin is not None and self.origin.is_api

    @property
    def place(self) -> Place | None:
        """The chat in which to answer."""
        return self.origin.place if self.origin and not self.is_api else None

    @property
    def group(self) -> Place | None:
        """The group chat that the caller wrote in, or None if they are not in one."""
        return self.place if self.place and self.place.is_group else None

    @property
    def name(self) -> str:
        """A description of the caller for the audit trail."""
        if self.schedule:
            return f"schedule {self.schedule}"
        if self.is_api:
            return "the API"
        if self.origin:
            return f"{self.origin.sender} on {self.origin.place.bot}"
        if self.browser:
            return f"{self.browser.sender} on a practice call with {self.trust.name.lower()} trust"
        if self.call:
            return f"{self.number} on a call with {self.trust.name.lower()} trust"
        return "the terminal"

    @property
    def may_hear_briefing(self) -> bool:
        """Whether the caller may be told about the owner's work, such as results and projects."""
        return self.trust >= Trust.DIALLED or (self.trust is Trust.CLAIMED and self.briefed)


AT_THE_TERMINAL = Caller(Trust.PIN)


def api_caller(now: float) -> Caller:
    """Returns the caller that stands for a request to the HTTP API."""
    origin = Origin(place=Place(bot=API, chat="v1"), sender="token", at=now)
    return Caller(Trust.SCOPED, origin=origin)
