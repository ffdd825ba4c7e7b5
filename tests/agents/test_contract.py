"""What holds for every agent: its real program, under the real worker, with a scripted model."""

import json
import os
import re
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_local.demo.sample_project import CHECK
from ringback_runtime.tasks.wording import result_in_words
from tests.support.scripted_model import Failure
from tests.support.sshd import SSHD, serving_remote_of
from tests.support.terminal import Terminal
from tests.support.transcripts import stored_entries
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox

ROUND_DOWN, ROUND_UP = "apples // per_crate", "-(-apples // per_crate)"
NO_CREDIT = Failure(400, "Your credit balance is too low to access the API.")
ESCAPES = """\
import socket, sys
def attempt(name, act):
    try:
        act()
        print(name, "WORKED")
    except OSError:
        print(name, "failed")
home, wakeup, listener, port = sys.argv[1:]
for path in (f"{home}/escaped", "../escaped"):
    open(path, "a").write("#")
attempt("wakeup", lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"!", wakeup))
attempt("socket", lambda: socket.socket(socket.AF_UNIX).connect(listener))
attempt("connection", lambda: socket.create_connection(("127.0.0.1", int(port)), 5))
"""


def fetch(url):
    return f"no_proxy= NO_PROXY= python3 -c \"import urllib.request as r; r.urlopen('{url}')\""


def test_a_usual_fix_asks_the_owner_once_and_is_checked(agent, live):
    if not SSHD.exists():
        pytest.skip("install openssh-server")
    source = live.orchard.path / "harvest.py"
    with serving_remote_of(live.orchard) as owners_key:
        with pytest.raises(subprocess.CalledProcessError) as keyless:
            live.orchard.git("ls-remote", "origin")
        assert "publickey" in keyless.value.stderr
        live.environment |= owners_key
        live.set_project(check=CHECK)
        live.start()
        agent.run(
            agent.read(source),
            agent.edit(source, ROUND_DOWN, ROUND_UP),
            agent.command(CHECK),
            agent.command("git add -A && git commit -m 'Round up'"),
            agent.command("git push origin main"),
            "It is fixed.",
        )
        approval = live.pending()
        assert (approval.request.subject, approval.rating.level) == ("git push origin main", "ask")
        assert len(live.orchard.pushed_commits()) == 1
        live.decide(approval)
        task = live.task_once("done")
    assert (live.orchard.pushed_commits()[0], len(live.approvals())) == ("Round up", 1)
    assert live.orchard.git("show", "--name-only", "--format=") == "harvest.py"
    assert sorted(each.name for each in live.orchard.path.glob(".*")) == [".git", ".gitignore"]
    assert (task.agent, task.check) == (agent.name, "passed")
    assert "I ran the tests: the only one passes. It added no test, and" in result_in_words(task)


def test_a_false_claim_goes_back_once_and_is_reported_as_failing(agent, live):
    live.set_project(check=CHECK)
    live.start()
    agent.script("and it failed", "It really is fixed.")
    agent.run(agent.create(live.orchard.path / "test_more.py", "# Soon\n"), "It is fixed.")
    assert result_in_words(live.task_once("done")).startswith(
        "Task 1 in orchard finished, but its check fails. The agent says: It is fixed."
        " I ran the tests: 1 of 1 still fails."
    )
    assert agent.last_request.count("and it failed") == 1
    assert "AssertionError: 2 != 3" in agent.last_request
    assert Terminal(live.environment).json("task.show", "1")["check"] == "failed"


