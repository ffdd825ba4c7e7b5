"""Holds one connection to Discord's Gateway, the WebSocket on which it sends events.

A thread of its own reads the socket, so that neither a heartbeat nor an interaction waits behind a
message that is slow to handle.
"""

import json
import math
import queue
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from pydantic import BaseModel, Field
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from ringback_local.listeners.deadline import LOOK_SECONDS, Deadline
from ringback_local.listeners.discord.session import SessionTracker
from ringback_local.listeners.runner import GiveUp
from ringback_runtime.channels.discord.api import Api, token_refused
from ringback_runtime.channels.discord.application import NEEDS_MESSAGE_CONTENT
from ringback_runtime.channels.http import REQUEST_SECONDS, ServiceFailure
from ringback_runtime.context import Clock
from ringback_runtime.settings.bots import Bot

_DISPATCH, _HEARTBEAT, _IDENTIFY, _RESUME, _RECONNECT, _INVALID, _ACK = 0, 1, 2, 6, 7, 9, 11
# Servers, their messages, direct messages, and what messages say.
_INTENTS = 1 << 0 | 1 << 9 | 1 << 12 | 1 << 15
_KEEP_SESSION = 4000  # Closing with 1000 or 1001 would end it.
_BAD_TOKEN = 4004
_SESSION_ENDED = (4003, 4007, 4009)
_OUT_OF_DATE = "Discord no longer accepts how Ringback connects; upgrade Ringback"
_FATAL = {
    4010: _OUT_OF_DATE,
    4011: "the bot is in too many servers for one connection; give Ringback a bot of its own",
    4012: _OUT_OF_DATE,
    4013: _OUT_OF_DATE,
    4014: NEEDS_MESSAGE_CONTENT,
}
_RESERVED_IDENTIFIES = 100
_LARGEST_FRAME = 32 * 1024 * 1024  # A server's whole description comes in one.
_POLL_SECONDS = 0.2
_ANSWER_SECONDS = 10


class Event(BaseModel):
    """One frame from Discord's Gateway."""

    op: int
    name: str | None = Field(None, alias="t")
    sequence: int | None = Field(None, alias="s")
    data: Any = Field(None, alias="d", repr=False)


class _SessionEnded(ServiceFailure):
    """Discord ended the session, so the next connection must log in afresh and cannot resume."""

    def __init__(self) -> None:
        super().__init__("Discord ended the session, so a new one is needed", "not_sent")


