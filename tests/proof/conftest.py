import shutil
import subprocess
from pathlib import Path

import pytest

from ringback_runtime.tasks.wording import findings
from tests.support.crates import writing

PACKAGES = Path(pytest.__file__).parents[1]
"""The guards' copy borrows these from outside its environment, where no sandbox would show them."""


class Prover:
    """The real server and Claude Code, whose scripted model writes some files and stops."""

    def __init__(self, live, agent):
        self.live, self.agent, self.count = live, agent, 0

    def start(self, files, check, **settings):
        orchard = self.live.orchard
        ignored = "__pycache__/\nnode_modules\ntarget/\nCargo.lock\ncoverage/\n.coverage\n"
        script = f"rm *harvest.py; {writing(files | {'.gitignore': ignored})}"
        subprocess.run(["sh", "-ec", script], cwd=orchard.path, check=True)
        orchard.git("add", "--all")
        orchard.git("commit", "--message=Count crates")
        usual = {"worktrees": True, "readable": [str(PACKAGES)]}
        self.live.set_project(check=check, **usual | settings)
        if cargo := shutil.which("rustup"):  # It would look for its toolchain in the test's home.
            self.live.environment["RUSTUP_HOME"] = cargo.partition("/.cargo/")[0] + "/.rustup"
        self.live.start()

    def task(self, files, then=""):
        self.count += 1
        self.agent.script("and it failed", "I leave it so.")
        command = self.agent.command(f"{writing(files)}; {then}")
        self.agent.run(command, "It is fixed.", cue=f"do the work {self.count}.")
        return self.live.task_once("done", key=self.count)

    def says(self, files):
        """What the owner is told of the tests, and the two fields for scripts."""
        task = self.task(files)
        assert task.proof.summary in findings(task)
        return task.proof.summary, task.proof.new_tests, task.proof.old_tests


@pytest.fixture
def prover(live, agent_named):
    return Prover(live, agent_named("claude"))
