"""From a new process to its answer: `serve`, `--help`, and the listings."""

import subprocess
import sys
import time
from statistics import median

from ringback_local.demo.fakes.loopback import free_port
from tests.bench.figures import Target, judge, milliseconds, timings
from tests.bench.staging import answering, bare_server, staged

WARM_UP, ROUNDS = 1, 11
RINGBACK = [sys.executable, "-P", "-m", "ringback_local"]
QUICK = ("--help", "task.list", "approvals.list", "project.list", "schedule.list", "access.list")
BARE_COMMAND = [sys.executable, "-c", "import invoke, pydantic.main, rich.table, sqlite3"]


def until_ready(server):
    began = time.perf_counter()
    with server:
        return (time.perf_counter() - began) * 1000


def one_round(live):
    def run(command):
        subprocess.run(command, env=live.environment, capture_output=True, check=True)

    port = free_port()
    serving = answering([*RINGBACK, "serve"], live.environment | {"RINGBACK_PORT": str(port)}, port)
    return {
        "`serve`": until_ready(serving),
        "Bare Flask and gunicorn": until_ready(bare_server(live)),
        **{f"`{each}`": milliseconds(run, [*RINGBACK, each]) for each in QUICK},
        "Importing invoke, pydantic and rich": milliseconds(run, BARE_COMMAND),
    }


def main():
    with staged() as live:
        rounds = [one_round(live) for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
    timings(rows := {name: [each[name] for each in rounds] for name in rounds[0]})
    slowest = max(median(rows[f"`{each}`"]) for each in QUICK)
    judge(
        Target("serve to ready", median(rows["`serve`"]) / 1000, 1.5, "s"),
        Target("The slowest of --help and the listings", slowest / 1000, 0.6, "s"),
    )


if __name__ == "__main__":
    main()
