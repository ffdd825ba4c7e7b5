"""The real Silero and Whisper, on sound that has been through a phone line."""

from types import SimpleNamespace

import numpy as np
import pytest

from ringback_local.demo.fakes.media_stream import FRAME_BYTES
from ringback_local.speech.cues import Paused, Resumed, Said, Talking, VoiceStarted
from ringback_local.speech.listener import Listener
from ringback_local.speech.sound import LINE_RATE, LineDecoder, silence
from tests.support.aloud import (
    HINTS,
    clicks,
    contains,
    cough,
    cues_of,
    hum,
    noise,
    on_the_line,
    quiet,
    recogniser,
    spoken,
    words,
)
from tests.support.requests_aloud import REQUESTS

pytestmark = pytest.mark.slow


def said(line, **more):
    return [cue.text for cue in cues_of(line, **more) if isinstance(cue, Said)]


def test_a_request_is_a_stir_then_talk_then_its_words():
    first, second, *_, last = cues_of(quiet(1) + spoken("Add a test for the parser.") + quiet(1))
    assert (first, second) == (VoiceStarted(), Talking())
    assert contains(last.text, "add a test for the parser")


def test_a_voice_is_noticed_within_300_ms():
    assert cues_of(quiet(1) + spoken("Hold on a moment.")[: round(0.3 * LINE_RATE)]) == [
        VoiceStarted()
    ]


@pytest.mark.parametrize("asked", REQUESTS[:10:2], ids=lambda each: each.start)
def test_a_pause_of_600_ms_does_not_end_the_turn(asked):
    [text] = said(quiet(0.5) + asked.with_pause(0.6) + quiet(1.6))
    assert contains(text, asked.text)


@pytest.mark.parametrize(
    ("start", "end", "turns"),
    [
        ("Create a branch called", "dark mode.", 1),
        ("My PIN is 4 8 2", "9 1 3.", 1),
        ("Seven.", "Nine, five.", 1),
        ("Fix the test.", "Update the readme.", 2),
    ],
)
def test_a_longer_pause_ends_only_what_sounds_finished(start, end, turns):
    assert len(said(quiet(0.5) + spoken(start) + quiet(1.1) + spoken(end) + quiet(1.6))) == turns


def test_the_words_are_worked_out_during_the_pause_and_only_once():
    readings = []
    listener = Listener(recogniser(), lambda: readings.append(1) or HINTS, pause_seconds=0.7)
    list(listener.hear(quiet(0.5) + spoken("Open the door.") + quiet(0.4)))
    assert len(readings) == 1
    [cue] = [each for each in listener.hear(quiet(0.6)) if isinstance(each, Said)]
    assert (words(cue.text), len(readings)) == ("open the door", 1)


def test_whisper_has_120_ms_of_a_pause_to_work_in_before_the_pause_is_told():
    line, read_at, told_at = quiet(0.5) + spoken("Open the door.") + quiet(0.4), [], []
    listener = Listener(recogniser(), lambda: read_at.append(at) or HINTS, pause_seconds=0.7)
    for at in range(0, len(line), FRAME_BYTES):
        cues = listener.hear(line[at : at + FRAME_BYTES])
        told_at += [at for cue in cues if isinstance(cue, Paused)]
    assert told_at[-1] - read_at[-1] >= 0.12 * LINE_RATE


def pauses_in(line, *readings):
    """The cues about pauses, with a recogniser that reads the last of these from then on."""
    readings = list(readings)
    reader = SimpleNamespace(language="en", transcribe=lambda *_, after: readings[0])
    listener, cues = Listener(reader, tuple, pause_seconds=0.7), []
    for at in range(0, len(line), FRAME_BYTES):
        for cue in listener.hear(line[at : at + FRAME_BYTES]):
            if isinstance(cue, Paused | Resumed | Said):
                cues.append(cue)
            if cue == Resumed() and readings[1:]:
                del readings[0]
    return cues


def test_each_pause_is_told_with_the_words_so_far_and_taken_back_if_more_follow():
    line = quiet(0.5) + spoken("Fix it.") + quiet(0.5) + spoken("And push.") + quiet(1)
    whole = "Fix it and push."
    told = [Paused("Fix it."), Resumed(), Paused(whole), Said(whole)]
    assert pauses_in(line, "Fix it.", whole) == told


