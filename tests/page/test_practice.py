"""The practice phone: the real handlers and PIN gate, and no more power than the browser has."""

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.access.guesses import locked_until
from ringback_runtime.delivery.alerts import alert
from ringback_runtime.policy.request import Level
from ringback_runtime.schedules.timetable import timetable_of
from ringback_runtime.text.digits import MASK
from tests.support.page import Browser
from tests.support.scripted_model import tool_results


def use(world, call, tool, **arguments):
    world.model.voice("do the thing", Use(tool, arguments), "Finished.")
    call.answer(speech="do the thing")
    return tool_results(world.model.voice_requests[-1])[-1]


def test_work_needs_the_pin_and_its_result_comes_to_the_page(world, browser):
    call = browser.dial()
    world.model.voice("fix it", Use("dispatch_task", {"description": "fix it"}), "No.")
    call.answer(speech="fix it")
    assert "pin_required" in tool_results(world.model.voice_requests[-1])[-1]
    assert world.task() is None
    call.answer(keys=f"{PIN}#")
    use(world, call, "dispatch_task", description="fix it")
    assert "I'll keep the result" in call.said
    browser.ask("hang-up", call=call.key)
    world.finish(world.claim("1"))
    assert world.next_ring(within=600) is None
    browser.line("The plums are ripe")
    assert PIN not in str(world.stored("call", "utterance", "history"))


def test_wrong_pins_end_the_call_and_count_with_those_of_real_calls(make_world):
    world = make_world(pin_failure_limit=3)
    call = Browser(world).sign_in().dial()
    said = [call.answer(keys="111111#") for _ in range(3)]
    assert ("three wrong PINs" in said[-1], call.last["next"]) == (True, None)
    assert locked_until(world.context.read(), "incoming")


def test_it_never_enrols_a_pin(make_world):
    world = make_world(pin="")
    call = Browser(world).sign_in().dial()
    assert "setup --only pin" in call.said
    for _ in range(2):
        assert "No PIN is set, so" in call.answer(keys=f"{PIN}#")
    assert world.context.pin.source is None
    world.phone.dial().hear("To choose one")


def test_a_key_never_earns_dialled(world, browser):
    code, call = world.waiting_task(), browser.dial()
    said = call.said + call.answer(keys="5") + call.answer(keys="1")
    assert ("git push" in said, world.approval(code).state) == (False, "pending")
    assert browser.ask("call", call=call.key)["trust"] == "claimed"


@pytest.mark.parametrize(("level", "state"), [(Level.ASK, "allowed"), (Level.CONFIRM, "pending")])
def test_with_the_pin_it_allows_only_what_a_tap_could(world, browser, level, state):
    code = world.ask(world.task_from_terminal(), level=level)
    call = browser.call_with_pin()
    assert "git push origin main" in call.said
    said = call.answer(keys="1")
    assert (world.approval(code).state, "under Requests" in said) == (state, state == "pending")


def test_it_cannot_have_another_number_rung(world, browser):
    answer = use(
        world, browser.call_with_pin(), "request_callback", in_minutes=0, number="+12025550177"
    )
    assert ("practice call cannot" in answer, world.stored("notice")) == (True, [])


def test_a_schedule_made_on_it_ends_with_the_browser(world, browser, terminal):
    use(world, browser.call_with_pin(), "schedule_task", when="every day at 9", description="tidy")
    assert "schedules are removed" in terminal.output("revoke", browser.id)


def test_a_schedule_asked_for_twice_on_it_is_made_once(world, browser):
    call = browser.call_with_pin()
    for _ in range(2):
        use(world, call, "schedule_task", when="every day at 9", description="tidy")
    assert list(timetable_of(world.context.read()).schedules) == [1]


def test_a_browser_can_speak_only_on_its_own_call(world, browser):
    own, real = browser.call_with_pin(), world.call_with_pin()
    for speaker, key in ((Browser(world).sign_in(), own.key), (browser, real.sid)):
        before = world.stored()
        spoken = {"call": key, "next": own.last["next"], "speech": "hello"}
        assert speaker.request("answer", spoken).status_code == 409
        assert speaker.request("hang-up", {"call": key}).status_code == 409
        assert world.stored() == before


def test_it_holds_one_line_at_most_and_waits_two_minutes_for_a_typist(world, browser):
    calls = [browser.call_with_pin() for _ in range(3)]
    assert world.client.get("/health").json["calls"] == 1
    began = world.now
    while calls[-1].last["next"]:
        world.sleep(calls[-1].last["listening"]["seconds"])
        calls[-1].answer()
    assert (calls[-1].said, 115 < world.now - began < 135) == ("Goodbye.", True)


def test_it_does_not_keep_an_alert_from_ringing_the_real_phone(world, browser):
    browser.call_with_pin()
    world.context.transact(lambda tx: alert(tx, "test", "Security alert.", is_always_rung=True))
    assert world.next_ring()


def test_a_pin_typed_in_words_is_not_shown_back(browser):
    call = browser.dial()
    assert "PIN accepted" in call.answer(speech="zero four seven seven two nine")
    assert call.last["you_said"] == MASK


def test_even_after_the_pin_what_is_masked_does_not_depend_on_it(browser):
    call = browser.call_with_pin()
    for number in (PIN, "918273"):
        call.answer(speech=f"is it {number} or is it {number[:3]}")
        assert call.last["you_said"] == f"is it {MASK} or is it {number[:3]}"


def test_a_turn_under_way_does_nothing_once_its_browser_is_revoked(world, browser, terminal):
    call, world.held_turns = browser.call_with_pin(), []
    world.model.voice("fix it", Use("dispatch_task", {"description": "fix it"}), "Done.")
    browser.ask("answer", call=call.key, next=call.last["next"], speech="fix it")
    terminal.output("revoke", browser.id)
    world.take_turn(*world.held_turns)
    assert ("shut out" in tool_results(world.model.voice_requests[-1])[-1], world.task()) == (
        True,
        None,
    )


def test_its_keypad_confirms_an_action(world, browser):
    world.running_task()
    call = browser.dial()
    call.answer(keys=f"{PIN}#")
    world.model.voice("stop it", Use("cancel_task", {"task_id": 1}))
    assert "Please confirm: stop task 1" in call.answer(speech="stop it")
    assert "cancelled task 1" in call.answer(keys="1")
