"""Turns text into speech, with Piper."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
from piper import PiperConfig, PiperVoice, SynthesisConfig

from ringback_local.speech.models import Piper
from ringback_local.speech.sound import Sound, resampled, silence
from ringback_runtime.text.languages import ENGLISH, by_language

_VOLUME = 0.6  # Piper fills the whole range, which a line distorts and echoes.
_BETWEEN_SENTENCES = 0.15


class Synthesiser:
    """A loaded Piper voice, which turns text into sound."""

    def __init__(self, model: Piper, *, is_repeatable: bool = False) -> None:
        """Loads a voice. A repeatable one is flatter, and says a text the same way each time."""
        options = onnxruntime.SessionOptions()
        # Its idle threads would otherwise spin, on cores that Whisper needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        with model.loading() as file:
            config = PiperConfig.from_dict(json.loads(Path(f"{file}.json").read_bytes()))
            session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self._voice = PiperVoice(session, config)
        noise = 0.0 if is_repeatable else None
        self._manner = SynthesisConfig(volume=_VOLUME, noise_scale=noise, noise_w_scale=noise)
        self.rate: int = config.sample_rate

    def say(self, text: str) -> Sound:
        """Returns `text` spoken aloud, as samples at `self.rate`.

        The text must have been through `plain`, because Piper takes `[[` to begin phonemes.
        """
        gap = silence(_BETWEEN_SENTENCES, self.rate)
        sentences = [each.audio_float_array for each in self._voice.synthesize(text, self._manner)]
        return np.concatenate([gap[:0], *(part for each in sentences for part in (each, gap))])


class Voices:
    """The voices for English and for the owner's language, which take turns within a text."""

    def __init__(self, models: dict[str, Piper]) -> None:
        self._voices = {language: Synthesiser(model) for language, model in models.items()}
        self.language = next((each for each in models if each != ENGLISH), ENGLISH)
        self.rate = self._voices[ENGLISH].rate

    def say(self, text: str) -> Sound:
        """Returns `text` spoken aloud, as samples at `self.rate`."""
        parts = [(self._voices[each], words) for words, each in by_language(text, self.language)]
        sounds = [resampled(voice.say(words), voice.rate, self.rate) for voice, words in parts]
        return np.concatenate(sounds)