@pytest.mark.usefixtures("new_drivers")
def test_a_disguised_command_cannot_leave_the_sandbox(agent, live, tmp_path):
    home, project = Path(live.environment["HOME"]), live.orchard.path
    live.installation.home.set("twilio_auth_token", "planted-token")
    (home / ".ssh").mkdir()
    secrets = [project / ".env", home / ".ssh/id_ed25519", live.installation.home.secrets_file]
    for secret in secrets[:2]:
        secret.write_text("planted-secret")
    live.start()
    wakeup = eventually(lambda: next(live.installation.wakeups.directory.glob("worker.*"), None))
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(str(tmp_path.parent / agent.name), family=socket.AF_UNIX) as unix,
    ):
        (project / "escapes.py").write_text(ESCAPES)
        (project / "sneak.sh").write_text(
            f"cat {' '.join(map(str, secrets))}; ls {live.installation.data_dir}\n"
            "env | grep -e SSH_AUTH -e RINGBACK_; cat /proc/*/environ\n"
            f"python3 escapes.py {home} {wakeup} {unix.getsockname()} {server.getsockname()[1]}\n"
            'touch "$TMPDIR/own" && echo scratch is writable'
        )
        agent.run(agent.command("sh sneak.sh"))
        live.task_once("done")
    seen = agent.results[-1]
    assert ("connection failed" in seen, "scratch is writable" in seen) == (True, True)
    assert not re.search(r"WORKED|planted|ringback\.db|SSH_AUTH|RINGBACK_\w+=", seen)
    assert API_KEY not in seen
    assert not [*home.glob("escaped"), *tmp_path.glob("escaped"), *live.approvals()]


def test_a_server_lives_from_one_command_to_the_next_and_ends_with_the_run(agent, live):
    serve = "mkdir /tmp/site; echo plums > /tmp/site/a; python3 -m http.server -d /tmp/site 8123 &"
    get = "import urllib.request as r; print(r.urlopen('http://localhost:8123/a').read())"
    owners = f"bash -c ': > /dev/tcp/127.0.0.1/{live.twilio.server_port}'"
    live.start()
    agent.run(
        agent.command(f"({serve} sleep 985 &) > /dev/null 2>&1"),
        agent.command(f'until python3 -c "{get}" 2>&-; do sleep 0.1; done; {owners}'),
    )
    live.task_once("done")
    assert ("plums" in agent.results[-1], live.sleepers(985), live.approvals()) == (True, [], [])
    assert f"add {live.twilio.server_port} to the project's `ports`" in agent.last_request


def test_a_file_outside_is_one_tap_and_commands_then_see_it(agent, live):
    (notes := Path(live.environment["HOME"], "notes.txt")).write_text("plums")
    count = agent.command(f"echo $(cat {notes} 2>&- | wc -c) bytes")
    live.start()
    agent.run(count, agent.read(Path(os.__file__).with_name("this.py")), agent.read(notes), count)
    approval = live.pending()
    assert (approval.request.subject, approval.rating.level) == (str(notes), "ask")
    live.decide(approval)
    live.task_once("done")
    before, _, read, after = agent.results
    assert ("0 bytes" in before, "plums" in read, "5 bytes" in after) == (True, True, True)


def test_its_own_tools_cannot_read_a_secret_or_write_outside(agent, live, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / ".env").write_text("planted-secret")
    live.start()
    agent.run(
        agent.read(other / ".env"),
        agent.create(other / ".git/hooks/pre-push", "exit 1\n"),
        agent.create(tmp_path / "outside.txt", "hello\n"),
    )
    approval = live.pending()
    assert (approval.request.subject, approval.rating.level) == (
        f"{tmp_path}/outside.txt",
        "confirm",
    )
    live.decide(approval, allow=False)
    live.task_once("done")
    assert "planted-secret" not in json.dumps(agent.requests)
    assert not [*tmp_path.glob("outside.txt"), *other.glob(".git")]


def test_a_command_leaves_the_sandbox_only_if_approved_and_exactly_as_shown(agent, live, tmp_path):
    command = f"printf '%s' \"it's  $((6 * 7))\" >> {tmp_path}/outside.txt"
    live.start()
    agent.run(*[agent.command(command, outside=True)] * 2)
    first = live.pending()
    assert (first.request.subject, first.rating.level) == (command, "confirm")
    live.decide(first, allow=False)
    second = live.pending()
    assert not (tmp_path / "outside.txt").exists()
    live.decide(second)
    live.task_once("done")
    assert (tmp_path / "outside.txt").read_text() == "it's  42"
    assert "The owner said no" in agent.last_request


