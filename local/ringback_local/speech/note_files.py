"""Decodes and encodes the audio files of chat voice messages, all in memory."""

import io
from collections.abc import Iterator

import av
from av.container import InputContainer

from ringback_local.speech.sound import RATE, Sound, frame_of, samples_of
from ringback_runtime.channels.voice import BadNote, require_short_enough

# What the apps record. Other formats include playlists, which open further files and addresses.
_ONLY_AUDIO = {
    "format_whitelist": "ogg,mov,matroska,aac,mp3",
    "codec_whitelist": "opus,libopus,vorbis,aac,mp3,mp3float",
    "protocol_whitelist": "none",
}
_GUESSED_LENGTHS = ("aac", "mp3")  # From the bit rate of their first moments.
_SLACK_SECONDS, _SLACK_SHARE = 1.5, 0.02
_DAMAGED = "it is damaged, or is not audio that I know; record it again"
_OPUS_RATE, _OPUS_BITS_A_SECOND = 48_000, 32_000


def decode(audio: bytes, declared_seconds: float | None) -> Sound:
    """Decodes a voice message's file to samples. Raises `BadNote` if it is damaged or too long.

    Audio that is much shorter than the file says, or than `declared_seconds`, counts as damaged.
    """
    try:
        with av.open(io.BytesIO(audio), "r", container_options=_ONLY_AUDIO) as file:
            is_exact = file.duration and file.format.name not in _GUESSED_LENGTHS
            own_seconds = (file.duration or 0) / av.time_base if is_exact else 0
            require_short_enough(own_seconds)
            sound = samples_of(list(_frames(file)))
    except (av.FFmpegError, ValueError, IndexError, OSError):
        raise BadNote(_DAMAGED) from None
    # A decoder passes over what is missing, and half an instruction can mean the opposite.
    least = max(own_seconds, declared_seconds or 0) * (1 - _SLACK_SHARE) - _SLACK_SECONDS
    if len(sound) / RATE <= max(least, 0):
        raise BadNote(_DAMAGED)
    return sound


def encode(sound: Sound, rate: int) -> bytes:
    """Encodes samples as an Ogg Opus file, for a voice message."""
    with av.open(audio := io.BytesIO(), "w", "ogg") as file:
        stream = file.add_stream("libopus", _OPUS_RATE, layout="mono")
        stream.bit_rate = _OPUS_BITS_A_SECOND
        file.mux([*stream.encode(frame_of(sound, rate)), *stream.encode(None)])
    return audio.getvalue()


def _frames(file: InputContainer) -> Iterator[av.AudioFrame]:
    """Yields a file's audio as mono frames at `RATE`, and raises once it has run too long."""
    resampler, seconds = av.AudioResampler("flt", "mono", RATE, frame_size=RATE), 0.0
    for frame in file.decode(file.streams.audio[0]):
        # Counted first, since a file that claims a tiny rate would grow hugely.
        require_short_enough(seconds := seconds + frame.samples / max(frame.sample_rate, 1))
        yield from resampler.resample(frame)
    yield from resampler.resample(None)
