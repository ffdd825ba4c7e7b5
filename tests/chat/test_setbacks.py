"""What the owner sees, and what may start when, after a crash, an outage or a sleep."""

from datetime import date
from functools import partial

import pytest

from ringback_local.server.supervisor import recover
from ringback_runtime.jobs.job import JobResult, claim_job, finish_job
from ringback_runtime.tasks import runs, setbacks
from ringback_runtime.tasks.queue import cancel
from ringback_runtime.tasks.spend import record_spend
from ringback_runtime.tasks.task import Task

DOWN = "Claude's service is down, overloaded or out of reach."


@pytest.fixture
def chat(relay, pair):
    return pair(relay)


def queue(world, chat, *works):
    for work in works:
        chat.say(f"/new {work}")
        world.sleep(5)


def claim_when_due(world, key="1", within=700):
    """Returns the claim, and how long it was refused for."""
    for waited in range(within):
        if claim := world.claim(key):
            return claim, waited
        world.now += 1
    raise AssertionError(f"task {key} never started")


def told(chat, words):
    return sum(words in text for text in chat.texts)


def test_a_task_that_is_cut_short_carries_on_five_times_and_then_asks(relay, chat):
    claim, pauses = relay.task_from(chat), []
    for _ in range(5):
        relay.set_back(claim)
        relay.sleep(1)
        assert "is queued. It crashed. It carries on by itself." in chat.texts[-1]
        claim, pause = claim_when_due(relay)
        pauses.append(pause)
    assert pauses == [0, 1, 5, 13, 29]
    assert relay.result_owed() is None
    relay.set_back(claim)
    result = chat.wait_for("was interrupted.*It crashed. It has now been cut short 6 times")
    chat.tap(result, "Carry on")
    relay.sleep(5)
    relay.set_back(relay.claim("1"))
    assert relay.task().state == "queued"


def test_the_run_that_was_cut_short_can_write_nothing_more(relay):
    claim = relay.running_task()
    recover(relay.context)
    relay.claim("1")
    with pytest.raises(runs.ClaimLost):
        relay.finish(claim)


@pytest.mark.parametrize("is_waiting", [False, True])
def test_a_command_outside_the_sandbox_is_never_run_again_unasked(relay, chat, is_waiting):
    claim = relay.task_from(chat)
    for command in ("make deploy", "make lint"):
        relay.context.transact(partial(runs.note_leaving, claim=claim, command=command))
    relay.context.transact(partial(runs.note_return, claim=claim, command="make lint"))
    if is_waiting:
        relay.ask(claim)
    recover(relay.context)
    chat.wait_for("was interrupted.*Ringback was restarted.*outside the sandbox.*: make deploy")


def test_a_task_that_an_earlier_release_was_running_does_not_carry_on(relay):
    relay.running_task()
    relay.context.transact(lambda tx: tx.put(relay.task().model_copy(update={"effort": None})))
    recover(relay.context)
    assert relay.task().state == "interrupted"


def test_carrying_on_takes_no_new_budget_and_none_of_the_days_tasks(relay):
    relay.home.set("daily_task_cap", "1")
    claim, today = relay.running_task(), date(2027, 1, 1)
    relay.context.transact(partial(record_spend, key="1", day=today, tokens=9, usd=4))
    relay.set_back(claim, seconds=600)
    relay.claim("1")
    effort = relay.task().effort
    assert effort.usd == 4
    assert effort.seconds == 600


def test_an_outage_holds_the_queue_and_is_told_once(relay, chat):
    queue(relay, chat, "prune", "water", "weed")
    first, second = relay.claim("1"), relay.claim("2")
    relay.set_back(first, "outage", DOWN, resets_at=relay.now + 120)
    relay.set_back(second, "outage", DOWN, resets_at=relay.now + 120)
    relay.sleep(100)
    queue(relay, chat, "rake")
    chat.wait_for(f"Task 4 in orchard is queued. It has to wait for its model. {DOWN}")
    assert [relay.claim(key) for key in "1234"] == [None] * 4

    relay.set_back(claim_when_due(relay)[0], "outage", DOWN)
    trying, _ = claim_when_due(relay)
    relay.sleep(300)
    assert relay.claim("3") is None
    relay.context.transact(partial(setbacks.note_model_answered, claim=trying))
    assert all(relay.claim(key) for key in "234")
    relay.sleep(5)
    assert told(chat, "I will keep trying") == 1
    assert told(chat, "has not started yet") == told(chat, "interrupted") == 0
    assert relay.stored("outage") == []


