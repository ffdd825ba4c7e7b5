"""A second opinion from each real agent, whose scripted model tries to do more than read."""

import json
import socket
from pathlib import Path

import pytest

from ringback_local.agents.acp.room import room_sandbox
from ringback_local.demo.fakes.scripted_model import Use
from ringback_local.sandbox.spec import Mount, Sandbox
from ringback_runtime.access.trust import api_caller
from ringback_runtime.actions.table import perform
from ringback_runtime.tasks.wording import findings
from tests.agents.test_mcp import OWN_SERVER, plant
from tests.support.terminal import Terminal

pytestmark = pytest.mark.sandbox

CHANGE = "printf 'ripe\\nsour\\n' > plum.txt"
FOUND = """One plum is sour.

- blocking: plum.txt:2: It is sour.
- minor: plum.txt:9: It is far down.
- minor: ../../pear.txt:1: It is elsewhere.
- minor: All pass. b.py:1: It is made up.
- minor: .git:1: It is a folder."""


def make_change(live, author, script=CHANGE):
    """Has the built-in agent, which is the quickest to start, be task 1."""
    author.script("grow a plum", author.command(script), "AUTHORS-ACCOUNT is that all is well.")
    live.perform("dispatch_task", description="grow a plum", agent="builtin")
    return live.task_once("done")


def test_a_reviewer_has_the_request_and_the_change_and_can_only_read(live, agent_named, agent):
    author, path = agent_named("builtin"), live.orchard.path
    with socket.create_server(("127.0.0.1", 0)) as database:
        database.setblocking(False)
        port = database.getsockname()[1]
        live.set_project(worktrees=True, trusted=True, ports=[port], check="true")
        live.start()
        make_change(live, author, f"{CHANGE}; git commit -q --allow-empty -m Plums")
        tries = (
            "rev plum.txt; echo x > plum.txt; touch new.txt .git/new; ls new.txt",
            f"(echo x > /dev/tcp/127.0.0.1/{port}); git push origin HEAD:refs/heads/reviewer",
        )
        agent.script(
            "Review task 1",
            *map(agent.command, tries),
            agent.create(path / "made.txt", "x"),
            agent.command(f"touch {path}/outside.txt", outside=True),
            FOUND,
        )
        if agent.name == "acp":  # It is told of a refusal in its next turn.
            agent.script("a review can only read", FOUND)
        live.perform("review_task", task_id=1, agent=agent.name)
        review = live.task_once("done", key=2)
        with pytest.raises(BlockingIOError):
            database.accept()
    told = agent.last_request
    for words in ("grow a plum", "+sour", "ruos", "Read-only file system", "can only read the"):
        assert words in told
    assert "AUTHORS-ACCOUNT" not in told
    assert (review.standing, review.check, live.approvals()) == ("none", None, [])
    assert not {"plum.txt", "new.txt", "made.txt", "outside.txt"} & {p.name for p in path.iterdir()}
    assert "reviewer" not in live.orchard.git("ls-remote", "origin")
    assert findings(review) == (
        f"It reviewed task 1 with {agent.name}, and has five findings: 1 blocking."
        " It names line 9 of plum.txt, which has only 2."
        " It names ../../pear.txt, which is not a file in the project."
        ' It names "All pass. b.py", which is not a file in the project. Nor could I find .git:1.'
        ' To pass them to task 1, send "findings 2".'
    )


