"""A task with an open pull request, followed by the real `gh` on a clock that the test moves."""

import threading
from functools import partial

from ringback_local.agents.instructions import prompt_for
from ringback_local.worker.follower import Follower
from ringback_local.worker.jobs.table import carry_out
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.actions.table import perform
from ringback_runtime.jobs.job import Job, claim_job
from ringback_runtime.tasks.chat_posts import withdraw_result
from ringback_runtime.tasks.followings import Following
from ringback_runtime.tasks.public_json import TaskSummary
from ringback_runtime.tasks.task import State, Task
from tests.support.waiting import PATIENCE_SECONDS

NUMBER = 7
BRANCH = "ringback/task-1"


def passes_unless_broken(rest):
    """Returns a CI whose one check fails on any commit that has a file named `broken`."""

    def ci(commit):
        is_broken = "broken" in rest.git("ls-tree", "--name-only", commit).split()
        log = "FAILED test_plums\n##[error]Process completed with exit code 1.\nPost job cleanup."
        rest.check(commit, "tests", "failure" if is_broken else "success", log)

    return ci


def push_as_someone_else(bench, branch, script):
    """Commits what a script does to a branch of the remote, from a clone of its own."""
    clone = bench.path.with_name("colleague")
    bench.owner(
        f"rm -rf {clone}; git clone -q --branch {branch} {bench.orchard.remote} {clone}\n"
        f"cd {clone}; {script}; git add -A; git commit -qm Theirs; git push -q"
    )


class Followed:
    def __init__(self, bench, rest, chat):
        self.bench, self.world, self.rest, self.chat = bench, bench.world, rest, chat
        self.follower = Follower(self.world.installation, None)
        rest.ci = passes_unless_broken(rest)

    def open(self, script="touch plums", rings_back=False):
        self.bench.task(script)

        def settle(tx):
            task = tx.require(Task, "1")
            withdraw_result(tx, task)
            tx.put(task.model_copy(update={"rings_back": rings_back}))

        self.world.context.transact(settle)
        self.world.sleep(5)
        self.bench.do("pull_request")
        self._heard = len(self.chat.messages)
        return self.head

    @property
    def head(self):
        return self.rest.head(NUMBER)

    @property
    def record(self):
        return self.world.context.read().require(Following, "1")

    @property
    def json(self):
        return TaskSummary.of(self.world.task())

    def start_look(self, after=400):
        """Lets time pass, and has the worker start whatever look is then due."""
        self.world.sleep(after)
        self.follower.look(self.world.context.read(), ())

    def await_look(self):
        for thread in threading.enumerate():
            if thread.name.startswith("look-"):
                thread.join(PATIENCE_SECONDS)
        self.world.sleep(0)

    def look(self, times=1, after=400):
        for _ in range(times):
            self.start_look(after)
            self.await_look()
        return self.json.findings

    def news(self):
        """Returns what the owner has been sent since this was last asked."""
        self.world.sleep(120)
        heard, self._heard = self._heard, len(self.chat.messages)
        return self.chat.texts[heard:]

    def round(self, script, **how):
        """Plays the agent in the round that has been queued, and returns what it was told."""
        task = self.world.task()
        assert (task.state, task.ends_with_round) == (State.QUEUED, True), self.json.findings
        prompt = prompt_for(task.model_copy(update={"session": "saved"}), self.bench.path)
        self.bench.task(script, resuming=1, **how)
        return prompt

    def act(self, action, caller=AT_THE_TERMINAL, **arguments):
        arguments = {"task_id": 1} | arguments
        return self.world.context.transact(lambda tx: perform(tx, caller, action, arguments))

    def do_jobs(self):
        self.world.sleep(1)
        for queued in list(self.world.context.read().scan(Job, "queued")):
            claim = partial(claim_job, key=queued.key, machine=None)
            carry_out(self.world.installation, self.world.context.transact(claim))
        self.world.sleep(1)
