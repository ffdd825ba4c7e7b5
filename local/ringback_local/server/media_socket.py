"""Stands between a Media Stream and the `relay` handler, and hears and speaks for it.

No model is given any work before the handler has admitted the socket. Sound is kept only in
memory, and only until it has been transcribed or played.
"""

import json
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from ringback_handlers.events import Refused
from ringback_local.installation import Installation
from ringback_local.server.connection import (
    GOING_AWAY,
    MOST_QUEUED_FRAMES,
    Connection,
    TextSocket,
)
from ringback_local.server.key_clock import KeyClock
from ringback_local.server.media_frames import Inbound, Outbound, parse
from ringback_local.speech.cues import Cue, Said, Stirred, Talking
from ringback_local.speech.speaker import Speaker
from ringback_local.speech.warming import Warmer
from ringback_runtime.calls.call import Call, Stream
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.vocabulary import expected_words

if TYPE_CHECKING:
    from ringback_local.speech.listener import Listener

log = logging.getLogger(__name__)

MOST_QUEUED_SOUND = 1500
"""Frames that may wait while Whisper works: half a minute of them."""

_STALLED_SECONDS = 10  # Twilio sends silence too, so a live stream is never quiet.


class MediaSocket(Connection):
    def __init__(self, twilio: TextSocket, installation: Installation, warmer: Warmer) -> None:
        super().__init__()
        self._twilio = twilio
        self._installation = installation
        self._warmer = warmer
        self._line = Outbound(twilio.send)
        self._speaker = Speaker(self._line)
        self._keys = KeyClock()
        self._has_interrupted = False

    @property
    def may_tick(self) -> bool:
        return self._twilio.is_open and self._keys.has_caught_up and self.frames.empty()

    def first_frame(self, seconds: float) -> str | None:
        give_up_at = time.monotonic() + seconds
        frame = parse(self._twilio.first_frame(seconds))
        if frame.event == "connected":
            frame = parse(self._twilio.first_frame(max(give_up_at - time.monotonic(), 0)))
        if (start := frame.start) is None:
            return None
        self._line.stream_sid = start.stream_sid
        return json.dumps({"type": "setup", **start.model_dump(by_alias=True)})

    def start(self) -> None:
        self._twilio.start()
        settings = self._installation.context().settings
        if (speech := self._warmer.await_speech(settings)) is None:
            raise Refused(503, "local speech is not ready")
        listener = speech.listener(self._expected_words, settings.turn_pause_seconds)
        self._run(lambda: self._speaker.run(speech.voice), then=self._leave_stream)
        self._run(lambda: self._listen(listener), then=lambda: self.close(GOING_AWAY))

    def send(self, text: str) -> None:
        match json.loads(text):
            case {"type": "text", "token": words, "last": is_last}:
                self._speaker.say(words, is_last=is_last)
            case {"type": "mark", "name": name}:
                self._speaker.mark(name)
            case {"type": "expect"}:
                self._speaker.expect_reply()
            case {"type": "clear"}:
                self._speaker.clear()
            case {"type": "end"}:
                self._speaker.finish()

    def close(self, code: int) -> None:
        self._end_frames()
        self._twilio.close(code)
        self._speaker.stop()

    def _leave_stream(self) -> None:
        """The handler's frames go on until the last words are transcribed."""
        self._twilio.close(GOING_AWAY)

    def _run(self, work: Callable[[], None], then: Callable[[], None]) -> None:
        def run() -> None:
            try:
                work()
            except RingbackError as error:
                log.warning("closed a call's stream: %s", error)
            except Exception:
                log.exception("a call's sound could not be handled")
            then()

        threading.Thread(target=run, daemon=True).start()

    def _listen(self, listener: "Listener") -> None:
        while self.is_open and (self._twilio.is_open or not self._twilio.frames.empty()):
            for is_sound, frames in groupby(self._backlog(), lambda each: each.media is not None):
                if is_sound:  # All at once, so that no time goes on a pause that is already over.
                    sound = b"".join(each.media.payload for each in frames if each.media)
                    self._follow(listener.hear(sound))
                    self._keys.count(sound)
                    continue
                for frame in frames:
                    self._take(frame, listener)
        self._follow(listener.hang_up())

    def _backlog(self) -> list[Inbound]:
        waiting = self._twilio.frames
        try:
            texts = [waiting.get(timeout=_STALLED_SECONDS)]
        except queue.Empty:
            raise RingbackError("it has stalled") from None
        return [parse(text) for text in texts + [waiting.get() for _ in range(waiting.qsize())]]

    def _take(self, frame: Inbound, listener: "Listener") -> None:
        if frame.event == "stop":
            self._speaker.stop()
        elif frame.mark and (name := self._speaker.confirm(frame.mark.name)):
            self._tell(type="played", name=name)
        elif frame.dtmf:
            # Words between two keys are someone else's, and would make the handler start afresh.
            self._follow(listener.end_turn(keeps_words=not self._keys.is_keying))
            pause_seconds = self._installation.context().settings.key_pause_seconds
            self._keys.press(frame.dtmf.digit, pause_seconds)
            self._tell(type="dtmf", digit=frame.dtmf.digit)

    def _follow(self, cues: Iterable[Cue]) -> None:
        """A voice only pauses Ringback. It takes talk, or words, to make the handler drop it."""
        for cue in cues:
            match cue:
                case Stirred():
                    self._speaker.pause()
                case Talking() if self._has_interrupted:
                    self._tell(type="prompt", last=False)
                case Talking():
                    self._interrupt()
                case Said(text=""):
                    self._has_interrupted = False
                    self._speaker.resume()
                case Said(text, is_whole):
                    if not self._has_interrupted:
                        self._interrupt()
                    self._has_interrupted = False
                    self._speaker.yield_floor()
                    self._tell(type="prompt", voicePrompt=text, isWhole=is_whole)

    def _interrupt(self) -> None:
        self._has_interrupted = True
        self._tell(type="interrupt", utteranceUntilInterrupt=self._speaker.heard_of_unfinished())

    def _tell(self, **frame: object) -> None:
        if self.frames.qsize() >= MOST_QUEUED_FRAMES:
            raise RingbackError("its frames come faster than they can be handled")
        self.frames.put(json.dumps(frame))

    def _expected_words(self) -> list[str]:
        view = self._installation.context().read()
        stream = view.get(Stream, self.name)
        may_know = stream is not None and view.require(Call, stream.call).caller.may_hear_briefing
        return expected_words(view, with_projects=may_know)
