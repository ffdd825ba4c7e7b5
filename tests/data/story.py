"""A day of use that leaves behind every kind of record, and every kind of file."""

import secrets
import time
from datetime import UTC, datetime
from functools import partial

import pyotp
import tomlkit

from ringback_infra import lifecycle
from ringback_infra.functions.alarms import wake_at
from ringback_infra.settings_sync import to_send
from ringback_local.demo.environment import PIN
from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_local.worker.jobs.table import carry_out
from ringback_runtime.access.enrolment import count_enrolment_call
from ringback_runtime.channels.web_push import Recipient
from ringback_runtime.delivery import pushes
from ringback_runtime.jobs.job import Job
from ringback_runtime.page.uploads import begin
from ringback_runtime.policy.request import Level, Request
from ringback_runtime.retention import forget
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.store.records import Topic
from ringback_runtime.tasks.commit_message import Blocks, note_blocks
from ringback_runtime.tasks.handovers import note_takeover
from ringback_runtime.tasks.machines import Machine, announce
from ringback_runtime.tasks.plan_usage import record_usage
from ringback_runtime.tasks.progress import Window
from ringback_runtime.tasks.stalls import note_stuck
from ringback_runtime.tasks.task import State
from tests.data.fixture import AUTHENTICATOR
from tests.support.api import TOKEN
from tests.support.page import Browser
from tests.support.passkey import Device
from tests.support.policy import rule
from tests.support.scripted_model import memory_update
from tests.support.toolbench import save_tool

POLICY = tomlkit.dumps({"rule": [rule("ask", "make release")]})
SKILL = "---\nname: pruning\ndescription: Prunes old branches.\n---\nPrune them.\n"
# Over what DynamoDB keeps in an item.
LONG_REPORT = "The damsons are counted.\n\n" + "Une prüne. " * 3500


def set_up(terminal, installation, orchard):
    home, tell = installation.home, terminal.output
    home.pin_file.replace(PIN)
    for name in ("twilio_auth_token", "twilio_account_sid", "allowed_callers", "twilio_number"):
        home.set(name, terminal.environment[f"RINGBACK_{name.upper()}"])
    for name, value in {"api_token": TOKEN, "authenticator_secret": AUTHENTICATOR}.items():
        home.set(name, value)
    tell("config.set", "sms_enabled", "--value", "true")
    tell("config.set", "time_zone", "--value", "Europe/London")
    tell("config.lock", "log_level")
    replace_file(home.policy_file, POLICY)
    replace_file(terminal.home / ".claude/skills/pruning/SKILL.md", SKILL)
    save_tool(installation, "count_fruit")
    tell("lockdown")
    tell("lockdown", "--lift")

    (criteria := terminal.home / "criteria.md").write_text("- It rounds up\n")
    in_project = partial(terminal.output, folder=orchard.path)
    in_project("workspace.init")
    in_project("workspace.remember", "decision", "A crate holds ten apples.", "--accept")
    in_project("workspace.draft-wiki")
    in_project("workspace.flow-start", "Round up", criteria)
    orchard.git("add", "--all")
    orchard.git("commit", "--message=Add the workspace")


def run_an_agent(live):
    """Task 1, by the real `serve` and the built-in agent."""
    live.set_project(check="python3 -m unittest", agent="builtin", trusted=True)
    live.start(web_workers=1)
    rounding = {"old": "apples // per_crate", "new": "-(-apples // per_crate)"}
    edit = Use("edit", {"path": "harvest.py", **rounding})
    live.run(
        Use("read", {"path": "harvest.py"}),
        edit,
        "A part-filled crate counts now.",
        cue="round the crates up",
    )
    check = live.task_once(State.DONE).evidence.check
    assert check.result == "passed", check


