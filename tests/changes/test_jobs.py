"""Asking a machine to act on a task's changes, when it is slow, gone or not to be asked."""

import pytest

from ringback_local.worker.worker import Worker, take_up_leftovers
from ringback_runtime.jobs.job import JobResult, claim_job, finish_job
from ringback_runtime.tasks.machines import Machine, announce
from tests.support.telegram_api import TelegramApi


@pytest.fixture
def chat(bench, stand_in):
    return bench.world.add_chat(stand_in(TelegramApi())).pair()


def test_an_undo_that_no_machine_took_in_time_never_happens(bench, chat):
    world = bench.world
    bench.task("touch new.txt")
    chat.say("undo 1")
    chat.say("keep 1")
    chat.wait_for("I am still undoing task 1")
    world.now += 61
    Worker(world.installation).look(world.context)
    world.sleep(1)
    chat.wait_for("I gave up on undoing task 1, because its machine did not answer")
    assert ((bench.path / "new.txt").exists(), world.stored("job")) == (True, [])


def test_a_job_that_a_restart_cut_off_is_owned_up_to(bench, chat):
    world = bench.world
    bench.task("touch new.txt")
    chat.say("pr")
    world.context.transact(lambda tx: claim_job(tx, "1", None))
    take_up_leftovers(world.context)
    world.sleep(1)
    chat.wait_for("I was cut off while opening a pull request for task 1")


def test_only_the_tasks_machine_takes_it_and_an_offline_one_is_named(bench, chat):
    world = bench.world

    def ran_on_desk(tx):
        announce(tx, "desk", Machine(installation="a", projects=["orchard"]))
        tx.put(world.task().model_copy(update={"machine": "desk"}))

    bench.task("touch new.txt")
    world.context.transact(ran_on_desk)
    chat.say("diff")
    assert world.context.transact(lambda tx: claim_job(tx, "1", "attic")) is None
    world.sleep(120)
    chat.say("diff")
    chat.wait_for("desk is offline")


def test_a_caller_who_hangs_up_is_rung_with_the_finding(bench):
    world = bench.world
    bench.task("touch new.txt")
    call = world.call_with_pin()
    assert "I'm running the check for task 1" in world.have_model_use(call, "run_check")[1]
    call.hang_up()
    job = world.context.transact(lambda tx: claim_job(tx, "1", None))
    world.context.transact(lambda tx: finish_job(tx, job, JobResult("All nine pass.")))
    world.answer_callback().hear("All nine pass")


def test_a_group_and_a_caller_without_the_pin_cannot_ask(bench, chat):
    world = bench.world
    bench.task("touch new.txt")
    call = world.answer_callback()
    call.hear("Task 1 in orchard is done")
    call.press("*")
    call.press("4")
    call.hear("That needs your PIN")
    chat.add_group()
    chat.say("count the plums", group=chat.group)
    world.sleep(5)
    world.finish(world.claim("2"))
    chat.say("/undo 2", group=chat.group)
    world.sleep(5)
    chat.wait_for("cannot be done from a group")
    assert world.stored("job") == []


def test_words_that_only_start_like_a_command_go_to_the_agent(bench, chat):
    chat.say("undo the last migration")
    bench.world.sleep(5)
    assert bench.world.task().description == "undo the last migration"
