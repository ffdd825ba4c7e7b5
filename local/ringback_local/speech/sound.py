"""Defines Ringback's form of audio samples, and converts it to and from a phone line's mu-law."""

from typing import Literal

import av
import numpy as np
from numpy.typing import NDArray

Sound = NDArray[np.float32]
"""Mono samples from -1 to 1, at `RATE` unless another rate is given with them."""

RATE = 16_000
LINE_RATE = 8_000
"""The sample rate of a phone line, on which each sample is one byte."""


class LineDecoder:
    """Decodes a phone line's mu-law stream piece by piece, leaving no click between the pieces."""

    def __init__(self) -> None:
        self._codec = _mu_law("r")
        self._resampler = av.AudioResampler("flt", "mono", RATE)

    def decode(self, mu_law: bytes) -> Sound:
        frames = self._codec.decode(av.Packet(mu_law)) if mu_law else []  # Empty would end it.
        return samples_of([each for frame in frames for each in self._resampler.resample(frame)])


def for_the_line(sound: Sound, rate: int = RATE) -> bytes:
    """Encodes samples as the 8 kHz mu-law that a phone line carries."""
    return b"".join(map(bytes, _mu_law("w").encode(frame_of(sound, rate)))) if len(sound) else b""


def resampled(sound: Sound, rate: int, new_rate: int) -> Sound:
    """Converts samples from one rate to another."""
    if rate == new_rate or not len(sound):
        return sound
    resampler = av.AudioResampler("flt", "mono", new_rate)
    return samples_of([*resampler.resample(frame_of(sound, rate)), *resampler.resample(None)])


def frame_of(sound: Sound, rate: int) -> av.AudioFrame:
    """Wraps samples in a PyAV audio frame."""
    frame = av.AudioFrame.from_ndarray(sound.astype(np.float32)[None], "flt", "mono")
    frame.sample_rate = rate
    return frame


def samples_of(frames: list[av.AudioFrame]) -> Sound:
    """Joins PyAV audio frames into one array of samples."""
    return np.concatenate([silence(0), *(each.to_ndarray()[0] for each in frames)])


def silence(seconds: float, rate: int = RATE) -> Sound:
    """Returns that many seconds of silent samples."""
    return np.zeros(round(seconds * rate), np.float32)


def _mu_law(mode: Literal["r", "w"]) -> av.AudioCodecContext:
    """Creates a mu-law codec for phone audio: a decoder for "r", or an encoder for "w"."""
    codec = av.CodecContext.create("pcm_mulaw", mode)
    codec.sample_rate, codec.layout, codec.format = LINE_RATE, "mono", "s16"
    return codec