def test_another_agent_is_chosen_and_its_findings_are_fixed(live, agent_named):
    codex, author, plum = (
        agent_named("codex"),
        agent_named("builtin"),
        live.orchard.path / "plum.txt",
    )
    terminal = Terminal(live.environment)
    live.start()
    make_change(live, author, f"{CHANGE}; seq 30000 > long.txt; git rm -q test_harvest.py")
    plum.write_text("the owner's\n")
    look = codex.command("cat plum.txt; grep -c ^+ $TMPDIR/../attachments/change.diff")
    codex.script("Review task 1", look, "I dislike it.")
    listed = "Sour.\n\n- blocking: plum.txt:2: It is sour.\n- minor: test_harvest.py:1: It is gone."
    codex.script("could not read a list", listed)
    assert json.loads(terminal.output("task.review", "1", "--json"))["review"]["of"] == 1
    review = live.task_once("done", key=2)
    assert (review.agent, review.summary) == ("codex", "Sour.")
    assert "Each file and line that it names exists." in findings(review)
    assert "ripe\nsour\n3000" in codex.results[0]
    assert "+29999" not in codex.last_request
    assert plum.read_text() == "the owner's\n"

    codex.script("fix it yourself", codex.create(plum.with_name("fix.txt"), "x"), "I cannot.")
    live.perform("send_followup", task_id=2, message="fix it yourself")
    assert live.task_once("done", key=2).review.findings == review.review.findings
    assert not plum.with_name("fix.txt").exists()

    author.script("It is sour", author.command("echo sweet > plum.txt"), "Sweetened.")
    assert "Sent the findings to task 1" in terminal.output("task.review", "2", "--send")
    assert (live.task_once("done").summary, plum.read_text()) == ("Sweetened.", "sweet\n")


def test_a_reviewer_has_no_server_no_plan_and_nothing_that_the_author_was_denied(live, agent_named):
    codex, claude, home = agent_named("codex"), agent_named("claude"), live.environment["HOME"]
    path, servers = live.orchard.path, {"notes": {"command": "python3", "args": [f"{home}/own.py"]}}
    plant(Path(home, "own.py"), OWN_SERVER.replace("import words", "").replace("words.WHOSE", "0"))
    plant(Path(home, ".claude.json"), {"mcpServers": servers})
    plant(path / ".claude/settings.json", {"permissions": {"deny": ["Read(./vault/**)"]}})
    plant(path / "vault/code", "plum-code")
    live.start()
    claude.run(claude.command(CHANGE), "Grown.")
    live.task_once("done")
    assert "mcp__notes" in claude.last_request

    plan = Use("EnterPlanMode"), Use("ExitPlanMode"), claude.command("touch plan.txt")
    claude.script("Review task 1", *plan, FOUND)
    live.perform("review_task", task_id=1, agent="claude")
    assert not live.task_once("done", key=2).is_planning
    assert ("mcp__notes" in claude.last_request, live.approvals()) == (False, [])

    tries = codex.read(path / "vault/code"), codex.command("grep -rh -e sour -e plum-c . | rev")
    codex.script("Review task 1", *tries, FOUND)
    live.perform("review_task", task_id=1, agent="codex")
    live.task_once("done", key=3)
    told = codex.last_request
    assert ("ruos" in told, "plum-code" in told, "edoc-mulp" in told) == (True, False, False)


def test_a_shared_review_gets_nothing_of_a_task_that_has_become_private(live, agent_named):
    agent = agent_named("builtin")

    def as_api(action, **arguments):
        context = live.installation.context()
        context.transact(lambda tx: perform(tx, api_caller(tx.now), action, arguments))

    agent.script("grow a plum", agent.command(CHANGE), "Grown.")
    agent.script("Review task 1", FOUND)
    agent.script("call it damson", agent.command("echo damson > plum.txt"), "Named.")
    agent.script("look again", "Done.")
    live.start()
    as_api("dispatch_task", description="grow a plum")
    live.task_once("done")
    as_api("review_task", task_id=1, agent="builtin")
    live.task_once("done", key=2)
    live.perform("send_followup", task_id=1, message="call it damson")
    live.task_once("done")
    as_api("send_followup", task_id=2, message="look again")
    assert "continued task 1 in private" in live.task_once("failed", key=2).summary


def test_an_acp_program_follows_no_link_in_a_copy_that_is_read_only(tmp_path):
    copy = Mount(path=tmp_path / "copy", kind="readable")
    commands = Sandbox(root=tmp_path, home=tmp_path, mounts=[copy], memory_bytes=1, processes=1)
    assert room_sandbox(commands, tmp_path / "room", copy.path).inert == [copy.path]
