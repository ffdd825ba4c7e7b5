"""Holds one web process's open sockets, and turns what happens on them into events."""

from __future__ import annotations

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from ringback_handlers import routes
from ringback_handlers.events import GOING_AWAY, REFUSED, Frame, Refused, TurnDue
from ringback_local.machine.installation import Installation
from ringback_local.speech.preload import Preloader
from ringback_runtime.store.records import Topic

if TYPE_CHECKING:  # A server that has no phone never loads these.
    from simple_websocket import Server

    from ringback_local.server.connection import Connection

log = logging.getLogger(__name__)

_ADMISSION_SECONDS = 1.5
_HELD_TICK_SECONDS = 0.02
_MOST_UNADMITTED = 8
_MOST_WAITING = 12


class LocalHost:
    """The `Host` that handlers get under `serve`: it holds calls' sockets and runs model turns."""

    keeps_order = True

    def __init__(self, installation: Installation) -> None:
        self.lobby = threading.Semaphore(_MOST_WAITING)
        self._installation = installation
        self._connections: dict[str, Connection] = {}
        self._unadmitted: list[Connection] = []
        self._admitting = threading.Lock()
        self._preloader = Preloader()

    @contextmanager
    def watch(self) -> Iterator[Callable[[float], object]]:
        with closing(self._installation.wakeups.listen(Topic.NEWS)) as waiter:
            yield waiter.wait

    def can_hear(self) -> bool:
        return self._preloader.await_speech(self._installation.context().settings) is not None

    def defer(self, turn: TurnDue) -> None:
        threading.Thread(target=self._take_turn, args=(turn,), daemon=True).start()

    def send(self, connection: str, text: str) -> None:
        if found := self._connections.get(connection):
            found.send(text)

    def watch_store(self) -> None:
        """Ticks every socket when a commit may concern a call. It never returns."""
        waiter = self._installation.wakeups.listen(Topic.CALLS)
        while True:
            if (settings := self._installation.context().settings).voice_mode == "media":
                self._preloader.warm(settings)
            waiter.wait(10)
            for connection in list(self._connections.values()):
                connection.tick()

    def close_all(self) -> None:
        for connection in list(self._connections.values()):
            connection.close(GOING_AWAY)

    def serve(self, websocket: Server, path: str) -> None:
        """Runs a call's WebSocket, from its first frame until it closes."""
        from ringback_local.server.connection import hang_up_on

        connection = self._connection_for(websocket, path)
        self._connections[connection.name] = connection
        try:
            self._handle_frames(connection, self._admit(connection))
        except Refused as refusal:
            log.info("closed a socket: %s", refusal)
        finally:
            connection.close(REFUSED)
            del self._connections[connection.name]
            hang_up_on(websocket)
            routes.handle_close(connection.name, self._installation.context())

    def _connection_for(self, websocket: Server, path: str) -> Connection:
        """Wraps a WebSocket as a media or a text connection, according to the request's path."""
        from ringback_local.server.connection import TextSocket
        from ringback_local.server.media_socket import MOST_QUEUED_SOUND, MediaSocket

        if path == routes.MEDIA_PATH:
            twilio = TextSocket(websocket, MOST_QUEUED_SOUND)
            return MediaSocket(twilio, self._installation, self._preloader)
        return TextSocket(websocket)

    def _admit(self, connection: Connection) -> float:
        """Has the handler check the first frame's token, and returns when to tick next.

        Raises `Refused` if no frame comes in time, or too many later sockets have yet to send one.
        The oldest gives way, so that sockets which stay silent cannot keep out a call's.
        """
        with self._admitting:
            self._unadmitted.append(connection)
            oldest = self._unadmitted.pop(0) if len(self._unadmitted) > _MOST_UNADMITTED else None
        if oldest:
            oldest.close(REFUSED)
        first = connection.first_frame(_ADMISSION_SECONDS)
        with self._admitting:
            if connection not in self._unadmitted:
                raise Refused(429, "too many sockets have yet to give a token")
            self._unadmitted.remove(connection)
        if first is None:
            raise Refused(403, "no token came in time")
        return self._handle(connection, first)

    def _handle_frames(self, connection: Connection, tick_at: float) -> None:
        """Gives the handler each frame, and each tick that is due, until the socket closes."""
        connection.start()
        is_tick_held = False
        while True:
            seconds = _HELD_TICK_SECONDS if is_tick_held else max(tick_at - time.time(), 0)
            try:
                frame = connection.frames.get(timeout=seconds)
            except queue.Empty:
                frame = None
            # Last words before a hang-up are handled. A tick then would credit unheard speech.
            if frame is not None:
                tick_at = self._handle(connection, frame)
            elif connection.may_tick:
                tick_at, is_tick_held = self._handle(connection, None), False
            elif connection.is_open:
                is_tick_held = True
            elif connection.frames.empty():
                return

    def _handle(self, connection: Connection, text: str | None) -> float:
        """Gives the handler one frame, or a tick for None, and returns when to tick next."""
        return routes.handle_frame(Frame(connection.name, text), self._installation.context(), self)

    def _take_turn(self, turn: TurnDue) -> None:
        """Runs a model turn, and then ticks its call's socket."""
        found = self._connections.get(turn.connection or "")
        early = found.early_reply if found else None
        try:
            routes.handle_turn(turn, self._installation.context(), self, early)
        except Exception:
            log.exception("a turn could not be finished")
        if found:
            found.tick()
