"""How long a task's review takes to open in Chromium, with 2,000 changed files and with 3.

The server, the repository and the stored diffs are real, and a shell script plays the agent. The
clock runs from going to the task's screen until its list has been painted, in a page that has never
fetched that task. The two take turns. No file starts unfolded in the large one, so the small one is
not timed up to its lines.
"""

import subprocess
import time

from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.lifecycle import copy_for_run
from ringback_local.worker.results import publish_at_once, publish_changes
from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.queue import start_task
from ringback_runtime.tasks.task import State
from tests.bench.figures import Target, judge, ratio, spread, table
from tests.bench.staging import staged
from tests.support.browser import chromium, signed_in

SIZES = (3, 2000)
WARM_UP, ROUNDS = 2, 20
WRITE = 'mkdir src; for n in $(seq {}); do seq -f "crates_$n = %g" 30 > src/shed_$n.py; done'
OPEN = """task => new Promise(resolve => {
  const began = performance.now();
  new MutationObserver((_, observer) => {
    if (!document.querySelector(".diff-file")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - began)));
  }).observe(document.body, {childList: true, subtree: true});
  location.hash = `task/${task}/review`;
})"""


def finished_task(installation, files):
    """Returns the task's number, and the milliseconds spent on its diff before and after."""
    context = installation.context()
    asked = (AT_THE_TERMINAL, "orchard", "build the sheds")
    key = context.transact(lambda tx: start_task(tx, *asked, model=None, rings_back=False)).key
    task = context.transact(lambda tx: runs.claim(tx, key))
    changes = TaskChanges(installation, task)
    with copy_for_run(changes, None) as (copy, _):
        subprocess.run(["sh", "-ec", WRITE.format(files)], cwd=copy.tree, check=True)
    began = time.perf_counter()
    has_more = publish_at_once(changes)
    announced = time.perf_counter()
    if has_more:
        publish_changes(changes)
    spent = (announced - began, time.perf_counter() - announced)
    done = runs.Outcome(State.DONE, "Built.")
    context.transact(lambda tx: runs.finish(tx, runs.Claim(key, task.run), done))
    return task.id, *(f"{1000 * each:.0f}" for each in spent)


def measure(live):
    del live.environment["RINGBACK_PUBLIC_URL"]
    tasks = {files: finished_task(live.installation, files) for files in SIZES}
    live.start()
    times = {files: [] for files in SIZES}
    with chromium() as new_tab:
        tab = signed_in(new_tab(), live)
        home = tab.url.partition("#")[0]
        for _ in range(WARM_UP + ROUNDS):
            for files, (number, *_) in tasks.items():
                tab.goto("about:blank")
                tab.goto(home)
                tab.wait_for_selector(".card.task")
                times[files].append(tab.evaluate(OPEN, number))
                tab.wait_for_timeout(500)  # Its colours must not slow the next.
    return tasks, {files: each[WARM_UP:] for files, each in times.items()}


def main():
    with staged() as live:
        tasks, times = measure(live)
    headings = ("Files", "Opens in, ms", "Storing before the result, ms", "And after it, ms")
    table(headings, [(f"{n:,}", spread(times[n]), *tasks[n][1:]) for n in SIZES])
    small, large = (times[files] for files in SIZES)
    judge(Target("A review of 2,000 files against one of 3", ratio(large, small), 2, "times"))


if __name__ == "__main__":
    main()
