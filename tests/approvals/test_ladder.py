"""How a request or a result finds the owner."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from ringback_infra.settings_sync import to_send
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.server.supervisor import recover
from ringback_runtime.delivery.quiet_hours import after_quiet_hours
from ringback_runtime.settings.schema import Settings

LONDON = ZoneInfo("Europe/London")


def reached(world, *chats, words="git push"):
    """Whether each chat has it, then whether it was texted, then whether the phone has rung."""
    in_chats = [any(words in text for text in chat.texts) for chat in chats]
    is_texted = any(words in text.body for text in world.twilio.texts)
    return [*in_chats, is_texted, not world.twilio.ringing.empty()]


def seconds_until_each(world, *chats, within=400, **what):
    began, first = world.now, {}
    world.sleep(0)
    for _ in range(within):
        for rung, has_it in enumerate(reached(world, *chats, **what)):
            if has_it:
                first.setdefault(rung, round(world.now - began))
        world.sleep(1)
    return [first.get(rung) for rung in range(len(chats) + 2)]


def test_a_request_climbs_from_its_chat_to_the_others_to_a_text_to_a_call(world, chat, other):
    world.ask(world.task_from(chat))
    assert seconds_until_each(world, chat, other) == [0, 60, 120, 300]


def test_the_delays_are_settings(make_world, pair):
    delays = {"other_chats_delay_seconds": 5, "sms_delay_seconds": 9, "call_delay_seconds": 20}
    world = make_world(sms_enabled=True, **delays)
    chat, other = pair(world), pair(world, "work")
    world.ask(world.task_from(other))
    assert seconds_until_each(world, other, chat, within=30) == [0, 5, 9, 20]


def test_it_stops_at_the_first_answer(world, chat, other):
    world.ask(world.task_from(chat))
    chat.tap(chat.wait_for("wants to run"), "Deny")
    assert seconds_until_each(world, other) == [None, None, None]


def test_each_failed_send_brings_the_next_rung_at_once(world, chat, other):
    claim = world.task_from(chat)
    chat.service.mishaps += ["unavailable"] * 20
    other.service.mishaps += ["unavailable"] * 20
    world.twilio.failures.append(400)
    world.ask(claim)
    assert world.next_ring(1)


def test_a_text_that_the_carrier_refuses_brings_the_call(world):
    world.ask(world.task_from_terminal())
    assert world.next_ring(10) is None
    world.post(world.twilio.texts[0].status_url, {"MessageStatus": "undelivered"})
    assert world.next_ring(1)


def test_a_live_call_comes_first_and_its_end_brings_the_chats(world, chat):
    call = world.call_with_pin()
    world.ask(world.task_from_terminal())
    call.hear("git push origin main")
    assert reached(world, chat) == [False, False, False]
    call.hang_up()
    world.sleep(5)
    assert reached(world, chat) == [True, False, False]


def test_a_result_climbs_only_while_it_is_undelivered_and_rings_only_if_asked(world, chat, other):
    world.finish(world.task_from(chat), "Ripe.")
    assert seconds_until_each(world, chat, other, words="Ripe") == [0, None, None, None]
    claim = world.task_from(chat)
    chat.service.mishaps += ["unavailable"] * 40
    other.service.mishaps += ["unavailable"] * 40
    world.finish(claim, "Sour.")
    assert seconds_until_each(world, words="Sour") == [0, None]


@pytest.mark.parametrize("is_answered", [False, True])
def test_a_result_of_a_call_is_rung_unless_it_is_answered_in_chat(make_world, pair, is_answered):
    world = make_world(callback_delay_seconds=60)
    chat = pair(world)
    world.finished_task()
    result = chat.wait_for("plums are ripe")
    if is_answered:
        chat.say("status", reply_to=result)
    assert (world.next_ring(55), bool(world.next_ring(10))) == (None, not is_answered)


def test_a_restart_loses_no_rung(make_world, world, chat, other):
    claim = world.task_from(chat)
    chat.service.mishaps += ["unavailable"] * 40
    world.finish(claim, "Ripe.")
    restarted = make_world(sms_enabled=True)
    restarted.now = world.now + 600
    recover(restarted.context)
    restarted.sleep(5)
    assert reached(restarted, other, words="Ripe")[0]


@pytest.mark.parametrize(("switch", "expected"), [(None, [30, 120, 300]), ("away", [0, 120, 300])])
def test_a_desk_prompt_waits_on_the_screen_unless_away(world, chat, switch, expected):
    for word in filter(None, ("away", "back", switch)):
        chat.say(word)
    world.sleep(10)
    world.desk_prompt()
    assert seconds_until_each(world, chat) == expected
    assert "Claude Code at your desk, in orchard, wants to run this" in chat.texts[-1]


def test_going_away_sends_a_prompt_that_was_waiting_on_the_screen(world, chat):
    world.desk_prompt()
    chat.say("Away.")
    chat.wait_for("wants to run", 3)


def test_a_desk_prompt_is_not_read_on_a_call_before_its_delay(relay):
    call = relay.call_with_pin()
    relay.desk_prompt()
    call.wait(10)
    assert "git push" not in call.everything_said


def test_with_only_a_phone_a_desk_prompt_rings_after_five_minutes(make_world):
    world = make_world()
    world.desk_prompt()
    assert seconds_until_each(world) == [None, 300]


def test_a_desk_prompt_whose_machine_has_gone_is_withdrawn(world, chat):
    code = world.desk_prompt(machine="laptop")
    world.sleep(100)
    assert (world.approval(code).state, chat.messages[-1].buttons) == ("withdrawn", {})


def test_one_call_covers_all_that_waits(world, chat):
    codes = [world.ask(world.task_from(chat)) for _ in range(2)]
    call = world.answer_callback(310)
    for _ in codes:
        call.hear("wait for me to confirm")
        call.press("1")
    call.hear("Anything else")
    call.hang_up()
    assert [world.approval(code).state for code in codes] == ["allowed"] * 2
    assert world.next_ring(900) is None


def test_at_most_four_calls_are_placed_in_any_hour_and_none_is_dropped(make_world, pair):
    world, rung_at = make_world(callback_attempts=1), []
    chat = pair(world)
    for number in range(6):
        world.finished_task()
        if number == 4:
            chat.say("call me")
            chat.wait_for("4 calls for this hour, so I will ring you in 5. min")
        world.phone.ignore(world.next_ring(3700))
        rung_at.append(world.now)
        world.sleep(60)
    gaps = [later - earlier for earlier, later in zip(rung_at, rung_at[4:], strict=False)]
    assert all(3599 <= gap <= 3610 for gap in gaps), gaps


def test_voicemail_is_hung_up_on_and_the_last_try_goes_without_detection(make_world):
    world = make_world()
    world.finished_task()
    for _ in range(2):
        placed = world.next_ring(700)
        call = world.phone.answer(placed, by="machine_start")
        assert (placed.detects_machine, call.is_over, call.everything_said) == (True, True, "")
    assert (world.next_ring(700).detects_machine, bool(world.result_owed())) == (False, True)


def test_being_taken_for_a_person_proves_nothing(make_world):
    world = make_world()
    world.finished_task()
    call = world.phone.answer(world.next_ring(), by="human")
    call.wait(60)
    assert ("plums" in call.everything_said, bool(world.result_owed())) == (False, True)


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def night(make_world):
    world = make_world(
        sms_enabled=True,
        quiet_hours="10pm-7am",
        time_zone="europe/london",
        approval_timeout_hours=1,
    )
    world.sleep(at("2027-03-27T23:00+00:00") - world.now)  # The clocks go forward tonight.
    return world


def test_quiet_hours_postpone_all_but_the_tasks_own_chat_and_drop_nothing(night, pair):
    chat, other = pair(night), pair(night, "work")
    code = night.ask(night.task_from(chat))
    night.sleep(at("2027-03-28T06:59:50+01:00") - night.now)
    assert reached(night, chat, other) == [True, False, False, False]
    assert seconds_until_each(night, other) == [10, 70, 250]
    assert night.approval(code).state == "pending"


def test_in_quiet_hours_a_result_waits_but_a_call_that_is_asked_for_does_not(night, pair):
    call = night.call_with_pin()
    _, heard = night.have_model_use(call, "dispatch_task", description="prune")
    assert "after your quiet hours" in heard
    call.hang_up()
    night.finish(night.claim("1"))
    assert night.next_ring(600) is None
    pair(night).say("call me")
    for _ in range(3):
        night.phone.ignore(night.next_ring(700))
    night.sleep(at("2027-03-28T06:59:50+01:00") - night.now)
    assert (night.next_ring(0), night.next_ring(20).to) == (None, OWNER_NUMBER)


@pytest.mark.parametrize(
    ("hours", "moment", "expected"),
    [
        ("22:00-07:00", "2027-01-10T21:59:59+00:00", "2027-01-10T21:59:59+00:00"),
        ("22:00-07:00", "2027-01-10T22:00:00+00:00", "2027-01-11T07:00:00+00:00"),
        ("22:00-07:00", "2027-01-11T06:59:59+00:00", "2027-01-11T07:00:00+00:00"),
        ("22:00-07:00", "2027-01-11T07:00:30+00:00", "2027-01-11T07:00:30+00:00"),
        ("22:00-07:00", "2027-07-10T22:30:00+01:00", "2027-07-11T07:00:00+01:00"),
        ("22:00-07:00", "2027-10-30T23:00:00+01:00", "2027-10-31T07:00:00+00:00"),
        ("13:00-14:00", "2027-01-10T13:30:00+00:00", "2027-01-10T14:00:00+00:00"),
        ("23:00-01:30", "2027-03-27T23:30:00+00:00", "2027-03-28T02:00:00+01:00"),  # Skipped.
        ("23:00-01:30", "2027-10-31T01:10:00+00:00", "2027-10-31T01:30:00+00:00"),  # Repeated.
    ],
)
def test_quiet_hours_follow_the_wall_clock(hours, moment, expected):
    settings = Settings(quiet_hours=hours, time_zone="Europe/London")
    ends = datetime.fromtimestamp(after_quiet_hours(settings, at(moment)), LONDON)
    assert ends.isoformat() == expected


def test_a_deployment_is_told_this_machines_time_zone():
    assert ZoneInfo(to_send(Settings(quiet_hours="22-7"))["time_zone"])
