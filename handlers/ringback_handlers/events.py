"""Defines the events that a host (the local server or Lambda) gives handlers, and their replies."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from threading import Semaphore
from typing import Protocol

from ringback_runtime.context import Context

LARGEST_BODY = 1024 * 1024
LARGEST_FRAME = 64 * 1024
GOING_AWAY, UNSUPPORTED, REFUSED = 1001, 1003, 1008
"""The codes with which a host closes a call's WebSocket."""
FORM = "application/x-www-form-urlencoded"
JSON = "application/json"


@dataclass(frozen=True)
class HttpRequest:
    """An HTTP request, in the same form on every host."""

    method: str
    path: str
    query: str
    """The query string exactly as it was sent, since signatures cover the raw text."""
    headers: Mapping[str, str] = field(repr=False)
    """The headers, with their names in lower case."""
    body: bytes = field(repr=False)

    def require_type(self, *media_types: str) -> str:
        """Returns the body's media type, or refuses the request if it is not one of these."""
        given = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        if given not in media_types:
            raise Refused(415, f"the body is not {' or '.join(media_types)}")
        return given


@dataclass(frozen=True)
class HttpReply:
    """An HTTP response, in the same form on every host."""

    status: int
    body: str | bytes = ""
    content_type: str = "text/plain"
    headers: Mapping[str, str] = field(default_factory=dict)


class Refused(Exception):
    """Refuses an event, which changed nothing. The sender is told no more than the status."""

    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


class NotAdmitted(Refused):
    """Refuses a frame from a socket that has not yet been admitted to a call.

    On a host that does not keep frames in order, the frame that admits it may be close behind.
    """


@dataclass(frozen=True)
class Frame:
    """One message from a call's WebSocket, or a tick that has the handler look at the call."""

    connection: str
    text: str | None = field(repr=False)
    """The message, or None for a tick: nothing arrived, but the host was woken or the time came."""
    at: float = 0
    """When the frame arrived. It is set only by a host that does not keep frames in order."""


@dataclass(frozen=True)
class TurnDue:
    """Names a turn of the model on a call, for the host to run in the background."""

    call: str
    number: int
    connection: str | None = None


class Host(Protocol):
    """What a handler may ask of the server or function that runs it."""

    keeps_order: bool
    """Whether a socket's frames are handled one at a time, in the order that they were sent."""
    lobby: Semaphore
    """The slots for long-polling requests. They are limited, so that a call can always be taken."""

    def watch(self) -> AbstractContextManager[Callable[[float], object]]:
        """Lends a long poll a function that sleeps, until any `Topic.NEWS` since it was lent."""

    def can_hear(self) -> bool:
        """Returns whether the host is ready to transcribe a call. It may wait a few seconds."""

    def defer(self, turn: TurnDue) -> None:
        """Runs `routes.handle_turn` without holding up this event, and then ticks the socket."""

    def send(self, connection: str, text: str) -> None:
        """Sends a frame on a call's socket. A closed socket is not an error."""


Handler = Callable[[HttpRequest, Context, Host], HttpReply]
