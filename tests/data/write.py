"""Writes the fixture of today's format: python -m tests.data.write"""

import base64
import json
import os
import shutil
import sys
import tarfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_handlers.probe import probe
from ringback_local.demo.environment import demo_environment
from ringback_local.demo.sample_project import Orchard
from ringback_runtime.settings.schema import Settings
from ringback_runtime.store.format import FORMAT
from tests.data import story
from tests.data.fixture import CONFIG, DATA, PROJECT, Fixture
from tests.data.shapes import shapes
from tests.support.discord_api import DiscordApi
from tests.support.live import Live
from tests.support.scripted_model import ScriptedModel
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.twilio_api import TwilioApi
from tests.support.waiting import eventually
from tests.support.world import World

# Those whose answers do not depend on the time.
LISTINGS = (
    *("task.list", "task.show 1", "task.show 3", "task.export 1", "audit", "recall quinces"),
    *("memory.show", "memory.history", "policy.list", "tools", "approvals.list"),
    *("config.get time_zone", "workspace.memory"),
)
_NOT_DATA = ("run", "logs", "hooks", "__pycache__", "ringback.db-shm")


def write(fixture, root, stack):
    twilio, model = stack.enter_context(TwilioApi()), stack.enter_context(ScriptedModel())
    environment = demo_environment(
        root, os.environ["PATH"], twilio_url=twilio.url, model_url=model.url
    )
    del environment["RINGBACK_PIN"]
    os.environ.clear()
    os.environ.update(environment)
    orchard, terminal = Orchard(root, environment), Terminal(environment)
    live = Live(environment, twilio, model, orchard)
    story.set_up(terminal, live.installation, orchard)
    with closing(live):
        story.run_an_agent(live)
    for history in (root / DATA).rglob("*.jsonl"):  # The agent's prompt names this checkout.
        history.write_text(history.read_text().replace(sys.executable, "python"))

    world = World(root, environment, twilio, model, now=time.time())
    stack.callback(world.close)

    def start_discord():
        world.add_chat(stack.enter_context(DiscordApi()))
        eventually(lambda: world.stored("discord_session"))

    chat = world.add_chat(stack.enter_context(TelegramApi())).pair()
    story.use_every_channel(world, chat, terminal, start_discord)
    story.forget_a_task(world)
    said = {
        each: json.loads(terminal.output(*each.split(), "--json", folder=orchard.path))
        for each in LISTINGS
    }
    _save_json(fixture.seen, {"root": str(root), "now": world.now, "commands": said})
    terminal.output("export", fixture.export)
    with probe(world.context):
        _save_machine(fixture, root, world)
        _save_deployment(fixture, world, stack)
    fixture.shapes.write_text("\n".join(shapes()) + "\n")


def _save_machine(fixture, root, world):
    def without_owner(entry):
        is_data = not set(Path(entry.name).parts) & set(_NOT_DATA)
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False) if is_data else None

    world.context.store.scrub()  # Which moves all from the log into the file.
    with tarfile.open(fixture.machine, "w:xz") as archive:
        for folder in (CONFIG, DATA, PROJECT):
            archive.add(root / folder, folder, filter=without_owner)


def _save_deployment(fixture, world, stack):
    from ringback_infra.bucket import BucketFolder
    from ringback_infra.discovery import find
    from ringback_infra.functions.lock import run_alone
    from ringback_infra.queues import COURIER
    from ringback_infra.stack import Stack
    from tests.support.aws.account import OWNER, Account

    os.environ.update(stack.enter_context(Account()).environment_for(OWNER))
    deployment = find(Settings(deployment="main"))
    aws, names, local = deployment.aws, deployment.names, world.context
    Stack(aws, names, tell=lambda _: None).apply(CodeKey="")
    aws.call("sqs", "CreateQueue", QueueName=names.queue(COURIER))
    for each in local.store.everything():
        deployment.store.commit([replace(each, expected=None)])
    for key in local.files.stored():
        deployment.files.put(key, local.files.get(key))
    context = story.act_as_a_deployment(deployment, world)

    def save():
        bucket, page = (
            BucketFolder(aws, names, ""),
            aws.call("dynamodb", "Scan", TableName=names.table),
        )
        assert "LastEvaluatedKey" not in page
        objects = {key: base64.b64encode(bucket.get(key)).decode() for key in bucket.stored()}
        items = ",\n".join(json.dumps(each, sort_keys=True) for each in page["Items"])
        fixture.deployment.write_text(
            f'{{"items": [\n{items}\n], "objects": {json.dumps(objects)}}}\n'
        )

    run_alone(context, "timers", save)


def _save_json(file, value):
    file.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    todays = Fixture(FORMAT)
    shutil.rmtree(todays.folder, ignore_errors=True)
    todays.folder.mkdir()
    with TemporaryDirectory(prefix="ringback-") as scratch, ExitStack() as running:
        write(todays, Path(scratch).resolve(), running)
    print(f"Wrote {todays.folder}")
