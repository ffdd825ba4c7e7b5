"""Connects a Twilio Media Stream to the `relay` handler, and hears and speaks for the handler.

No model is given any work before the handler has admitted the socket. Sound is kept only in memory,
and only until it has been transcribed or played. When the caller pauses, the model is asked
at once, and its first clause is made ready, in case the pause proves to be the end of their turn.
"""

import base64
import json
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from ringback_handlers.events import GOING_AWAY, Refused
from ringback_local.machine.installation import Installation
from ringback_local.server.connection import (
    MOST_QUEUED_FRAMES,
    Connection,
    TextSocket,
)
from ringback_local.speech.cues import Cue, Paused, Resumed, Said, Talking, VoiceStarted
from ringback_local.speech.preload import Preloader
from ringback_local.speech.speaker import Speaker
from ringback_runtime.calls.call import Call, Stream
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.vocabulary import expected_words
from ringback_runtime.text.languages import ENGLISH

if TYPE_CHECKING:
    from ringback_local.speech.listener import Listener

log = logging.getLogger(__name__)

MOST_QUEUED_SOUND = 1500
"""How many frames of sound may wait while Whisper works: half a minute of them."""

_STALLED_SECONDS = 10  # Twilio sends silence too, so a live stream is never quiet.
_LARGEST_PAYLOAD = 8000  # One second.
_BYTES_A_SECOND = 8000


class MediaSocket(Connection):
    """Makes a Media Stream look like a ConversationRelay socket, using local speech models.

    The caller's sound becomes text frames for the handler, and the handler's text is spoken.
    """

    def __init__(
        self, twilio: TextSocket, installation: Installation, preloader: Preloader
    ) -> None:
        super().__init__()
        self._twilio = twilio
        self._installation = installation
        self._preloader = preloader
        self._outbound = _Outbound(twilio.send)
        self._speaker = Speaker(self._outbound)
        self._keys = _KeyClock()
        self._has_interrupted = False

    @property
    def may_tick(self) -> bool:
        return self._twilio.is_open and self._keys.has_caught_up and self.frames.empty()

    def first_frame(self, seconds: float) -> str | None:
        """Waits for Twilio's `start` frame, and returns it as a `setup` frame, or None."""
        give_up_at = time.monotonic() + seconds
        frame = parse(self._twilio.first_frame(seconds))
        if frame.event == "connected":
            frame = parse(self._twilio.first_frame(max(give_up_at - time.monotonic(), 0)))
        if (start := frame.start) is None:
            return None
        self._outbound.stream_sid = start.stream_sid
        return json.dumps({"type": "setup", **start.model_dump(by_alias=True)})

    def start(self) -> None:
        """Starts the threads that listen and speak. Raises if the models are not ready."""
        self._twilio.start()
        settings = self._installation.context().settings
        if (speech := self._preloader.await_speech(settings)) is None:
            raise Refused(503, "local speech is not ready")
        listener = speech.listener(self._expected_words, settings.turn_pause_seconds)
        self._run(lambda: self._speaker.run(speech.voice), then=self._leave_stream)
        self._run(lambda: self._listen(listener), then=lambda: self.close(GOING_AWAY))

    def send(self, text: str) -> None:
        """Passes one of the handler's frames to the speaker, as words to say or an instruction."""
        match json.loads(text):
            case {"type": "text", "token": words, "last": is_last, **rest}:
                self._speaker.say(words, is_last=is_last, language=str(rest.get("lang", ENGLISH)))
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
        """Closes only Twilio's socket, so that the handler still gets the caller's last words."""
        self._twilio.close(GOING_AWAY)

    def _run(self, work: Callable[[], None], then: Callable[[], None]) -> None:
        """Runs `work` on a new thread, logs any error, and then calls `then`."""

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
        """Feeds the caller's sound to `listener`, and handles other frames, until the call ends."""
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

    def _backlog(self) -> list["Inbound"]:
        """Waits for a frame from Twilio, and returns all that are queued. Raises on a stall."""
        waiting = self._twilio.frames
        try:
            texts = [waiting.get(timeout=_STALLED_SECONDS)]
        except queue.Empty:
            raise RingbackError("it has stalled") from None
        return [parse(text) for text in texts + [waiting.get() for _ in range(waiting.qsize())]]

    def _take(self, frame: "Inbound", listener: "Listener") -> None:
        """Handles a frame that is not sound: the stream's end, a playback mark or a key."""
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
        """Acts on what the listener heard: pauses or resumes speech, and tells the handler.

        A mere voice only pauses Ringback's speech. It takes sustained talk, or words, to make the
        handler drop it.
        """
        for cue in cues:
            match cue:
                case VoiceStarted():
                    self._speaker.pause()
                case Talking() if self._has_interrupted:
                    self._tell(type="prompt", last=False)
                case Talking():
                    self._interrupt()
                case Paused(text) if not self._keys.is_keying:
                    self._ask_early(text)
                case Resumed():
                    self._drop_early_reply()
                case Said(text=""):
                    self._drop_early_reply()
                    self._has_interrupted = False
                    self._speaker.resume()
                case Said(text, is_whole):
                    if not self._has_interrupted:
                        self._interrupt()
                    self._has_interrupted = False
                    self._speaker.yield_floor()
                    self._tell(type="prompt", voicePrompt=text, isWhole=is_whole)

    def _ask_early(self, text: str) -> None:
        """Has the model asked about the caller's words so far, as if their turn had ended."""
        from ringback_runtime.phone.early_reply import ask_early  # An idle server does without.

        self._drop_early_reply()
        context = self._installation.context()
        if (stream := context.read().get(Stream, self.name)) is None:
            return
        language = context.read().require(Call, stream.call).language
        self.early_reply = ask_early(
            context,
            stream.call,
            text,
            after_hearing=None if self._has_interrupted else self._speaker.heard_of_unfinished(),
            on_words=partial(self._speaker.prepare, language=language),
        )

    def _drop_early_reply(self) -> None:
        """Gives up any reply that was asked for early, since no turn will take it."""
        if self.early_reply:
            self.early_reply.drop()
            self.early_reply = None

    def _interrupt(self) -> None:
        """Tells the handler that the caller interrupted, and how much they had heard."""
        self._has_interrupted = True
        self._tell(type="interrupt", utteranceUntilInterrupt=self._speaker.heard_of_unfinished())

    def _tell(self, **frame: object) -> None:
        """Queues a frame for the handler, or raises if too many are waiting."""
        if self.frames.qsize() >= MOST_QUEUED_FRAMES:
            raise RingbackError("its frames come faster than they can be handled")
        self.frames.put(json.dumps(frame))

    def _expected_words(self) -> list[str]:
        """Returns words to prime Whisper with. Projects' names need a caller who may hear them."""
        view = self._installation.context().read()
        stream = view.get(Stream, self.name)
        may_know = stream is not None and view.require(Call, stream.call).caller.may_hear_briefing
        return expected_words(view, with_projects=may_know)


