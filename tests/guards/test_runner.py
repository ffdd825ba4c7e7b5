"""The runner tells a guard that is caught from one that only seems to be."""

import re
import subprocess
import sys

import pytest
import tomlkit

from tests.guards.entries import ROOT

HEALTH = "handlers/ringback_handlers/health.py"
IN_PROCESS = "tests/phone/test_requests.py::test_health_gives_a_status_and_a_count_and_no_more"
IN_A_CHILD = "tests/commands/test_commands.py::test_help_never_runs_the_command[serve]"
ENTRIES = {
    "noticed": (HEALTH, '"ok"', '"up"', f"{IN_PROCESS}[gather]"),
    "unnoticed": (HEALTH, '"ok"', "'ok'", f"{IN_PROCESS}[gather]"),
    "misspelt": (HEALTH, '"ok"', "ok", f"{IN_PROCESS}[gather]"),
    "stale": (HEALTH, '"gone"', '"up"', f"{IN_PROCESS}[gather]"),
    "untested": (HEALTH, '"ok"', '"up"', f"{IN_PROCESS}[no such mode]"),
    "child": ("local/ringback_local/commands/command_line.py", "{name}{operands}", "", IN_A_CHILD),
}


@pytest.mark.slow
def test_only_a_real_failure_counts_and_the_checkout_is_never_edited(tmp_path):
    entries = [
        {"promise": promise, **dict(zip(("file", "old", "new", "test"), entry, strict=True))}
        for promise, entry in ENTRIES.items()
    ]
    (tmp_path / "made-up.toml").write_text(tomlkit.dumps({"guard": entries}))
    changed_at = (ROOT / HEALTH).stat().st_mtime_ns
    command = [sys.executable, "-m", "tests.guards.run", "--table", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    found = re.findall(r"^(\w+) +made-up: (\w+)$", done.stdout, re.MULTILINE)
    assert {promise: verdict for verdict, promise in found} == {
        **dict.fromkeys(("noticed", "child"), "caught"),
        **dict.fromkeys(("misspelt", "stale", "untested"), "BROKEN"),
        "unnoticed": "MISSED",
    }, done.stdout + done.stderr
    assert (done.returncode, (ROOT / HEALTH).stat().st_mtime_ns) == (1, changed_at)
