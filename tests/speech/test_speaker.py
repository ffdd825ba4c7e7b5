"""What goes down the line, and which marks come back to the handler. Here, sound is its text."""

import threading

import pytest

from ringback_local.speech.loaded import Speech
from ringback_local.speech.speaker import Speaker, clauses
from ringback_runtime.errors import RingbackError
from ringback_runtime.phone import phrases
from tests.support.speech_models import RINGBACKS_VOICE, WHISPER
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


class Line:
    def __init__(self):
        self.queued, self.clears = [], 0

    def play(self, mu_law, mark):
        self.queued.append((mu_law.decode().strip(), mark))

    def clear(self):
        self.clears += 1

    def take(self, count):
        eventually(lambda: len(self.queued) >= count)
        taken, self.queued[:count] = self.queued[:count], []
        return [text for text, _ in taken], [mark for _, mark in taken]


@pytest.fixture
def line():
    return Line()


@pytest.fixture
def speaker(line):
    speaker = Speaker(line)
    speaker.thread = threading.Thread(target=speaker.run, args=(str.encode,))
    speaker.thread.start()
    yield speaker
    speaker.stop()
    speaker.thread.join()


@pytest.mark.parametrize(
    ("text", "complete", "rest"),
    [
        ("Done, and pushed. It took", ["Done,", "and pushed."], "It took"),
        ("Version 1.2 costs 1,000 at 10:30", [], "Version 1.2 costs 1,000 at 10:30"),
        (". Next?", ["Next?"], ""),
        ("x" * 200, ["x" * 160, "x" * 40], ""),
    ],
)
def test_text_is_cut_into_clauses(text, complete, rest):
    assert clauses(text) == (complete, rest)


def test_the_first_clause_is_spoken_before_the_rest_has_been_written(speaker, line):
    speaker.say("Nothing is", is_last=False)
    speaker.say(" running, so I", is_last=False)
    assert line.take(1)[0] == ["Nothing is running,"]
    speaker.say(" can start", is_last=True)
    assert line.take(1)[0] == ["so I can start"]


def test_a_mark_counts_once_and_only_if_nothing_was_cleared(speaker, line):
    speaker.say("Heard.", is_last=False)
    speaker.mark("first")
    assert [speaker.confirm(each) for each in line.take(2)[1] * 2] == [None, "first", None, None]
    speaker.say("Unheard.", is_last=False)
    speaker.mark("second")
    _, marks = line.take(2)
    speaker.clear()
    assert (line.clears, [speaker.confirm(each) for each in marks]) == (1, [None, None])


def test_a_false_alarm_resumes_from_the_clause_that_was_cut_short(speaker, line):
    speaker.say("One. Two. Three.", is_last=False)
    speaker.mark("all")
    first, *cleared = line.take(4)[1]
    assert speaker.heard_of_unfinished() == "..."
    speaker.confirm(first)
    speaker.pause()
    assert (line.clears, speaker.heard_of_unfinished()) == (1, "One.")
    assert [speaker.confirm(each) for each in cleared] == [None] * 3
    speaker.resume()
    texts, marks = line.take(3)
    assert (texts, speaker.confirm(marks[-1])) == (["Two.", "Three.", ""], "all")


def test_a_slow_reply_gets_a_filler_and_what_was_talked_over_is_dropped(speaker, line):
    speaker.pause()
    speaker.say("Stale.", is_last=True)
    speaker.yield_floor()
    speaker.expect_reply()
    assert line.take(1)[0] == [phrases.HOLD_ON]


def test_the_last_words_cannot_be_talked_over(speaker, line):
    speaker.say("Goodbye.", is_last=True)
    speaker.finish()
    _, [mark] = line.take(1)
    speaker.pause()
    speaker.yield_floor()
    assert (line.clears, speaker.thread.is_alive()) == (0, True)
    speaker.confirm(mark)
    eventually(lambda: not speaker.thread.is_alive())


def test_speech_is_made_only_a_little_ahead_and_cannot_pile_up(line):
    speaker, made = Speaker(line), []

    def voice(text):
        if len(made) == 2:
            speaker.say("More. " * 1000, is_last=True)
        made.append(text)
        return text.encode().ljust(3 * 8000)

    speaker.say("Again. " * 10, is_last=True)
    with pytest.raises(RingbackError, match="too much speech"):
        speaker.run(voice)
    assert len(line.queued) == 3


@pytest.mark.parametrize(
    ("reply", "made_in_all"),
    [("All pass, so far.", ["All pass,", "so far."]), ("Two fail.", ["All pass,", "Two fail."])],
)
def test_a_prepared_clause_is_made_once_and_played_only_if_it_is_said(line, reply, made_in_all):
    speaker, made = Speaker(line), []
    thread = threading.Thread(
        target=speaker.run, args=(lambda text: made.append(text) or text.encode(),), daemon=True
    )
    thread.start()
    for so_far in ("All", "All pass, so", "All pass, so far."):
        speaker.prepare(so_far)
    eventually(lambda: made)
    speaker.yield_floor()
    speaker.say(reply, is_last=True)
    said = clauses(reply)[0]
    assert line.take(len(said))[0] == said
    speaker.stop()
    thread.join()
    assert made == made_in_all


def test_only_fixed_phrases_are_cached():
    speech = Speech(WHISPER, {"en": RINGBACKS_VOICE})
    assert speech.voice(phrases.GOODBYE) is speech.voice(phrases.GOODBYE)
    assert speech.voice("Task 1 is done.") is not speech.voice("Task 1 is done.")
