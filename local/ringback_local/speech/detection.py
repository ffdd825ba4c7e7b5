"""Tells a voice from silence and noise, 32 ms at a time."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from faster_whisper.vad import get_vad_model

from ringback_local.speech.sound import RATE, Sound, silence

_SAMPLES, _LEAD_IN = 512, 64  # Silero's own sizes.
MOMENT_SECONDS = _SAMPLES / RATE

_STARTS_AT, _STOPS_AT = 0.5, 0.35
_PERIODS = slice(RATE // 400, RATE // 70)  # Of a human voice.
_PITCHED_AT, _TOO_STEADY = 0.45, 0.99
_QUIETEST, _ABOVE_BACKGROUND = 0.001, 3
_BACKGROUND_MOMENTS = 60


class Moment(NamedTuple):
    """A 32 ms slice of sound, and what the voice detector found in it."""

    sound: Sound
    is_speech: bool
    is_audible: bool
    """Whether it is speech or well above the background. Silero alone is late for a soft start."""
    is_pitched: bool
    """Whether it is like a vowel, not a cough or a hum, whose start Silero can take for speech."""


class Detector:
    """Detects voice activity in one stream of sound, with the Silero model."""

    def __init__(self) -> None:
        self._silero = get_vad_model().session
        self._state = [np.zeros((1, 1, 128), np.float32)] * 2
        self._previous = silence(MOMENT_SECONDS)
        self._rest = silence(0)
        self._is_speech = False
        self._levels: deque[float] = deque(maxlen=_BACKGROUND_MOMENTS)

    def moments(self, sound: Sound) -> Iterator[Moment]:
        """Takes more of the stream, and yields each whole 32 ms slice with its classification."""
        self._rest = np.concatenate([self._rest, sound])
        while len(self._rest) >= _SAMPLES:
            moment, self._rest = np.split(self._rest, [_SAMPLES])
            both, self._previous = np.concatenate([self._previous, moment]), moment
            self._is_speech = self._chance(both) >= (_STOPS_AT if self._is_speech else _STARTS_AT)
            is_audible = self._stands_out(moment) or self._is_speech
            yield Moment(moment, self._is_speech, is_audible, is_audible and _is_pitched(both))

    def _stands_out(self, moment: Sound) -> bool:
        """Notes a slice's loudness, and returns whether it is well above the recent background."""
        self._levels.append(level := float(moment.std()))
        return level > _ABOVE_BACKGROUND * max(min(self._levels), _QUIETEST)

    def _chance(self, sound: Sound) -> float:
        """Returns Silero's probability that the newest slice of `sound` is speech."""
        hidden, cell = self._state
        given = {"input": sound[None, -(_LEAD_IN + _SAMPLES) :], "h": hidden, "c": cell}
        chance, *self._state = self._silero.run(None, given)
        return float(chance.item())


def _is_pitched(sound: Sound) -> bool:
    """Whether the end of `sound` repeats at a human pitch, but less exactly than a pure tone."""
    latest = sound[-_SAMPLES:]
    earlier = np.lib.stride_tricks.sliding_window_view(sound, _SAMPLES)[::-1][_PERIODS]
    sizes = np.linalg.norm(earlier, axis=1) * np.linalg.norm(latest)
    return bool(_PITCHED_AT <= np.max(earlier @ latest / (sizes + 1e-9)) < _TOO_STEADY)
