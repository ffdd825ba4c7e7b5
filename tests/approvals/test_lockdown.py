"""The emergency stop."""

import psutil
import pytest

from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_runtime import lockdown
from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.trust import AT_THE_TERMINAL, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.approvals.verdicts import Effect, Verdict, give_verdict
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.grants import live_grants
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import eventually
from tests.support.world import PUSH


def is_locked(world):
    return is_locked_down(world.context.read())


def lift(world):
    world.sleep(2)
    lockdown.lift_lockdown(world.context, "test")


def test_it_stops_every_task_and_voids_every_request_and_grant(world, chat, other):
    granted = world.waiting_task()
    chat.wait_for("wants to run")
    chat.say(f"yes {granted} task")
    waiting, desk = world.waiting_task(), world.desk_prompt()
    request = chat.wait_for(f"no {waiting}")
    world.set_back(world.running_task(), "outage", resets_at=world.now + 3600)
    chat.say("count the plums")
    chat.ask_for_code(chat.stranger)
    world.sleep(5)
    assert [each.key for each in live_grants(world.context.read())] == [granted]
    chat.say("Lock down.")
    for each in (chat, other):
        each.wait_for("is locked down")
    lift(world)
    world.sleep(7200)
    states = [world.task(key).state for key in (1, 2, 3, 4)]
    assert states == ["cancelled"] * 4
    assert [world.approval(code).state for code in (waiting, desk)] == ["withdrawn"] * 2
    assert ([*live_grants(world.context.read())], chat.access.pending) == ([], {})
    assert request.buttons == {}


def test_it_holds_from_its_first_commit(world):
    code = world.waiting_task()
    world.context.transact(
        lambda tx: perform(tx, AT_THE_TERMINAL, "dispatch_task", {"description": "a"})
    )
    world.context.transact(lambda tx: lockdown.lock_down(tx, "test"))
    verdict = Verdict(code, PUSH.fingerprint, True, Trust.PIN, by="test")
    assert world.context.transact(lambda tx: give_verdict(tx, verdict)) is Effect.TOO_LATE
    assert world.context.transact(lambda tx: runs.claim(tx, "2")) is None
    with pytest.raises(runs.ClaimLost):
        runs.held(world.context.read(), runs.Claim("1", 1))


def test_every_channel_is_closed_until_the_terminal_lifts_it(world, chat):
    world.finished_task(rings_back=False)
    call = world.call_with_pin()
    chat.say("call me")
    chat.say("lockdown")
    call.hear("locked down")
    world.sleep(10)
    before = world.stored("task", "batch", "access"), list(chat.texts), len(world.twilio.texts)
    for words in ("count the plums", "tasks", "/lockdown lift", "back"):
        chat.say(words)
    chat.say("hello", chat.stranger)
    text = {"MessageSid": "SM1", "From": OWNER_NUMBER, "Body": "yes bcdfg"}
    world.post(f"{PUBLIC_URL}/twilio/sms", text)
    assert (call.is_over, world.phone.dial().rejection) == (True, "rejected")
    assert (world.next_ring(600), world.desk_prompt()) == (None, None)
    assert (world.stored("task", "batch", "access"), chat.texts, len(world.twilio.texts)) == before
    lift(world)
    chat.redeliver()
    chat.say("tasks")
    chat.wait_for("Task 1 in orchard .done")
    assert chat.access.pending == {}


def test_what_was_sent_before_the_lift_is_not_obeyed_after_it(world, chat):
    chat.say("count the plums", is_forwarded=True)  # A forward waits for more.
    chat.say("lockdown")
    chat.say("force a push")
    world.now += 1.5
    lockdown.lift_lockdown(world.context, "test")
    chat.redeliver()
    world.sleep(10)
    assert world.task() is None


def test_no_button_call_or_message_from_before_it_comes_back(world, chat, tmp_path):
    world.home.set_project("lantern", Project(path=tmp_path))
    world.limited_task(world.task_from_terminal())
    result = chat.wait_for("was interrupted")
    later = {"in_minutes": 10, "number": "+12025550199"}
    world.context.transact(lambda tx: perform(tx, AT_THE_TERMINAL, "request_callback", later))
    chat.say("the thief's words")
    chat.wait_for("Which project")
    chat.service.mishaps += ["unavailable"] * 2
    chat.say("lockdown")
    lift(world)
    chat.tap(result, "Carry on")
    chat.wait_for("from before a lockdown")
    chat.say("in orchard, count the plums")
    assert world.next_ring(7200) is None
    assert (world.task(1).state, "thief" in world.task(2).description) == ("interrupted", False)
    assert [text for text in chat.texts if "is locked down" in text] == []


def test_it_is_heeded_as_a_reply_to_a_question(world, chat):
    world.waiting_task(Request(kind="question", subject="Which?", options=("Plum", "Pear")))
    chat.say("Lock down", reply_to=chat.wait_for("has a question"))
    assert is_locked(world)


def test_a_call_with_the_pin_can_lock_down_by_voice(make_world, mode):
    world = make_world(voice_mode=mode)
    call = world.call_with_pin()
    world.model.voice("lock it", Use("lock_down", {}))
    call.say("lock it all down")
    call.hear("locked down")
    call.wait(10)
    assert (is_locked(world), call.is_over) == (True, True)


def test_the_keypad_needs_the_pin_and_a_second_key(make_world, mode):
    world = make_world(voice_mode=mode)
    world.finished_task()
    dialled = world.answer_callback()
    dialled.hear("Anything else")
    dialled.press("*")
    dialled.hear("6 to lock down")
    dialled.press("6")
    dialled.hear("needs your PIN")
    dialled.hang_up()
    call = world.call_with_pin()
    for key, words in (("*", "6 to"), ("6", "Press 1 to lock"), ("0", "6 to"), ("6", "Press 1 to")):
        call.press(key)
        call.hear(words)
    assert not is_locked(world)
    call.press("1")
    call.hear("locked down")
    assert is_locked(world)


@pytest.mark.parametrize("words", ["lockdown the dependency versions", "lock down the API"])
def test_a_sentence_that_starts_with_the_word_is_for_the_agent(world, chat, words):
    chat.say(words)
    world.sleep(5)
    assert (is_locked(world), world.task().description) == (False, words)


def test_a_group_cannot_lock_down(world, chat):
    chat.add_group()
    chat.say("lockdown", group=chat.group)
    chat.wait_for("cannot be done from a group")
    assert not is_locked(world)


@pytest.mark.sandbox
def test_the_terminal_ends_a_running_command_and_lifts_it_again(live):
    live.start()
    live.run(Use("Bash", {"command": "sleep 417"}))
    sleepers = eventually(lambda: live.sleepers(417))
    terminal = Terminal(live.environment)
    terminal.output("lockdown")
    assert psutil.wait_procs(sleepers, 60)[1] == []
    assert (live.task().state, live.task().summary) == ("cancelled", "Ringback was locked down.")
    assert "lockdown --lift" in terminal.failure("task.start", "prune")
    assert terminal.checks()["approvals"][0] == "fail"
    terminal.output("lockdown", "--lift")
    live.task_once("done", key=live.run("Pruned.", cue="prune"))
    assert "not locked down" in terminal.failure("lockdown", "--lift")


def test_a_chat_locks_a_deployment_down(deployed, stand_in):
    chat = deployed.add_chat(stand_in(TelegramApi()))
    deployed.start()
    chat.pair()
    chat.say("lockdown")
    chat.wait_for("is locked down")
    assert deployed.phone.dial().rejection == "rejected"
