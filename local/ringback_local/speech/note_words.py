"""Transcribes a recording of any length."""

from collections.abc import Iterator, Sequence

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps

from ringback_local.speech.detection import Detector
from ringback_local.speech.models import Whisper
from ringback_local.speech.recognition import LONGEST_SECONDS, UNCLEAR, Recogniser
from ringback_local.speech.sound import RATE, Sound, silence
from ringback_runtime.text.languages import is_english

# Whisper writes only so many tokens at a time, and other languages take more of them.
_OTHER_LONGEST_SECONDS = 12


def words_in(sound: Sound, model: Whisper, language: str, hints: Sequence[str]) -> str:
    """Returns the transcript of a recording, with `UNCLEAR` for any piece that was not made out.

    Whisper is given only the parts with a voice in them, since it finds words in anything.
    """
    longest = LONGEST_SECONDS if is_english(language) else _OTHER_LONGEST_SECONDS
    if not (pieces := list(_pieces(sound, longest))):
        return ""
    recogniser, said = Recogniser(model, language), [""]
    for piece in pieces:
        said.append(recogniser.transcribe(piece, hints, after=said[-1]))
    return " ".join(each or UNCLEAR for each in said[1:]) if any(said) else ""


def _pieces(sound: Sound, longest_seconds: int) -> Iterator[Sound]:
    """Yields a recording's speech in pieces that Whisper can take, each ending at a pause.

    Each is as long as it can be, since Whisper's time depends on the number of pieces.
    """
    piece = silence(0)
    stretches = VadOptions(
        max_speech_duration_s=longest_seconds - 1, min_silence_duration_ms=500, speech_pad_ms=250
    )
    for found in get_speech_timestamps(sound, stretches, RATE):
        stretch = sound[found["start"] : found["end"]]
        if not any(moment.is_pitched for moment in Detector().moments(stretch)):
            continue
        if len(piece) and len(piece) + len(stretch) > longest_seconds * RATE:
            yield piece
            piece = silence(0)
        piece = np.concatenate([piece, stretch])
    if len(piece):
        yield piece
