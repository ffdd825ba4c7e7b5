"""How long the hook takes, from a program starting its command until that has exited.

The hook tells the real `serve` that a tool has run, as it does after each of Claude Code's calls.
The baseline is the same shell and interpreter, with nothing to run. The two take turns.
"""

import json
import shlex
import statistics
import subprocess
import sys
import time

from ringback_local.desk.install import hook_command
from ringback_local.desk.programs import CLAUDE
from tests.bench.figures import Target, judge, timings
from tests.bench.staging import staged

TARGET_MS = 50
WARM_UP, ROUNDS = 10, 200
BASELINE = f"{shlex.quote(sys.executable)} -I -S -c pass 2>/dev/null || true"
NEWS = {
    "hook_event_name": "PostToolUse",
    "session_id": "bench",
    "cwd": "/",
    "tool_name": "Bash",
    "tool_input": {"command": "git status"},
    "tool_response": {"stdout": "x" * 10_000},
}


def milliseconds(command, environment):
    event, started_at = json.dumps(NEWS).encode(), time.perf_counter()
    subprocess.run(command, shell=True, env=environment, input=event, capture_output=True)
    return (time.perf_counter() - started_at) * 1000


def main():
    with staged() as live:
        live.start()
        commands = {"The hook": hook_command(live.installation, CLAUDE), "Baseline": BASELINE}
        rounds = [
            {name: milliseconds(command, live.environment) for name, command in commands.items()}
            for _ in range(WARM_UP + ROUNDS)
        ]
    timings(rows := {name: [each[name] for each in rounds[WARM_UP:]] for name in commands})
    judge(Target("The hook", statistics.median(rows["The hook"]), TARGET_MS, "ms"))


if __name__ == "__main__":
    main()
