"""How long an agent's line takes from its model's server to the page.

The server, worker, Claude Code and Chromium are real. The model sends a line now and then, each
with the time in it, and the page notes when that is in its document. The baseline is the same
lines as Claude Code itself prints them, without Ringback.
"""

import json
import random
import re
import subprocess
import threading
import time
from statistics import median, quantiles

from ringback_local.agents.table import agent_named
from ringback_local.demo.fakes.scripted_model import API_KEY, Pieces
from tests.bench.figures import Target, judge, timings
from tests.bench.staging import staged
from tests.support.browser import chromium, shows, signed_in

WARM_UP, ROUNDS = 5, 100
PACES = {"now and then": (0.1, 0.3), "in a stream": (0.01, 0.03)}
"""The least and most seconds between two lines."""
SENT = r"sent at (\d+\.\d{6})"
WATCH = """pattern => {
  const took = (window.took = new Map());
  new MutationObserver(() => {
    const now = Date.now();
    const text = [...document.querySelectorAll(".transcript .said")].at(-1)?.textContent ?? "";
    for (const [, at] of text.matchAll(new RegExp(pattern, "g"))) {
      if (!took.has(at)) took.set(at, now - 1000 * at);
    }
  }).observe(document.body, { subtree: true, childList: true, characterData: true });
}"""


def lines(pace, may_begin):
    yield "Ready to begin.\n"
    may_begin.wait()
    for number in range(WARM_UP + ROUNDS):
        time.sleep(random.uniform(*pace))
        yield f"Tree {number} has been counted, and this was sent at {time.time():.6f}\n"
    time.sleep(0.5)  # Or the last line would come with the end of its message.


def on_the_page(live, tab, pace):
    task = live.run(Pieces(lines(pace, may_begin := threading.Event())))
    tab.evaluate(f"location.hash = 'task/{task}/conversation'")
    shows(tab, "Ready to begin.")
    tab.evaluate(WATCH, SENT)
    may_begin.set()
    live.task_once("done", key=task)
    took = tab.evaluate("[...took.values()]")
    assert len(took) == WARM_UP + ROUNDS
    tab.evaluate("location.hash = ''")
    return took[WARM_UP:]


def from_claude_code(live, pace):
    (may_begin := threading.Event()).set()
    live.model.agent("by itself", Pieces(lines(pace, may_begin)))
    options = ("--output-format=stream-json", "--verbose", "--include-partial-messages")
    adapter, setup = agent_named(live.installation, "claude")
    words = [adapter.terminal_command(setup, "")[0], "--print"]
    environment = {name: live.environment[name] for name in ("HOME", "PATH", "LANG")} | {
        "ANTHROPIC_API_KEY": API_KEY,
        "ANTHROPIC_BASE_URL": live.model.url,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    given = {"cwd": live.orchard.path, "env": environment, "stdin": subprocess.DEVNULL}
    took = []
    with subprocess.Popen([*words, *options, "by itself"], stdout=subprocess.PIPE, **given) as run:
        for line in run.stdout:
            now, delta = time.time(), json.loads(line).get("event", {}).get("delta", {})
            took += [1000 * (now - float(at)) for at in re.findall(SENT, delta.get("text", ""))]
    return took[WARM_UP:]


def main():
    shown, baselines = {}, {}
    with staged(has_phone=False) as live, chromium() as new_tab:
        del live.environment["RINGBACK_PUBLIC_URL"]
        live.start(keep_ready_minutes=0)
        tab = signed_in(new_tab(), live)
        for name, pace in PACES.items():
            shown[f"To the page, {name}"] = on_the_page(live, tab, pace)
            baselines[f"Baseline: out of Claude Code, {name}"] = from_claude_code(live, pace)
    timings(shown | baselines)
    highs = (quantiles(each, n=20, method="inclusive")[-1] for each in shown.values())
    judge(
        Target("A line on the page, median", max(map(median, shown.values())), 100, "ms"),
        Target("A line on the page, 95th percentile", max(highs), 100, "ms"),
    )


if __name__ == "__main__":
    main()
