"""What hosts give to handlers, and what they get back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import Semaphore
from typing import Protocol

from ringback_runtime.context import Context

LARGEST_BODY = 1024 * 1024
LARGEST_FRAME = 64 * 1024
FORM = "application/x-www-form-urlencoded"
JSON = "application/json"


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str
    query: str
    """Exactly as sent: signatures cover the raw text."""
    headers: Mapping[str, str] = field(repr=False)
    """With lower-case names."""
    body: bytes = field(repr=False)

    def require_type(self, *media_types: str) -> str:
        given = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if given not in media_types:
            raise Refused(415, f"the body is not {' or '.join(media_types)}")
        return given


@dataclass(frozen=True)
class HttpReply:
    status: int
    body: str = ""
    content_type: str = "text/plain"
    headers: Mapping[str, str] = field(default_factory=dict)


class Refused(Exception):
    """The event changed nothing. The sender is told no more than the status."""

    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


class NotAdmitted(Refused):
    """On a host that keeps no order, the frame that admits the socket may be close behind."""


@dataclass(frozen=True)
class Frame:
    connection: str
    text: str | None = field(repr=False)
    """None is a tick: nothing arrived, but the host was woken or the time came."""
    at: float = 0
    """When it arrived, if the host keeps no order."""


@dataclass(frozen=True)
class TurnDue:
    call: str
    number: int
    connection: str | None = None


class Host(Protocol):
    keeps_order: bool
    """Whether a socket's frames are handled one at a time, in the order that they were sent."""
    lobby: Semaphore
    """Room for requests that only wait for news. It is limited, so that a call is always taken."""

    def can_hear(self) -> bool:
        """Whether it is ready to turn a call's sound into frames. It may wait a few seconds."""

    def defer(self, turn: TurnDue) -> None:
        """Has `routes.handle_turn` run without holding up this event, then ticks the socket."""

    def send(self, connection: str, text: str) -> None:
        """Sends a frame. A closed socket is not an error."""


Handler = Callable[[HttpRequest, Context, Host], HttpReply]
