"""`deploy` and `teardown`, and the other commands once there is a deployment."""

import pytest

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_local.machine.single_instance import sole_use_of
from ringback_runtime.access.trust import Caller, Trust
from ringback_runtime.actions.table import perform
from ringback_runtime.phone import phrases
from tests.support.aws.account import OWNER
from tests.support.terminal import Terminal
from tests.support.waiting import eventually


def test_deploy_shows_progress_repoints_webhooks_and_carries_changes(deployed, chat, owner, twilio):
    said = deployed.deploy(public_url="https://tunnel.example.test")
    assert "Table: create complete" in said
    assert twilio.number["voice_url"] == f"{PUBLIC_URL}/twilio/voice"
    assert chat.service.webhook["url"] == f"{PUBLIC_URL}/telegram"
    assert deployed.phone.dial("+12025550177").rejection

    del deployed.environment["RINGBACK_ALLOWED_CALLERS"]
    assert "ringback deploy" in owner.output(
        "config.set", "allowed_callers", "--value", "+12025550177"
    )
    assert "Uploading" not in deployed.deploy()
    deployed.phone.dial("+12025550177").hear("Key your PIN")
    assert "ringback worker" in owner.failure("serve")


def test_a_failed_stack_names_its_cause_and_the_next_deploy_mends_it(
    deployed, owner, account, code
):
    for resource in ("Table", "WebRole"):
        account.cloudformation.failing = resource
        problem = owner.failure("deploy", "--bundle", code.zip)
        assert problem == f"{resource} failed: not authorized to perform: iam:CreateRole\n"
    account.cloudformation.failing = None
    assert "Ringback is up" in deployed.deploy()


def test_a_machine_with_fewer_settings_must_confirm_dropping_the_rest(deployed, owner, code):
    deployed.deploy()
    owner.forget("anthropic_api_key")
    assert "anthropic_api_key, which this machine lacks" in owner.failure(
        "deploy", "--bundle", code.zip
    )
    assert deployed.installation.deployment.vault.read()[0]["anthropic_api_key"]


def test_a_pin_is_enrolled_once_and_only_setup_replaces_it(deployed, owner):
    deployed.deploy(pin="")
    assert owner.json("pin.status")["source"] is None
    placed, incoming = deployed.call_to_enrol(), deployed.phone.dial()
    for call, digits in [(incoming, "333444"), (placed, "111222")] * 2:
        call.press(f"{digits}#")
    placed.hear(phrases.ENROLLED)
    assert phrases.ENROLLED not in incoming.everything_said
    eventually(lambda: owner.json("pin.status")["source"] == "deployment")
    assert "keeps a different PIN" in deployed.deploy(pin=PIN)
    assert deployed.installation.deployment.vault.read()[1].digits == "111222"

    owner.forget("pin")
    placed.hang_up()
    incoming.hang_up()
    typing = [("Choose", PIN), ("again", PIN)]
    status, screen = owner.converse(
        ["setup", "--only", "pin"], [("Replace it", "y"), ("sure", "y"), *typing]
    )
    assert status == 0, screen
    deployed.call_with_pin()


def test_teardown_asks_and_keeps_the_data_unless_told(deployed, owner, account):
    deployed.deploy()
    owner.output("task.start", "count the plums")
    assert "give --yes" in owner.failure("teardown")
    assert owner.converse(["teardown"], [("but keep its data", "n")])[0] == 1
    assert account.template.of_type("Lambda::Function")

    assert owner.converse(["teardown"], [("but keep its data", "y")])[0] == 0
    assert not account.template.of_type("Lambda::Function")
    settings, pin = deployed.installation.deployment.vault.read()
    assert (settings, pin.digits) == ({}, PIN)
    [problem] = [detail for status, detail in owner.checks().values() if status == "fail"]
    assert "taken down" in problem
    owner.output("config.set", "deployment", "--value", "")
    assert "taken down" in owner.failure("worker")
    assert owner.json("task.list") == []
    with sole_use_of(deployed.installation.data_dir):
        assert "serve is running" in owner.failure("deploy")
    assert "when it was taken down" in deployed.deploy()
    assert [task["description"] for task in owner.json("task.list")] == ["count the plums"]

    owner.output("teardown", "--delete-data", "--yes")
    assert account.client("dynamodb").list_tables()["TableNames"] == []
    assert account.client("s3").list_buckets()["Buckets"] == []
    assert deployed.installation.deployment.vault.read()[1].source is None
    assert owner.json("task.list") == []
    assert "has no deployment" in owner.failure("teardown", "--delete-data", "--yes")


def test_what_a_teardown_could_not_delete_is_named(deployed, owner, account):
    deployed.deploy()
    account.cloudformation.failing = "WebRole"
    assert "delete WebRole by hand" in owner.failure("teardown", "--yes")


@pytest.mark.parametrize(
    ("without", "options", "advice"),
    [
        (("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), (), "no AWS credentials were found"),
        (("AWS_DEFAULT_REGION",), (), "no AWS region is set"),
        ((), ("--region", "London"), "needs a region's code"),
        ((), ("--name", "my stack"), "letters and digits"),
        ((), ("--bundle", "missing.zip"), "missing.zip"),
        ((), ("--out", "there"), "--dry-run"),
    ],
)
def test_what_is_missing_is_named(environment, account, without, options, advice):
    given = {k: v for k, v in account.environment_for(OWNER).items() if k not in without}
    assert advice in Terminal(environment | given).failure("deploy", *options)
    assert account.cloudformation.status is None


def test_a_missing_permission_or_deployment_is_named(deployed, owner, account, code):
    assert "has no deployment main in eu-west-2" in owner.failure("worker")
    deployed.deploy()
    owner.environment = owner.environment | account.environment_for("WorkerPolicy")
    problem = owner.failure("deploy", "--bundle", code.zip)
    assert "lack a permission for cloudformation:DescribeStackEvents" in problem
    account.denied.clear()


def test_doctor_checks_the_deployment(deployed, owner, account):
    deployed.deploy()
    assert "ringback worker" in owner.checks()["machines"][1]
    deployed.start_worker()
    queues = deployed.installation.deployment.queues
    queues.send("dead-letters", {})
    found = owner.checks()
    assert found["machines"] == ("ok", "Machine desk is online.")
    assert [found[name][0] for name in ("pin", "twilio", "queues")] == ["ok", "ok", "warn"]


def test_setup_sends_a_new_pin_from_the_environment_and_ends_the_old_ones_work(deployed, owner):
    deployed.start()
    call = deployed.call_with_pin()
    maker, order = (
        Caller(Trust.PIN, number=OWNER_NUMBER),
        {"when": "every hour", "description": "prune"},
    )
    deployed.installation.context().transact(lambda tx: perform(tx, maker, "schedule_task", order))
    owner.environment["RINGBACK_PIN"] = "111222"
    answers = [("Replace it with RINGBACK_PIN", "y"), ("sure", "y")]
    _, screen = owner.converse(["setup", "--only", "pin"], answers)
    assert "a call in progress; schedule 1" in " ".join(screen.split())
    call.hear(phrases.PIN_CHANGED)
    again = deployed.phone.dial()
    again.press("111222#")
    again.hear("PIN accepted.*schedule 1")
