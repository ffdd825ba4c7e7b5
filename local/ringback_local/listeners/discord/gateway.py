"""One connection to Discord's Gateway.

A thread of its own reads the socket, so that neither a heartbeat nor an interaction waits behind
a message that is slow to handle.
"""

import json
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

from ringback_local.listeners.discord.session import Bookmark
from ringback_local.listeners.runner import GiveUp
from ringback_runtime.channels.discord.api import Api, token_refused
from ringback_runtime.channels.discord.application import NEEDS_MESSAGE_CONTENT
from ringback_runtime.channels.http import REQUEST_SECONDS, ServiceFailure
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
_SPARE_IDENTIFIES = 100
_LARGEST_FRAME = 32 * 1024 * 1024  # A server's whole description comes in one.
_GLANCE_SECONDS = 0.2


class Event(BaseModel):
    op: int
    name: str | None = Field(None, alias="t")
    sequence: int | None = Field(None, alias="s")
    data: Any = Field(None, alias="d", repr=False)


class _SessionEnded(ServiceFailure):
    def __init__(self) -> None:
        super().__init__("Discord ended the session, so a new one is needed", "not_sent")


class Gateway:
    def __init__(
        self, bot: Bot, api: Api, bookmark: Bookmark, on_interaction: Callable[[object], None]
    ) -> None:
        self._bot = bot
        self._api = api
        self._bookmark = bookmark
        self._on_interaction = on_interaction
        self._arrivals: queue.SimpleQueue[Event | Exception] = queue.SimpleQueue()

    @contextmanager
    def connected(self) -> Iterator[None]:
        offer = self._api.call("GET", "/gateway/bot")
        with ExitStack() as stack:
            socket = self._open(stack, offer["url"])
            stack.callback(socket.close, _KEEP_SESSION)
            try:
                with self._explained():
                    hello = Event.model_validate_json(socket.recv(REQUEST_SECONDS))
                    socket.send(self._greeting(offer["session_start_limit"]))
                seconds = hello.data["heartbeat_interval"] / 1000
                threading.Thread(target=self._read, args=(socket, seconds), daemon=True).start()
                yield
            except _SessionEnded:
                self._bookmark.move(id=None, sequence=None)
                raise

    def next_event(self) -> Event | None:
        """None if all is quiet. A failure is raised only after the events that came before it."""
        try:
            arrival = self._arrivals.get(timeout=_GLANCE_SECONDS)
        except queue.Empty:
            return None
        if isinstance(arrival, Exception):
            raise arrival
        return arrival

    def _open(self, stack: ExitStack, usual_url: str) -> ClientConnection:
        session = self._bookmark.session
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

    def _greeting(self, allowance: dict[str, int]) -> str:
        session, token = self._bookmark.session, self._bot.credential
        if session.id:
            resume = {"token": token, "session_id": session.id, "seq": session.sequence}
            return _frame(_RESUME, resume)
        if allowance["remaining"] < _SPARE_IDENTIFIES:
            raise ServiceFailure(
                "another program has used up this bot's logins for today; stop it, or give"
                " Ringback its own bot",
                "not_sent",
                retry_after=allowance["reset_after"] / 1000,
            )
        self._bookmark.count_identify()
        properties = {"os": sys.platform, "browser": "ringback", "device": "ringback"}
        return _frame(_IDENTIFY, {"token": token, "intents": _INTENTS, "properties": properties})

    def _read(self, socket: ClientConnection, beat_seconds: float) -> None:
        try:
            with self._explained():
                for event in self._beating(socket, beat_seconds):
                    self._take(event)
        except Exception as failure:
            self._arrivals.put(failure)

    def _beating(self, socket: ClientConnection, seconds: float) -> Iterator[Event]:
        due_at, is_acknowledged = time.monotonic() + seconds * random.random(), True
        while True:
            try:
                event = Event.model_validate_json(socket.recv(max(due_at - time.monotonic(), 0)))
            except TimeoutError:
                if not is_acknowledged:
                    raise
                socket.send(self._heartbeat())
                due_at, is_acknowledged = time.monotonic() + seconds, False
                continue
            if event.op == _HEARTBEAT:
                socket.send(self._heartbeat())
            is_acknowledged |= event.op == _ACK
            yield event

    def _heartbeat(self) -> str:
        """Discord need not keep what this number covers, so it is the committed one."""
        return _frame(_HEARTBEAT, self._bookmark.session.sequence)

    def _take(self, event: Event) -> None:
        if event.op == _INVALID and not event.data:
            raise _SessionEnded
        if event.op in (_INVALID, _RECONNECT):
            raise ServiceFailure("Discord asked Ringback to connect again", "not_sent")
        if event.op == _DISPATCH:
            if event.name == "INTERACTION_CREATE":
                self._on_interaction(event.data)
            self._arrivals.put(event)

    @contextmanager
    def _explained(self) -> Iterator[None]:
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
    return json.dumps({"op": op, "d": data})
