"""A simulated call that is really spoken, for `media`."""

import time

import numpy as np

from ringback_local.rehearsal.media_stream import SILENT, MediaStream
from ringback_local.rehearsal.phone import Phone, SimulatedCall
from ringback_local.rehearsal.wire import Socket
from ringback_local.speech.sound import LINE_RATE, for_the_line
from ringback_local.speech.synthesis import Synthesiser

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
