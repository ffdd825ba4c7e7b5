"""Extends the demo's Media Stream, so that a test can watch it, hold its sound and stall it."""

import time
from contextlib import contextmanager

from ringback_local.demo.fakes.media_stream import FRAME_BYTES, SILENT, MediaStream


class WatchedStream(MediaStream):
    def __init__(self, socket, call_sid, parameters, speed):
        self.events = []
        """When each of Ringback's frames came, by `time.perf_counter`."""
        self.finished_saying_at = 0.0
        self.is_held = False
        """While it is, sound queues and does not play."""
        self._is_waiting = False
        super().__init__(socket, call_sid, parameters, speed)  # Last, since it starts the thread.

    @property
    def is_playing(self):
        return self.is_open and bool(self._to_play)

    def stall(self):
        """Neither sends nor reads again, and leaves the socket open."""
        self.is_open = False
        self._thread.join()

    @contextmanager
    def waiting_after(self, mu_law):
        """Says this, and then sends only empty frames, so that no more of a pause goes by."""
        self._is_waiting = True
        self.say(mu_law)
        yield
        self._is_waiting = False

    def _send_next(self):
        if self._to_send or not self._is_waiting:
            super()._send_next()
        else:
            self._send("media", payload="")

    def _take(self, frame):
        self.events.append((time.perf_counter(), frame["event"]))
        super()._take(frame)

    def _next_sound(self):
        return SILENT * FRAME_BYTES if self.is_held else super()._next_sound()

    def _send(self, event, **fields):
        super()._send(event, **fields)
        if event == "media" and self._to_send:
            self.finished_saying_at = time.perf_counter()
