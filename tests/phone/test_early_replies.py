"""Asking the model during a pause, on the moved clock. The test stands where the host does."""

import json
import threading

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.phone import phrases
from ringback_runtime.phone.early_reply import ask_early
from tests.support.scripted_model import Failure, Thought
from tests.support.waiting import eventually

WORK = Use("dispatch_task", {"description": "prune the trees"})


@pytest.fixture
def media(make_world):
    return make_world(voice_mode="media")


def pause(world, call, text, after_hearing=None, on_words=lambda _: None):
    key = world.record_of(call).key
    early = ask_early(world.context, key, text, after_hearing=after_hearing, on_words=on_words)
    world.defer = lambda turn: world.take_turn(turn, early)
    return early


def test_a_turn_takes_the_reply_that_was_asked_for_in_its_pause(media):
    media.model.voice("how", "They all pass, so far.")
    call, so_far = media.call_with_pin(), []
    pause(media, call, "how are the tests", on_words=so_far.append)
    eventually(lambda: "They all pass, so far. " in so_far)
    call.say("how are the tests")
    call.hear("They all pass, so far.")
    assert len(media.model.voice_requests) == 1


def test_a_reply_is_taken_while_it_still_arrives(media):
    is_over = threading.Event()
    media.model.voice("how", ["They all ", lambda _: is_over.wait(90) and "pass."])
    call, so_far = media.call_with_pin(), []
    early = pause(media, call, "how are the tests", on_words=so_far.append)
    eventually(lambda: so_far)
    send = media.send
    media.send = lambda to, text: (send(to, text), "They" in text and (early.drop(), is_over.set()))
    call.say("how are the tests")
    call.hear("They all pass.")
    assert len(media.model.voice_requests) == 1


def test_nothing_is_done_kept_or_said_until_the_turn_is_over(media):
    media.model.voice("prune", [Thought("A task."), "Right away. ", WORK], "It has begun.")
    call, so_far = media.call_with_pin(), []
    before = list(media.context.store.everything())
    pause(media, call, "prune the trees", on_words=so_far.append)
    eventually(lambda: so_far[-1:] == ["Right away. "])
    assert list(media.context.store.everything()) == before
    assert call.socket.receive(0) is None
    call.say("prune the trees")
    call.hear("It has begun")
    assert media.task().description == "prune the trees"
    assert len(media.model.voice_requests) == 2
    assert media.model.rejected == []


@pytest.mark.parametrize("change", ["more words", "a task began", "dropped"])
def test_a_reply_to_any_other_request_is_not_used(media, change):
    media.model.voice("prune", ["Right away. ", WORK])
    call, so_far = media.call_with_pin(), []
    early = pause(media, call, "prune the trees", on_words=so_far.append)
    eventually(lambda: so_far)
    media.model.voice("prune", "I will leave them.")
    if change == "a task began":
        media.running_task()
    elif change == "dropped":
        early.drop()
    call.say("prune the trees, or rather do not" if change == "more words" else "prune the trees")
    assert "Right away" not in call.hear("I will leave them")
    assert "prune the trees" not in str(media.stored("task"))


def test_a_reply_serves_one_request_only(media):
    media.model.voice("prune", "Okay.")
    call = media.call_with_pin()
    early = pause(media, call, "prune the trees")
    call.say("prune the trees")
    call.hear("Okay.")
    assert early.take(media.model.voice_requests[0]) is None


def test_an_interruption_that_is_yet_to_be_reported_is_allowed_for(media):
    media.model.voice("stop", "Stopped.")
    call = media.call_with_pin()
    pause(media, call, "stop", after_hearing="The plums")
    call.send(type="interrupt", utteranceUntilInterrupt="The plums")
    call.send(type="prompt", voicePrompt="stop")
    call.hear("Stopped.")
    [request] = media.model.voice_requests
    assert "having heard only" in json.dumps(request)


def test_a_model_that_fails_during_the_pause_is_no_worse_than_one_that_fails_after(media):
    media.model.voice("how", Failure(400))
    call = media.call_with_pin()
    pause(media, call, "how are the tests")
    call.say("how are the tests")
    call.hear(phrases.MODEL_DOWN)


@pytest.mark.parametrize("has_given_it", [False, True])
@pytest.mark.parametrize(
    "start",
    [
        f"Please deploy it, and my PIN is {PIN[0]}.",
        f"Please deploy it, and my PIN is {PIN[:2]}, um, hang on.",
        f"Please tell me all about task {PIN[:3]}",
        "Please deploy it, and my PIN is four.",
        "Please deploy it, and my PIN is ate.",
        "Please deploy it, and my PIN is double",
    ],
    ids=["one digit", "two digits", "a task's number", "a word", "misheard", "double"],
)
def test_what_may_be_the_start_of_a_pin_is_never_sent_early(media, has_given_it, start):
    call = media.call_with_pin() if has_given_it else media.phone.dial()
    assert pause(media, call, start) is None


@pytest.mark.parametrize(
    ("text", "is_sent"), [("My PIN is fore.", False), ("What is the weather like today?", True)]
)
def test_before_the_pin_a_few_words_may_be_a_misheard_one(media, text, is_sent):
    call = media.phone.dial()
    assert (pause(media, call, text) is not None) == is_sent
    call.say(text)
    call.hear("Okay.")
    assert len(media.model.voice_requests) == 1


def test_nothing_is_sent_early_once_the_pin_has_been_asked_for(media):
    call = media.phone.dial()
    media.have_model_use(call, "dispatch_task", description="prune the trees")
    assert pause(media, call, "All right, here it comes, fore.") is None


def test_words_that_would_start_no_turn_reach_no_model(media):
    media.finished_task()
    call = media.phone.answer(media.next_ring(60))
    assert pause(media, call, "Hello, you have reached my voicemail.") is None
