"""What one Bash call costs the real Claude Code, from one request to the model to the next.

The baselines are `claude --print` in the same project, in its own sandbox and with none. Its own
sandbox needs `socat`.
"""

import json
import time
from itertools import pairwise

from ringback_local.demo.fakes.scripted_model import bash
from tests.bench.figures import Target, judge, ratio, timings
from tests.bench.staging import claude_directly, staged
from tests.support.scripted_model import tool_results

WARM_UP, CALLS, ROUNDS = 3, 20, 3
WORDS = "call the shell"
OWN_SANDBOX = {"sandbox": {"enabled": True, "failIfUnavailable": True}}


def through_ringback(live):
    key = live.perform("dispatch_task", description=WORDS, project="orchard")["task_id"]
    time.sleep(8)  # Looking at the store meanwhile would slow it.
    live.task_once("done", key=key)


def directly(live, settings):
    claude_directly(live)(WORDS, "--allowedTools", "Bash", "--settings", json.dumps(settings))


def main():
    asked_at, rows = [], {}
    with staged() as live:
        call = [lambda _: asked_at.append(time.perf_counter()), bash("uname")]
        live.model.agent(WORDS, *[call] * (WARM_UP + CALLS + 1), "Done.")
        live.start()
        ways = {
            "Through Ringback": lambda: through_ringback(live),
            "In Claude Code's own sandbox": lambda: directly(live, OWN_SANDBOX),
            "With no sandbox": lambda: directly(live, {}),
        }
        for name, way in [*ways.items()] * ROUNDS:
            asked_at.clear()
            way()
            assert set(tool_results(live.model.agent_requests[-1])) <= {"Linux", "Darwin"}
            gaps = (1000 * (after - before) for before, after in pairwise(asked_at[WARM_UP:]))
            rows.setdefault(name, []).extend(gaps)
    timings(rows)
    ours, its_own, _ = rows.values()
    judge(Target("A Bash call", ratio(ours, its_own), 0.5, "times one in its own sandbox"))


if __name__ == "__main__":
    main()
