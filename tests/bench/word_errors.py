"""Word errors on fifty synthetic requests, as a call hears them, beside plain faster-whisper."""

import jiwer
from faster_whisper import WhisperModel

from ringback_local.speech.cues import Said
from ringback_local.speech.sound import LINE_RATE, LineDecoder, for_the_line
from tests.support.aloud import cues_of, noise, quiet, words
from tests.support.requests_aloud import REQUESTS
from tests.support.speech_models import WHISPER

DECIBELS_ABOVE_NOISE = (None, 20, 10)


def over_a_line(speech, decibels, seed):
    line = quiet(1) + speech + quiet(2)
    if decibels is None:
        return line
    level = LineDecoder().decode(speech).std() / 10 ** (decibels / 20)
    sound = LineDecoder().decode(line)[::2]
    return for_the_line(sound + noise(len(sound) / LINE_RATE, level, seed), LINE_RATE)


def main():
    whisper = WhisperModel(str(WHISPER.find()), compute_type="int8")
    readers = {
        "Ringback": lambda line: (each.text for each in cues_of(line) if isinstance(each, Said)),
        "faster-whisper": lambda line: (
            each.text for each in whisper.transcribe(LineDecoder().decode(line))[0]
        ),
    }
    said, speech = [words(each.text) for each in REQUESTS], [each.whole() for each in REQUESTS]
    print(f"Word error rate on {len(said)} requests, of {len(' '.join(said).split())} words, in %")
    print(f"{'':20}" + "".join(f"{name:>16}" for name in readers))
    for decibels in DECIBELS_ABOVE_NOISE:
        lines = [over_a_line(each, decibels, seed) for seed, each in enumerate(speech)]
        heard = ([words(" ".join(read(line))) for line in lines] for read in readers.values())
        name = f"{decibels} dB above noise" if decibels else "clean"
        print(f"{name:20}" + "".join(f"{jiwer.wer(said, each) * 100:16.1f}" for each in heard))


if __name__ == "__main__":
    main()
