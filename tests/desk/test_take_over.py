"""Listing the owner's desk sessions, and taking one over as a task."""

import json
import os
import threading
import time
from pathlib import Path

import pytest

from ringback_local.agents.protocol import Start
from ringback_local.demo.fakes.scripted_model import API_KEY, Use, bash
from ringback_local.worker.desk_sessions import must_wait, with_history
from ringback_local.worker.housekeeping import clear_leftovers
from ringback_runtime.access.trust import api_caller
from ringback_runtime.actions.action import PinRequired
from ringback_runtime.actions.table import perform
from ringback_runtime.delivery.notices import Notice
from ringback_runtime.errors import RingbackError
from ringback_runtime.retention import forget
from ringback_runtime.settings.schema import Project
from tests.support.page import Browser
from tests.support.saved_sessions import said_to_codex, save_claudes, save_codexs, start_at_desk
from tests.support.telegram_api import TelegramApi
from tests.support.terminal import Terminal
from tests.support.waiting import PATIENCE_SECONDS, eventually


class Saved:
    """Three sessions in the orchard, and some that are not to be listed."""

    def __init__(self, world):
        self.home = home = Path(world.installation.environment["HOME"])
        self.folder = folder = world.context.settings.projects["orchard"].path
        now, title = world.now, {"type": "ai-title", "aiTitle": "CSV importer tests"}
        self.tests = save_claudes(home, folder / "src", "hello", now - 7300, title)
        self.importer = save_codexs(home, folder, "Speed up\nthe importer", now - 130)
        self.login = save_claudes(home, folder, f"Log in with {API_KEY} \u202e", now - 5)
        with self.login.open("a") as half_written:
            half_written.write('{"type":"user","aiTitle":')
        os.utime(self.login, (now, now))
        save_claudes(home, f"{folder}-old", "Another folder", now)
        save_codexs(home, folder, "A subagent's", now, source={"subagent": "review"})
        save_codexs(home, folder, "A task's", now, originator="ringback")


@pytest.fixture
def saved(relay):
    return Saved(relay)


@pytest.fixture
def chat(relay, pair):
    return pair(relay)


@pytest.fixture
def ask(relay, chat, work):
    def say_and_await(words, reply):
        chat.say(words)
        work(relay)
        relay.sleep(10)
        return chat.wait_for(reply)

    return say_and_await


def test_a_number_means_the_list_that_this_chat_was_last_shown(relay, saved, chat, ask, work):
    ask("/take 1", "sessions first")
    listed = ask("sessions", "Your latest sessions")
    assert listed.text.splitlines()[1:-1] == [
        '1. "Log in with [redacted] <U+202E>" in orchard (Claude Code, just now, closed).',
        '2. "Speed up the importer" in orchard (Codex, 2 minutes ago, closed).',
        '3. "CSV importer tests" in orchard (Claude Code, 2 hours ago, closed).',
    ]
    save_claudes(saved.home, saved.folder, f"{'x' * 110}{API_KEY}", relay.now)
    page = Browser(relay).sign_in()
    page.say("sessions")
    work(relay)
    ask("take 4", "goes from 1 to 3")

    ask('take 2 and set "password": "a\\b"', 'Task 1 takes over "Speed up the importer"')
    task = relay.task()
    assert (task.agent, task.desk_session) == ("codex", saved.importer.stem[-36:])
    assert task.description == 'set "password": "a\\b"'
    chat.tap(listed, "Take 2")
    ask("then the exporter", "Task 1 has already taken over")
    assert [each.text for each in relay.task().followups] == ["then the exporter"]

    page.tap(page.line('x[redacted]" in orchard'), "Take 4")
    work(relay)
    assert "only finish what was under way" in page.line("Task 2 takes over")["text"]
    assert "Start nothing new" in relay.task(2).description


def test_a_gist_is_taken_only_if_it_fits_one_session(relay, saved, work):
    call = relay.call_with_pin()
    for session, reply in (
        ("the exporter one", "no such session.*Log in"),
        ("the importer one", "Which do you mean.*1. Speed up.*2. CSV importer"),
        ("2", "Task 1 takes over CSV importer tests in orchard.*ring you"),
    ):
        assert relay.task() is None
        relay.have_model_use(call, "take_session", session=session, message="finish it")
        work(relay)
        call.hear(reply)
    assert (relay.task().desk_session, relay.task().rings_back) == (saved.tests.stem, True)
    assert relay.record_of(call).has_read_others


