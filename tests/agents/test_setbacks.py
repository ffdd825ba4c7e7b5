"""The real Claude Code and `serve` through an outage, a crash, a sleep and a long wait."""

import json
import time
from contextlib import suppress

import psutil
import pytest

from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_runtime.tasks import setbacks
from tests.chaos.clock import ShiftedClock
from tests.support.scripted_model import Failure
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox


def family_of(live):
    server = psutil.Process(live.server.process.pid)
    return [server, *server.children(recursive=True)]


def drivers_of(live):
    found = []
    for process in family_of(live):
        with suppress(psutil.Error):
            found += [process] if process.cmdline()[-1].endswith("claude.driver") else []
    return found


def test_a_rate_limit_holds_the_queue_for_as_long_as_it_asks(live):
    live.start(max_concurrent_tasks=1)
    began = time.time()
    live.run(Failure(429, headers={"retry-after": "120"}), cue="prune")
    live.run("Watered.", cue="water the pears")
    assert began + 120 < live.held_up().effort.not_before < time.time() + 130
    asked = len(live.model.agent_requests)
    live.model.agent("carry on", "Pruned.")
    assert live.task(2).run == 0
    assert "usage limit" in live.perform("get_task_status", task_id=2)["waiting"]
    assert "waiting for a model" in Terminal(live.environment).output("status")
    live.perform("send_followup", task_id=1, message="carry on")
    assert live.task_once("done").summary == "Pruned."
    assert live.task_once("done", key=2).run == 1
    assert json.dumps(live.model.agent_requests[asked]["messages"]).count("prune") == 1


def test_an_overload_in_the_middle_of_the_work_is_waited_out(live):
    live.shorten(setbacks, "_FIRST_WAIT_SECONDS", 4)
    live.start()
    live.run(bash("echo first > notes.txt"), Failure(529))
    live.model.agent("had to pause", bash("echo second >> notes.txt"), "Both written.")
    assert "overloaded" in live.held_up().summary
    assert not (live.orchard.path / "notes.txt").exists()
    assert live.task_once("done").summary == "Both written."
    assert (live.orchard.path / "notes.txt").read_text() == "first\nsecond\n"


@pytest.mark.parametrize("victim", ["driver", "claude", "bwrap"])
@pytest.mark.usefixtures("new_drivers")
def test_a_task_outlives_any_one_of_its_programs(live, victim):
    live.start()
    live.run(bash("echo a > notes.txt; sleep 602"))
    live.model.agent("had to pause", "Written.")
    [sleeper] = eventually(lambda: live.sleepers(602))
    [driver] = drivers_of(live)
    victims = {
        "driver": driver,
        "claude": next(each for each in driver.children(True) if each.name() == "claude"),
        "bwrap": next(each for each in sleeper.parents() if each.parent().name() == "bwrap"),
    }
    victims[victim].kill()
    assert "cut short once" in live.task_once("done").evidence.news
    assert (live.orchard.path / "notes.txt").read_text() == "a\n"


def test_a_followup_that_was_finished_before_a_crash_is_not_given_again(live):
    live.start()
    live.run("Ready.")
    live.task_once("done")
    live.set_project(check="sleep 605")
    live.model.agent("had to pause", "The row is there.")
    live.model.agent("append a row", bash("echo row >> rows.txt"), "Appended.")
    live.perform("send_followup", message="append a row")
    eventually(lambda: live.sleepers(605))
    live.kill_everything()
    live.set_project(check="true")
    live.server.start()
    assert live.task_once("done").check == "passed"
    assert (live.orchard.path / "rows.txt").read_text() == "row\n"


@pytest.mark.parametrize("has_ended", [False, True])
def test_after_a_crash_only_a_command_still_running_outside_needs_the_owner(live, has_ended):
    live.start()
    live.run(bash("true" if has_ended else "sleep 603", outside_sandbox=True), bash("sleep 603"))
    live.model.agent("had to pause", "Done.")
    live.decide(live.pending())
    eventually(lambda: live.sleepers(603))
    live.kill_everything()
    live.server.start()
    task = live.task_once("done" if has_ended else "interrupted")
    assert task.summary.endswith("Done." if has_ended else "before it carries on: sleep 603.")


@pytest.mark.usefixtures("new_drivers")
def test_only_a_few_waiting_tasks_keep_their_agents_and_the_rest_still_get_their_answers(live):
    options = [{"label": fruit, "description": "A fruit"} for fruit in ("plum", "pear")]
    question = {"question": "Which?", "header": "Fruit", "options": options, "multiSelect": False}
    publish = bash("echo published > out.txt", outside_sandbox=True)
    live.start(max_concurrent_tasks=1)
    live.run(Use("AskUserQuestion", {"questions": [question]}), cue="choose")
    live.run(bash("echo a > notes.txt"), publish, cue="publish it")
    live.run(bash("true", outside_sandbox=True), "Live.", cue="go live")
    live.model.agent("The owner chose: pear", "Pears.")
    live.model.agent("same call again", publish, "Published.")
    asked = [live.pending(key) for key in (1, 2, 3)]
    eventually(lambda: live.task(1).effort.is_parked and live.task(2).effort.is_parked)
    assert len(drivers_of(live)) == 1
    live.decide(asked[0], choice=1)
    for approval in asked[1:]:
        live.decide(approval)
    summaries = [live.task_once("done", key=key).summary for key in (1, 2, 3)]
    assert summaries == ["Pears.", "Published.", "Live."]
    assert len(live.approvals()) == 3
    assert sorted(each.name for each in live.orchard.path.glob("*.txt")) == ["notes.txt", "out.txt"]


def test_a_sleep_interrupts_nothing_and_work_keeps_the_machine_awake(live, tmp_path):
    clock, programs, lock = ShiftedClock(tmp_path / "clock"), tmp_path / "bin", tmp_path / "lock"
    programs.mkdir()
    for name in ("systemd-inhibit", "caffeinate"):
        (programs / name).write_text(f'#!/bin/sh\necho "$@" > {lock}; cat; rm {lock}\n')
        (programs / name).chmod(0o700)
    live.environment |= clock.variables | {"PATH": f"{programs}:{live.environment['PATH']}"}
    live.forks = False
    live.start()
    live.run(bash("true", outside_sandbox=True), "Asked.", cue="ask first")
    live.run(bash("sleep 604"), "Worked.", cue="work on")
    approval, [sleeper] = live.pending(), eventually(lambda: live.sleepers(604))
    eventually(lock.exists)
    for process in (family := family_of(live)):
        process.suspend()
    clock.jump(7200)
    for process in family:
        process.resume()
    live.decide(approval)
    assert live.task_once("done").run == 1
    sleeper.terminate()
    assert live.task_once("done", key=2).run == 1
    eventually(lambda: not lock.exists())
