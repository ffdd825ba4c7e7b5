"""Fakes Twilio's end of a Media Stream, the WebSocket that carries a call's sound."""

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
    """A stream whose thread sends one 20 ms frame of mu-law sound at a time, and plays one.

    As Twilio does, it returns each of Ringback's marks once the sound before it has played or been
    cleared. `speed` is how many times faster than real time it runs.
    """

    def __init__(self, socket: Socket, call_sid: str, parameters: dict[str, str], speed: float):
        self.sent, self.played = bytearray(), bytearray()
        """The caller's sound and Ringback's. They stay in step, since both include silence."""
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

    def say(self, mu_law: bytes, then_key: str = "") -> None:
        """Sends the caller's sound and then any key press, and waits until all is sent."""
        self._to_send += [*_frames(mu_law), *then_key]
        while self._to_send and self.is_open:
            time.sleep(self._seconds / 2)

    def hang_up(self) -> None:
        """Tells Ringback that the stream has stopped, and waits for the thread to end."""
        self._is_hanging_up = True
        self._thread.join()

    def _run(self) -> None:
        """Receives, sends and plays frames at a steady pace, until either end stops."""
        due_at = time.perf_counter()
        try:
            while self.is_open and not self._is_hanging_up:
                due_at += self._seconds
                while text := self._socket.receive(max(due_at - time.perf_counter(), 0)):
                    frame = json.loads(text)
                    if frame["streamSid"] == _STREAM_SID:
                        self._take(frame)
                self._send_next()
                self._return_marks()
                self.played += self._next_sound()
            if self._is_hanging_up:
                self._send("stop", **self._call)
        except SocketClosed:
            pass
        finally:
            self.is_open = False

    def _take(self, frame: dict[str, Any]) -> None:
        """Queues sound or a mark from Ringback, or clears the sound that is queued."""
        match frame["event"]:
            case "media":
                self._to_play += _frames(base64.b64decode(frame["media"]["payload"], validate=True))
            case "mark":
                self._to_play.append(frame["mark"]["name"])
            case "clear":  # Its marks come back all the same.
                self._to_play = deque(each for each in self._to_play if isinstance(each, str))

    def _send_next(self) -> None:
        """Sends the caller's next frame of sound or key press, or else a frame of silence."""
        is_saying = bool(self._to_send)
        sound = self._to_send[0] if is_saying else SILENT * FRAME_BYTES
        if isinstance(sound, str):
            self._send("dtmf", track="inbound_track", digit=sound)
            sound = SILENT * FRAME_BYTES
        place = {"chunk": str(len(self.sent) // FRAME_BYTES), "timestamp": str(len(self.sent) // 8)}
        self._send("media", track="inbound", **place, payload=base64.b64encode(sound).decode())
        self.sent += sound
        if is_saying:
            self._to_send.popleft()

    def _return_marks(self) -> None:
        """Sends back each mark that has no unplayed sound before it."""
        while self._to_play and isinstance(name := self._to_play[0], str):
            self._send("mark", name=name)
            self._to_play.popleft()

    def _next_sound(self) -> bytes:
        """Takes Ringback's next frame of sound off the queue, or returns silence if it is empty."""
        sound = self._to_play.popleft() if self._to_play else SILENT * FRAME_BYTES
        assert isinstance(sound, bytes)
        return sound

    def _send(self, event: str, **fields: object) -> None:
        """Sends Ringback one numbered event in Twilio's format."""
        envelope = {"streamSid": _STREAM_SID, "sequenceNumber": str(next(self._numbers))}
        self._socket.send(json.dumps({"event": event, **envelope, event: fields}))


def _frames(mu_law: bytes) -> list[bytes]:
    """Cuts sound into 20 ms frames, and pads the last with silence."""
    starts = range(0, len(mu_law), FRAME_BYTES)
    return [mu_law[at : at + FRAME_BYTES].ljust(FRAME_BYTES, SILENT) for at in starts]
