"""Whole runs in their copies, through the real `serve`, the sandbox and an agent."""

import shlex
import socket
import subprocess

import pytest

from ringback_local.worker.journal import Journal
from ringback_runtime.policy.request import Level
from ringback_runtime.tasks.wording import findings, result_in_words
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.sandbox]

SECRET = "plum-7c41e09b5d"
NEEDS_BOTH = """\
import socket, unittest
class Test(unittest.TestCase):
    def test_database(self):
        port = dict(line.strip().split("=") for line in open(".env"))["PORT"]
        socket.create_connection(("127.0.0.1", int(port))).close()
"""


@pytest.fixture
def database(orchard):
    """A port on this machine that the project's only test needs, and finds in its `.env`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        (orchard.path / ".env").write_text(f"PORT={port}\nDB_PASSWORD={SECRET}\n")
        (orchard.path / ".env.production").write_text("PORT=1\n")
        (orchard.path / "test_harvest.py").write_text(NEEDS_BOTH)
        yield port


def test_a_question_about_waiting_work_is_answered_without_checking_it_again(agent_named, live):
    agent = agent_named("builtin")
    live.set_project(check="echo it has run", worktrees=True)
    live.start()
    agent.run(agent.command("echo a > first"), "It is there.")
    live.task_once("done")

    def checks_after(question, *replies):
        agent.script(question, *replies, "Because.")
        live.perform("send_followup", task_id=1, message=question)
        task = live.task_once("done")
        assert task.check == "passed"
        assert task.standing == "waiting"
        return sum(each.speaker == "check" for each in Journal(live.installation, task).entries())

    assert checks_after("why is it there?") == 1
    assert checks_after("what else?", agent.command("echo b > first")) == 2
    (live.orchard.path / "harvest.py").write_text("# The owner's edit\n")
    assert checks_after("does it still hold?") == 3
    live.set_project(check="echo another has run", worktrees=True)
    assert checks_after("and does it now?") == 4


def test_tasks_run_side_by_side_and_a_stopped_one_keeps_its_changes(agent_named, live):
    agent = agent_named("builtin")
    live.set_project(check="false")
    live.start()
    agent.run(agent.command("echo a > first; sleep 985"))
    eventually(lambda: live.sleepers(985))
    agent.run("Ten to a crate.", cue="how many")
    assert findings(live.task_once("done", key=2)) == (
        "I ran no tests, because this run changed no files. No files changed."
    )
    live.perform("cancel_task", task_id=1)
    eventually(lambda: live.task().standing == "waiting")
    assert live.orchard.git("status", "-s") == ""
    live.perform("keep_changes", task_id=1)
    eventually(lambda: live.task().standing == "kept")
    assert live.orchard.git("show", "HEAD:first") == "a"


@pytest.mark.parametrize("name", ["claude", "builtin"])
def test_the_env_file_takes_one_tap_and_its_secrets_are_then_hidden(
    agent_named, live, database, name
):
    agent, file = agent_named(name), live.orchard.path / ".env"
    live.start()
    look = agent.command("cat .env")
    agent.run(
        look, agent.read(file), agent.read(file), look, f"It is {SECRET}, on port {database}."
    )
    asked = live.pending()
    assert asked.rating.level is Level.ASK
    live.decide(asked)
    task = live.task_once("done")
    assert (task.summary, task.evidence.measure.notes) == (
        f"It is redacted , on port {database}.",
        "",
    )
    first, *_, last = live.tool_results()
    assert (SECRET in first, SECRET in last, len(live.approvals())) == (False, True, 1)


def test_a_failure_names_its_tests_what_was_refused_and_how_it_was_before(
    agent_named, live, database
):
    agent = agent_named("builtin")
    live.set_project(check="python3 -m unittest", readable=(".env",))
    live.start()
    agent.script("and it failed", "It is not my doing.")
    agent.run(agent.create("test_new.py", NEEDS_BOTH.replace("database", "new")), "It is added.")
    assert findings(live.task_once("done")).startswith(
        "I ran the tests: 2 of 2 still fail. Failing: test_database and test_new."
        " It failed before the task too, but not in test_new."
        f" The sandbox refused port {database}, which the project's ports setting can open."
    )


@pytest.mark.parametrize(
    ("filler", "said"),
    [
        (50_000, "I ran the tests: 3 of 6 fail. Failing: a and 2 more."),
        (10**6, "I ran the check: it fails. Failing, at least: a."),
    ],
)
def test_tests_are_counted_from_all_of_a_long_output_or_not_at_all(terminal, orchard, filler, said):
    part = "echo 'test a ... FAILED'; echo 'test result: FAILED. 1 passed; 1 failed'"
    check = f"for n in 1 2 3; do {part}; yes | head -c {filler}; done; false"
    assert said in " ".join(terminal.output("project.add", orchard.path, "--check", check).split())


def test_a_pass_by_skipping_says_so_and_what_was_refused(agent_named, live, database):
    agent = agent_named("builtin")
    live.set_project(check="python3 -m unittest", readable=(".env",))
    live.start()
    skipping = f"{NEEDS_BOTH}try: Test().test_database()\nexcept OSError: unittest.skip('')(Test)\n"
    agent.run(agent.command(f"echo {shlex.quote(skipping)} > test_harvest.py"), "It is done.")
    assert findings(live.task_once("done")).startswith(
        f"I ran the check: it passes. It skipped 1. The sandbox refused port {database}, which"
    )


@pytest.mark.parametrize("mount_copies", [True, False])
def test_the_check_judges_the_tasks_code_after_its_setup(agent_named, live, mount_copies):
    agent, folder = agent_named("builtin"), live.orchard.path
    (folder / ".gitignore").write_text("built\n")
    check = f"test -e built && grep -q crates {folder}/harvest.py"
    live.set_project(check=check, setup="touch built", worktrees=True)
    live.start(mount_copies=mount_copies)
    agent.script("and it failed", "I cannot mend it.")
    agent.run(agent.command("test -e built && echo broken > harvest.py"), "It is done.")
    assert "it still fails. It passed before the task." in findings(live.task_once("done"))


def test_a_push_that_outlives_its_command_is_still_made_and_told(agent_named, live):
    agent = agent_named("builtin")
    live.start()
    push = (
        "git commit -qm Late --allow-empty; git push 2>said & until grep -q wait said; do :; done"
    )
    agent.run(agent.command(f"{push}; sleep 1; rm said"), "It is on its way.")
    asked = live.pending()
    eventually(lambda: len(agent.requests) == 2)
    assert (asked.request.subject, asked.rating.level) == ("git push origin main", Level.ASK)
    live.decide(asked)
    live.task_once("done")
    assert live.orchard.pushed_commits()[0] == "Late"


@pytest.mark.parametrize("change", ["touch mine", "touch shed/spade", "mv shed barn"])
def test_the_owner_is_told_when_the_check_saw_an_earlier_folder(agent_named, live, change):
    def edit(_):
        subprocess.run(change.split(), cwd=live.orchard.path, check=True)

    agent = agent_named("builtin")
    (live.orchard.path / "shed").mkdir()
    (live.orchard.path / "shed/spade").touch()
    live.set_project(check="true")
    live.start()
    agent.run(agent.command("touch first"), "Done.", cue="quietly")
    assert "earlier state" not in findings(live.task_once("done"))
    agent.run(agent.command("touch second"), [edit, "Done."])
    assert findings(live.task_once("done", key=2)).endswith("so the check saw its earlier state.")


def test_guarded_files_are_asked_about_even_in_a_trusted_project(agent_named, live):
    agent = agent_named("builtin")
    live.set_project(trusted=True)
    live.start()
    agent.run(agent.create(".husky/pre-commit", "true\n"), "It is added.")
    asked = live.pending()
    assert (asked.request.subject, asked.rating.level) == (".husky/pre-commit", Level.CONFIRM)
    assert not (live.orchard.path / ".husky").exists()
    live.decide(asked)
    assert result_in_words(live.task_once("done")).endswith("It added .husky/pre-commit.")
    assert (live.orchard.path / ".husky/pre-commit").exists()


def test_adding_a_project_finds_the_file_and_port_that_its_check_needs(terminal, orchard, database):
    adding = ("project.add", orchard.path, "--check", "python3 -m unittest")
    said = " ".join(terminal.output(*adding).split())
    assert "ringback project.set orchard readable .env It" in said
    status, detail = terminal.checks()["checks"]
    assert (status, detail.split()[-3:]) == ("warn", ["orchard", "ports", str(database)])
    _, screen = terminal.converse(adding, [("needs to read .env", "y"), (f"port {database}", "y")])
    assert "the only one passes" in screen
    assert terminal.checks()["checks"] == ("ok", "they pass in the sandbox: orchard")


def test_a_file_outside_the_project_that_its_check_needs_is_found_too(terminal, orchard):
    (fixture := terminal.home / "plums.csv").touch()
    said = terminal.output("project.add", orchard.path, "--check", f"cat {fixture}")
    assert f"readable{fixture}" in "".join(said.split())
