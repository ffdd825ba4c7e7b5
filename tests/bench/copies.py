"""What the copy and coming home add to a one-edit task in a large repository.

The baseline is `git worktree add`, which gives a checkout without the ignored files.
"""

import subprocess
import time
from statistics import median

from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.ignored import layer_of
from ringback_local.copies.lifecycle import copy_for_run
from ringback_local.copies.trees import size_of
from ringback_local.worker.results import conclude, publish_changes
from ringback_runtime.tasks import runs
from ringback_runtime.tasks.evidence import Check, Evidence
from ringback_runtime.tasks.task import State
from tests.bench.figures import Target, judge, milliseconds, ratio, timings
from tests.bench.staging import staged

TRACKED, IGNORED, ROUNDS = 20_000, 60_000, 7
CHECKED = Evidence(check=Check(result="passed"))


def fill(folder, count):
    for number in range(count):
        file = folder / f"part{number // 1000}" / f"piece{number // 25}" / f"file{number}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"export const plum{number} = {number};\n" * (5 + number % 150))


def one_edit(live, accounts, evidence=None):
    """All that a run does around its agent, which here is one write, and around any check."""
    key = str(live.perform("dispatch_task", description="edit", project="orchard")["task_id"])
    context = live.installation.context()
    task = context.transact(lambda tx: runs.claim(tx, key))
    began = time.perf_counter()
    accounts.append(account := TaskChanges(live.installation, task))
    with copy_for_run(account, print) as (copy, view):
        view.reach(view.project / "harvest.py").write_text(f"crates = {key}\n")
    outcome = conclude(copy, runs.Outcome(State.DONE, "Done.", evidence=evidence), print)
    publish_changes(account, with_diff=True)
    took = 1000 * (time.perf_counter() - began)
    context.transact(lambda tx: runs.finish(tx, runs.Claim(key, task.run), outcome))
    assert (live.orchard.path / "harvest.py").read_text() == f"crates = {key}\n"
    return took


def main():
    with staged() as live:
        orchard, installation, accounts = live.orchard, live.installation, []
        fill(orchard.path / "src", TRACKED)
        fill(orchard.path / "node_modules", IGNORED)
        (orchard.path / ".gitignore").write_text("node_modules\n")
        orchard.git("add", ".")
        orchard.git("-c", "gc.auto=0", "commit", "--message=Grow")
        orchard.git("gc")
        first, ours, checked, theirs = one_edit(live, accounts), [], [], []
        one_edit(live, accounts)  # Files under two seconds old were copied again.
        stored = size_of(installation.data_dir / "snapshots")
        for number in range(ROUNDS):
            subprocess.run(["sync"], check=True)
            ours.append(one_edit(live, accounts))
            checked.append(one_edit(live, accounts, CHECKED))
            place = str(orchard.path.with_name(f"worktree{number}"))
            theirs.append(milliseconds(orchard.git, "worktree", "add", "--detach", place))
        shared = (size_of(installation.data_dir / "snapshots") - stored) / (2 * ROUNDS)
        held = median(size_of(each.files) + size_of(layer_of(each)) for each in accounts) + shared
    print(f"The project's first task: {first:.0f} ms\n")
    timings(
        {"The copy and coming home": ours, "After a check": checked, "git worktree add": theirs}
    )
    judge(
        Target("The copy and coming home", ratio(ours, theirs), 0.5, "times git worktree add"),
        Target("After a check", ratio(checked, theirs), 0.5, "times git worktree add"),
        Target("A finished task", held / 10**6, 1, "MB"),
    )


if __name__ == "__main__":
    main()
