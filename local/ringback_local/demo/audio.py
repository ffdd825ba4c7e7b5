"""`demo --audio`: gives the simulated owner a voice, and records the calls.

A simulated call that is really spoken, for `media`.
"""

import time
import wave
from pathlib import Path

import numpy as np

from ringback_local.demo.fakes.media_stream import SILENT, MediaStream
from ringback_local.demo.fakes.phone import Phone, SimulatedCall
from ringback_local.demo.fakes.wire import Socket, Wire
from ringback_local.demo.narration import line
from ringback_local.machine.installation import Installation
from ringback_local.speech.models import Piper, piper_for, shelf_of, whisper_for
from ringback_local.speech.sound import LINE_RATE, RATE, LineDecoder, for_the_line, silence
from ringback_local.speech.synthesis import Synthesiser
from ringback_runtime.calls.call import Call
from ringback_runtime.settings.schema import Settings
from ringback_runtime.utterances import Utterance

_OWNERS_VOICE = "en_US-john-medium"
_BETWEEN_CALLS_SECONDS = 1.5
_GLANCE_SECONDS = 0.05

_KEYPAD = "123456789*0#"
_ROW_HERTZ, _COLUMN_HERTZ = (697, 770, 852, 941), (1209, 1336, 1477)
_KEY_SAMPLES = LINE_RATE // 10


class AudioCall(SimulatedCall):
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
        self.stream.say(for_the_line(self._voice.say(text), self._voice.rate))

    def press(self, keys: str) -> None:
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
        assert self.socket
        self.stream = MediaStream(self.socket, self.sid, parameters, self._speed)

    def _receive(self, socket: Socket, seconds: float) -> None:
        if self.stream.is_open:
            time.sleep(min(seconds, 0.05))
        else:
            self._leave_socket("")


def _tone(key: str) -> bytes:
    row, column = divmod(_KEYPAD.index(key), 3)
    turns = 2 * np.pi * np.arange(_KEY_SAMPLES) / LINE_RATE
    tone = 0.1 * (np.sin(turns * _ROW_HERTZ[row]) + np.sin(turns * _COLUMN_HERTZ[column]))
    return for_the_line(tone.astype(np.float32), LINE_RATE)


class Studio:
    def __init__(self, settings: Settings, file: Path) -> None:
        self.variables = {
            "RINGBACK_VOICE_MODE": "media",
            "RINGBACK_WHISPER_MODEL": str(whisper_for(settings).fetch()),
            "RINGBACK_PIPER_VOICE": str(piper_for(settings).fetch()),
        }
        (model := Piper(_OWNERS_VOICE, shelf_of(settings))).fetch()
        self._voice = Synthesiser(model, is_repeatable=True)
        self._file = file
        self._calls: list[AudioCall] = []

    def phone(self, wire: Wire, installation: Installation) -> Phone:
        return _StudioPhone(wire, installation, self._voice, self._calls)

    def save(self) -> float:
        """Returns the recording's length in seconds."""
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


class _StudioPhone(Phone):
    def __init__(
        self, wire: Wire, installation: Installation, voice: Synthesiser, calls: list[AudioCall]
    ) -> None:
        super().__init__(wire, speaking_rate=15, patience_seconds=120)
        self.installation, self._voice, self._calls = installation, voice, calls

    def _new_call(self, form: dict[str, str], status_url: str) -> AudioCall:
        self._calls.append(call := _CaptionedCall(self, form, status_url, self._voice))
        return call


class _CaptionedCall(AudioCall):
    """The script takes its cues from the call's transcript, so that it cannot mishear."""

    _phone: _StudioPhone
    _key = ""
    _captions = 0

    def hear(self, pattern: str, seconds: float | None = None, *, to_the_end: bool = True) -> str:
        """Always hears those words out, and nothing that Ringback begins later."""
        said = super().hear(pattern, seconds, to_the_end=False)
        while self._record().thinking_until and not self.is_over:
            self.wait(_GLANCE_SECONDS)
        unplayed = self._record().playback.marks
        while (
            any(mark in unplayed for mark in self._record().playback.marks) and self.stream.is_open
        ):
            time.sleep(_GLANCE_SECONDS)
        return said

    def _set_up(self, parameters: dict[str, str]) -> None:
        self._key = parameters["call"]
        super()._set_up(parameters)

    def _receive(self, socket: Socket, seconds: float) -> None:
        super()._receive(socket, seconds)
        view = self._phone.installation.context().read()
        while said := view.get(Utterance, f"{self._key}:{self._captions + 1}"):
            self._captions += 1
            line("Ringback" if said.speaker == "ringback" else "Heard as", said.text)
            self.everything_said += f"{said.text} " if said.speaker == "ringback" else ""

    def _record(self) -> Call:
        return self._phone.installation.context().read().require(Call, self._key)
