"""Stands between a Media Stream and the `relay` handler, and hears and speaks for it.

No model is given any work before the handler has admitted the socket. Sound is kept only in
memory, and only until it has been transcribed or played.

The frames of Twilio's Media Streams.

Times the pause after a key in sound, as the caller made it.

The handler takes a pause by the wall clock to show that a key was pressed alone. If the line
stalls, or frames wait behind Whisper, the first digit of a PIN would pass for a verdict.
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
from ringback_local.machine.installation import Installation
from ringback_local.server.connection import (
    GOING_AWAY,
    MOST_QUEUED_FRAMES,
    Connection,
    TextSocket,
)
from ringback_local.speech.cues import Cue, Said, Stirred, Talking
from ringback_local.speech.preload import Preloader
from ringback_local.speech.speaker import Speaker
from ringback_runtime.calls.call import Call, Stream
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.vocabulary import expected_words

if TYPE_CHECKING:
    from ringback_local.speech.listener import Listener
import base64
from dataclasses import dataclass
from typing import Annotated

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

log = logging.getLogger(__name__)

MOST_QUEUED_SOUND = 1500
"""Frames that may wait while Whisper works: half a minute of them."""

_STALLED_SECONDS = 10  # Twilio sends silence too, so a live stream is never quiet.

_LARGEST_PAYLOAD = 8000  # One second.

_BYTES_A_SECOND = 8000


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, strict=True, hide_input_in_errors=True)


class _Start(_Part):
    stream_sid: str
    call_sid: str
    custom_parameters: dict[str, str] = {}


class _Media(_Part):
    payload: Annotated[Base64Bytes, Field(repr=False)]


class _Dtmf(_Part):
    digit: Annotated[str, Field(pattern=r"^[0-9*#]$", repr=False)]


class _Mark(_Part):
    name: str


class Inbound(_Part):
    event: str = ""
    start: _Start | None = None
    media: _Media | None = None
    dtmf: _Dtmf | None = None
    mark: _Mark | None = None


def parse(text: str | None) -> Inbound:
    """A frame that makes no sense comes back empty. It is no reason to end a call."""
    try:
        return Inbound.model_validate_json(text or "")
    except ValidationError:
        return Inbound()


@dataclass
class Outbound:
    send: Callable[[str], None]
    stream_sid: str = ""

    def play(self, mu_law: bytes, mark: str) -> None:
        for at in range(0, len(mu_law), _LARGEST_PAYLOAD):
            payload = base64.b64encode(mu_law[at : at + _LARGEST_PAYLOAD]).decode()
            self._send("media", media={"payload": payload})
        self._send("mark", mark={"name": mark})

    def clear(self) -> None:
        self._send("clear")

    def _send(self, event: str, **fields: object) -> None:
        self.send(json.dumps({"event": event, "streamSid": self.stream_sid, **fields}))


class KeyClock:
    def __init__(self) -> None:
        self._pause = self._pressed_at = 0.0
        self._seconds_since = float("inf")

    @property
    def is_keying(self) -> bool:
        return self._seconds_since < 2 * self._pause

    @property
    def has_caught_up(self) -> bool:
        """One pause ends a lone key, and two end a PIN."""
        second_is_far_off = time.monotonic() < self._pressed_at + 1.5 * self._pause
        return not self.is_keying or (self._seconds_since >= self._pause and second_is_far_off)

    def press(self, key: str, pause_seconds: float) -> None:
        self._pause, self._pressed_at = pause_seconds, time.monotonic()
        self._seconds_since = float("inf") if key == "#" else 0

    def count(self, mu_law: bytes) -> None:
        self._seconds_since += len(mu_law) / _BYTES_A_SECOND


class MediaSocket(Connection):
    def __init__(self, twilio: TextSocket, installation: Installation, warmer: Preloader) -> None:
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
