"""The agents that are kept open between messages, which must never be told from a fresh start."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from ringback_local.demo.fakes.scripted_model import API_KEY
from ringback_runtime.access.origin import Place
from ringback_runtime.access.trust import AT_THE_TERMINAL, api_caller
from ringback_runtime.actions.table import perform
from tests.support.waiting import eventually

pytestmark = pytest.mark.sandbox


class Owner:
    """Sends messages to a real `serve`, each once the agents for it are open."""

    def __init__(self, live, agent):
        self.live, self.agent, self.runs = live, agent, 0
        del live.environment["RINGBACK_KEEP_READY_MINUTES"]

    def count(self, words):
        return self.live.server.log.read_text().count(words)

    def starts(self, *replies, caller=AT_THE_TERMINAL):
        self.agent.script(cue := f"request {self.runs}.", *replies)
        arguments = {"description": cue, "project": "orchard", "agent": self.agent.name}
        context = self.live.installation.context()
        task = context.transact(lambda tx: perform(tx, caller, "dispatch_task", arguments)).data
        return self._sees_done(task["task_id"])

    def follows_up(self, key, *replies):
        self.agent.script(cue := f"request {self.runs}.", *replies)
        self.live.perform("send_followup", task_id=key, message=cue)
        return self._sees_done(key)

    @property
    def was_open(self):
        starts = re.findall(
            r"task \d+ (takes an open|starts its)", self.live.server.log.read_text()
        )
        return starts[-1] == "takes an open"

    def _sees_done(self, key):
        self.runs += 1
        task = self.live.task_once("done", key=key)
        eventually(lambda: self.count("an agent is open for a new task") == self.runs)
        return task


@pytest.fixture
def owner(live, agent_named):
    return Owner(live, agent_named("claude"))


def left_running(live):
    """The command lines of what the server has started, other than its web server."""
    found = []
    for process in psutil.Process(live.server.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found.append(" ".join(process.cmdline()))
    return [each for each in found if re.search(r"bwrap|\.driver|--input-format", each)]


def claude_settings(live, **settings):
    (folder := Path(live.environment["HOME"], ".claude")).mkdir(exist_ok=True)
    (folder / "settings.json").write_text(json.dumps(settings))


def test_a_follow_up_and_a_new_task_each_take_theirs_and_keep_their_own_changes(agent, live):
    owner, folder = Owner(live, agent), live.orchard.path
    live.start()
    first = owner.starts(agent.create(folder / "first.txt", "1"), "The first is there.")
    assert not owner.was_open

    again = owner.follows_up(1, agent.command("cp first.txt second.txt"), "And the second.")
    assert owner.was_open
    assert again.session == first.session
    assert "The first is there." in agent.last_request

    owner.starts(agent.command("git add -A && git commit -qm Both"), "They are committed.")
    assert owner.was_open
    assert "The first is there." not in agent.last_request
    assert live.orchard.git("show", "--name-only", "--format=%s").split() == [
        *("Both", "first.txt", "second.txt")
    ]
    live.perform("undo_task", task_id=2)
    eventually(lambda: live.task(2).changes == "undone")
    assert live.orchard.git("status", "--short").split() == ["??", "first.txt", "??", "second.txt"]


def test_the_apis_next_task_takes_one_that_no_other_audience_can(owner, live):
    agent, look = owner.agent, owner.agent.command("ls ~/.cache")
    group = Place(bot="telegram", chat="-7", is_group=True)
    api = api_caller(0)
    colleague = replace(api, origin=api.origin.model_copy(update={"place": group}))
    live.start()
    owner.starts("Hello.", caller=api)
    owner.starts(agent.command("touch ~/.cache/plum"), "Left.", caller=api)
    assert owner.was_open
    owner.starts(look, "Seen.", caller=api)
    assert owner.was_open
    assert "plum" in live.tool_results()[0]

    live.set_project(shared_with_groups=True)  # Then only the audience differs.
    owner.starts(look, "Seen.", caller=api)
    for caller in (colleague, AT_THE_TERMINAL):
        owner.starts(look, "Seen.", caller=caller)
        assert not owner.was_open
        assert "plum" not in live.tool_results()[0]


def test_whatever_the_owner_changes_meanwhile_is_seen(owner, live):
    agent, folder, home = owner.agent, live.orchard.path, Path(live.environment["HOME"])
    live.start()
    owner.starts("Hello.")

    (folder / "harvest.py").write_text("# Rewritten\n")
    owner.follows_up(1, agent.command("cat harvest.py"), "Seen.")
    assert "# Rewritten" in agent.last_request

    live.orchard.git("branch", "made-meanwhile")
    owner.follows_up(1, agent.command("git branch"), "Seen.")
    assert "made-meanwhile" in agent.last_request

    (home / ".claude/CLAUDE.md").write_text("Always count in bushels.")
    owner.follows_up(1, "Seen.")
    assert "Always count in bushels." in agent.last_request

    (folder / "private.txt").write_text("not-for-the-agent")
    owner.follows_up(1, "Fine.")
    claude_settings(live, permissions={"deny": ["Read(private.txt)"]})
    owner.follows_up(1, agent.command("sh -c 'tr a-z A-Z <private.txt'"), "It is closed.")
    assert "NOT-FOR-THE-AGENT" not in agent.last_request

    [saved] = home.glob(f".claude/projects/*/{live.task().session}.jsonl")
    saved.write_text(saved.read_text().replace("It is closed.", "This was said at the desk."))
    owner.follows_up(1, "Seen.")
    assert "This was said at the desk." in agent.last_request
    assert owner.count("takes an open agent") == 0


def test_hooks_run_once_and_what_they_write_counts_only_for_the_run_that_comes(owner, live):
    command = "cat | grep -o 'resume\\|startup' | tee -a sources.txt"
    claude_settings(
        live, hooks={"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}
    )
    sources = live.orchard.path / "sources.txt"
    live.start()
    owner.starts("Hello.")
    eventually(lambda: len([*live.installation.copies.glob("*/*/tree/sources.txt")]) == 2)
    assert sources.read_text().split() == ["startup"]
    owner.follows_up(1, "Again.")
    assert owner.was_open
    assert sources.read_text().split() == ["startup", "resume"]


def test_waiting_work_and_ignored_files_carry_on_to_the_follow_up_alone(owner, live):
    agent, folder = owner.agent, live.orchard.path
    (folder / ".gitignore").write_text("big/\n*.log\n")
    live.orchard.git("commit", "-qam", "Ignore more")
    (folder / "big").mkdir()
    for number in range(301):  # Enough to be mounted.
        (folder / "big" / str(number)).touch()
    live.set_project(worktrees=True)
    live.start()
    owner.starts(agent.command("echo one | tee new.txt run.log big/made; rm big/7"), "Made.")
    show = agent.command("echo found $(cat new.txt run.log big/made big/more) $(ls big/7)")

    owner.follows_up(1, agent.command("echo two >big/more"), "More.")
    assert owner.was_open
    owner.starts(show, "Nothing.")
    assert owner.was_open
    assert "found big/7" in agent.last_request
    owner.follows_up(1, show, "All there.")
    assert "found one one one two" in agent.last_request
    assert "two big/7" not in agent.last_request
    assert not (folder / "big/made").exists()


@pytest.mark.usefixtures("new_drivers")
@pytest.mark.parametrize("ending", ["quiet", "lockdown", "kill"])
def test_they_hold_no_secret_and_leave_nothing_behind(owner, live, ending, tmp_path_factory):
    live.environment["TMPDIR"] = str(temporary := tmp_path_factory.mktemp("t"))
    live.start()
    owner.starts("Hello.")
    eventually(lambda: sum(".driver" in each for each in left_running(live)) == 3)
    processes = psutil.Process(live.server.process.pid).children(recursive=True)
    for driver in (each for each in processes if " ".join(each.cmdline()).endswith(".driver")):
        assert API_KEY not in str(driver.environ())
        assert not [name for name in driver.environ() if name.startswith("RINGBACK_")]

    if ending == "kill":
        live.server.process.kill()
        live.server.process.communicate()
        assert not psutil.wait_procs(processes, 30)[1]
    elif ending == "lockdown":
        live.perform("lock_down")
    else:
        live.installation.home.set("keep_ready_minutes", "0.01")
        live.installation.wakeups.wake("worker")
    if ending != "kill":
        eventually(lambda: not left_running(live))
    eventually(lambda: not [*temporary.glob("ringback-*/scratch")])
    assert not [*live.installation.copies.glob("*/*/run.json")]
    assert live.task().state == "done"
