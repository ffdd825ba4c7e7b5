"""Queues that repeat themselves, services that throttle, and sockets that go."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from ringback_infra.functions import lock
from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.demo.fakes.wire import PUBLIC_URL, SocketClosed
from ringback_runtime.calls.call import Call
from ringback_runtime.calls.lines import calls_in_progress
from ringback_runtime.delivery.notices import Notice
from tests.support.waiting import eventually
from tests.support.world import stored

WORK = Use("dispatch_task", {"description": "prune the trees"})


def test_queued_messages_that_come_twice_and_out_of_order_do_nothing_twice(deployed, chat, twilio):
    deployed.use_fake_claude()
    deployed.functions.copies, deployed.functions.longest_delay = 2, 0.5
    deployed.start()
    chat.pair().say("count the plums")
    chat.wait_for("Task 1 in orchard is done")
    deployed.model.voice("prune", WORK, "Anything else?")
    call = deployed.call_with_pin()
    call.say("prune")
    call.hear("Starting task 2.*Anything else")
    call.hang_up()
    deployed.task_once("done", key=2)
    if stored(deployed.installation, "notice"):  # Unless it was done in time for that call.
        deployed.answer_callback().hear("Task 2 in orchard is done")

    deployed.functions.sweep()
    assert (len(deployed.model.voice_requests), len(stored(deployed.installation, "task"))) == (
        2,
        2,
    )
    assert (len(chat.texts), twilio.ringing.empty()) == (len(set(chat.texts)), True)


def test_throttling_loses_nothing(deployed, chat, account):
    deployed.use_fake_claude()
    deployed.start()
    chat.pair()
    seen = threading.local()  # Each connection has its own thread, and a retry reuses it.

    def every_tenth(_who, action):
        seen.requests = getattr(seen, "requests", None) or count(1)
        return action in ("dynamodb:GetItem", "sqs:SendMessage") and next(seen.requests) % 10 == 0

    account.is_throttled = every_tenth
    chat.say("count the plums")
    chat.wait_for("Task 1 in orchard is done")
    assert deployed.task().run == 1


def test_a_message_that_cannot_be_stored_is_refused_so_that_it_comes_again(deployed, chat, account):
    deployed.deploy()
    chat.pair()
    deployed.expects_errors = True
    account.is_throttled = lambda who, action: (who, action) == ("WebRole", "dynamodb:PutItem")
    chat.say("help")
    account.is_throttled = lambda *_: False
    chat.redeliver()
    chat.wait_for("status")
    assert "answered 503" in chat.service.violations.pop()


def test_the_schedule_makes_up_for_a_lost_wake_up(deployed, chat, account):
    deployed.deploy()
    chat.pair()
    account.is_throttled = lambda who, action: (who, action) == ("WebRole", "sqs:SendMessage")
    chat.say("help")
    assert "a wake-up was lost" in deployed.log.read_text()
    deployed.functions.sweep()
    chat.wait_for("status")


def test_a_dead_couriers_lock_lapses_soon_and_a_live_ones_does_not(make_world, monkeypatch):
    def work_slowly():
        world.now += 600
        eventually(lambda: world.context.read().require(lock.Lock, "posts").until > world.now)
        assert lock.run_alone(world.context, "posts", lambda: 1.0) is None
        raise SystemExit

    world = make_world()
    monkeypatch.setattr(lock, "HELD_SECONDS", 0.03)
    monkeypatch.setattr(lock, "_release", lambda *_, **__: False)  # As if it were killed.
    with pytest.raises(SystemExit):
        lock.run_alone(world.context, "posts", work_slowly)
    world.now += 1
    assert lock.run_alone(world.context, "posts", lambda: 1.0) == 1.0


def test_a_message_that_fails_is_left_for_the_dead_letter_queue(deployed):
    deployed.deploy()
    deployed.expects_errors = True
    bodies = {"bad": "{", "unknown": '{"topic": "x"}', "good": '{"topic": "timers"}'}
    event = {"Records": [{"messageId": name, "body": body} for name, body in bodies.items()]}
    failures = deployed.functions.invoke("Courier", event)["batchItemFailures"]
    assert [each["itemIdentifier"] for each in failures] == ["bad", "unknown"]


def test_a_result_is_not_taken_as_heard_on_a_connection_that_has_gone(deployed):
    deployed.use_fake_claude()
    deployed.start()
    deployed.model.voice("prune", Use("dispatch_task", {"description": "hold"}), "Anything else?")
    call = deployed.call_with_pin()
    call.say("prune")
    call.hear("Anything else")
    call.socket.vanish()
    deployed.release("hold")
    deployed.task_once("done")
    eventually(lambda: not stored(deployed.installation, "stream") or deployed.let_time_pass(0))
    assert next(deployed.view().scan(Notice, "result"))
    deployed.let_time_pass(21)
    assert "incoming" not in calls_in_progress(deployed.view()).values()
    deployed.answer_callback().hear("Task 1 in orchard is done")


def test_a_turn_that_comes_after_it_was_given_up_does_nothing(deployed):
    deployed.deploy()
    call, context = deployed.call_with_pin(), deployed.installation.context()
    call.hang_up()

    def ask_long_ago(tx):
        tx.put(tx.require(Call, call.sid).model_copy(update={"turn": 1, "thinking_until": 1.0}))

    context.transact(ask_long_ago)
    body = json.dumps({"turn": {"call": call.sid, "number": 1}})
    deployed.functions.invoke("Turns", {"Records": [{"messageId": "late", "body": body}]})
    assert context.read().require(Call, call.sid).turn_begun == 0


def test_speech_that_overtakes_its_sockets_setup_is_heard(deployed):
    deployed.deploy()
    deployed.gateway.holds_setup = True
    deployed.model.voice("prune", "With pleasure.")
    with ThreadPoolExecutor() as pool:  # Warms two instances: a socket has 2 s to be admitted.
        call, _ = pool.map(lambda _: deployed.phone.dial(), range(2))
    call.press(f"{deployed.environment['RINGBACK_PIN']}#")
    call.send(type="prompt", voicePrompt="prune", last=True)
    call.hear("With pleasure")


def test_only_signed_requests_and_admitted_sockets_get_in(deployed):
    deployed.deploy()
    gateway, url = deployed.gateway, deployed.account.template.outputs["SocketUrl"]
    form = {"Content-Type": "application/x-www-form-urlencoded", "X-Twilio-Signature": "x"}
    assert gateway.deliver(f"{PUBLIC_URL}/twilio/voice", form, b"CallSid=CA1")[0] == 403
    assert gateway.deliver(f"{PUBLIC_URL}/health", {}, b"", "GET")[0] == 200
    with pytest.raises(SocketClosed):
        gateway.connect(url, headers={})
    silent, forged = gateway.connect(url), gateway.connect(url)
    forged.send(json.dumps({"type": "setup", "customParameters": {"call": "x", "token": "y"}}))
    for socket in (silent, forged):
        with pytest.raises(SocketClosed):
            socket.receive(60)
