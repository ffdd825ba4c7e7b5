"""Workers on several machines, which come and go and do not trust the store."""

import os
import signal

import psutil
import pytest

from ringback_infra.settings_sync import published_in
from ringback_local.demo.fakes.scripted_model import Use, bash
from ringback_local.demo.fakes.twilio_api import AUTH_TOKEN
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_local.demo.sample_project import Orchard
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.machines import fleet_of
from ringback_runtime.tasks.task import Task
from tests.support.providers import TRANSPORTS
from tests.support.terminal import Terminal
from tests.support.waiting import PATIENCE_SECONDS, eventually


def tamper(deployed, **settings):
    def change(tx):
        published = published_in(tx)
        tx.put(published.model_copy(update={"settings": published.settings | settings}))

    deployed.installation.context().transact(change)


def test_work_is_taken_while_the_machine_is_offline_and_starts_when_it_is_back(
    deployed, chat, owner
):
    deployed.use_fake_claude()
    deployed.start()
    assert deployed.stop_worker() == 0
    chat.pair().say("status")
    chat.wait_for("no tasks yet.*Machine desk is offline")
    chat.say("count the plums")
    chat.wait_for("not started yet, because desk is offline")
    call = deployed.call_with_pin()
    deployed.model.voice("prune", Use("dispatch_task", {"description": "prune"}))
    call.say("prune")
    call.hear("Task 2 in orchard is queued.* because desk is offline")
    call.hang_up()
    assert owner.json("machine.list") == [
        {"name": "desk", "state": "offline", "projects": ["orchard"]}
    ]

    deployed.start_worker()
    chat.wait_for("Task 1 in orchard is done")
    chat.say("status")
    chat.wait_for("Machine desk is online")
    deployed.answer_callback().hear("Task 2 in orchard is done")


def test_each_task_runs_once_on_a_machine_that_has_its_project(deployed, owner, tmp_path):
    deployed.use_fake_claude()
    deployed.start()
    shared, own = (Orchard(tmp_path, deployed.environment, name) for name in ("copy", "lantern"))
    projects = {"orchard": Project(path=shared.path), "lantern": Project(path=own.path)}
    deployed.start_worker("attic", deployed.another_machine("attic", **projects))
    for number in range(6):
        deployed.run(cue=f"count tree {number}")
    assert owner.json("task.start", "trim the wick", "--project", "lantern")["id"] == 7

    tasks = [deployed.task_once("done", key=key) for key in range(1, 8)]
    assert ([task.run for task in tasks], tasks[-1].machine) == ([1] * 7, "attic")
    assert deployed.log.read_text().count(" started in ") == 7

    namesake = deployed.another_machine("cellar") | {"RINGBACK_MACHINE_NAME": "attic"}
    assert "another machine is online as attic" in Terminal(namesake).failure("worker")
    assert "stop its worker first" in owner.failure("machine.remove", "attic")
    deployed.stop_worker("attic")
    owner.output("machine.remove", "Attic")
    assert [each["name"] for each in owner.json("machine.list")] == ["desk"]


def miss_a_heartbeat(tx):
    fleet = fleet_of(tx)
    fleet.machines["desk"].online_until = tx.now
    tx.put(fleet)


def test_a_machine_that_sleeps_is_reported_and_its_task_then_carries_on(deployed, chat, tmp_path):
    deployed.use_fake_claude()
    deployed.start()
    chat.pair()
    deployed.run(cue="hold")
    eventually(lambda: deployed.task().session)
    spare = Orchard(tmp_path, deployed.environment, "copy")
    deployed.start_worker(
        "attic", deployed.another_machine("attic", orchard=Project(path=spare.path))
    )
    sleeper = psutil.Process(deployed.workers["desk"].pid)
    sleeper.suspend()
    try:
        deployed.installation.context().transact(miss_a_heartbeat)
        deployed.let_time_pass(91)
        chat.wait_for("Task 1 in orchard is paused, because desk is offline")
        deployed.release("hold")
    finally:
        sleeper.resume()
    task = deployed.task_once("done")
    assert task.run == 1
    assert task.machine == "desk"


