"""Nothing grows without end, except the owner's own data."""

import os
import secrets
import shutil
import socket
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from ringback_handlers.background import forget_what_is_old
from ringback_handlers.probe import Probe
from ringback_handlers.spent_records import IS_SPENT, prune
from ringback_local.commands.doctor import disk
from ringback_local.demo.fakes.twilio_api import OWNER_NUMBER
from ringback_local.demo.fakes.wire import PUBLIC_URL
from ringback_local.machine.disk_use import save_measurement
from ringback_local.machine.installation import Installation
from ringback_local.machine.wakeups import owners_socket
from ringback_local.worker.housekeeping import keep_house
from ringback_runtime.access.lockdown_state import is_locked_down
from ringback_runtime.access.origin import Place
from ringback_runtime.calls.call import Stream
from ringback_runtime.calls.transcript import History
from ringback_runtime.delivery.posts import Link, post
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.tasks.handovers import note_takeover
from tests.data.shapes import record_types
from tests.support.api import TOKEN

DAY = 24 * 3600

OWNERS_DATA = {
    "task": "kept; its words go when it is forgotten",
    "timeline": "one for each task, of its last 200 events",
    "transcript": "up to 2 MB for each task, until it is forgotten",
    "report": "one for each task, until it is forgotten",
    "patch": "only from data format 1, until its task is forgotten or has a diff",
    "diff": "one for each task, until it is forgotten",
    "diff_part": "up to 8 MB for each task, and its list of files, until it is forgotten",
    "check_output": "one for each task, until it is forgotten",
    "commit_message": "one for each task, until it is forgotten",
    "following": "one for each task with a pull request; its words go when that is forgotten",
    "link_key": "one for each task, until it is forgotten or its links are revoked",
    "utterance": "until its call or task is forgotten",
    "call": "kept, as the list of calls and so that a replay opens none",
    "approval": "kept with the audit trail, and so that no code is used twice",
    "audit": "kept",
    "spend": "one for each day, project and agent",
    "focus": "one for each chat and thread: its current task, project and agent",
}
FIXED_IN_NUMBER = {
    "one": (
        "passkeys",
        *("approvals_disabled", "away", "enrolment", "feed", "fleet", "intake", "invitations"),
        *("known_pin", "lines", "lockdown", "notebook", "published", "skills", "spent_codes"),
        *("plan_usage", "session_lists", "sweep", "tally", "texter", "timetable", "toolbox"),
        *("push_subscriptions", "stall"),
    ),
    "one for each bot or its credential": (
        *("access", "bot_health", "bot_memory", "discord_session", "pace"),
    ),
    "one for each paired chat": ("codes_asked",),
    "one for each count of guesses": ("pin_guesses",),
    "one for each background loop": ("alarm", "duty"),
    "the latest few": ("line", "page_version"),
}
DELETED = {
    "backlog": "when its last message is handled",
    "batch": "when it is handed over or refused",
    "job": "when it is answered, or by its lease",
    "leftover": "when its machine has erased the files",
    "outage": "when its model answers, or an hour after a try was last due",
    "lesson": "when the memory has been updated, or that is given up",
    "notice": "when the owner has been told",
    "offer": "when a button is tapped, or after an hour",
    "push": "when it is sent or its notice is settled, or after a day",
    "reading": "when the voice model has read its messages, or after some seconds",
    "seen": "after two days",
    "spoken_reply": "when it is sent, or after an hour",
    "timer": "when it fires",
    "upload": "when a message takes its file, or after an hour",
}
BOUNDED = [kind for kinds in FIXED_IN_NUMBER.values() for kind in kinds]


@pytest.fixture
def world(make_world):
    made = make_world(voice_mode="relay", sms_enabled=True, api_token=TOKEN)
    made.now = time.time()  # A post's age comes from the real clock.
    return made


def counts(world):
    return Counter(kind for kind, *_ in world.stored())


def let_days_pass(world, days):
    for _ in range(2):  # The first finishes any sweep that was under way.
        world.sleep(days * DAY / 2)
        for _ in range(3):
            forget_what_is_old(world.context)


def test_every_kind_of_record_has_one_stated_way_of_ending():
    swept = [each.kind for each in IS_SPENT]
    assert sorted([*OWNERS_DATA, *BOUNDED, *DELETED, *swept]) == sorted(record_types())


def be_busy(world, chat):
    call = world.call_with_pin()
    call.say("I like quinces")
    call.hear("Okay")
    call.hang_up()
    world.sleep(5)
    world.finished_task()
    call = world.answer_callback(within=600)
    call.hear("plums are ripe")
    world.sleep(20)
    call.hang_up()

    claim = world.task_from(chat)
    code = world.ask(claim)
    chat.tap(chat.wait_for(f"no {code}"), "Allow")
    world.finish(claim)
    world.sleep(10)
    chat.service.mishaps.append("refused")
    chat.say("tasks")

    text = {"MessageSid": f"SM{secrets.token_hex(16)}", "From": OWNER_NUMBER, "Body": "yes bcdfg"}
    world.post(f"{PUBLIC_URL}/twilio/sms", text)
    world.sleep(5)
    world.post(world.twilio.texts[-1].status_url, {"MessageStatus": "delivered"})
    headers = {"Authorization": f"Bearer {TOKEN}", "Idempotency-Key": secrets.token_hex(4)}
    asked = {"project": "orchard", "description": "count the pears"}
    started = world.client.post("/v1/tasks", json=asked, headers=headers).json
    world.finish(world.claim(str(started["id"])))
    world.sleep(3600)


