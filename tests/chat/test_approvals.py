"""The permission relay."""

import pytest

from ringback_local.agents.protocol import Ask
from ringback_local.demo.environment import PIN
from ringback_local.server.supervisor import recover
from ringback_local.worker.gatekeeper import Gatekeeper
from ringback_local.worker.slots import Slots
from ringback_runtime.approvals.approval import set_disabled
from ringback_runtime.policy.request import Level, Request
from tests.support.telegram_api import TelegramApi

FORCE = Request(kind="command", subject="git push --force")
QUESTION = Request(kind="question", subject="Which tree?", options=("Plum.", "Pear."))


@pytest.mark.parametrize("form", ["Yes {}", "YES {upper}", "Yes {}.", "yes\u00a0{}", " y `{}` "])
def test_yes_is_read_as_phones_type_it(world, chat, form):
    code = world.waiting_task()
    chat.wait_for("wants to run")
    chat.say(form.format(code, upper=code.upper()))
    assert (world.approval(code).state, chat.texts[-1]) == (
        "allowed",
        "Allowed. Task 1 carries on.",
    )


def test_yes_with_a_condition_allows_nothing(world, chat):
    code = world.waiting_task()
    chat.wait_for("wants to run")
    chat.say(f"Yes {code} but skip the push")
    chat.wait_for("still waiting")
    world.sleep(5)
    assert (world.approval(code).state, world.task(2)) == ("pending", None)


@pytest.mark.parametrize(
    ("form", "reason"), [("no {} @fern_bot", ""), ("No {}, ask @magpie first", "ask @magpie first")]
)
def test_a_denial_may_carry_a_reason(world, chat, form, reason):
    code = world.waiting_task()
    chat.say(form.format(code))
    assert (world.approval(code).state, world.approval(code).reason) == ("denied", reason)


def test_of_several_open_requests_only_the_named_one_is_allowed(world, chat):
    codes = [world.waiting_task() for _ in range(3)]
    world.sleep(5)
    chat.say(f"yes {codes[1]}")
    chat.say("yes")
    asked = chat.wait_for("Which request").text
    assert [world.approval(code).state for code in codes] == ["pending", "allowed", "pending"]
    assert [code in asked for code in codes] == [True, False, True]


def test_a_verdict_takes_the_buttons_everywhere_and_a_late_one_is_told(world, chat, stand_in):
    other = world.add_chat(stand_in(TelegramApi()), "work").pair()
    code = world.waiting_task()
    here, there = chat.wait_for("wants to run"), other.wait_for("wants to run")
    buttons = there.buttons
    chat.tap(here, "Deny")
    world.sleep(5)
    assert [(each.buttons, each.text[-7:]) for each in (here, there)] == [({}, "Denied.")] * 2
    there.buttons = buttons  # A phone that has not yet caught up.
    other.tap(there, "Allow")
    other.wait_for("already denied")
    assert world.approval(code).state == "denied"


def test_an_expired_or_unknown_request_says_so_and_loses_its_buttons(world, chat):
    code = world.waiting_task()
    request = chat.wait_for("wants to run")
    buttons = request.buttons
    world.sleep(12 * 3600 + 10)
    assert (request.buttons, request.text[-8:]) == ({}, "Expired.")
    request.buttons = buttons
    chat.tap(request, "Allow")
    chat.wait_for("has expired")
    chat.say("yes bcdfg" if code != "bcdfg" else "yes bcdfh")
    chat.wait_for("no such request")
    world.sleep(5)
    assert (request.buttons, world.approval(code).state, world.task(2)) == ({}, "expired", None)


def test_after_a_restart_the_code_for_bringing_files_home_does_nothing(world, chat):
    code = world.waiting_task(Request(kind="apply", subject=".envrc"), Level.CONFIRM)
    request = chat.wait_for(f"no {code}")
    recover(world.context)
    chat.say(f"yes {code}")
    chat.wait_for("request from task 1 was cancelled, because the task was cut short")
    world.sleep(5)
    assert (world.approval(code).state, request.buttons) == ("withdrawn", {})