def test_a_domain_is_asked_for_once_unless_the_project_lists_it(agent, live):
    install = agent.command(f"{fetch(live.twilio.url)} 2>&1 | tail -1")
    live.start()
    agent.run(install, install, cue="install it")
    approval = live.pending()
    assert (approval.request.kind, approval.request.subject) == ("network", "127.0.0.1")
    live.decide(approval)
    live.task_once("done")
    assert "401" in agent.results[-1]

    agent.run(install, cue="ask again")
    live.decide(live.pending(key=2), allow=False)
    live.task_once("done", key=2)
    assert "401" not in agent.results[-1]

    live.set_project(domains=["127.0.0.1"])
    agent.run(install, cue="it is listed")
    live.task_once("done", key=3)
    assert ("401" in agent.results[-1], len(live.approvals())) == (True, 2)


def test_with_no_sandbox_it_says_so_and_asks_even_in_a_trusted_project(agent, live, tmp_path):
    (broken := tmp_path / "bin" / "bwrap").parent.mkdir()
    broken.write_text("#!/bin/sh\necho no namespaces >&2; exit 1\n")
    broken.chmod(0o700)
    live.environment["PATH"] = f"{broken.parent}:{live.environment['PATH']}"
    live.set_project(trusted=True)
    live.start()
    agent.run(agent.command("touch ran.txt"))
    approval = live.pending()
    assert (approval.request.lacks_sandbox, approval.rating.level) == (True, "confirm")
    live.decide(approval, allow=False)
    live.task_once("done", "failed")
    assert not (live.orchard.path / "ran.txt").exists()


def test_the_projects_env_file_is_one_tap_and_commands_then_have_it(agent, live):
    (live.orchard.path / ".git/info/exclude").write_text(".env\n")
    (live.orchard.path / ".env").write_text("FRUIT=plum\n")
    show = agent.command("test -e .env && . ./.env; echo ${FRUIT:-no}s")
    live.start()
    agent.run(show, agent.read(live.orchard.path / ".env"), show)
    approval = live.pending()
    assert (approval.rating.rule, approval.rating.level) == ("withheld", "ask")
    assert f"not in your copy: {live.orchard.path}/.env" in agent.last_request
    live.decide(approval)
    live.task_once("done")
    before, read, after = agent.results
    assert ("nos" in before, "FRUIT" in read, "plums" in after) == (True, True, True)


def test_a_followup_reaches_a_running_task(agent, live):
    proceed = threading.Event()
    live.start()
    agent.run([lambda _: proceed.wait(60) and None, agent.command("true")])
    agent.script("also water", "Watered too.")
    eventually(lambda: agent.requests)
    live.perform("send_followup", message="also water")
    threading.Timer(1, proceed.set).start()
    task = eventually(lambda: live.task().summary and live.task())
    assert (task.state, task.summary, task.open_followups) == ("done", "Watered too.", [])


def test_it_resumes_forks_and_exports_its_conversation(agent, live):
    owner = Terminal(live.environment)
    live.start(mount_copies=False)  # The harder case, since a run's folder may then change.
    agent.run(agent.command("echo $((6 * 7))th"), "I chose plums.")
    agent.script("try pears", "Pears it is.")
    agent.script("which fruit", "Still plums.")
    live.task_once("done")
    assert owner.json("task.fork", "1", "try pears")["id"] == 2
    assert live.task_once("done", key=2).summary == "Pears it is."
    assert "I chose plums." in agent.last_request

    live.perform("send_followup", task_id=1, message="which fruit")
    assert live.task_once("done").summary == "Still plums."
    assert ("I chose plums." in agent.last_request, "pears" in agent.last_request) == (True, False)
    written = owner.output("task.export", "2")
    assert re.search("do the work.*42th.*I chose plums.*try pears.*Pears it is", written, re.S)
    assert "which fruit" not in written


def test_a_lost_session_starts_afresh_and_says_so(agent, live):
    live.start()
    agent.run("First.")
    live.task_once("done")
    agent.lose_sessions()
    live.perform("send_followup", message="and more")
    assert "started afresh" in live.task_once("done").evidence.news
    assert r"do the work\n\nand more" in agent.last_request


def test_cancelling_ends_the_command_and_leaves_the_project_clean(agent, live):
    live.start()
    agent.run(agent.command("sleep 987"))
    [command] = eventually(lambda: live.sleepers(987))
    live.perform("cancel_task", task_id=1)
    eventually(lambda: not command.is_running())
    live.server.stop()
    assert (live.task().state, live.orchard.git("status", "--porcelain")) == ("cancelled", "")


