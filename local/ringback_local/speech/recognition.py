"""Turns speech into text, with Whisper."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.tokenizer import Tokenizer

from ringback_local.speech.models import Whisper
from ringback_local.speech.sound import RATE, Sound
from ringback_runtime.errors import RingbackError
from ringback_runtime.text.languages import ENGLISH, code_of, is_english, name_of

LONGEST_SECONDS = 25
UNCLEAR = "[unclear]"
"""Stands for speech that could not be made out, so that the rest is not taken for the whole."""
HESITATION = r"(?:u[hm]+|e[rh]m?|a+h+|h+m+|ahem|ugh|huh)"
THREADS = min(os.cpu_count() or 1, 4)

# Whisper is trained on 30 s of sound, and nearly all its time goes on the padding. It hears as
# well in a third of that. In less, it begins to repeat itself.
_SHORT_WINDOW, _MARGIN_SECONDS, _FULL_WINDOW = 10, 3, 30
_MOST_HINT_TOKENS = 120
_TOKENS_A_SECOND, _MARGIN_TOKENS = 8, 12
_OTHER_TOKENS_A_SECOND = 24  # Some scripts take a token or more for each letter.
_MOST_TOKENS = 224
# The likelier that it is noise, the surer Whisper must be. A lone word scores low even when right.
_LEAST_SCORE, _MORE_IF_NOISE = -1.7, 1.5
_ANNOTATION = re.compile(r"\[[^\]]*\]|\([^)]*\)|\*[^*]*\*|\u266a")  # As in "(coughs)".
_WORD = re.compile(rf"\b(?!{HESITATION}\b)\w", re.IGNORECASE)
_ECHOED_HINTS = 3


class _Reading(NamedTuple):
    """The output of one run of Whisper, with the measures of how far to trust it."""

    text: str
    score: float
    """The mean log probability of the text's tokens."""
    chance_of_noise: float
    runs_on: bool
    """Whether the text reached the limit on tokens, as when Whisper repeats itself."""


class Recogniser:
    """A loaded Whisper model, which transcribes short stretches of speech in one language."""

    def __init__(self, model: Whisper, language: str = ENGLISH) -> None:
        with model.loading() as folder:
            self._whisper = WhisperModel(
                str(folder), "cpu", compute_type="int8", cpu_threads=THREADS
            )
        is_multilingual = self._whisper.model.is_multilingual
        if not (is_multilingual or is_english(language)):
            raise RingbackError(
                f"the model in {model.folder} hears only English, and not {name_of(language)};"
                " set whisper_model to base, or to a multilingual model's folder"
            )
        self.language = language
        self._tokenizer = Tokenizer(
            self._whisper.hf_tokenizer, is_multilingual, "transcribe", code_of(language)
        )

    def transcribe(self, sound: Sound, hints: Sequence[str] = (), after: str = "") -> str:
        """Returns the words in `sound`, or "" if it has none that can be trusted.

        The sound must be at most `LONGEST_SECONDS` long, with a voice detected in it. `hints` are
        words to expect, with the likeliest last. `after` is what was said just before.
        """
        expected = self._tokenizer.encode(f" {', '.join(hints)}.") if hints else []
        context = expected[-_MOST_HINT_TOKENS:] + self._tokenizer.encode(f" {after}".rstrip())[-40:]
        window = max(_SHORT_WINDOW, len(sound) / RATE + _MARGIN_SECONDS)
        reading = self._read(sound, window, context)
        if reading.runs_on or _echoes(reading.text, hints):
            reading = self._read(sound, _FULL_WINDOW, [])
        least = _LEAST_SCORE + _MORE_IF_NOISE * reading.chance_of_noise
        text = " ".join(_ANNOTATION.sub(" ", reading.text).split())
        is_trusted = reading.score > least and not reading.runs_on and _WORD.search(text)
        return text if is_trusted else ""

    def _read(self, sound: Sound, window: float, context: list[int]) -> _Reading:
        """Runs Whisper once on `sound`, padded to `window` seconds and prompted with `context`."""
        padded = np.pad(sound, (0, round(window * RATE) - len(sound)))
        encoded = self._whisper.encode(self._whisper.feature_extractor(padded, padding=0))
        prompt = self._whisper.get_prompt(self._tokenizer, context)
        pace = _TOKENS_A_SECOND if is_english(self.language) else _OTHER_TOKENS_A_SECOND
        most = min(round(len(sound) / RATE * pace) + _MARGIN_TOKENS, _MOST_TOKENS)
        [result] = self._whisper.model.generate(
            encoded,
            [prompt],
            beam_size=1,
            max_length=2 * max(most, len(prompt)),  # It writes at most half of this.
            return_scores=True,
            return_no_speech_prob=True,
        )
        [tokens], [score] = result.sequences_ids, result.scores
        text = self._tokenizer.decode(tokens)
        return _Reading(text, score, result.no_speech_prob, runs_on=len(tokens) >= most)


def _echoes(text: str, hints: Sequence[str]) -> bool:
    """Whether a transcript repeats a run of the hints, as Whisper may when it hears no words."""
    runs = (hints[at : at + _ECHOED_HINTS] for at in range(len(hints) - _ECHOED_HINTS + 1))
    return any(", ".join(run).casefold() in text.casefold() for run in runs)