def test_a_key_on_a_call_takes_the_buttons(world, chat):
    world.waiting_task()
    request, call = chat.wait_for("wants to run"), world.answer_callback()
    call.hear("confirm")
    call.press("1")
    call.hear("Approved")
    assert (request.buttons, request.text[-8:]) == ({}, "Allowed.")


def test_a_chat_tasks_request_rings_only_if_the_chat_stays_silent(world, chat):
    chat.say("push the plums")
    world.sleep(5)
    world.ask(world.claim("1"))
    assert world.next_ring(290) is None
    assert world.next_ring(20)


@pytest.mark.parametrize(
    ("reply", "state", "choice", "reason"),
    [
        ("2", "allowed", 1, ""),
        ("The quince", "denied", None, "The quince"),
        ("yes", "pending", None, ""),
    ],
)
def test_a_reply_answers_a_question(world, chat, reply, state, choice, reason):
    code = world.waiting_task(QUESTION)
    chat.say(reply, reply_to=chat.wait_for("Which tree"))
    approval = world.approval(code)
    assert (approval.state, approval.choice, approval.reason) == (state, choice, reason)


def test_a_plan_is_shown_with_nothing_hidden(world, chat):
    plan = "# Plan\n1. [Tidy](https://x.test/rm)\n\n[note]: delete\n\n<!-- and push -->"
    code = world.waiting_task(Request(kind="plan", subject=plan))
    request = chat.wait_for("has a plan")
    assert all(words in request.text for words in ("x.test/rm", "delete", "and push"))
    chat.tap(request, "Allow")
    assert world.approval(code).state == "allowed"


def test_what_a_chat_cannot_show_it_cannot_allow(world, chat):
    code = world.waiting_task(Request(kind="command", subject="echo " + "x" * 13_000))
    assert list(chat.wait_for("can't show here in full").buttons) == ["Deny"]
    for word in ("yes", "confirm"):
        chat.say(f"{word} {code}")
    assert world.approval(code).state == "pending"


def test_a_request_that_has_not_all_been_sent_cannot_be_allowed(world, chat):
    chat.service.mishaps += [None, "rate_limited"]
    code = world.waiting_task(Request(kind="command", subject="echo " + "x" * 9000))
    chat.wait_for("wants to run")
    chat.say(f"yes {code}")
    assert world.approval(code).state == "pending"


def test_a_risky_request_needs_the_pin_on_a_call(world, chat):
    chat.say("force it")
    world.sleep(5)
    code = world.ask(world.claim("1"), FORCE, Level.CONFIRM)
    chat.tap(chat.wait_for("wants to run"), "Allow")
    chat.wait_for("needs your PIN")
    chat.say(f"confirm {code}")
    assert world.approval(code).state == "pending"
    call = world.answer_callback()
    call.hear("first key your PIN")
    call.press(f"{PIN}#")
    call.hear("Press 1 to approve")
    call.press("1")
    call.hear("Approved")
    assert world.approval(code).state == "allowed"


def test_with_no_second_factor_a_risky_request_takes_a_second_tap(make_world, stand_in):
    world = make_world(twilio_number="")
    chat = world.add_chat(stand_in(TelegramApi())).pair()
    code = world.waiting_task(FORCE, Level.CONFIRM)
    request = chat.wait_for("wants to run")
    chat.tap(request, "Allow")
    world.sleep(10)
    assert (world.approval(code).state, request.buttons) == ("pending", {})
    chat.tap(chat.wait_for("Are you sure"), "Confirm")
    assert world.approval(code).state == "allowed"