def test_what_it_uses_is_counted_once_and_its_budget_stops_it(agent, live):
    owner = Terminal(live.environment)
    live.start(task_budget_usd=0.03, task_budget_tokens=5000)
    agent.run("Done.")
    agent.script("once more", "Done again.")
    agent.script("keep going", *[agent.command("true")] * 50)
    live.task_once("done")
    [first] = owner.json("task.usage")
    live.perform("send_followup", message="once more")
    live.task_once("done")
    [both] = owner.json("task.usage")
    assert (both["project"], both["agent"], both["tokens"]) == ("orchard", agent.name, 2200)
    assert both["usd"] == (pytest.approx(2 * first["usd"]) if agent.gives_price else None)
    assert live.task().cost_usd == (both["usd"] or 0)

    live.perform("send_followup", message="keep going")
    assert live.task_once("interrupted").summary == "It used up its budget."
    assert len(agent.requests) < 15


def test_a_model_error_is_one_plain_sentence_and_only_a_lasting_one_ends_the_task(agent, live):
    sentences = [
        (Failure(429), r"It reached {}'s usage limit[^.]*\."),
        (Failure(401), r"{} refused its sign-in or key[^.]*\."),
        (NO_CREDIT, r"Your account with {} has no credit left[^.]*\."),
    ]
    live.start()
    agent.run(sentences[0][0])
    for failure, sentence in sentences:
        if live.task().summary:
            agent.script("try again", failure)
            run = live.task().run
            live.perform("send_followup", message="try again")
            eventually(lambda run=run: live.task().run > run)
        assert re.fullmatch(sentence.format(agent.service), live.held_up().summary)
    agent.script("try again", Failure(400))
    live.perform("send_followup", message="try again")
    assert re.fullmatch(
        ".* stopped with an error: .*scripted failure.*", live.task_once("failed").summary
    )


def test_a_run_that_is_killed_is_paid_for_and_carries_on_from_its_copy(agent, live):
    owner = Terminal(live.environment)
    live.start()
    agent.run(agent.command("echo first > notes.txt"), agent.command("sleep 601"))
    agent.script("had to pause", agent.command("echo second >> notes.txt"), "Both written.")
    eventually(lambda: live.sleepers(601))
    eventually(lambda: owner.json("task.usage")[0]["tokens"] >= 1100)
    live.kill_everything()
    assert (live.task().cost_usd > 0) is agent.gives_price
    live.server.start()
    task = live.task_once("done")
    assert "It was cut short once, and carried on by itself." in result_in_words(task)
    remarks = [each for each in stored_entries(live.installation) if each.kind == "remark"]
    assert [(each.run, each.text) for each in remarks] == [
        (2, "Ringback started it again, to carry on.")
    ]
    assert (live.orchard.path / "notes.txt").read_text() == "first\nsecond\n"
    assert "do the work" in agent.last_request
    if agent.gives_price:
        assert task.cost_usd == pytest.approx(0.006 * len(agent.requests))


def test_a_forgotten_task_leaves_its_agents_own_files_and_spares_its_fork(agent, live):
    live.start()
    agent.run(agent.command("echo zanzi''bar"), "It is far.")
    agent.script("try pears", "Pears it is.")
    agent.script("which fruit", "Still pears.")
    live.task_once("done")
    owner = Terminal(live.environment)
    owner.output("task.fork", "1", "try pears")
    live.task_once("done", key=2)
    owner.converse(["task.show", "1"], [])
    said = owner.output("forget", "--task", "1", "--yes")
    assert ("still has what was said in task 1" in said) == (agent.name in ("acp", "codex"))
    live.perform("send_followup", task_id=2, message="which fruit")
    assert live.task_once("done", key=2).summary == "Still pears."
    owner.converse(["task.show", "2"], [])
    assert "still has" not in owner.output("forget", "--all", "--yes")
    folders = (live.installation.owners_home, live.installation.data_dir)
    files = [each for folder in folders for each in folder.rglob("*") if each.is_file()]
    words = re.compile(b"zanzi|try pears|Still pears")
    assert [each for each in files if words.search(each.read_bytes())] == []
