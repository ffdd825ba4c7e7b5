"""Makes the demo's project, which has one failing test, and scripts the model to fix it."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from ringback_local.demo.fakes.scripted_model import DemoModel, Use, bash

REQUEST = "in orchard, fix the failing test and push it"
FOLLOW_UP = "give it a docstring, and push that too"
CHECK = "python3 -m unittest"

_SOURCE = "harvest.py"  # Relative, since the agent may work in a copy at another path.
_FILES = {
    ".gitignore": "__pycache__/\n",
    "harvest.py": "def crates_needed(apples, per_crate):\n    return apples // per_crate\n",
    "test_harvest.py": (
        "import unittest\n\nfrom harvest import crates_needed\n\n\n"
        "class CratesTest(unittest.TestCase):\n"
        "    def test_a_part_filled_crate_counts(self):\n"
        "        self.assertEqual(crates_needed(25, 10), 3)\n"
    ),
}
_REPORT = """\
The test passes now, and the fix is pushed. The last, part-filled crate wasn't being counted.

## Changes
- `crates_needed` in `harvest.py` rounds up instead of down.
"""


class Orchard:
    """A new git repository with one failing test, and a bare remote beside it to push to."""

    def __init__(self, folder: Path, environment: Mapping[str, str], name: str = "orchard") -> None:
        self.path = folder / name
        self.remote = folder / f"{name}-remote.git"
        self._environment = dict(environment)
        self.path.mkdir()
        for file, text in _FILES.items():
            (self.path / file).write_text(text)
        self.git("init", "--bare", "--initial-branch=main", str(self.remote))
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Rehearsal")
        self.git("config", "user.email", "rehearsal@example.test")
        self.git("remote", "add", "origin", str(self.remote))
        self.git("add", ".")
        self.git("commit", "--message=Count the crates")
        self.git("push", "--set-upstream", "origin", "main")

    def git(self, *arguments: str) -> str:
        """Runs git in the project, and returns its output."""
        return self._run(self.path, "git", *arguments).stdout.strip()

    def pushed_commits(self) -> list[str]:
        """Returns the subjects of the remote's commits, newest first."""
        return self.git("-C", str(self.remote), "log", "--format=%s").splitlines()

    def passes_as_pushed(self) -> bool:
        """Clones the remote, and returns whether the tests pass in the clone."""
        clone = self.remote.with_suffix(".clone")
        self.git("clone", str(self.remote), str(clone))
        return self._run(clone, *CHECK.split(), check=False).returncode == 0

    def script_the_fix(self, model: DemoModel, cue: str = REQUEST) -> None:
        """Scripts the voice model to start a task at `cue`, and the agent to push a fix."""
        work = {"project": "orchard", "description": "fix the failing test and push it"}
        model.voice(cue, Use("dispatch_task", work), "Anything else?")
        model.voice("that's all", Use("end_session"))
        edit = {"old_string": "apples // per_crate", "new_string": "-(-apples // per_crate)"}
        model.agent(
            "fix the failing test",
            bash(CHECK),
            Use("Read", {"file_path": _SOURCE}),
            Use("Edit", {"file_path": _SOURCE, **edit}),
            bash(CHECK),
            bash('git commit -am "Count a part-filled crate"'),
            bash("git push origin main"),
            _REPORT,
        )

    def script_the_follow_up(self, model: DemoModel) -> None:
        """Scripts the agent to answer `FOLLOW_UP` by adding a docstring and pushing it."""
        documented = '    """A part-filled crate counts as one."""\n    return'
        model.agent(
            FOLLOW_UP,
            Use("Read", {"file_path": _SOURCE}),
            Use(
                "Edit", {"file_path": _SOURCE, "old_string": "    return", "new_string": documented}
            ),
            bash('git commit -am "Say how crates are counted"'),
            bash("git push origin main"),
            "`crates_needed` has a docstring now, and it is pushed.",
        )

    def _run(
        self, folder: Path, *command: str, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command in a folder, with the project's environment, and captures its output."""
        return subprocess.run(
            command, cwd=folder, env=self._environment, capture_output=True, text=True, check=check
        )
