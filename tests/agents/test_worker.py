"""The worker, against an agent program that misbehaves."""

import time
from pathlib import Path

import psutil
import pytest

from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.task import Report
from tests.support.waiting import eventually


@pytest.fixture
def faked(live):
    live.use_fake_claude()
    return live


def processes_of(live):
    """The program and the children that it leaves, all of which name its file."""
    program = live.environment["RINGBACK_CLAUDE_PATH"]
    return [p for p in psutil.process_iter(["cmdline"]) if program in (p.info["cmdline"] or ())]


def are_gone(live):
    return eventually(lambda: not processes_of(live), seconds=30)


@pytest.mark.parametrize(
    ("prompt", "end", "state"),
    [
        ("children", lambda live: None, "done"),
        ("children, then crash", lambda live: None, "failed"),
        ("children, then stall", lambda live: live.perform("cancel_task", task_id=1), "cancelled"),
        ("children, then stall", lambda live: live.server.stop(), "queued"),
        ("children, then stall", lambda live: live.server.process.kill(), "running"),
    ],
    ids=["finish", "crash", "cancel", "shut down", "kill"],
)
def test_no_process_outlives_its_run(faked, prompt, end, state):
    faked.start()
    faked.run(cue=prompt)
    eventually(lambda: faked.task().session == "parent")
    assert "stall" not in prompt or len(processes_of(faked)) >= 3
    end(faked)
    assert are_gone(faked)
    assert faked.task_once(state)


def test_a_stalled_agent_times_out_and_keeps_its_session(faked):
    faked.start(task_timeout_seconds=6)
    faked.run(cue="children, then stall")
    task = faked.task_once("interrupted")
    assert ("timed out" in task.summary, task.session, task.run) == (True, "parent", 1)
    assert are_gone(faked)


def test_a_long_line_is_read_and_one_past_the_cap_fails_only_its_own_task(faked):
    faked.start(max_concurrent_tasks=1)
    faked.run(cue="40 megabytes")
    faked.run(cue="3 megabytes")
    assert "over 16 million characters" in faked.task_once("failed").summary
    assert faked.task_once("done", key=2).summary == "Half a pair ? survives."


def test_a_usage_limit_holds_the_task_and_gives_the_reset_time(faked):
    faked.start()
    faked.run(cue="limit")
    task = faked.held_up()
    assert (task.summary, task.run) == ("It reached Claude's usage limit, which resets 16:40.", 1)


def test_an_agent_that_meets_a_full_disk_is_tried_again(faked):
    faked.start()
    faked.run(cue="full disk")
    eventually(lambda: faked.task().run > 1 or not faked.task().is_unfinished)
    assert faked.task().run > 1


@pytest.mark.usefixtures("new_drivers")
def test_an_agent_sees_only_listed_variables_and_its_own_credential(faked):
    faked.environment |= {"GITHUB_TOKEN": "x", "AWS_SECRET_ACCESS_KEY": "x", "JAVA_HOME": "/j"}
    faked.start(agent_environment="JAVA_HOME,RINGBACK_PIN")
    faked.run(cue="variables")
    faked.task_once("done")
    seen = faked.installation.context().read().get(Report, "1").text.replace("-", "_").split()
    own = ("CLAUDE_", "MCP_", "GIT_", "STARTED_BY_RINGBACK", "TMPDIR")
    assert {name for name in seen if not name.startswith(own)} - {
        "PWD",
        "OLDPWD",
        "SHLVL",
        "_",
    } == {*("HOME", "PATH", "LANG", "JAVA_HOME", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")}


def test_tasks_past_the_cap_wait_their_turn(faked):
    faked.start(max_concurrent_tasks=2)
    for number in (1, 2, 3):
        faked.run(cue=f"hold {number}")
    eventually(lambda: faked.task(1).session and faked.task(2).session)
    assert faked.task(3).state == "queued"
    faked.release("hold 1")
    faked.task_once("running", key=3)
    assert faked.task(1).state == "done"


def test_a_question_does_not_wait_behind_work(faked):
    faked.start(max_concurrent_tasks=1)
    for cue in ("hold 1", "can you hold 2?", "why hold 3"):
        faked.run(cue=cue)
    faked.task_once("running", key=3)
    assert (faked.task(1).state, faked.task(2).state) == ("running", "queued")


def test_a_waiting_task_frees_its_slot_and_stops_its_clock(live, agent_named):
    agent = agent_named("builtin")  # The quickest to start, so the limit can be short.
    live.start(max_concurrent_tasks=1, task_timeout_seconds=8)
    agent.run(agent.command("true", outside=True), cue="push it")
    approval, asked_at = live.pending(), time.time()
    live.run("Nothing to do.", cue="read it")
    live.task_once("done", key=2)
    eventually(lambda: time.time() > asked_at + 9)
    live.decide(approval)
    live.task_once("done")


def test_a_task_in_a_folder_that_has_gone_fails_clearly(faked):
    faked.installation.home.set_project("orchard", Project(path=Path("/nowhere/at/all")))
    faked.start()
    faked.run()
    assert "folder has been removed" in faked.task_once("failed").summary


def test_a_missing_program_fails_clearly(live):
    live.start(claude_path="/nowhere/claude")
    live.run()
    assert "claude path" in live.task_once("failed").summary