def leave_what_a_kill_would(tx):
    tx.put(Probe(key="unanswered", answer="plums", at=tx.now))
    tx.put(History(key="CA-cut-short"))
    tx.put(Stream(key="socket-lost", call="CA-cut-short", is_open=False))
    post(tx, Place(bot="telegram:removed", chat="1"), "Plums")


def test_after_a_busy_stretch_only_the_owners_data_is_left(world, pair):
    chat = pair(world)
    for _ in range(2):
        be_busy(world, chat)
    world.context.transact(leave_what_a_kill_would)
    world.context.transact(lambda tx: note_takeover(tx, "desk", world.task()))
    assert {each.kind for each in IS_SPENT} <= set(counts(world))
    owners = world.stored(*OWNERS_DATA)
    let_days_pass(world, 100)
    assert world.stored(*OWNERS_DATA) == owners
    assert set(counts(world)) - {*OWNERS_DATA, *BOUNDED} == set()


def test_a_backlog_of_old_records_goes_a_little_at_a_time(world):
    def add(tx, first):
        for number in range(first, first + 90):
            tx.put(Link(key=f"account/chat/{number:03}", task=None, made_at=tx.now * (number % 2)))

    for first in range(0, 450, 90):
        world.context.transact(lambda tx, first=first: add(tx, first))
    left = []
    for _ in range(3):
        prune(world.context)
        left.append(counts(world)["link"])
    assert left == [350, 250, 225]


def test_a_reply_to_an_old_result_reaches_its_task_or_none(world, pair):
    chat, results = pair(world), {}
    for task in (1, 2):
        world.finish(world.task_from(chat))
        results[task] = chat.wait_for(f"Task {task} in orchard is done")
    let_days_pass(world, 80)
    chat.say("and the pears", reply_to=results[2])
    world.sleep(10)
    world.finish(world.claim("2"))
    let_days_pass(world, 20)
    for words in ("and the figs", "undo"):
        chat.say(words, reply_to=results[1])
        chat.wait_for("too old for me to know which task")
    chat.say("and the limes", reply_to=results[2])
    world.sleep(10)
    assert [each.text for each in world.task(2).followups] == ["and the pears", "and the limes"]
    chat.say("lockdown", reply_to=results[1])
    assert is_locked_down(world.context.read())


def test_what_killed_processes_left_on_disk_is_cleared(world, tmp_path, monkeypatch):
    def run_folder(days, holding):
        folder = Path(tempfile.mkdtemp(prefix="ringback-"))
        (folder / holding).mkdir()
        os.utime(folder, (time.time() - days * DAY,) * 2)
        return folder

    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    run_folder(31, "scratch")
    spared = {run_folder(1, "scratch"), run_folder(31, "the-owners")}
    wakeups = world.installation.wakeups
    alive = wakeups.listen(None)
    owners_socket(dead := wakeups.directory / "own.dead", socket.SOCK_DGRAM).close()
    keep_house(world.installation, None, world.context)
    assert (set(temporary.iterdir()), dead.exists()) == (spared, False)
    alive.wake()
    assert alive.wait(0)
    alive.close()


@pytest.fixture
def filled(environment):
    installation = Installation(environment)
    for number in range(5):
        replace_file(installation.copies / f"orchard/0/tree/{number}", os.urandom(1_000_000))
    replace_file(installation.copies / "orchard/0/caches/pip/wheel", os.urandom(3_000_000))
    replace_file(model := installation.data_dir / "speech/model", os.urandom(2_000_000))
    os.link(model, model.with_name("same"))
    model.with_name("elsewhere").symlink_to(installation.copies)
    return installation


def have_free(monkeypatch, size):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size))


def test_doctor_reports_each_parts_use_of_the_disk(filled, in_process, tmp_path, monkeypatch):
    have_free(monkeypatch, 42 * 10**9)
    report = in_process("doctor", "--json", folder=tmp_path).stdout
    assert "42.0 GB free; in use: copies 5 MB, caches 3 MB, speech models 2 MB, store" in report


def test_a_low_disk_is_warned_of_with_the_cure_for_the_largest_part(filled, monkeypatch):
    have_free(monkeypatch, 300 * 10**6)
    status, detail = disk.check_disk(filled)
    assert (status, detail.startswith("only 300 MB is free")) == ("warn", True)
    assert "lower copies_limit_gb" in detail


def test_a_part_with_too_many_files_to_count_has_its_last_full_figure(filled, monkeypatch):
    monkeypatch.setattr(disk, "MOST_FILES", 5)
    assert "copies over 2 MB" in disk.check_disk(filled)[1]
    save_measurement(filled)
    assert "copies 5 MB on " in disk.check_disk(filled)[1]
