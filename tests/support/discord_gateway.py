"""Stands in for Discord's Gateway, whose sessions keep their events until they are resumed."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15


@dataclass
class Session:
    intents: int
    socket: object = None
    events: list = field(default_factory=list)


class Gateway:
    def __init__(self, api):
        self.api = api
        self.beat_milliseconds = 41_250
        self.acknowledges_beats = True
        self.rejections = []
        """The codes with which the next identifies are turned away."""
        self.identifies = 0
        self.resumes = []
        """The sequence number that each asked to carry on from."""
        self.beats = []
        self.sessions = {}
        self._sockets = set()
        self._lock = threading.RLock()
        self._server = serve(self._hold, "127.0.0.1", 0, ping_interval=None, close_timeout=1)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        self.resume_url = f"{self.url}/resume"

    def start(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def stop(self):
        self.hang_up(1001)
        self._server.shutdown()

    @property
    def is_connected(self):
        return any(session.socket for session in list(self.sessions.values()))

    def dispatch(self, name, data):
        with self._lock:
            for session in self.sessions.values():
                is_in_server = "guild_id" in data
                if not name.startswith("MESSAGE_"):
                    self._add(session, name, data)
                elif session.intents & (GUILD_MESSAGES if is_in_server else DIRECT_MESSAGES):
                    is_hidden = is_in_server and not session.intents & MESSAGE_CONTENT
                    self._add(session, name, data | {"content": ""} if is_hidden else data)

    def tell(self, op, data=None):
        for socket in list(self._sockets):
            _send(socket, {"op": op, "d": data})

    def hang_up(self, code):
        for socket in list(self._sockets):
            socket.close(code)

    def fall_silent(self):
        """The open connections stay open, but nothing passes either way."""
        for socket in list(self._sockets):
            socket.is_dead = True

    def forget_sessions(self):
        with self._lock:
            self.sessions.clear()

    def _hold(self, socket):
        if not socket.request.path.endswith("/?v=10&encoding=json"):
            socket.close(4012)
            return
        self._sockets.add(socket)
        _send(socket, {"op": 10, "d": {"heartbeat_interval": self.beat_milliseconds}})
        steps = {1: self._beat, 2: self._identify, 6: self._resume}
        try:
            while True:
                frame = json.loads(socket.recv())
                if not hasattr(socket, "is_dead"):
                    steps[frame["op"]](socket, frame["d"])
        except ConnectionClosed as closed:
            self._detach(socket, closed.rcvd_then_sent and closed.rcvd.code in (1000, 1001))

    def _detach(self, socket, ends_session):
        with self._lock:
            self._sockets.discard(socket)
            for id, session in list(self.sessions.items()):
                if session.socket is socket:
                    session.socket = None
                    if ends_session:
                        del self.sessions[id]

    def _beat(self, socket, sequence):
        self.beats.append(sequence)
        if self.acknowledges_beats:
            _send(socket, {"op": 11})

    def _identify(self, socket, given):
        self.identifies += 1
        if self.identifies > self.api.identifies_allowed:
            self.api.violations.append("too many identifies, so the token was reset")
        if given["token"] != self.api.token:
            socket.close(4004)
        elif given["intents"] & MESSAGE_CONTENT and not self.api.allows_message_content:
            socket.close(4014)
        elif self.rejections:
            socket.close(self.rejections.pop(0))
        else:
            with self._lock:
                id = f"session-{self.identifies}"
                self.sessions[id] = session = Session(given["intents"], socket)
                ready = {"session_id": id, "resume_gateway_url": self.resume_url}
                self._add(session, "READY", ready)

    def _resume(self, socket, given):
        with self._lock:
            self.resumes.append(given["seq"])
            session = self.sessions.get(given["session_id"])
            if session is None or given["token"] != self.api.token:
                _send(socket, {"op": 9, "d": False})
                return
            if not 0 < given["seq"] <= len(session.events):
                self.api.violations.append("resumed from an event that was never sent")
            session.socket = socket
            for event in session.events[given["seq"] :]:
                _send(socket, event)
            self._add(session, "RESUMED", {})

    def _add(self, session, name, data):
        session.events.append(
            event := {"op": 0, "t": name, "s": len(session.events) + 1, "d": data}
        )
        if session.socket:
            _send(session.socket, event)


def _send(socket, frame):
    if hasattr(socket, "is_dead"):
        return
    with suppress(ConnectionClosed):
        socket.send(json.dumps({"t": None, "s": None, "d": None} | frame))