class _Part(BaseModel):
    """The base class for Twilio's frames and their parts, whose JSON keys are in camel case."""

    model_config = ConfigDict(alias_generator=to_camel, strict=True, hide_input_in_errors=True)


class _Start(_Part):
    """The part of a `start` frame that names the stream and the call."""

    stream_sid: str
    call_sid: str
    custom_parameters: dict[str, str] = {}


class _Media(_Part):
    """The part of a `media` frame that holds mu-law sound."""

    payload: Annotated[Base64Bytes, Field(repr=False)]


class _Dtmf(_Part):
    """The part of a `dtmf` frame that holds the key that was pressed."""

    digit: Annotated[str, Field(pattern=r"^[0-9*#]$", repr=False)]


class _Mark(_Part):
    """The part of a `mark` frame that names the point that playback has reached."""

    name: str


class Inbound(_Part):
    """One frame from a Twilio Media Stream."""

    event: str = ""
    start: _Start | None = None
    media: _Media | None = None
    dtmf: _Dtmf | None = None
    mark: _Mark | None = None


def parse(text: str | None) -> Inbound:
    """Parses a frame from Twilio. An invalid one comes back empty, and does not end the call."""
    try:
        return Inbound.model_validate_json(text or "")
    except ValidationError:
        return Inbound()


@dataclass
class _Outbound:
    """Sends frames to a Twilio Media Stream."""

    send: Callable[[str], None]
    stream_sid: str = ""

    def play(self, mu_law: bytes, mark: str) -> None:
        """Sends sound to be played, and then a mark that Twilio returns once it has been."""
        for at in range(0, len(mu_law), _LARGEST_PAYLOAD):
            payload = base64.b64encode(mu_law[at : at + _LARGEST_PAYLOAD]).decode()
            self._send("media", media={"payload": payload})
        self._send("mark", mark={"name": mark})

    def clear(self) -> None:
        """Has Twilio drop the sound that it has not yet played."""
        self._send("clear")

    def _send(self, event: str, **fields: object) -> None:
        self.send(json.dumps({"event": event, "streamSid": self.stream_sid, **fields}))


class _KeyClock:
    """Times the pause after a key press by the sound received, as the caller made it.

    The handler takes a pause by the wall clock to show that a key was pressed alone. If the line
    stalls, or frames wait behind Whisper, the first digit of a PIN would pass for a verdict.
    """

    def __init__(self) -> None:
        self._pause = self._pressed_at = 0.0
        self._seconds_since = float("inf")

    @property
    def is_keying(self) -> bool:
        """Whether the last key was so recent, in sound, that more may follow it."""
        return self._seconds_since < 2 * self._pause

    @property
    def has_caught_up(self) -> bool:
        """Whether the sound shows every pause that the wall clock would, so a tick is safe.

        One pause ends a lone key, and two end a PIN.
        """
        second_is_far_off = time.monotonic() < self._pressed_at + 1.5 * self._pause
        return not self.is_keying or (self._seconds_since >= self._pause and second_is_far_off)

    def press(self, key: str, pause_seconds: float) -> None:
        """Starts timing the pause after a key. `#` ends the entry at once."""
        self._pause, self._pressed_at = pause_seconds, time.monotonic()
        self._seconds_since = float("inf") if key == "#" else 0

    def count(self, mu_law: bytes) -> None:
        """Adds the length of this sound to the time since the last key."""
        self._seconds_since += len(mu_law) / _BYTES_A_SECOND