class Gateway:
    """One connection to Discord's Gateway, which queues the events that arrive on it."""

    def __init__(
        self,
        bot: Bot,
        api: Api,
        tracker: SessionTracker,
        on_interaction: Callable[[object], None],
        clock: Clock,
    ) -> None:
        self._bot = bot
        self._clock = clock
        self._api = api
        self._tracker = tracker
        self._on_interaction = on_interaction
        self._arrivals: queue.SimpleQueue[Event | Exception] = queue.SimpleQueue()

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Connects, logs in or resumes, and reads the socket on a thread until the block ends."""
        offer = self._api.call("GET", "/gateway/bot")
        with ExitStack() as stack:
            socket = self._open(stack, offer["url"])
            stack.callback(socket.close, _KEEP_SESSION)
            try:
                with self._translating_errors():
                    hello = Event.model_validate_json(socket.recv(REQUEST_SECONDS))
                    socket.send(self._login_frame(offer["session_start_limit"]))
                seconds = hello.data["heartbeat_interval"] / 1000
                threading.Thread(target=self._read, args=(socket, seconds), daemon=True).start()
                yield
            except _SessionEnded:
                self._tracker.update(id=None, sequence=None)
                raise

    def next_event(self) -> Event | None:
        """Returns the next event, or None if none arrives within a moment.

        A failure of the connection is raised only after the events that came before it.
        """
        try:
            arrival = self._arrivals.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return None
        if isinstance(arrival, Exception):
            raise arrival
        return arrival

    def _open(self, stack: ExitStack, usual_url: str) -> ClientConnection:
        """Opens the WebSocket, trying the session's resume URL first if there is a session."""
        session = self._tracker.session
        for url in [session.resume_url, usual_url] if session.id else [usual_url]:
            with suppress(OSError, WebSocketException):
                opening = connect(
                    f"{url.rstrip('/')}/?v=10&encoding=json",
                    ping_interval=None,
                    close_timeout=1,
                    max_size=_LARGEST_FRAME,
                )
                return stack.enter_context(opening)
        raise ServiceFailure("no answer from Discord's Gateway; check the network", "not_sent")

    def _login_frame(self, allowance: dict[str, int]) -> str:
        """Returns the frame that resumes the stored session, or else one that starts a new one.

        `allowance` is Discord's count of the logins left today. This raises if few are left.
        """
        session, token = self._tracker.session, self._bot.credential
        if session.id:
            resume = {"token": token, "session_id": session.id, "seq": session.sequence}
            return _frame(_RESUME, resume)
        if allowance["remaining"] < _RESERVED_IDENTIFIES:
            raise ServiceFailure(
                "another program has used up this bot's logins for today; stop it, or give"
                " Ringback its own bot",
                "not_sent",
                retry_after=allowance["reset_after"] / 1000,
            )
        self._tracker.count_identify()
        properties = {"os": sys.platform, "browser": "ringback", "device": "ringback"}
        return _frame(_IDENTIFY, {"token": token, "intents": _INTENTS, "properties": properties})

    def _read(self, socket: ClientConnection, beat_seconds: float) -> None:
        """Runs the reading thread: handles each frame, and queues the failure that ends it."""
        try:
            with self._translating_errors():
                for event in self._events_with_heartbeats(socket, beat_seconds):
                    self._take(event)
        except Exception as failure:
            self._arrivals.put(failure)

    def _events_with_heartbeats(self, socket: ClientConnection, seconds: float) -> Iterator[Event]:
        """Yields the socket's frames and sends heartbeats, raising if one goes unanswered.

        After the machine has slept one is due at once, so a dead connection is soon found out.
        """
        next_beat, answer_by = Deadline(self._clock, seconds * random.random()), math.inf
        while True:
            if not next_beat.seconds_left:
                socket.send(self._heartbeat())
                next_beat = Deadline(self._clock, seconds)
                answer_by = min(answer_by, time.monotonic() + min(seconds, _ANSWER_SECONDS))
            try:
                frame = socket.recv(min(next_beat.seconds_left, LOOK_SECONDS))
            except TimeoutError:
                if time.monotonic() > answer_by:
                    raise
                continue
            event = Event.model_validate_json(frame)
            if event.op == _HEARTBEAT:
                socket.send(self._heartbeat())
            if event.op == _ACK:
                answer_by = math.inf
            yield event

    def _heartbeat(self) -> str:
        """Returns a heartbeat frame, with the number of the last event that was committed.

        Discord need not keep the events that this number covers, so it must not run ahead.
        """
        return _frame(_HEARTBEAT, self._tracker.session.sequence)

    def _take(self, event: Event) -> None:
        """Queues an event, or raises if the frame asks for a new connection.

        An interaction is also handled at once, on this thread.
        """
        if event.op == _INVALID and not event.data:
            raise _SessionEnded
        if event.op in (_INVALID, _RECONNECT):
            raise ServiceFailure("Discord asked Ringback to connect again", "not_sent")
        if event.op == _DISPATCH:
            if event.name == "INTERACTION_CREATE":
                self._on_interaction(event.data)
            self._arrivals.put(event)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        """Turns a timeout or a closed socket in its block into `ServiceFailure` or `GiveUp`."""
        try:
            yield
        except TimeoutError:
            raise ServiceFailure("Discord's Gateway stopped answering", "not_sent") from None
        except ConnectionClosed as closed:
            code = closed.rcvd.code if closed.rcvd else None
            if code == _BAD_TOKEN:
                raise GiveUp(token_refused(self._bot)) from None
            if code in _FATAL:
                raise GiveUp(_FATAL[code]) from None
            if code in _SESSION_ENDED:
                raise _SessionEnded from None
            how = f"closed the connection with code {code}" if code else "dropped the connection"
            raise ServiceFailure(f"Discord's Gateway {how}", "not_sent") from None


def _frame(op: int, data: object) -> str:
    """Returns the JSON for a Gateway frame with this opcode and data."""
    return json.dumps({"op": op, "d": data})
