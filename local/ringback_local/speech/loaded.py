"""Holds the loaded speech models, which all the calls in one process share."""

from collections.abc import Callable, Sequence

from ringback_local.speech.detection import Detector
from ringback_local.speech.listener import Listener
from ringback_local.speech.models import Piper, Whisper
from ringback_local.speech.recognition import Recogniser
from ringback_local.speech.sound import for_the_line, silence
from ringback_local.speech.speaker import clauses
from ringback_local.speech.synthesis import Voices
from ringback_runtime.phone import phrases

_FIXED = {
    clause
    for name, phrase in vars(phrases).items()
    if name.isupper()
    for clause in clauses(phrase)[0]
}
_FIRST_SAID = (phrases.HELLO, phrases.PRESS_ANY_KEY, phrases.PIN_ACCEPTED, phrases.HOLD_ON)


class Speech:
    """The loaded Whisper and Piper models, which recognise and synthesise speech for calls."""

    def __init__(self, whisper: Whisper, pipers: dict[str, Piper]) -> None:
        """Loads the models and runs them once, since a first run is slow."""
        self._voices = Voices(pipers)
        self._recogniser = Recogniser(whisper, self._voices.language)
        self._cached_phrases: dict[str, bytes] = {}
        self._recogniser.transcribe(silence(1))
        list(Detector().moments(silence(0.1)))
        for clause in clauses(" ".join(_FIRST_SAID))[0]:
            self.voice(clause)

    def listener(self, hints: Callable[[], Sequence[str]], pause_seconds: float) -> Listener:
        """Returns a new `Listener` for one call, using the shared Whisper model."""
        return Listener(self._recogniser, hints, pause_seconds)

    def voice(self, clause: str) -> bytes:
        """Returns a clause spoken aloud, as mu-law audio for a phone line.

        Only Ringback's own fixed phrases are cached, so nothing private outlasts its call.
        """
        if (sound := self._cached_phrases.get(clause)) is None:
            sound = for_the_line(self._voices.say(clause), self._voices.rate)
        if clause in _FIXED:
            self._cached_phrases[clause] = sound
        return sound
