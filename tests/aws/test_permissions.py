"""The template's policies against the calls that are made.

The account refuses any call that they do not grant, which fails whichever test made it. These
tests look the other way: at what is granted and never needed, and at what must be refused.
"""

import boto3
import pytest
from botocore.exceptions import ClientError

from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_runtime.phone import phrases
from ringback_runtime.tasks.task import Report
from tests.support.aws.permissions import REGION, listed
from tests.support.terminal import Terminal
from tests.support.waiting import eventually

ROLES = ("WebRole", "TurnsRole", "CourierRole")
LOGGING = {"logs:CreateLogStream", "logs:PutLogEvents"}
TRIGGERING = {"sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"}


def client(account, who, service):
    return boto3.Session(who, "dummy", region_name=REGION).client(service, endpoint_url=account.url)


def test_nothing_is_granted_that_a_days_work_does_not_use(deployed, chat, account):
    deployed.start(pin="", sms_enabled=True)
    call = deployed.call_to_enrol()
    for prompt in (phrases.ENROL, phrases.ENROL_AGAIN):
        call.hear(prompt)
        call.press("081547#")
    call.hear(phrases.ENROLLED)
    call.say("hello")
    call.hear("Okay")
    call.hang_up()

    report = "Counted.\n\n" + "A plum. " * 5000
    deployed.model.agent(
        "tally", Use("Read", {"file_path": "harvest.py"}), f"{report}\n\nAttach: harvest.py"
    )
    chat.pair().say("tally these", files={"fruit.txt": b"plum"})
    chat.wait_for("is done")
    eventually(lambda: any(each.file and each.file[0] == "harvest.py" for each in chat.messages))
    assert deployed.view().require(Report, "1").text.startswith(report.strip())
    chat.say("tally again")
    eventually(lambda: deployed.task().run == 2)
    deployed.task_once("done")
    Terminal(deployed.environment | account.environment_for("WorkerPolicy")).checks()

    def unused(*holders):
        statements = (s for who in holders for s in account.template.statements_of(who))
        granted = {action for each in statements for action in listed(each["Action"])}
        return granted - {action for who, action in account.used if who in holders}

    # Lambda itself logs and polls. S3 wants ListBucket before it will say that a key is missing.
    assert unused(*ROLES) == {"s3:ListBucket", *LOGGING, *TRIGGERING}
    assert unused("WorkerPolicy") == {"s3:ListBucket"}


def test_the_pin_secrets_and_code_are_out_of_reach(deployed, account):
    deployed.deploy()
    names, outsiders = deployed.installation.deployment.names, ("WorkerPolicy", *ROLES)
    pin, settings = names.parameter("pin"), names.parameter("settings")
    forbidden = [
        *(("WorkerPolicy", "ssm", "get_parameters", {"Names": [n]}) for n in (pin, settings)),
        *(
            (who, "ssm", "put_parameter", {"Name": name, "Value": "111222", "Overwrite": True})
            for who in outsiders
            for name in (pin, settings)
        ),
        *(
            (who, "s3", "put_object", {"Bucket": names.bucket, "Key": "code/a"})
            for who in outsiders
        ),
    ]
    for who, service, operation, arguments in forbidden:
        with pytest.raises(ClientError, match="AccessDenied"):
            getattr(client(account, who, service), operation)(**arguments)
    account.denied.clear()
    readable = str(list(deployed.installation.store.everything()))
    secrets = deployed.installation.home.settings().secrets
    assert len(secrets) == 2
    assert deployed.installation.context().pin.digits is None  # Although its machine has a copy.
    assert [each for each in (PIN, *secrets) if each in readable] == []
