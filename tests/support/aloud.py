"""A caller who really speaks and listens, and the noises of a line."""

import re
import time
from difflib import SequenceMatcher
from functools import cache

import numpy as np

from ringback_local.demo.audio import AudioCall
from ringback_local.demo.fakes.media_stream import FRAME_BYTES, SILENT
from ringback_local.demo.fakes.phone import Phone
from ringback_local.speech.listener import Listener
from ringback_local.speech.recognition import LONGEST_SECONDS, Recogniser
from ringback_local.speech.sound import LINE_RATE, RATE, LineDecoder, for_the_line
from ringback_local.speech.synthesis import Synthesiser
from ringback_runtime.tasks.vocabulary import CODING_WORDS
from tests.support.media_stream import WatchedStream
from tests.support.speech_models import CALLERS_VOICES, WHISPER
from tests.support.waiting import PATIENCE_SECONDS

ALIKE = 0.75
SPEED = 2
PROJECTS = ("lantern", "orchard")
HINTS = (*CODING_WORDS, *PROJECTS)


@cache
def recogniser():
    return Recogniser(WHISPER)


@cache
def callers_voice(number=0):
    return Synthesiser(CALLERS_VOICES[number], is_repeatable=True)


@cache
def spoken(text, voice=0):
    """As mu-law, from its first sound to its last."""
    sound = callers_voice(voice).say(text)
    return for_the_line(trimmed(sound), callers_voice(voice).rate)


def trimmed(sound):
    loud = np.flatnonzero(np.abs(sound) > 0.02)
    return sound[loud[0] : loud[-1]]


def quiet(seconds):
    return SILENT * round(seconds * LINE_RATE)


def noise(seconds, level, seed=0, bands=((300, 3400),)):
    count = round(seconds * LINE_RATE)
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=count))
    hertz = np.fft.rfftfreq(count, 1 / LINE_RATE)
    sound = np.fft.irfft(
        spectrum * sum((low < hertz) & (hertz < high) for low, high in bands), count
    )
    return sound / sound.std() * level


def cough(seed=0):
    """A made-up one: two bursts of breath through an open throat, each dying away."""
    breath = noise(0.3, 0.25, seed, bands=((350, 800), (1200, 1900), (2400, 2900), (200, 3400)))
    burst = breath * np.exp(-np.linspace(0, 4, len(breath)))
    return on_the_line(np.concatenate([burst, burst[:400] * 0, burst * 0.7]))


def hum(seconds):
    turns = 2 * np.pi * np.arange(round(seconds * LINE_RATE)) / LINE_RATE
    return on_the_line(sum(0.1 / n * np.sin(turns * 120 * n) for n in range(1, 9)))


def clicks(seconds):
    sound = np.zeros(round(seconds * LINE_RATE))
    sound[::1700] = 0.9
    return on_the_line(sound)


def pitch(mu_law):
    """The usual pitch of the voice in this sound, in hertz."""
    sound, size = LineDecoder().decode(mu_law), RATE // 25
    frames = sound[: len(sound) // size * size].reshape(-1, size)
    loud = frames[frames.std(axis=1) > frames.std(axis=1).max() / 3]
    echoes = np.fft.irfft(np.abs(np.fft.rfft(loud, 2 * size)) ** 2)
    shortest, longest = RATE // 400, RATE // 70
    return RATE / np.median(shortest + echoes[:, shortest:longest].argmax(axis=1))


def on_the_line(sound):
    return for_the_line(np.clip(sound, -1, 1), LINE_RATE)


def cues_of(line, *, then=None):
    """What a call's listener makes of this mu-law, given to it frame by frame."""
    listener = Listener(recogniser(), lambda: HINTS, pause_seconds=0.7)
    starts = range(0, len(line), FRAME_BYTES)
    cues = [cue for at in starts for cue in listener.hear(line[at : at + FRAME_BYTES])]
    return cues + list(then(listener) if then else ())


def words(text):
    return " ".join(re.findall(r"[a-z0-9]+", text.lower().replace("'", "")))


def contains(heard, phrase):
    """Whisper may get a word of it wrong."""
    heard, phrase = words(heard), words(phrase)
    parts = (heard[at : at + len(phrase)] for at in range(max(len(heard) - len(phrase), 0) + 1))
    return any(SequenceMatcher(None, part, phrase).ratio() >= ALIKE for part in parts)


def transcribed(mu_law):
    """Ringback's side of a call, without the waits between its clauses."""
    passages = [b""]
    for clause in re.split(b"\xff{800,}", bytes(mu_law)):
        if len(passages[-1] + clause) > (LONGEST_SECONDS - 1) * LINE_RATE:
            passages.append(b"")
        passages[-1] += clause and clause + quiet(0.25)
    return " ".join(recogniser().transcribe(LineDecoder().decode(p)) for p in passages if p)


class ListeningCall(AudioCall):
    stream_type = WatchedStream
    _heard_up_to = 0

    def hear(self, phrase):
        """Waits until Ringback has said this and fallen quiet. Returns what Whisper made of it."""
        if self.socket is None:  # Twilio's own voice.
            return super().hear(phrase)
        give_up_at, stream, heard, tried = (
            time.monotonic() + PATIENCE_SECONDS,
            self.stream,
            "",
            None,
        )
        while True:
            is_over, length = not stream.is_open, len(stream.played)
            sound = bytes(stream.played[self._heard_up_to : length]).strip(SILENT)
            if not stream.is_playing and sound != tried:
                heard, tried = transcribed(sound), sound
                if contains(heard, phrase):
                    self._heard_up_to = length
                    return heard
            assert not is_over, f"the stream ended before {phrase!r}, after {heard!r}"
            assert time.monotonic() < give_up_at, f"expected {phrase!r}, but heard {heard!r}"
            time.sleep(0.05)

    def await_sound(self):
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while not self.stream.is_playing:
            assert time.monotonic() < give_up_at, "Ringback said nothing"
            time.sleep(0.005)

    def count(self, event):
        return sum(name == event for _, name in self.stream.events)

    def _set_up(self, parameters):
        self._heard_up_to = 0
        super()._set_up(parameters)


class ListeningPhone(Phone):
    def __init__(self, wire, speed=SPEED):
        super().__init__(wire, 200, patience_seconds=PATIENCE_SECONDS)
        self.speed, self.calls = speed, []
        recogniser(), callers_voice()  # Loading them would keep a call waiting.

    def _new_call(self, form, status_url):
        self.calls.append(ListeningCall(self, form, status_url, callers_voice(), self.speed))
        return self.calls[-1]
