"""The commands, run by a process that Ringback started."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from ringback_local.commands.command_line import collection

ROOT = Path(__file__).parents[2]
REFUSAL = "an agent cannot run this command; run it yourself\n"
SAFE = {
    *("access.list", "approvals.grants", "machine.list", "pin.status", "policy.check"),
    *("policy.list", "project.list", "task.list", "task.usage"),
    *("config.get", "config.list", "config.set"),
    *("notify", "tools", "plugins.list", "plugins.hosts", "schedule.list"),
}
CONTEXTS = {context.name: context for context in collection().to_contexts()}
OWNERS_WORD = r"workspace\.(accept|reject|baseline|export|flow-.*|.*install-.*)"
SAFE |= {n for n in CONTEXTS if n.startswith("workspace.") and not re.fullmatch(OWNERS_WORD, n)}


@pytest.mark.parametrize("name", CONTEXTS)
def test_every_command_refuses_unless_it_is_safe(ringback, environment, name):
    operands = ["1"] * len(CONTEXTS[name].positional_args)
    outcome = ringback(name, *operands, as_service=True)
    if name in SAFE:
        assert REFUSAL not in outcome[1]
    else:
        assert outcome == (1, REFUSAL)
        assert list(Path(environment["HOME"]).iterdir()) == []


@pytest.mark.parametrize("way", ["ringback_local.commands.checkout", "invoke", "ringback_local"])
def test_no_way_in_goes_round_that(environment, way):
    def run(*arguments):
        marked = environment | {"STARTED_BY_RINGBACK": ""}
        command = [sys.executable, "-m", way, *arguments]
        done = subprocess.run(command, cwd=ROOT, env=marked, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert run("config.unlock", "agent") == run("serve", "--tunnel=ngrok") == (1, REFUSAL)
    assert list(Path(environment["HOME"]).iterdir()) == []
    assert run("config.get", "agent") == (0, "claude\n")
