"""Voice notes as the chat apps record them."""

import io
from functools import cache
from pathlib import Path

import av
import numpy as np

from ringback_local.speech.models import Piper
from ringback_local.speech.sound import RATE, frame_of, samples_of, silence
from ringback_local.speech.synthesis import Synthesiser
from tests.support.speech_models import CALLERS_VOICES

OGG, M4A, WEBM, AAC = ("ogg", "libopus"), ("ipod", "aac"), ("webm", "libopus"), ("adts", "aac")
SPANISH = Path("/usr/share/asterisk/sounds/es_MX_f_Allison")
"""Asterisk's prompts, recorded by Allison Smith (CC BY-SA 3.0), as Debian installs them."""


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


def in_spanish(*prompts):
    """The sound of a person saying these prompts."""
    return np.concatenate([silence(0.3), *(sound_in(SPANISH / f"{each}.gsm") for each in prompts)])


def sound_in(path):
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(path) as file:
        frames = [*file.decode(audio=0), None]
    return samples_of([each for frame in frames for each in resampler.resample(frame)])


def recorded(sound, rate, form=OGG, **options):
    container, codec = form
    with av.open(audio := io.BytesIO(), "w", container) as file:
        stream = file.add_stream(codec, 16_000, options, layout="mono")
        file.mux([*stream.encode(frame_of(sound, rate)), *stream.encode(None)])
    return audio.getvalue()