def use_every_channel(world, chat, terminal, start_discord):
    """It ends in the middle of things, since many records last only that long."""
    world.model.memory_replies = [memory_update("Prefers squash merges.")]
    call = world.call_with_pin()
    call.say("I like squash merges and quinces")
    call.hear("Okay")
    call.hang_up()
    world.sleep(5)

    world.finished_task("A secret harvest.", rings_back=False)
    terminal.output("task.show", 2)
    world.finished_task(LONG_REPORT, rings_back=False)
    terminal.output("task.link", 3)
    world.note_pull_request(3)
    blocks = Blocks("Count the plums", "They were not counted.", "Count the damsons too")
    world.context.transact(lambda tx: note_blocks(tx, "3", 1, blocks))
    world.context.transact(lambda tx: note_takeover(tx, "desk", world.task(3)))
    chat.say("every weekday at eight, run the checks in orchard and text me")
    chat.say("sessions")
    search = next(world.context.read().scan(Job, "queued"))
    carry_out(world.installation, search)
    browser = Browser(world)
    Device().enrol(browser)
    browser.say("tasks")
    world.context.transact(partial(begin, key="a", name="plums.png", size=9, is_note=False))
    browser.lines()
    terminal.output("notify", "The backup failed", "--key", "backup")
    world.sleep(5)

    claim = world.task_from(chat)
    code = world.ask(claim, Request(kind="command", subject="git push --force"), Level.CONFIRM)
    chat.tap(chat.wait_for(f"wants to run.*no {code}"), "Allow")
    chat.say(f"yes {code} {pyotp.TOTP(AUTHENTICATOR).at(datetime.fromtimestamp(world.now, UTC))}")
    world.tends_voice = False
    world.home.set("spoken_replies", "true")
    world.finish(claim, "The plums are pushed.")
    world.sleep(5)

    message = {"MessageSid": f"SM{secrets.token_hex(16)}", "From": OWNER_NUMBER, "Body": "hello"}
    world.post(f"{PUBLIC_URL}/twilio/sms", message)
    world.sleep(5)
    world.post(world.twilio.texts[-1].status_url, {"MessageStatus": "delivered"})
    headers = {"Authorization": f"Bearer {TOKEN}", "Idempotency-Key": "pears"}
    asked = {"project": "orchard", "description": "count the pears"}
    assert world.client.post("/v1/tasks", json=asked, headers=headers).status_code == 201
    guesser = world.phone.dial()
    guesser.press("111111#")
    guesser.hang_up()
    world.context.transact(count_enrolment_call)
    start_discord()

    world.ask(world.task_from(chat))
    held = world.running_task(rings_back=False, description="sort the damsons")
    world.finished_task("The cherries are ripe.")
    world.answer_callback(within=60)
    world.set_back(held, "outage", "Claude's service is down, overloaded or out of reach.")
    used = [Window(minutes=300, percent=42, resets_at=world.now + 3600)]
    world.context.transact(lambda tx: record_usage(tx, "claude", None, used))
    chat.say("/diff 1")
    chat.say("tally these", files={"fruit.txt": b"plum\npear\n"})
    world.sleep(0)
    chat.say("never mind")
    world.sleep = lambda _seconds: None  # What is sent from here on is left waiting.
    chat.say("", files={"more.txt": b"fig\n"})
    browser.say("do my schedules cover the weekend?")
    chat.say("", voice=b"OggS")
    subscribed = Recipient(endpoint="http://127.0.0.1:9/unlisted", p256dh="", auth="")
    world.context.transact(partial(pushes.subscribe, browser=browser.id, recipient=subscribed))
    browser.ask("test-push")
    world.context.transact(partial(note_stuck, loops=[Topic.BATCHES]))
    terminal.output("away")
    terminal.output("approvals.disable")


def forget_a_task(world):
    """The command would also clear up what is left, which otherwise a machine does later."""
    assert forget(world.context, ["task-2"]) == {}


def act_as_a_deployment(deployment, world):
    """The records that only AWS has."""
    context = lifecycle.publish(deployment, to_send(world.context.settings))
    offer = Machine(installation="0123456789abcdef", projects=["orchard"], agents=["builtin"])
    context.transact(partial(announce, name="desk", offer=offer))
    wake_at(context, deployment.queues, Topic.TIMERS, time.time() + 30)
    return context
