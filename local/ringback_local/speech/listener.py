"""Finds the caller's turns in a call's audio, and transcribes them.

Whisper starts as each pause does, so that a reply can be made ready while the pause proves to be
the end. Time here is counted in audio, not by the clock, so a slow machine ends no turn early.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ringback_local.speech.cues import Cue, Paused, Resumed, Said, Talking, VoiceStarted
from ringback_local.speech.detection import MOMENT_SECONDS, Detector, Moment
from ringback_local.speech.recognition import HESITATION, LONGEST_SECONDS, UNCLEAR, Recogniser
from ringback_local.speech.sound import LineDecoder, Sound
from ringback_runtime.text.digits import find_runs
from ringback_runtime.text.languages import is_english


def _moments(seconds: float) -> int:
    """Converts seconds to a number of moments, which are the detector's 32 ms slices."""
    return round(seconds / MOMENT_SECONDS)


_LEAD_IN = _moments(0.6)  # A voice is certain only some way into its first word.
_PITCHED_TO_START, _STARTS_WITHIN = _moments(0.1), _moments(0.25)
_SPOKEN_TO_TALK = _moments(0.6)
_TALKING_EVERY = _moments(1)
_QUIET_TO_TRANSCRIBE = _moments(0.03)  # So that the words are known by the shortest pause.
_SHORTEST_PAUSE = _moments(0.16)  # A shorter quiet can lie inside a word, as before a final "t".
_MOST_PAUSES_TOLD = 5  # In one turn, since each may cost a request to the model.
_NOISE_HOLDS = _moments(0.5)
_PASSAGE = _moments(7)  # A longer turn is transcribed in passages, so that its end is no slower.
_LONGEST_PASSAGE = _moments(LONGEST_SECONDS)
_LONGEST_TURN_CHARACTERS = 3000

# Whisper ends even half a sentence with a full stop, so the last word has to tell.
_LEADS_ON = re.compile(
    r"(?:\b(?:an?|the|my|your|to|of|for|from|with|into|onto|at|by|and|or|but|so|if|when|where"
    rf"|because|then|called|named|{HESITATION})\W*|[,\-\u2026]|\.\.\.)\Z",
    re.IGNORECASE,
)
_SIGNS_OFF = re.compile(r"\b(?:(?:good)?bye|thanks|thank you|cheers)\W*\Z", re.IGNORECASE)


@dataclass
class _Turn:
    """The state of a caller's turn in progress. Its counters are in moments of 32 ms."""

    sound: list[Sound]
    """The audio of the current passage. A long turn is split into passages."""
    earlier: str = ""
    """The transcript of the passages before the current one."""
    draft: str | None = None
    """The transcript of the current passage, or None if there has been speech since it was made."""
    spoken: int = _PITCHED_TO_START
    spoken_earlier: int = 0
    voiceless: int = 0
    quiet: int = 0
    """How many moments in a row have been silent. Noise can hold this back, but only so far."""
    since_talking: int = _TALKING_EVERY
    pauses_told: int = 0
    is_paused: bool = False
    """Whether `Paused` has been yielded for the present draft."""

    @property
    def text(self) -> str:
        """Returns the transcript of the whole turn so far."""
        return f"{self.earlier} {self.draft or ''}".strip()


