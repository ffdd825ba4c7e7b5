"""Supports `demo --audio`: it speaks the simulated owner's words, and records the calls."""

import time
import wave
from pathlib import Path

import numpy as np

from ringback_local.demo.fakes.media_stream import SILENT, MediaStream
from ringback_local.demo.fakes.phone import Phone, SimulatedCall
from ringback_local.demo.fakes.wire import Socket, Wire
from ringback_local.demo.narration import line
from ringback_local.machine.installation import Installation
from ringback_local.speech.models import Piper, models_folder, pipers_for, whisper_for
from ringback_local.speech.sound import LINE_RATE, RATE, LineDecoder, for_the_line, silence
from ringback_local.speech.synthesis import Synthesiser
from ringback_runtime.calls.call import Call
from ringback_runtime.settings.schema import Settings
from ringback_runtime.text.languages import ENGLISH, is_english
from ringback_runtime.utterances import Utterance

_OWNERS_VOICE = "en_US-john-medium"
_BETWEEN_CALLS_SECONDS = 1.5
_POLL_SECONDS = 0.05

_KEYPAD = "123456789*0#"
_ROW_HERTZ, _COLUMN_HERTZ = (697, 770, 852, 941), (1209, 1336, 1477)
_KEY_SAMPLES = LINE_RATE // 10


class AudioCall(SimulatedCall):
    """A simulated call in the `media` voice mode, on which the caller's words are real sound."""

    stream_type = MediaStream
    stream: MediaStream

    def __init__(
        self,
        phone: Phone,
        form: dict[str, str],
        status_url: str,
        voice: Synthesiser,
        speed: float = 1,
    ) -> None:
        super().__init__(phone, form, status_url)
        self._voice = voice
        self._speed = speed

    def say(self, text: str) -> None:
        """Synthesises the words, and sends them as the caller's sound."""
        self.stream.say(for_the_line(self._voice.say(text), self._voice.rate))

    def press(self, keys: str) -> None:
        """Presses these keys. On a media stream, each is sent as a tone and as an event."""
        if self.socket is None:
            super().press(keys)
            return
        for key in keys:  # A line may carry the tone as well as report the key.
            self.stream.say(SILENT * _KEY_SAMPLES + _tone(key), then_key=key)

    def hang_up(self) -> None:
        if self.socket:
            self.stream.hang_up()
        super().hang_up()

    def _set_up(self, parameters: dict[str, str]) -> None:
        """Starts the media stream on the socket that has just opened."""
        assert self.socket
        self.stream = self.stream_type(self.socket, self.sid, parameters, self._speed)

    def _receive(self, socket: Socket, seconds: float) -> None:
        """Sleeps briefly while the stream's own thread receives, or leaves a stream that ended."""
        if self.stream.is_open:
            time.sleep(min(seconds, 0.05))
        else:
            self._leave_socket("")


def _tone(key: str) -> bytes:
    """Returns the sound of a keypad key, as mu-law."""
    row, column = divmod(_KEYPAD.index(key), 3)
    turns = 2 * np.pi * np.arange(_KEY_SAMPLES) / LINE_RATE
    tone = 0.1 * (np.sin(turns * _ROW_HERTZ[row]) + np.sin(turns * _COLUMN_HERTZ[column]))
    return for_the_line(tone.astype(np.float32), LINE_RATE)


class Recorder:
    """Makes a phone whose calls are really spoken, and saves their sound in one WAV file.

    Creating it downloads any speech models that are missing.
    """

    def __init__(self, settings: Settings, file: Path) -> None:
        if not is_english(settings.language):  # The demo's owner speaks English.
            settings = settings.model_copy(update={"language": ENGLISH, "piper_voice": None})
        self.variables = {
            "RINGBACK_VOICE_MODE": "media",
            "RINGBACK_WHISPER_MODEL": str(whisper_for(settings).fetch()),
            "RINGBACK_PIPER_VOICE": str(pipers_for(settings)[ENGLISH].fetch()),
        }
        model = Piper(_OWNERS_VOICE, models_folder(settings))
        model.fetch()
        self._voice = Synthesiser(model, is_repeatable=True)
        self._file = file
        self._calls: list[AudioCall] = []

    def phone(self, wire: Wire, installation: Installation) -> Phone:
        """Returns a phone whose calls are spoken, printed as captions, and kept for `save`."""
        return _RecordingPhone(wire, installation, self._voice, self._calls)

    def save(self) -> float:
        """Writes both sides of every call to the file, and returns its length in seconds."""
        parts = []
        for call in self._calls:
            sent, played = call.stream.sent, call.stream.played
            mix = sum(LineDecoder().decode(bytes(each[: len(played)])) for each in (sent, played))
            parts += [mix, silence(_BETWEEN_CALLS_SECONDS)]
        samples = (np.concatenate(parts).clip(-1, 1) * 0x7FFF).astype(np.int16)
        with wave.open(str(self._file), "wb") as recording:
            recording.setparams((1, samples.itemsize, RATE, len(samples), "NONE", ""))
            recording.writeframes(samples.tobytes())
        return len(samples) / RATE


class _RecordingPhone(Phone):
    """A phone that makes captioned calls, and adds each to the recorder's list."""

    def __init__(
        self, wire: Wire, installation: Installation, voice: Synthesiser, calls: list[AudioCall]
    ) -> None:
        super().__init__(wire, speaking_rate=15, patience_seconds=120)
        self.installation, self._voice, self._calls = installation, voice, calls

    def _new_call(self, form: dict[str, str], status_url: str) -> AudioCall:
        call = _CaptionedCall(self, form, status_url, self._voice)
        self._calls.append(call)
        return call


class _CaptionedCall(AudioCall):
    """A spoken call that prints Ringback's stored transcript of it as it goes.

    `hear` reads that transcript and not the sound, so the demo cannot mishear.
    """

    _phone: _RecordingPhone
    _key = ""
    _captions = 0

    def hear(self, pattern: str, seconds: float | None = None, *, to_the_end: bool = True) -> str:
        """Waits until these words have been said and played, and returns the new transcript.

        Whatever `to_the_end` is, it waits for the end of this speech, but not for any that Ringback
        begins later.
        """
        said = super().hear(pattern, seconds, to_the_end=False)
        while self._record().thinking_until and not self.is_over:
            self.wait(_POLL_SECONDS)
        unplayed = self._record().playback.marks
        while (
            any(mark in unplayed for mark in self._record().playback.marks) and self.stream.is_open
        ):
            time.sleep(_POLL_SECONDS)
        return said

    def _set_up(self, parameters: dict[str, str]) -> None:
        """Notes Ringback's key for the call, and starts the media stream."""
        self._key = parameters["call"]
        super()._set_up(parameters)

    def _receive(self, socket: Socket, seconds: float) -> None:
        """Waits briefly, and then prints any new lines of the call's transcript."""
        super()._receive(socket, seconds)
        view = self._phone.installation.context().read()
        while said := view.get(Utterance, f"{self._key}:{self._captions + 1}"):
            self._captions += 1
            if said.speaker == "ringback":
                line("Ringback", said.text)
                self.everything_said += f"{said.text} "
            else:
                line("Heard as", said.text)

    def _record(self) -> Call:
        """Reads Ringback's stored record of this call."""
        return self._phone.installation.context().read().require(Call, self._key)
