"""Restarting when asked: what it waits for, what stops it, and who is told."""

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_local.machine.single_instance import Stopping
from ringback_local.server.restart import Restarter
from ringback_runtime import lockdown
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.jobs.job import JobResult, Verb, claim_job, finish_job, start_job
from ringback_runtime.jobs.service import KEY
from tests.support.live import COMMIT_AND_PUSH
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import eventually


class Service:
    """A world's restarter, up to the moment when it would stop everything."""

    def __init__(self, world):
        self.world, self.stopping = world, Stopping()
        self.restarter = Restarter(world.installation, self.stopping)

    def take_job(self):
        job = self.world.context.transact(lambda tx: claim_job(tx, KEY, None))
        self.restarter.prepare(job)

    def stops(self):
        taken = []
        self.restarter.look(taken.append, self.world.context)
        self.world.sleep(1)
        assert bool(taken) != self.stopping.is_set()
        return self.stopping.is_set()


@pytest.fixture
def service(relay, monkeypatch):
    """Skips the trial start, which takes a new interpreter. The cases on `serve` make it."""
    monkeypatch.setattr("ringback_local.server.restart.require_startable", lambda *_: None)
    return Service(relay)


def test_it_waits_for_calls_tasks_and_jobs(relay, chat, service):
    call, claim = relay.phone.dial(), relay.running_task(rings_back=False)
    chat.say("restart Ringback")
    chat.wait_for("wait until every call has ended and task 1 has ended")
    service.take_job()
    assert not service.stops()
    relay.finish(claim)
    assert not service.stops()
    call.hang_up()
    chat.say("check 1")
    check = relay.context.transact(lambda tx: claim_job(tx, "1", None))
    assert not service.stops()
    relay.context.transact(lambda tx: finish_job(tx, check, JobResult("It passes.")))
    assert service.stops()


@pytest.mark.parametrize("has_pin", [False, True])
def test_calls_without_the_pin_hold_it_up_for_three_minutes_in_all(relay, chat, service, has_pin):
    chat.say("/restart")
    service.take_job()
    relay.sleep(170)
    call = relay.call_with_pin() if has_pin else relay.phone.dial()
    assert not service.stops()
    call.wait(10)
    assert (call.is_over, service.stops()) == (False, not has_pin)


def test_the_owner_can_say_not_to_wait_for_tasks(relay, chat, service):
    relay.running_task()
    chat.say("/restart")
    service.take_job()
    chat.say("/restart")
    chat.wait_for("I am still restarting Ringback")
    assert not service.stops()
    chat.say("/restart now")
    chat.wait_for("will be stopped, and carry on afterwards")
    assert service.stops()


def test_it_gives_up_after_an_hour(relay, chat, service):
    relay.running_task()
    chat.say("/restart")
    service.take_job()
    relay.sleep(3601)
    assert not service.stops()
    chat.wait_for("I gave up on restarting Ringback: calls or tasks kept me busy")
    assert relay.stored("job") == []


@pytest.mark.parametrize(
    ("edit", "cause"),
    [("port = ", "port is not valid TOML"), ("port = 9", "port has changed, so restart me at")],
)
def test_it_stays_up_if_it_would_not_be_found_again(relay, chat, service, edit, cause):
    chat.say("/restart")
    service.take_job()
    relay.home.config_file.write_text(f"{edit}\n{relay.home.config_file.read_text()}")
    assert not service.stops()
    chat.wait_for(f"{cause}.*I am still running version 0.1.0")


def test_a_lockdown_calls_it_off(relay, chat, service):
    chat.say("/restart")
    service.take_job()
    chat.say("lockdown")
    relay.sleep(5)
    lockdown.lift_lockdown(relay.context, "the terminal")
    assert (service.stops(), relay.stored("job")) == (False, [])


def test_only_a_caller_who_has_proved_something_hears_of_it(relay):
    relay.home.set("briefing_before_pin", "always")
    relay.context.transact(lambda tx: perform(tx, Caller(Trust.PIN), "restart_service", {}))
    relay.context.transact(lambda tx: claim_job(tx, KEY, None))
    call = relay.phone.dial()
    Service(relay).restarter.come_up()
    call.wait(10)
    assert "restarted" not in call.everything_said
    call.press(f"{PIN}#")
    call.hear("Ringback has restarted")


def test_words_that_name_something_else_restart_nothing(relay, chat):
    relay.home.set("upgrade_source", "/srv/ringback")
    chat.say("/restart nginx")
    chat.wait_for("No machine of that name")
    chat.say("/upgrade https://example.test/other.git")
    chat.wait_for("only from upgrade_source")
    assert relay.stored("job") == []


def test_serve_restarts_after_the_call_and_rings_back(live):
    live.start()
    live.model.voice("restart yourself", Use("restart_service", {}), "Bye.")
    call = live.call_with_pin()
    call.say("restart yourself")
    call.hear("will ring you with the version. It has to wait until every call has ended")
    call.hang_up()
    live.answer_callback().hear("Ringback has restarted, and is running version 0.1.0")
    assert live.server.log.read_text().count("listening on") == 2
    assert live.server.stop() == 0


def test_a_request_that_is_waiting_outlasts_it(live, stand_in):
    chat = live.add_chat(stand_in(TelegramApi()))
    live.start()
    chat.pair()
    live.run(bash(COMMIT_AND_PUSH), "Pushed.")
    live.pending()
    chat.say("restart ringback now")
    chat.wait_for("Ringback has restarted")
    live.model.agent("The owner said no", "Left unpushed.")
    chat.say(f"no {live.pending().key}")
    live.task_once("done")


def test_on_aws_a_worker_restarts_and_the_rest_is_refused(deployed, stand_in):
    chat = deployed.add_chat(stand_in(TelegramApi()))
    deployed.deploy()
    chat.pair().say("/restart")
    chat.wait_for("No machine is online")
    deployed.start_worker()
    deployed.start_worker("attic")
    for typed, answer in (
        ("/set silence_seconds 30", "On AWS, settings are changed only at the terminal"),
        ("/upgrade", "must be upgraded together"),
        ("/restart", "Say which machine: desk or attic"),
        ("/restart Attic", "attic has restarted, and is running version 0.1.0"),
    ):
        chat.say(typed)
        chat.wait_for(answer)
    log = deployed.log.read_text()
    assert (log.count("online as attic"), log.count("online as desk")) == (2, 1)

    def plant(tx):
        fields = {"subject": "task_timeout_seconds", "arguments": '{"value": "60"}', "seconds": 9}
        start_job(tx, Caller(Trust.PIN), "planted", Verb.SET, machine="attic", **fields)

    deployed.installation.context().transact(plant)
    eventually(
        lambda: "only at the terminal" in str(list(deployed.view().scan(Notice, "reminder")))
    )
    attic = Terminal(deployed.another_machine("attic"))
    assert attic.json("config.get", "task_timeout_seconds") == 10800
