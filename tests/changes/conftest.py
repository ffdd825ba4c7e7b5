import os
import subprocess
from contextlib import nullcontext
from pathlib import Path

import pytest

from ringback_local.agents.protocol import Decision
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.lifecycle import copy_for_run
from ringback_local.worker.jobs.changes import failure_of, review, update_pull_request
from ringback_local.worker.results import conclude, publish_changes
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.errors import RingbackError
from ringback_runtime.jobs.commits import Choices
from ringback_runtime.jobs.job import Verb
from ringback_runtime.policy.request import Request
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.commit_message import blocks_in, note_blocks
from ringback_runtime.tasks.public_json import TaskSummary
from ringback_runtime.tasks.queue import follow_up, start_task
from ringback_runtime.tasks.runs import Outcome
from ringback_runtime.tasks.task import State, Task
from ringback_runtime.tasks.wording import findings
from tests.support.following import Followed
from tests.support.world import World


class Bench:
    """A real repository, in which a shell script plays the agent."""

    def __init__(self, world, orchard):
        self.world, self.orchard = world, orchard
        self.path, self.git = orchard.path, orchard.git
        self.asked = []
        self.caller = None
        """Who starts the next task, if not the owner."""

    def set_project(self, **settings):
        self.world.home.set_project("orchard", Project(**{"path": self.path} | settings))

    def owner(self, script, folder=None):
        environment = self.world.installation.environment
        subprocess.run(["sh", "-ec", script], cwd=folder or self.path, env=environment, check=True)

    def task(self, script, *, resuming=None, meanwhile="", allows=True, state=State.DONE, says=""):
        """Gives what Ringback then says of it. The owner runs `meanwhile` before it ends.

        `says` holds the marked blocks of the agent's report.
        """
        world = self.world
        if resuming and not world.task(resuming).is_unfinished:
            world.context.transact(
                lambda tx: follow_up(tx, AT_THE_TERMINAL, tx.require(Task, str(resuming)), "more")
            )
        claim = world.claim(str(resuming)) if resuming else self.start()
        account = TaskChanges(world.installation, world.task(claim.task))

        def decide(request):
            self.asked.append(request.subject)
            return Decision(id=0, allow=allows)

        def approve(command, remark, _commits):
            if not decide(Request(kind="command", subject=f"{command} {remark}".strip())).allow:
                raise RingbackError("The owner said no.")
            return nullcontext()

        with copy_for_run(account, approve) as (copy, view):
            self.news, self.output = copy.news, self.agent(script, view)
            self.owner(meanwhile)
            if blocks := blocks_in(says):
                world.context.transact(lambda tx: note_blocks(tx, claim.task, claim.run, blocks))
        outcome = conclude(copy, Outcome(state, "The plums are ripe.", 99), decide)
        publish_changes(account)
        world.context.transact(lambda tx: runs.finish(tx, claim, outcome))
        return findings(world.task(claim.task))

    def start(self):
        if self.caller is None:
            return self.world.running_task()
        task = self.world.context.transact(
            lambda tx: start_task(tx, self.caller, "orchard", "fix", model=None, rings_back=False)
        )
        return self.world.claim(task.key)

    def agent(self, script, view):
        def enter():
            view.enter()
            os.chdir(view.project)

        environment = {**self.world.installation.environment, "GIT_CONFIG_GLOBAL": os.devnull}
        environment["PATH"] = f"{view.programs}:{environment['PATH']}"
        environment.pop("GH_TOKEN", None)
        words, given = ["sh", "-ec", script], {"env": environment, "preexec_fn": enter}
        return subprocess.run(words, stdout=subprocess.PIPE, check=True, **given).stdout.decode()

    def remote(self, *words):
        return self.git("-C", str(self.orchard.remote), *words)

    def colleague(self, script, branch="main"):
        """Has someone else change a branch at the remote."""
        self.owner(
            f"rm -rf ../theirs; git clone -q -b {branch} {self.orchard.remote} ../theirs\n"
            f"cd ../theirs; {script}; git add -A; git commit -qm Theirs; git push -q"
        )

    def hook(self, name, script, folder=".git/hooks"):
        (file := self.path / folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def update(self, task=1, *, may_change_workflows=False):
        changes = TaskChanges(self.world.installation, self.world.task(task))
        return update_pull_request(changes, may_change_workflows=may_change_workflows)

    def standing(self, task=1):
        return TaskSummary.of(self.world.task(task)).changes

    def read(self, name):
        return (self.path / name).read_text()

    def do(self, verb, task=1, **choices):
        installation, verb = self.world.installation, Verb[verb.upper()]
        return review(installation, self.world.task(task), verb, Choices(**choices))

    def refusal(self, verb, task=1, **choices):
        """Gives its words. What it shows and offers is then in `refused`."""
        before = self.state()
        with pytest.raises(RingbackError) as refused:
            self.do(verb, task, **choices)
        assert self.state() == before
        self.refused = failure_of(refused.value)
        return str(refused.value)

    def state(self):
        """All that the owner could notice."""
        paths = [each for each in self.path.rglob("*") if ".git" not in each.parts]
        files = {
            each: (
                each.lstat().st_mode,
                each.readlink() if each.is_symlink() else each.read_bytes(),
            )
            for each in paths
            if each.is_symlink() or each.is_file()
        }
        head = self.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
        return files, head, self.git("-c", "core.fsmonitor=false", "ls-files", "--stage")


@pytest.fixture
def bench(tmp_path, environment, twilio, model, orchard):
    with Path(environment["HOME"], ".gitconfig").open("a") as config:
        config.write("[user]\n\tname = Rehearsal\n\temail = rehearsal@example.test\n")
    world = World(tmp_path, environment, twilio, model)
    yield Bench(world, orchard)
    world.close()


@pytest.fixture(params=["mounted", "moved"])
def either(request, bench):
    """The same, both with the copy at the project's path and without a mount namespace."""
    bench.world.home.set("mount_copies", str(request.param == "mounted"))
    return bench


@pytest.fixture
def followed(github, bench, pair):
    return Followed(bench, github.rest, pair(bench.world))
