"""From the start of a function's process to its answer to a webhook.

Ringback runs from the built zip. The baseline imports boto3, makes a client and writes one item.
They take turns, both with bytecode, under the real Lambda runtime client and against one moto.
"""

import os
import sysconfig
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from types import SimpleNamespace

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

from ringback_local.demo.environment import demo_environment
from ringback_local.demo.sample_project import Orchard
from tests.bench.figures import Target, judge, ratio, timings
from tests.support.aws.account import OWNER, Account
from tests.support.aws.code import Code
from tests.support.aws.deployed import Deployed
from tests.support.aws.functions import Instance
from tests.support.scripted_model import ScriptedModel
from tests.support.telegram_api import TelegramApi
from tests.support.twilio_api import TwilioApi

TARGET = 1.5
WARM_UP, ROUNDS = 1, 20
BASELINE = "bare boto3, one write"
BARE = """
import boto3

client = boto3.client("dynamodb")

def handle(event, context):
    client.put_item(TableName="ringback-main", Item={"kind": {"S": "bare"}, "id": {"S": "a"}})
    return {"statusCode": 200}
"""


class ColdStarts:
    """Takes the place of `Functions`, giving every event a new process and timing it."""

    def __init__(self, deployed, folder):
        self.account, self.code, self.log = deployed.account, deployed.code, deployed.log
        self.web = self.account.template.resources["Web"]["Properties"]
        (folder / "bare.py").write_text(BARE)
        self.bare = SimpleNamespace(task=folder, runtime=sysconfig.get_path("purelib"))
        self.took = None

    def invoke(self, _name, event):
        return self._start(self.code, self.web, event)

    def baseline(self):
        self._start(self.bare, self.web | {"Handler": "bare.handle"}, {})

    def _start(self, code, properties, event):
        environment, began = self.account.environment_for(properties["Role"]), time.perf_counter()
        with (
            self.log.open("ab") as log,
            closing(Instance(code, properties, environment, log)) as it,
        ):
            reply = it.invoke(event)
            self.took = time.perf_counter() - began
        assert reply["statusCode"] == 200, reply
        return reply


def measure(folder, stack):
    twilio, model = stack.enter_context(TwilioApi()), stack.enter_context(ScriptedModel())
    account = stack.enter_context(Account())
    os.environ.clear()  # So that boto3 finds nothing of this machine's own.
    os.environ.update(account.environment_for(OWNER), HOME=str(folder), PATH=os.defpath)
    environment = demo_environment(folder, os.defpath, twilio_url=twilio.url, model_url=model.url)
    orchard, code = Orchard(folder, environment), Code(folder / "bundle")
    deployed = Deployed(environment, twilio, model, orchard, account, code)
    chat = deployed.add_chat(stack.enter_context(TelegramApi()))
    with closing(deployed):  # Nothing else is left running to take a core.
        deployed.deploy(log_level="info")
        chat.pair()
    deployed.gateway.functions = starts = ColdStarts(deployed, folder)
    times = defaultdict(list)
    for _ in range(WARM_UP + ROUNDS):
        starts.baseline()
        times[BASELINE].append(starts.took)
        call = deployed.phone.dial()
        times["a call comes in"].append(starts.took)
        assert "Key your PIN" in call.everything_said
        call.hang_up()
        chat.say("fix the test")
        times["a Telegram message"].append(starts.took)
    return {name: each[WARM_UP:] for name, each in times.items()}


def main():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack, redirect_stdout(None):
        rows = measure(Path(folder).resolve(), stack)
    timings(rows := {name: [1000 * each for each in times] for name, times in rows.items()})
    baseline = rows.pop(BASELINE)
    judge(*(Target(k, ratio(v, baseline), TARGET, "times the baseline") for k, v in rows.items()))


if __name__ == "__main__":
    main()