def test_a_request_that_begins_with_take_is_for_the_agent(relay, saved, ask):
    ask("take 2 screenshots", "Task 1")
    ask("take over the billing code from Sam", "passed that")
    ask("take over the codex importer one, add a test", "Task 2 takes over")
    assert [relay.task(n).description for n in (1, 2)] == ["take 2 screenshots", "add a test"]


def test_groups_the_api_and_the_revoked_neither_see_nor_take_sessions(relay, saved, chat, work):
    chat.add_group()
    for words in ("sessions", f"/take {saved.login.stem}"):
        chat.say(words, group=chat.group, mentions_bot=True)
        work(relay)
        chat.wait_for("cannot be done from a group")
    with pytest.raises(PinRequired):
        perform(relay.context.read(), api_caller(relay.now), "list_sessions", {})
    chat.say(f"/take {saved.login.stem}")
    chat.edit_access(paired={})
    work(relay)
    assert relay.stored("task", "job", "session_lists") == []


def test_a_task_stopped_while_the_desk_is_busy_never_touches_the_original(
    relay, saved, chat, ask, in_process, tmp_path
):
    status = {"pid": os.getpid(), "sessionId": saved.login.stem, "status": "busy"}
    (running := saved.home / ".claude/sessions/1.json").parent.mkdir()
    running.write_text(json.dumps(status | {"startedAt": 0}))  # Its pid has been used again.
    before = saved.login.read_bytes()
    refused = in_process("session.take", "log in", "go", folder=tmp_path, as_service=True)
    assert (refused.returncode, relay.task()) == (1, None)
    assert "several" in in_process("session.take", "importer", "go", folder=tmp_path).stderr
    ask(f"/take {saved.login.stem}", "Task 1 takes over")
    assert not must_wait(relay.installation, relay.task())

    running.write_text(json.dumps(status | {"startedAt": time.time() * 1000}))
    for _ in range(2):
        assert must_wait(relay.installation, relay.task())
        relay.sleep(100)
    [told] = [each for each in chat.messages if "busy" in each.text or "not started" in each.text]
    chat.tap(told, "Start now")
    relay.sleep(10)
    assert not must_wait(relay.installation, relay.task())

    ask("stop", "cancelled task 1")
    assert forget(relay.context, ["task-1"]) == {}
    clear_leftovers(relay.installation, None)
    assert saved.login.read_bytes() == before


@pytest.fixture
def start_of(relay, ask, tmp_path):
    """Takes a saved session over, and gives what its run would begin with."""

    def take(file, **stored):
        ask(f"/take {file.stem[-36:]}", "Task 1 (takes|has already)")
        start = Start(project=tmp_path, run_folder=tmp_path, prompt="Go.", sandbox=None)
        return with_history(relay.installation, relay.task().model_copy(update=stored), start)

    return take


def test_codexs_fork_gets_the_history_as_its_model_would(relay, saved, start_of):
    def record(kind, **payload):
        return {"type": kind, "payload": payload}

    summary = [said_to_codex("Summary")["payload"], {"type": "message", "role": "developer"}]
    compacted = record("compacted", replacement_history=summary)
    parent = save_codexs(saved.home, saved.folder, "Long ago", relay.now, compacted)
    base = {"thread_id": parent.stem[-36:], "end_byte_offset": parent.stat().st_size}
    parent.write_text(parent.read_text() + json.dumps(said_to_codex("After the fork")))
    later = [
        record("response_item", type="reasoning", encrypted_content="sealed"),
        said_to_codex("Taken back"),
        record("event_msg", type="thread_rolled_back", num_turns=1),
        record("turn_context", collaboration_mode={"mode": "plan"}),
    ]
    start = start_of(save_codexs(saved.home, saved.folder, "Now", 0, *later, history_base=base))
    given = json.loads(start.history.read_text())
    assert given == [said_to_codex(text)["payload"] for text in ("Summary", "Now")]
    assert (start.session, start.plans) == (None, True)


def test_claudes_fork_keeps_plan_mode_and_not_the_desks_cost(relay, saved, start_of):
    planning = {"type": "user", "permissionMode": "plan"}
    cost = {"type": "cost-state", "totalCostUSD": 7.5}
    file = save_claudes(saved.home, saved.folder, "Plan it", relay.now, planning, cost)
    start = start_of(file)
    assert (start.session, start.forks) == (file.stem, True)
    assert (start.plans, start.session_usd) == (True, 7.5)
    approved = {"type": "attachment", "attachment": {"type": "plan_mode_exit"}}
    file.write_text(file.read_text() + json.dumps(approved))
    assert not start_of(file).plans

    stopped = save_claudes(saved.home, saved.folder, "Plan it", 0, cost | {"totalCostUSD": 8})
    assert start_of(file, session=stopped.stem).session_usd == 8
    file.unlink()
    with pytest.raises(RingbackError, match="no longer on its machine"):
        with_history(relay.installation, relay.task(), start)


