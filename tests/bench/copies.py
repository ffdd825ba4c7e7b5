"""What a very large repository adds to a one-edit task, from the owner's message to its result.

Two real servers take turns, one with a project of three files. The baseline is `git worktree add`,
which gives a checkout without the ignored files.
"""

import subprocess
from itertools import count
from statistics import median

from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies.ignored import layer_of
from ringback_local.copies.trees import size_of
from ringback_local.demo.fakes.scripted_model import bash
from tests.bench import ways
from tests.bench.figures import Target, judge, milliseconds, timings
from tests.bench.staging import await_rest, staged, start_with_telegram

TRACKED, IGNORED, ROUNDS = 20_000, 60_000, 7


def fill(folder, count):
    for number in range(count):
        file = folder / f"part{number // 1000}" / f"piece{number // 25}" / f"file{number}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"export const plum{number} = {number};\n" * (5 + number % 150))


def edits(live):
    """Yields the time of one new task after another, each of which writes a file and is checked."""
    live.set_project(check="true")
    chat = ways.Chat(live, start_with_telegram(live))
    for number in count(100):
        live.model.agent(f"edit {number}", bash(f"echo {number} >harvest.py"), f"Edited {number}")
        took = chat.ask(f"/new edit {number}", f"Edited {number}")
        assert (live.orchard.path / "harvest.py").read_text() == f"{number}\n"
        await_rest(live)
        yield took


def main():
    with staged() as live, staged() as small:
        orchard, installation = live.orchard, live.installation
        fill(orchard.path / "src", TRACKED)
        fill(orchard.path / "node_modules", IGNORED)
        (orchard.path / ".gitignore").write_text("node_modules\n")
        orchard.git("add", ".")
        orchard.git("-c", "gc.auto=0", "commit", "--message=Grow")
        orchard.git("gc")
        tasks, rounds = zip(edits(live), edits(small), strict=True), []
        first, _ = next(tasks)
        next(tasks), next(tasks)  # These fill the copies that are kept ready.
        stored = size_of(installation.data_dir / "snapshots")
        for number in range(ROUNDS):
            subprocess.run(["sync"], check=True)
            adding = ("worktree", "add", "--detach", str(orchard.path.with_name(f"tree{number}")))
            rounds.append((*next(tasks), milliseconds(orchard.git, *adding)))
        shared = (size_of(installation.data_dir / "snapshots") - stored) / ROUNDS
        changes = TaskChanges(installation, live.task(ROUNDS))
        held = size_of(changes.files) + size_of(layer_of(changes)) + shared
    ours, plain, theirs = zip(*rounds, strict=True)
    print(f"The project's first task: {first:.0f} ms\n")
    timings({"The large project": ours, "Three files": plain, "git worktree add": theirs})
    added = (median(ours) - median(plain)) / median(theirs)
    judge(
        Target("What its size adds", added, 0.5, "times git worktree add"),
        Target("A finished task", held / 10**6, 1, "MB"),
    )


if __name__ == "__main__":
    main()