def test_an_outage_holds_no_task_that_uses_another_model(relay, chat):
    queue(relay, chat, "prune", "water")
    relay.context.transact(lambda tx: tx.put(relay.task(2).model_copy(update={"model": "haiku"})))
    relay.set_back(relay.claim("1"), "outage", DOWN)
    assert relay.claim("2")


def test_a_request_that_always_fails_does_not_hold_the_others_for_ever(relay, chat):
    queue(relay, chat, "prune", "water")
    for _ in range(5):
        relay.set_back(claim_when_due(relay)[0], "outage", DOWN)
    claim_when_due(relay, "2")
    assert relay.task(1).effort.not_before > relay.now


def test_a_word_from_the_owner_has_it_tried_at_once(relay, chat):
    relay.set_back(relay.task_from(chat), "outage", DOWN, resets_at=relay.now + 86_400)
    chat.say("later 1")
    chat.wait_for("carries on by itself, and waits out any usage limit")
    assert relay.claim("1") is None
    chat.say("/task 1 carry on")
    relay.sleep(5)
    assert relay.claim("1")


def test_an_outage_that_lasts_a_day_is_given_up_on(relay):
    claim, began = relay.running_task(), relay.now
    while relay.set_back(claim, "outage", DOWN) or relay.task().is_unfinished:
        relay.now = relay.task().effort.not_before
        claim = relay.claim("1")
    assert relay.task().summary == f"{DOWN} It has waited about a day."
    assert 22 < (relay.now - began) / 3600 < 26


@pytest.mark.parametrize("lasts", [False, True])
def test_an_owner_who_awaits_a_call_is_rung_about_an_outage_only_if_it_lasts(relay, lasts):
    relay.set_back(relay.running_task(), "outage", DOWN)
    assert relay.next_ring(within=500) is None
    if lasts:
        relay.answer_callback(within=200).hear("Task 1 in orchard has to wait")
    else:
        relay.context.transact(partial(setbacks.note_model_answered, claim=relay.claim("1")))
        assert relay.next_ring(within=900) is None


def test_a_sleep_takes_nothing_away(relay, chat):
    relay.finished_task(rings_back=False)
    chat.say("/check 1")
    job = relay.context.transact(lambda tx: claim_job(tx, "1", None))
    running, requests = relay.running_task(), [relay.waiting_task(), relay.desk_prompt()]
    relay.now += 3 * 3600
    relay.sleep(60)
    assert [relay.approval(code).state for code in requests] == ["pending"] * 2
    relay.finish(running)
    relay.context.transact(lambda tx: finish_job(tx, job, JobResult("All nine pass.")))
    chat.wait_for("All nine pass")
    assert told(chat, "cut off") == 0


def test_a_new_cause_is_told_and_an_old_one_only_if_it_lasts(relay, chat):
    broke = "Your account with Claude has no credit left."
    claim = relay.task_from(chat)
    for cause in (DOWN, DOWN, broke, DOWN):
        relay.context.transact(partial(setbacks.note_model_answered, claim=claim))
        relay.set_back(claim, "outage", cause)
        relay.sleep(1)
        claim, _ = claim_when_due(relay)
    assert told(chat, f"{DOWN} I will keep trying") == told(chat, f"{broke} I will keep") == 1
    relay.sleep(600)
    relay.set_back(claim, "outage", DOWN)
    relay.sleep(1)
    assert told(chat, f"{DOWN} I will keep trying") == 2


def test_a_task_that_is_cancelled_in_an_outage_is_not_rung_about(relay):
    relay.set_back(relay.running_task(), "outage", DOWN)
    relay.context.transact(lambda tx: cancel(tx, tx.require(Task, "1"), by="the test"))
    assert relay.next_ring(within=900) is None