@pytest.mark.parametrize(
    ("reading", "pause", "is_told"),
    [("Fix it.", 0.4, True), ("Fix the", 0.4, False), ("Fix the", 1, True), ("", 0.4, False)],
)
def test_a_pause_is_told_later_if_the_words_sound_unfinished(reading, pause, is_told):
    cues = pauses_in(quiet(0.5) + spoken("Fix it.") + quiet(pause), reading)
    assert cues == [Paused(reading)] * is_told


def test_a_halting_turn_tells_of_only_a_few_pauses():
    cues = pauses_in(quiet(0.5) + (spoken("Fix it.") + quiet(0.4)) * 8 + quiet(1), "Fix it.")
    assert cues == [Paused("Fix it."), Resumed()] * 5 + [Said(cues[-1].text)]


@pytest.mark.parametrize(
    "sound",
    [quiet(30), cough(), hum(3), clicks(3), on_the_line(noise(5, 0.2))],
    ids=["silence", "cough", "hum", "clicks", "hiss"],
)
def test_silence_and_noise_stir_nothing(sound):
    assert cues_of(quiet(1) + sound + quiet(1.6)) == []


@pytest.mark.parametrize("hints", [(), HINTS], ids=["plain", "hinted"])
@pytest.mark.parametrize(
    "sound",
    [silence(2), LineDecoder().decode(on_the_line(noise(2, 0.1)))],
    ids=["silence", "hiss"],
)
def test_whisper_invents_nothing_even_when_it_is_given_no_voice(sound, hints):
    assert recogniser().transcribe(sound, hints) == ""


@pytest.mark.parametrize("word", ["yes", "stop", "goodbye"])
def test_one_word_is_enough(word):
    assert [words(each) for each in said(quiet(0.5) + spoken(f"{word}.") + quiet(1))] == [word]


def test_a_request_is_heard_through_noise_that_never_stops():
    speech = LineDecoder().decode(quiet(2) + spoken("Run the whole test suite.") + quiet(2))[::2]
    [text] = said(on_the_line(speech + noise(len(speech) / LINE_RATE, 0.02)))
    assert contains(text, "run the whole test suite")


def test_hints_decide_how_a_name_is_spelled():
    sound = LineDecoder().decode(spoken("Fix the build in tallyho."))
    assert "tallyho" not in words(recogniser().transcribe(sound))
    assert "tallyho" in words(recogniser().transcribe(sound, [*HINTS, "tallyho"]))


@pytest.mark.parametrize("gap", [0.3, 0], ids=["with breaths", "breathless"])
def test_a_turn_longer_than_whispers_window_arrives_whole(gap):
    asked = REQUESTS[20:48:2]
    line = quiet(gap).join(each.whole() for each in asked)
    assert len(line) > 30 * LINE_RATE
    [text] = said(quiet(0.5) + line + quiet(1.6))
    assert [each.text for each in asked if not contains(text, each.text)] == []


@pytest.mark.parametrize(
    ("text", "pause", "is_whole"),
    [
        ("Run the whole test suite.", 0.4, True),
        ("Run the whole test suite, thank you.", 0, True),
        ("Run the whole test suite.", 0, False),
        ("Create a branch called", 0.4, False),
    ],
    ids=["finished", "signed off", "dropped in mid-word", "dropped in mid-sentence"],
)
def test_a_hang_up_says_whether_the_last_words_were_finished(text, pause, is_whole):
    last = cues_of(quiet(0.5) + spoken(text) + quiet(pause), then=Listener.hang_up)[-1]
    assert (contains(last.text, text), last.is_whole) == (True, is_whole)


def test_talk_that_cannot_be_made_out_leaves_a_gap_that_shows():
    readings = iter(["", "delete the old branches."])
    unsure = SimpleNamespace(language="en", transcribe=lambda *_, after: next(readings))
    start = b"".join(each.whole() for each in REQUESTS[:6:2])
    line = start + quiet(0.4) + spoken("Delete the old branches.") + quiet(1)
    *_, last = Listener(unsure, tuple, pause_seconds=0.7).hear(line)
    assert last.text == "[unclear] delete the old branches."


def test_a_key_ends_the_turn_without_losing_it():
    [text] = said(quiet(0.5) + spoken("Run the tests in orchard."), then=Listener.end_turn)
    assert contains(text, "run the tests in orchard")


def test_the_line_is_g711_mu_law():
    assert on_the_line(np.array([0, 1, -1, 0.5])) == bytes([0xFF, 0x80, 0x00, 0x8F])
