"""Twilio's end of a Media Stream: 20 ms of mu-law each way, marks, and clearing."""

import base64
import json
import threading
import time
from collections import deque
from itertools import count
from typing import Any

from ringback_local.demo.fakes.twilio_api import ACCOUNT_SID
from ringback_local.demo.fakes.wire import Socket, SocketClosed

FRAME_SECONDS, FRAME_BYTES = 0.02, 160
SILENT = b"\xff"

_STREAM_SID = "MZ" + "0" * 32


class MediaStream:
    def __init__(self, socket: Socket, call_sid: str, parameters: dict[str, str], speed: float):
        self.sent, self.played = bytearray(), bytearray()
        """The two tracks, in step, silence included."""
        self.events: list[tuple[float, str]] = []
        """When each of Ringback's frames came, by `time.perf_counter`."""
        self.finished_saying_at = 0.0
        self.is_held = False
        """While it is, sound queues and does not play."""
        self.is_open = True
        self._socket = socket
        self._seconds = FRAME_SECONDS / speed
        self._numbers = count(1)
        self._to_send: deque[bytes | str] = deque()  # Frames, and keys.
        self._to_play: deque[bytes | str] = deque()  # Frames, and marks.
        self._is_hanging_up = False
        socket.send(json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"}))
        self._call = {"accountSid": ACCOUNT_SID, "callSid": call_sid}
        shape = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
        about = {"streamSid": _STREAM_SID, "tracks": ["inbound"], "mediaFormat": shape}
        self._send("start", **self._call, **about, customParameters=parameters)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_playing(self) -> bool:
        return self.is_open and bool(self._to_play)

    def say(self, mu_law: bytes, then_key: str = "") -> None:
        """Returns once it has all been sent."""
        self._to_send += [*_frames(mu_law), *then_key]
        while self._to_send and self.is_open:
            time.sleep(self._seconds / 2)

    def stall(self) -> None:
        """Neither sends nor reads again, and leaves the socket open."""
        self.is_open = False
        self._thread.join()

    def hang_up(self) -> None:
        self._is_hanging_up = True
        self._thread.join()

    def _run(self) -> None:
        due_at = time.perf_counter()
        try:
            while self.is_open and not self._is_hanging_up:
                due_at += self._seconds
                while text := self._socket.receive(max(due_at - time.perf_counter(), 0)):
                    self._take(json.loads(text))
                self._send_next()
                self._play_next()
            if self._is_hanging_up:
                self._send("stop", **self._call)
        except SocketClosed:
            pass
        finally:
            self.is_open = False

    def _take(self, frame: dict[str, Any]) -> None:
        if frame["streamSid"] != _STREAM_SID:
            return
        self.events.append((time.perf_counter(), frame["event"]))
        match frame["event"]:
            case "media":
                self._to_play += _frames(base64.b64decode(frame["media"]["payload"], validate=True))
            case "mark":
                self._to_play.append(frame["mark"]["name"])
            case "clear":  # Its marks come back all the same.
                self._to_play = deque(each for each in self._to_play if isinstance(each, str))

    def _send_next(self) -> None:
        is_saying = bool(self._to_send)
        sound = self._to_send[0] if is_saying else SILENT * FRAME_BYTES
        if isinstance(sound, str):
            self._send("dtmf", track="inbound_track", digit=sound)
            sound = SILENT * FRAME_BYTES
        place = {"chunk": str(len(self.sent) // FRAME_BYTES), "timestamp": str(len(self.sent) // 8)}
        self._send("media", track="inbound", **place, payload=base64.b64encode(sound).decode())
        self.sent += sound
        if is_saying:
            self.finished_saying_at = time.perf_counter()
            self._to_send.popleft()

    def _play_next(self) -> None:
        while self._to_play and isinstance(name := self._to_play[0], str):
            self._send("mark", name=name)
            self._to_play.popleft()
        sound = (
            self._to_play.popleft() if self._to_play and not self.is_held else SILENT * FRAME_BYTES
        )
        assert isinstance(sound, bytes)
        self.played += sound

    def _send(self, event: str, **fields: object) -> None:
        envelope = {"streamSid": _STREAM_SID, "sequenceNumber": str(next(self._numbers))}
        self._socket.send(json.dumps({"event": event, **envelope, event: fields}))


def _frames(mu_law: bytes) -> list[bytes]:
    starts = range(0, len(mu_law), FRAME_BYTES)
    return [mu_law[at : at + FRAME_BYTES].ljust(FRAME_BYTES, SILENT) for at in starts]