def files_of_sessions(home):
    return {*home.glob(".claude/projects/*/*.jsonl"), *home.glob(".codex/sessions/**/*.jsonl")}


@pytest.mark.sandbox
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_busy_session_in_a_sub_folder_is_taken_over_whole(live, agent_named, stand_in, name):
    agent, chat = agent_named(name), live.add_chat(stand_in(TelegramApi()))
    project, home = live.orchard.path, Path(live.environment["HOME"])
    (folder := project / "src").mkdir()
    live.set_project(check="grep plums src/draft.txt && grep pears src/draft.txt", worktrees=True)
    live.start(max_concurrent_tasks=1, chat_batch_seconds=0.2)
    may_finish, text = threading.Event(), "touch marker-of-desk; echo plums > draft.txt"
    edit = bash(text) if name == "claude" else Use("exec_command", {"cmd": text})
    agent.script(
        "the importer", [lambda _: may_finish.wait(PATIENCE_SECONDS) and None, edit], "Drafted."
    )
    with start_at_desk(live, agent, folder, "Draft the importer") as desk:
        try:
            eventually(lambda: agent.requests and files_of_sessions(home))
            [original] = files_of_sessions(home)
            eventually(lambda: "importer" in original.read_text())
            chat.pair().say("sessions")
            chat.wait_for('1. "Draft the importer" in orchard .*just now, busy')
            agent.script("add pears", agent.command("echo pears >> src/draft.txt"), "Added.")
            chat.say("take 1 add pears")
            chat.wait_for("Task 1 takes over.*desk is still busy")
            live.task_once("done", key=agent.run("Counted.", cue="count the figs"))
            assert live.task().state == "queued"
        finally:
            may_finish.set()
    before = original.read_bytes()

    task = live.task_once("done")
    assert (desk.returncode, task.check, task.standing) == (0, "passed", "waiting")
    for words in ("Draft the importer", "marker-of-desk", "Drafted.", f"desk, in {folder}"):
        assert words in agent.last_request
    assert task.cost_usd == pytest.approx(2 * live.task(2).cost_usd)
    assert len([text for text in chat.texts if "still busy" in text]) == 1
    chat.say("keep 1")
    eventually(lambda: live.task().standing == "kept")
    assert (folder / "draft.txt").read_text() == "plums\npears\n"

    agent.script("and limes", "Noted.")
    chat.say("and limes")
    chat.wait_for("Noted")
    assert all(words in agent.last_request for words in ("Drafted.", "Added.", "and limes"))
    owner = Terminal(live.environment)
    [listed] = owner.json("session.list")
    again = owner.json("session.take", listed["id"], "")
    assert live.task_once("done", key=again["id"]).session not in (task.session, listed["id"])
    assert ("Drafted." in agent.last_request, "Added." in agent.last_request) == (True, False)
    assert (listed["id"], listed["live"], listed["task"]) == (task.desk_session, False, 1)
    eventually(
        lambda: not live.installation.context().read().get(Notice, live.task().result_notice)
    )
    assert forget(live.installation.context(), ["task-1"]) == {}
    eventually(lambda: not any(task.session in file.name for file in files_of_sessions(home)))
    assert original.read_bytes() == before


def test_on_aws_every_machine_is_asked_and_the_one_with_the_session_runs_it(deployed, stand_in):
    chat, folder = deployed.add_chat(stand_in(TelegramApi())), deployed.orchard.path
    deployed.use_fake_claude()
    deployed.start()
    attic = deployed.another_machine("attic", orchard=Project(path=folder))
    deployed.start_worker("attic", attic)
    save_claudes(attic["HOME"], folder, "The exporter", time.time() - 100)
    file = save_claudes(Path(attic["HOME"]).with_name("desk"), folder, "The importer", time.time())
    chat.pair().say("sessions")
    chat.wait_for('1. "The importer" in orchard on desk.*2. "The exporter" in orchard on attic')
    chat.say("take 1: count the plums")
    chat.wait_for("Task 1 in orchard is done")
    assert (deployed.task().machine, deployed.task().desk_session) == ("desk", file.stem)