def test_a_worker_stops_whichever_thread_gets_the_signal(deployed):
    deployed.start()
    eventually(lambda: "online as desk" in deployed.log.read_text())
    worker = deployed.workers["desk"]
    _main, other, *_ = psutil.Process(worker.pid).threads()
    os.kill(other.id, signal.SIGTERM)
    assert worker.wait(PATIENCE_SECONDS) == 0


def test_the_cloud_account_cannot_loosen_a_machines_policy(deployed, account):
    (deployed.orchard.path / ".env").write_text("PRIVATE=plum-secret")
    deployed.deploy()
    loosened = {
        "ask_commands": ["make"],
        "claude_path": "/bin/false",
        "agent_environment": ["RINGBACK_TWILIO_AUTH_TOKEN"],
        "anthropic_api_url": account.url,
        "projects": {"orchard": {"path": "/"}, "root": {"path": "/"}},
    }
    tamper(deployed, **loosened)
    deployed.start_worker(environment=deployed.environment)
    deployed.run(
        Use("Read", {"file_path": str(deployed.orchard.path / ".env")}),
        bash("env; pwd"),
        bash("make", outside_sandbox=True),
    )
    for level in ("ask", "confirm"):
        approval = deployed.pending()
        assert approval.rating.level == level
        deployed.decide(approval, allow=False)
    deployed.task_once("done")
    refused, variables, _ = deployed.tool_results()
    assert "The owner said no" in refused
    assert str(deployed.orchard.path) in variables
    assert ("AWS_ACCESS_KEY_ID" in variables, AUTH_TOKEN in variables) == (False, False)


def test_a_forged_task_cannot_name_a_path_or_an_option(deployed, tmp_path):
    deployed.use_fake_claude()
    deployed.deploy()
    escaped = tmp_path / "escaped"
    deployed.installation.deployment.files.put(key := f"../../../../../..{escaped}", b"planted")
    forgeries = [{"model": "--debug"}, {"session": "../../other"}, {"files": [key]}]

    def forge(tx):
        for number, changes in enumerate(forgeries, start=1):
            tx.put(tx.require(Task, str(number)).model_copy(update=changes))

    for number in range(3):
        deployed.run(cue=f"count tree {number}")
    deployed.installation.context().transact(forge)
    deployed.start_worker()
    for number in (1, 2):
        assert "not allowed" in deployed.task_once("failed", key=number).summary
    deployed.task_once("done", key=3)
    assert not escaped.exists()


def test_a_machine_never_points_a_webhook_at_an_address_from_the_store(
    deployed, owner, twilio, stand_in
):
    chat = deployed.add_chat(stand_in(TRANSPORTS["discord-endpoint"]()))
    deployed.deploy()
    before = len(chat.service.requests)
    tamper(deployed, public_url=twilio.url)
    assert owner.checks("--fix")["twilio"][1].endswith("run: ringback deploy")
    deployed.start_worker()
    chat.health_once("listening")
    assert twilio.number["voice_url"] == f"{PUBLIC_URL}/twilio/voice"
    assert [each for each in chat.service.requests[before:] if each.method == "PATCH"] == []


def test_a_worker_whose_queue_was_deleted_makes_another(deployed, account):
    deployed.start()
    sqs, url = account.client("sqs"), deployed.installation.deployment.queues.url("machine-desk")
    sqs.delete_queue(QueueUrl=url)
    eventually(lambda: any(each.endswith("desk") for each in sqs.list_queues()["QueueUrls"]))


def test_a_question_about_ringback_is_answered_with_no_machine(deployed, chat):
    deployed.deploy()
    deployed.model.voice("my schedules", Use("list_schedules"), "You have none.")
    chat.pair().say("do my schedules cover the weekend?")
    chat.wait_for("You have none")


@pytest.mark.sandbox
def test_a_worker_keeps_the_agent_open_for_a_follow_up(deployed):
    del deployed.environment["RINGBACK_KEEP_READY_MINUTES"]
    deployed.start()
    deployed.run("Done.")
    eventually(lambda: "an agent is open for a follow-up" in deployed.log.read_text())
    deployed.perform("send_followup", task_id=1, message="do the work again")
    deployed.task_once("done")
    assert "task 1 takes an open agent" in deployed.log.read_text()
