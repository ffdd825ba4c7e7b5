"""What `task.attach` does before it opens a conversation. A script plays the agent's program."""

import pytest

from ringback_runtime.tasks.task import State, Task

GUARDED = "echo plum > plums; echo {} > .mcp.json"


@pytest.fixture
def opened(bench, tmp_path, monkeypatch):
    """Returns what the program was last given and found in the folder, if it has been opened."""
    monkeypatch.setattr("signal.signal", lambda *_: None)  # Or the tests would ignore Ctrl-C.
    program, record = tmp_path / "claude", tmp_path / "opened"
    program.write_text(f'#!/bin/sh\n{{ echo "$@"; cat plums; }} > {record} 2>&1 || true\n')
    program.chmod(0o700)
    bench.world.home.set("claude_path", str(program))
    return lambda: record.read_text() if record.exists() else None


def give_session(bench):
    def save(tx):
        tx.put(tx.require(Task, "1").model_copy(update={"session": "saved"}))

    bench.world.context.transact(save)


@pytest.fixture
def attach(bench, in_process):
    def run():
        give_session(bench)
        return in_process("task.attach", 1, folder=bench.path)

    return run


def test_waiting_changes_are_brought_first_uncommitted_and_can_be_undone(bench, opened, attach):
    before = bench.state()
    bench.task("echo plum > plums", state=State.FAILED)
    assert "changes are in your folder" in attach().stdout
    assert opened().endswith("plum\n")
    assert bench.standing() == "applied"
    assert bench.git("status", "--short").strip() == "?? plums"
    bench.do("undo")
    assert "were undone; task.redo" in attach().stdout
    assert bench.state() == before


def test_a_conflict_is_named_and_both_sides_are_kept(bench, opened, attach):
    bench.task("echo plum > plums; echo pear > pears", meanwhile="echo damson > plums")
    before = bench.state()
    assert "conflicts with changes made meanwhile to plums" in attach().stdout
    assert "not in your folder" in opened()
    assert bench.state() == before
    bench.owner("rm plums")
    attach()
    assert (bench.read("plums"), bench.read("pears")) == ("plum\n", "pear\n")


def test_a_file_that_runs_as_the_owner_is_not_brought_unasked(bench, opened, attach):
    bench.task(GUARDED, allows=False)
    before = bench.state()
    assert ".mcp.json, which needs your yes" in attach().stdout
    assert bench.state() == before


def test_at_a_terminal_such_a_file_takes_a_yes(bench, opened, terminal):
    bench.task(GUARDED, allows=False)
    give_session(bench)
    before, question = bench.state(), r"can run as you.*\.mcp.json.*Put them"
    status, _ = terminal.converse(["task.attach", 1], [(question, "n"), ("without them", "n")])
    assert (status, opened(), bench.state()) == (1, None, before)
    status, _ = terminal.converse(["task.attach", 1], [(question, "y")])
    assert (status, bench.read(".mcp.json")) == (0, "{}\n")
    assert "Allowed into the folder" in terminal.output("audit")


@pytest.mark.parametrize(("answer", "ending"), [("wait", "is done"), ("stop", "was cancelled")])
def test_a_running_task_is_waited_for_or_stopped(bench, opened, terminal, answer, ending):
    claim = bench.start()
    give_session(bench)
    assert "is running; wait for it, or stop it" in terminal.failure("task.attach", 1)

    def choose(_screen):
        assert opened() is None
        if answer == "wait":
            bench.world.finish(claim)
        return answer

    status, screen = terminal.converse(["task.attach", 1], [("is running.*Wait for it", choose)])
    assert status == 0
    assert ending in screen
    assert "--resume saved" in opened()
