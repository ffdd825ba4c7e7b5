"""Voice notes as the chat apps record them."""

import io
from functools import cache

import av
import numpy as np

from ringback_local.speech.models import Piper
from ringback_local.speech.sound import frame_of, silence
from ringback_local.speech.synthesis import Synthesiser
from tests.support.speech_models import CALLERS_VOICES

OGG, M4A, WEBM, AAC = ("ogg", "libopus"), ("ipod", "aac"), ("webm", "libopus"), ("adts", "aac")


@cache
def _voice(model: Piper):
    return Synthesiser(model, is_repeatable=True)


@cache
def note(*parts, form=OGG):
    """Each part is words to say, or seconds of silence."""
    voice = _voice(CALLERS_VOICES[0])
    sounds = [
        voice.say(part) if isinstance(part, str) else silence(part, voice.rate)
        for part in (0.3, *parts, 0.3)
    ]
    return recorded(np.concatenate(sounds), voice.rate, form)


def recorded(sound, rate, form=OGG, **options):
    container, codec = form
    with av.open(audio := io.BytesIO(), "w", container) as file:
        stream = file.add_stream(codec, 16_000, options, layout="mono")
        file.mux([*stream.encode(frame_of(sound, rate)), *stream.encode(None)])
    return audio.getvalue()
