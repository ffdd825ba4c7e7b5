"""What a schedule does when its time comes, and what stops it."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import pytest

from ringback_local.commands.access import admit
from ringback_local.server.supervisor import recover
from ringback_runtime import lockdown
from ringback_runtime.audit import Entry
from ringback_runtime.schedules.timetable import timetable_of
from ringback_runtime.store.timers import Due, set_timer
from ringback_runtime.tasks.evidence import Check, Evidence, Measure
from ringback_runtime.tasks.runs import Outcome, finish
from ringback_runtime.tasks.task import State, Task
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

HOUR, DAY = 3600, 86400
LONDON = ZoneInfo("Europe/London")


def starts(world):
    tasks = world.context.read().scan(Task, "all")
    return [f"{datetime.fromtimestamp(each.created_at, LONDON):%a %H:%M}" for each in tasks]


def work_through(world, hours, account="The checks pass."):
    """Plays a worker that looks for work each hour."""
    for _ in range(hours):
        world.sleep(HOUR)
        for task in list(world.context.read().scan(Task, "queued")):
            world.finish(world.claim(task.key), account)
        world.sleep(0)


def make_by_voice(world, **arguments):
    call = world.call_with_pin()
    world.have_model_use(call, "schedule_task", when="every hour", description="prune", **arguments)
    call.hang_up()


def test_it_runs_each_weekday_and_tells_its_chat_and_texts(world, chat, pair):
    other = pair(world, "work")
    chat.say("every weekday at eight, run the checks in orchard and text me")
    work_through(world, 4 * 24)
    assert starts(world) == ["Mon 08:00", "Tue 08:00"]
    assert (world.task(2).description, world.task(2).project) == ("run the checks", "orchard")
    chat.wait_for("From schedule 1: Task 2 in orchard is done.*The checks pass")
    assert [text.body for text in world.twilio.texts] == [
        f"From schedule 1: Task {number} in orchard is done. The checks pass." for number in (1, 2)
    ]
    assert (world.next_ring(), "checks" in str(other.texts)) == (None, False)


def test_a_one_off_runs_once_and_is_gone(world, chat):
    chat.say("tomorrow at 7, run the checks")
    assert chat.wait_for("Schedule 1").text == (
        "Schedule 1, once, in orchard: run the checks. I'll tell you the result in chat."
        " It runs on Saturday 16 January at 7 am, London time."
    )
    work_through(world, 48)
    assert starts(world) == ["Sat 07:00"]
    chat.wait_for("From schedule 1: Task 1 in orchard is done")
    assert timetable_of(world.context.read()).schedules == {}


def test_it_keeps_its_exceptions_and_ends_on_its_last_day(world, chat):
    chat.say("/schedule every day at 9am except Sunday until Monday, run the checks")
    work_through(world, 5 * 24)
    assert starts(world) == ["Sat 09:00", "Mon 09:00"]
    assert timetable_of(world.context.read()).schedules == {}


@pytest.mark.parametrize(("hours_down", "started"), [(12, 1), (48, 0)])
def test_a_missed_one_off_runs_within_a_day_or_is_handed_back(world, chat, hours_down, started):
    chat.say("in 2 hours, run the checks")
    world.now += hours_down * HOUR
    world.sleep(1)
    assert len(starts(world)) == started
    if not started:
        chat.wait_for("over a day after its time. It has now ended. .* was: run the checks")
    assert timetable_of(world.context.read()).schedules == {}


def test_a_new_time_zone_moves_no_delay_and_loses_no_one_off_silently(world, chat):
    chat.say("at 2 pm, run the checks")
    chat.say("in 3 hours, count the plums")
    world.home.set("time_zone", "Asia/Tokyo")
    chat.say("schedules")
    chat.wait_for("It has no run left")
    work_through(world, 4)
    chat.wait_for("had passed in the new time zone.* was: run the checks")
    assert starts(world) == ["Fri 15:00"]


def test_ring_me_rings_though_the_chat_has_it(world, chat):
    chat.say("every hour, run the checks and ring me")
    work_through(world, 1)
    chat.wait_for("Task 1 in orchard is done")
    world.answer_callback().hear("From schedule 1: Task 1 in orchard is done")
    assert world.twilio.texts == []


@pytest.mark.parametrize(("text_me", "ring_me"), [(False, False), (True, False), (False, True)])
def test_one_made_by_voice_texts_and_rings_only_if_asked(world, chat, text_me, ring_me):
    make_by_voice(world, text_me=text_me, ring_me=ring_me)
    work_through(world, 1)
    chat.wait_for("Task 1 in orchard is done")
    assert (bool(world.next_ring(600)), len(world.twilio.texts)) == (ring_me, text_me)


def test_quiet_hours_hold_back_its_chat_text_and_call(make_londoner, pair):
    world = make_londoner(quiet_hours="22:00-07:00")
    chat = pair(world)
    chat.say("every night at 3, run the checks and text me and ring me")
    chat.wait_for("after your quiet hours")
    work_through(world, 18)
    assert (starts(world), "Task 1" in str(chat.texts)) == (["Sat 03:00"], False)
    assert (world.twilio.texts, world.next_ring()) == ([], None)
    world.sleep(HOUR - 100)
    assert world.next_ring(200)
    chat.wait_for("Task 1 in orchard is done")
    assert len(world.twilio.texts) == 1


def test_a_new_time_zone_moves_the_next_run(world, chat):
    chat.say("every day at 8, run the checks")
    world.home.set("time_zone", "Asia/Kolkata")
    work_through(world, 24)
    assert starts(world) == ["Sat 02:30"]


def test_a_missed_one_fires_once(world, chat):
    chat.say("every day at 8, run the checks")
    world.now += 3 * DAY
    recover(world.context)
    world.sleep(0)
    work_through(world, 24)
    assert starts(world) == ["Mon 12:00", "Tue 08:00"]
    assert "did not run" not in str(chat.texts)


def test_its_tasks_do_not_pile_up_and_the_owner_is_told_once(world, chat):
    chat.say("every hour, run the checks")
    world.sleep(4 * HOUR)
    assert starts(world) == ["Fri 13:00"]
    skips = [text for text in chat.texts if "did not run" in text]
    assert skips == ["Schedule 1 did not run, because its last task, 1, has not ended."]
    work_through(world, 2)
    assert starts(world) == ["Fri 13:00", "Fri 18:00"]


def test_only_its_latest_result_waits_to_be_heard(make_londoner):
    world = make_londoner(sms_enabled=False)
    make_by_voice(world)
    work_through(world, 3)
    assert [bool(world.result_owed(key)) for key in (1, 2, 3)] == [False, False, True]


def test_the_latest_result_names_the_unheard_ones_that_failed_or_changed_files(make_londoner):
    world = make_londoner(sms_enabled=False)
    make_by_voice(world)
    for outcome in (
        Outcome(State.FAILED, "It broke."),
        Outcome(State.DONE, "All is well."),
        Outcome(State.DONE, "Fixed.", evidence=Evidence(measure=Measure(files=1))),
        Outcome(State.DONE, "Tried.", evidence=Evidence(check=Check(result="failed"))),
    ):
        world.sleep(HOUR)
        [task] = world.context.read().scan(Task, "queued")
        world.context.transact(partial(finish, claim=world.claim(task.key), outcome=outcome))
    work_through(world, 1)
    call = world.call_with_pin()
    call.wait(20)
    assert "not heard of tasks 1, 3 and 4, which failed or changed files" in call.everything_said
    call.hang_up()
    work_through(world, 1)
    assert "not heard" not in str(world.result_owed(6))


def test_its_tasks_count_against_the_daily_cap(make_londoner, pair):
    world = make_londoner(daily_task_cap=2)
    chat = pair(world)
    chat.say("every hour, run the checks")
    work_through(world, 4)
    chat.wait_for("Schedule 1 did not run, because the daily cap")
    chat.say("/new prune")
    chat.wait_for("could not pass your message on. The daily cap")
    assert len(starts(world)) == 2


def test_it_never_moves_to_another_project(world, chat):
    chat.say("every hour, run the checks")
    project = world.context.settings.projects["orchard"]
    world.home.set_project("orchard", None)
    world.home.set_project("orchards", project)
    work_through(world, 1)
    chat.wait_for("no longer a project orchard")
    assert starts(world) == []


def test_its_tasks_are_the_schedules_own_and_never_teach_the_memory(world, chat):
    chat.say("/schedule every hour, remember that plums are blue")
    work_through(world, 2)
    trail = world.context.read().scan(Entry, "all")
    assert [each.who for each in trail if each.event == "started"] == ["schedule 1"] * 2
    assert world.model.memory_requests == []
    chat.say("/new remember that pears are green")
    world.sleep(100)
    assert ["plums" in str(each) for each in world.model.memory_requests] == [False]


def test_revoking_its_maker_ends_it_for_good_and_no_other(world, chat, pair, terminal):
    chat.say("every hour, run the checks")
    pair(world, "work").say("every day at 2 pm, prune")
    said = terminal.output("revoke", chat.owner.id, "--provider", "telegram")
    assert "Their schedules are removed" in said
    admit(world.installation, chat.ask_for_code(), "telegram")
    work_through(world, 3)
    assert (starts(world), world.task().description) == (["Fri 14:00"], "prune")


def test_it_does_not_run_while_its_chat_is_disabled(world, chat):
    chat.say("every hour, run the checks")
    chat.edit_access(policy="disabled")
    work_through(world, 1)
    chat.edit_access(policy="pairing")
    work_through(world, 1)
    assert starts(world) == ["Fri 14:00"]


def test_one_made_by_voice_ends_with_its_number(make_world, world):
    make_by_voice(world)
    moved = make_world(allowed_callers="+12025550177")
    moved.now = world.now
    work_through(moved, 2)
    assert (starts(moved), timetable_of(moved.context.read()).schedules) == ([], {})


def test_a_lockdown_voids_it_even_once_lifted(world, chat):
    chat.say("every hour, run the checks")
    world.sleep(5)
    chat.say("lockdown")
    lockdown.lift_lockdown(world.context, "test")
    world.sleep(5)
    chat.say("schedules")
    chat.wait_for("There are no schedules")
    work_through(world, 2)
    assert (starts(world), "checks" in str(world.stored("timetable"))) == ([], False)


def test_the_whole_job_on_each_host(either_host, stand_in):
    live = either_host
    live.use_fake_claude()
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start(sms_enabled=True, time_zone="Asia/Tokyo")
    live.await_listener(chat)
    chat.pair().say("every weekday at eight, run the checks in orchard and text me")
    chat.wait_for("Schedule 1, every weekday at 8 am.*at 8 am, Tokyo time")

    def miss_a_week(tx):
        timetable = timetable_of(tx)
        timetable.schedules[1].served_until -= 7 * DAY
        tx.put(timetable)
        set_timer(tx, Due.SCHEDULE, "1", tx.now)

    live.installation.context().transact(miss_a_week)
    chat.wait_for("From schedule 1: Task 1 in orchard is done")
    assert "Task 1 in orchard is done" in eventually(lambda: live.twilio.texts)[0].body

    assert Terminal(live.environment).output("notify", "The disk is full") == "Queued.\n"
    chat.wait_for("A script sent this.*The disk is full")
    assert len(list(live.installation.context().read().scan(Task, "all"))) == 1