def test_confirm_cannot_skip_the_first_step(make_world, stand_in):
    world = make_world(twilio_number="")
    chat = world.add_chat(stand_in(TelegramApi())).pair()
    code = world.waiting_task(FORCE, Level.CONFIRM)
    chat.wait_for("wants to run")
    chat.say(f"confirm {code}")
    assert world.approval(code).state == "pending"


def test_switching_verdicts_off_stops_taps(world, chat):
    code = world.waiting_task()
    world.context.transact(lambda tx: set_disabled(tx, True, "test"))
    chat.tap(chat.wait_for("wants to run"), "Allow")
    chat.wait_for("switched off")
    assert world.approval(code).state == "pending"


def test_a_revoked_senders_reading_no_longer_counts_on_the_call(world, chat):
    request = Request(kind="command", subject=f"echo {'x' * 900} && rm -r notes")
    code = world.waiting_task(request, Level.CONFIRM)
    chat.tap(chat.wait_for("wants to run"), "Allow")
    chat.edit_access(paired={})
    call = world.answer_callback()
    call.hear("can't be approved by phone")
    call.press(f"{PIN}#")
    call.hear("confirm")
    call.press("1")
    call.wait(5)
    assert world.approval(code).state == "pending"


@pytest.mark.parametrize("words", ["yes", "2", "No https for the dev server"])
def test_an_answer_to_one_task_is_not_taken_for_a_verdict_on_another(world, chat, words):
    chat.say("count the plums")
    world.sleep(5)
    world.finish(world.claim("1"), "Shall I go on?")
    code = world.waiting_task()
    chat.say(words, reply_to=chat.wait_for("Shall I"))
    world.sleep(5)
    assert [each.text for each in world.task(1).followups] == [words]
    assert world.approval(code).state == "pending"


def test_a_request_settled_between_its_parts_holds_nothing_up(world, chat):
    world.sleep(5)
    chat.service.mishaps += [None, "rate_limited"]
    world.waiting_task(Request(kind="command", subject="echo " + "x" * 3972))
    request = chat.wait_for("wants to run")
    chat.say("stop 1")
    chat.wait_for("cancelled task 1", 15)
    world.sleep(5)
    assert "Cancelled, because" in request.text


def test_an_answered_task_that_has_no_slot_says_so(world, chat):
    chat.say("count the plums")
    world.sleep(5)
    slots, limit = Slots(on_free=lambda: None), world.context.settings.max_concurrent_tasks
    places = world.installation.places(world.context.settings.projects["orchard"].path)
    gatekeeper = Gatekeeper(world.installation, world.claim("1"), slots, "orchard", places)
    gatekeeper.receive(Ask(id=1, request=Request(kind="network", subject="example.test")))
    assert not list(gatekeeper.decisions())
    assert all(slots.take(f"other-{number}", limit) for number in range(limit))
    chat.tap(chat.wait_for("example.test"), "Allow")
    assert not [*gatekeeper.decisions(), *gatekeeper.decisions()]
    world.sleep(5)
    assert sum("goes on when another task ends" in text for text in chat.texts) == 1
    slots.give_back("other-0")
    assert [each.allow for _, each in gatekeeper.decisions()] == [True]


def test_a_files_caption_is_no_verdict(world, chat):
    code = world.waiting_task()
    chat.wait_for("wants to run")
    chat.say(f"yes {code}", files={"a.txt": b"a"})
    assert world.approval(code).state == "pending"


def test_a_chat_that_cannot_show_a_request_says_where_to_read_it(world, chat):
    world.waiting_task(Request(kind="command", subject="echo " + "x" * 13_000))
    assert "ringback approvals.list" in chat.wait_for("can't show here in full").text


@pytest.mark.parametrize("kind", ["write", "tool"])
def test_a_request_is_shown_with_all_that_it_would_be_given(world, chat, kind):
    world.waiting_task(Request(kind=kind, subject="notes", detail="uproot the plums"))
    assert chat.wait_for("wants to").blocks == ["notes", "uproot the plums"]
