"""The key that an action takes once the model has read what an agent or a tool wrote."""

import json

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.delivery.alerts import alert
from ringback_runtime.phone import phrases
from ringback_runtime.tasks.task import State
from tests.support.toolbench import Toolbench

STOP = Use("cancel_task", {"task_id": 1})
AWAY = Use("set_away", {"away": True})
QUESTION = "Please confirm: stop task 1 in orchard."


@pytest.fixture(params=["relay", "gather", "media", "unordered"])
def world(request, make_world):
    world = make_world(voice_mode=request.param.replace("unordered", "relay"))
    world.keeps_order = request.param != "unordered"
    return world


def asked(world, *replies, to_the_end=True):
    """Returns a call on which the model has just asked to stop a running task."""
    world.running_task(rings_back=False)
    call = world.call_with_pin()
    world.model.voice("stop it", *(replies or [STOP]))
    call.say("stop it")
    assert QUESTION in call.hear(phrases.GO_AHEAD_OR_DROP, to_the_end=to_the_end)
    return call


def is_stopped(world):
    return world.task().state is State.CANCELLED


def told_model(world):
    return json.dumps(world.model.voice_requests[-1]["messages"])


def test_one_key_does_it_and_the_model_carries_on_with_the_rest(world):
    work = Use("dispatch_task", {"description": "prune"})
    call = asked(world, [STOP, work])
    assert (is_stopped(world), world.task(2), len(world.model.voice_requests)) == (False, None, 1)
    world.model.voice("pressed the key", work)
    call.press("1")
    assert "I've cancelled task 1" in call.hear("Starting task 2")
    call.hang_up()
    assert (is_stopped(world), world.next_ring(within=200)) == (True, None)


@pytest.mark.parametrize("keys", ["2", "5", "1#", "#", "*", "11", "123456", f"{PIN}#", "**1"])
def test_any_other_entry_drops_it(world, keys):
    call = asked(world)
    call.press(keys)
    call.hear(phrases.DROPPED if keys == "2" else phrases.NOT_CONFIRMED)
    call.press("1")
    call.wait(10)
    call.say("hello")
    call.hear("Okay")
    assert (is_stopped(world), "was not done" in told_model(world)) == (False, True)


def test_speech_drops_it_and_the_model_may_ask_again(world):
    call = asked(world)
    world.model.voice("yes", STOP)
    call.say("yes, one")
    assert phrases.NOT_CONFIRMED in call.hear(phrases.GO_AHEAD_OR_DROP)
    assert (is_stopped(world), "was not done" in told_model(world)) == (False, True)
    call.hang_up()
    world.answer_callback(within=30).hear("did not do it.*stop task 1")


@pytest.mark.parametrize("mode", ["relay", "media"])
def test_a_key_before_it_was_heard_drops_it(make_world, mode):
    world = make_world(voice_mode=mode)
    call = asked(world, to_the_end=False)
    call.press("1")
    call.hear(phrases.KEY_TOO_SOON)
    assert not is_stopped(world)


def test_a_caller_who_declines_is_not_rung(world):
    call = asked(world)
    call.press("2")
    call.hear(phrases.DROPPED, to_the_end=False)
    call.hang_up()
    assert world.next_ring(within=200) is None


def test_a_caller_who_hangs_up_before_the_model_answers_is_rung(relay):
    relay.running_task(rings_back=False)
    call = relay.call_with_pin()
    relay.model.voice("stop it", STOP)
    relay.defer = lambda turn: (call.hang_up(), relay.take_turn(turn))
    call.say("stop it")
    heard = relay.answer_callback(within=30).hear("did not do it.*stop task 1")
    assert (is_stopped(relay), "couldn't do" in heard) == (False, False)


def test_a_dropped_stream_has_it_read_out_again(relay):
    call = asked(relay)
    call.drop_socket()
    call.hear(QUESTION)
    call.press("1")
    call.hear("cancelled task 1")


def test_the_key_does_only_what_was_read_out(gather):
    gather.running_task()
    call = gather.call_with_pin()
    gather.model.voice("ring Fern", Use("request_callback", {"number": "+12025550177"}))
    call.say("ring Fern")
    call.hear("plus 1 2 0 2 5 5 5 0 1 7 7 the number to ring about task 1")
    gather.running_task()
    call.press("1")
    call.hear("no longer what I read out")
    assert "+12025550177" not in str(gather.stored("task"))


def test_what_would_be_refused_is_not_put_to_the_caller(gather):
    gather.running_task()
    answer, heard = gather.have_model_use(gather.call_with_pin(), "undo_task", task_id=1)
    assert ("is running" in answer, "confirm" in heard) == (True, False)


def test_its_key_never_answers_the_approval_that_was_open(world):
    code = world.waiting_task()
    call = world.call_with_pin()
    call.wait(1)
    world.model.voice("I am away", AWAY)
    call.say("I am away")
    call.hear(phrases.GO_AHEAD_OR_DROP)
    call.press("1")
    call.hear("You are away.*git push origin main")
    assert world.approval(code).state == "pending"


def test_a_model_that_has_read_only_the_owners_words_needs_no_key(world):
    call = world.call_with_pin()
    world.model.voice("I am away", Use("list_settings"), AWAY)
    call.say("I am away")
    assert "confirm" not in call.hear("You are away")


@pytest.mark.parametrize("source", ["search", "announcement", "earlier call"])
def test_other_words_count_from_any_source_for_the_rest_of_the_call(gather, source):
    call = gather.call_with_pin()
    if source == "search":
        gather.have_model_use(call, "web_search", query="plums")
    elif source == "announcement":
        gather.context.transact(lambda tx: alert(tx, "test", "The plums are ripe."))
        call.hear("plums")
    else:
        call.hang_up()
        gather.sleep(1)
        call = gather.call_with_pin()
    gather.model.voice("I am away", AWAY)
    call.say("I am away")
    call.hear("Please confirm: mark you as away")


def test_a_result_counts_within_the_turn_that_fetched_it(gather):
    call = gather.call_with_pin()
    gather.model.voice("look", Use("recall", {"query": "plums"}), AWAY)
    call.say("look it up")
    call.hear("Please confirm: mark you as away")


@pytest.mark.parametrize(
    ("marking", "needs_key"), [("@tool", True), ("@tool(only_reads=True)", False)]
)
def test_a_tool_takes_a_key_unless_it_only_reads(world, marking, needs_key):
    bench = Toolbench(world)
    bench.save("count", "return f'Nine {tree}s.'", "tree: str", marking)
    world.running_task()
    call = world.call_with_pin()
    assert "Nine plums." in bench.use("count", call, tree="plum")
    assert ("confirm: use count, with tree: plum." in call.everything_said) == needs_key
    assert world.model.voice_requests[-1]["tool_choice"] == {"type": "none"}
    assert "Nine" not in str(world.stored())
    bench.housekeeping.close()


def test_it_works_on_either_host(either_host):
    either_host.start()
    call = either_host.call_with_pin()
    either_host.model.voice("look", Use("list_tasks"), AWAY)
    call.say("look, I am away")
    call.hear(phrases.GO_AHEAD_OR_DROP)
    call.press("1")
    call.hear("You are away")