class Listener:
    """Turns one call's incoming audio into cues: a voice began, is talking, or said some words."""

    def __init__(
        self, recogniser: Recogniser, hints: Callable[[], Sequence[str]], pause_seconds: float
    ) -> None:
        self._recogniser = recogniser
        self._hints = hints
        self._pause = _moments(pause_seconds)
        self._decoder = LineDecoder()
        self._detector = Detector()
        self._lead_in: deque[Moment] = deque(maxlen=_LEAD_IN)
        self._turn: _Turn | None = None

    def hear(self, mu_law: bytes) -> Iterator[Cue]:
        """Takes more of the call's audio, and yields the cues that it gives rise to."""
        for moment in self._detector.moments(self._decoder.decode(mu_law)):
            yield from (
                self._continue_turn(self._turn, moment) if self._turn else self._await_voice(moment)
            )
        if (turn := self._turn) is None or turn.quiet < _QUIET_TO_TRANSCRIBE:
            return
        if turn.draft is None:  # The next sound will show if the caller went on meanwhile.
            self._transcribe(turn)
        elif self._may_be_over(turn):
            turn.is_paused, turn.pauses_told = True, turn.pauses_told + 1
            yield Paused(turn.text)

    def end_turn(self, *, keeps_words: bool = True) -> Iterator[Cue]:
        """Ends any turn in progress because a key was pressed, and yields what was said.

        A turn too short to be speech gives no words, since it may have been the key's own tone.
        """
        self._lead_in.clear()
        if turn := self._turn:
            is_kept = keeps_words and turn.spoken >= _SPOKEN_TO_TALK
            yield self._end(self._transcribe(turn) if is_kept else "")

    def hang_up(self) -> Iterator[Cue]:
        """Ends any turn in progress because the call has ended, and yields what was said.

        People ask and hang up at once, but a line can also drop in mid-sentence, so the cue says
        whether the words seem complete. Only of English can it tell that they are.
        """
        if turn := self._turn:
            text, has_paused = self._transcribe(turn), turn.quiet >= _SHORTEST_PAUSE
            is_whole = bool(_SIGNS_OFF.search(text) or (has_paused and not _LEADS_ON.search(text)))
            is_whole &= is_english(self._recogniser.language)
            is_kept = is_whole or turn.spoken >= _SPOKEN_TO_TALK
            yield self._end(text if is_kept else "", is_whole=is_whole)

    def _await_voice(self, moment: Moment) -> Iterator[Cue]:
        """Takes a slice of audio between turns, and starts a turn if a voice has begun."""
        self._lead_in.append(moment)
        recent = list(self._lead_in)[-_STARTS_WITHIN:]
        if moment.is_speech and sum(each.is_pitched for each in recent) >= _PITCHED_TO_START:
            self._turn = _Turn([each.sound for each in self._lead_in])
            self._lead_in.clear()
            yield VoiceStarted()

    def _continue_turn(self, turn: _Turn, moment: Moment) -> Iterator[Cue]:
        """Adds a slice of audio to the current turn, and yields the cues that are due."""
        if moment.is_speech:
            is_between_passages = turn.voiceless >= _SHORTEST_PAUSE and len(turn.sound) >= _PASSAGE
            if is_between_passages or len(turn.sound) >= _LONGEST_PASSAGE - 2 * self._pause:
                turn.earlier, turn.spoken_earlier = self._transcribe(turn), turn.spoken
                turn.sound = turn.sound[len(turn.sound) - min(turn.voiceless, _LEAD_IN) :]
            turn.spoken, turn.voiceless, turn.draft = turn.spoken + 1, 0, None
        else:
            turn.voiceless += 1
            if (
                moment.is_audible
                and turn.voiceless <= _NOISE_HOLDS
                and turn.quiet < _SHORTEST_PAUSE
            ):
                turn.draft = None
        if turn.is_paused and turn.draft is None:
            turn.is_paused = False
            yield Resumed()
        turn.quiet = max(0 if moment.is_audible else turn.quiet + 1, turn.voiceless - _NOISE_HOLDS)
        turn.sound.append(moment.sound)
        turn.since_talking += 1
        if turn.spoken >= _SPOKEN_TO_TALK and turn.since_talking >= _TALKING_EVERY:
            turn.since_talking = 0
            yield Talking()
        if self._is_over(turn):
            yield self._end(turn.text)

    def _may_be_over(self, turn: _Turn) -> bool:
        """Whether it is time to yield `Paused`, which is later if the words sound unfinished."""
        if turn.is_paused or turn.pauses_told >= _MOST_PAUSES_TOLD or not _has_words(turn.text):
            return False
        is_unfinished = _sounds_unfinished(turn.text, self._recogniser.language)
        return turn.quiet >= (self._pause if is_unfinished else _SHORTEST_PAUSE)

    def _is_over(self, turn: _Turn) -> bool:
        """Whether a turn has ended, by a long enough pause or by reaching its greatest length.

        The pause must be twice as long if the words sound unfinished.
        """
        if len(turn.earlier) >= _LONGEST_TURN_CHARACTERS:
            return True
        if turn.quiet < self._pause:
            return False
        is_unfinished = _sounds_unfinished(self._transcribe(turn), self._recogniser.language)
        return not is_unfinished or turn.quiet >= 2 * self._pause

    def _transcribe(self, turn: _Turn) -> str:
        """Returns the turn's words so far, running Whisper only if there is new speech."""
        if turn.draft is None:
            sound = np.concatenate(turn.sound)
            words = self._recogniser.transcribe(sound, self._hints(), after=turn.earlier)
            was_talk = turn.spoken - turn.spoken_earlier >= _SPOKEN_TO_TALK
            turn.draft = words or (UNCLEAR if was_talk else "")
        return turn.text

    def _end(self, text: str, *, is_whole: bool = True) -> Said:
        """Closes the turn, and returns its `Said` cue, which is empty if no word was clear."""
        self._turn = None
        return Said(text if _has_words(text) else "", is_whole)


def _has_words(text: str) -> bool:
    """Whether any word of a transcript was made out."""
    return bool(text.replace(UNCLEAR, "").strip())


def _sounds_unfinished(text: str, language: str) -> bool:
    """Whether a transcript ends in digits or a word such as "and", so that more may follow.

    People pause for longer after such a word, and between the parts of a PIN.
    """
    last_runs = (run for run in find_runs(text, language) if not re.search(r"\w", text[run.end :]))
    ends_in_digits = any(len(run.digits) > 1 or run.start == 0 for run in last_runs)
    return ends_in_digits or bool(_LEADS_ON.search(text))
