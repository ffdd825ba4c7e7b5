"""Writes this folder's fixture: a task in each state that the release of format 1 could leave.

It runs on that release's code. In a checkout of commit 8c8af8c:
PYTHONPATH=.:local:runtime:handlers:infra python THIS_FILE
"""

import json
import os
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ringback_local.changes.checkout import Checkout
from ringback_local.rehearsal.orchard import Orchard
from ringback_local.rehearsal.stage import stage_environment
from ringback_local.worker.reviewing import review
from ringback_runtime.tasks.jobs import Verb

from ringback_runtime.access.trust import AT_THE_TERMINAL
from ringback_runtime.settings.schema import Project
from ringback_runtime.tasks.queue import start_task
from tests.changes.conftest import Bench
from tests.support.world import World

HERE = Path(__file__).parent
NOWHERE = "http://127.0.0.1:9"

LIVED_IN = """
mkdir part; echo one > part/list; echo old > part/old; echo one > mine; git add .
git commit -qm Part; echo draft >> mine; echo idea > notes
"""
EDIT = "cd part 2>/dev/null || true; echo task >> list; echo new > new; rm old"
COMMIT = "echo done > done; git add done; git commit -qm Done"
STORIES = {
    "applied": (EDIT, []),
    "committed": (f"{COMMIT}; {EDIT}", []),
    "kept": (EDIT, [Verb.KEEP]),
    "undone": (EDIT, [Verb.UNDO]),
    "kept-undone": (EDIT, [Verb.KEEP, Verb.UNDO]),
    "killed": (EDIT, []),
    "switched": (f"git switch -qc fix; {COMMIT}; {EDIT}", []),
    "switched-undone": (f"git switch -qc fix; {COMMIT}; {EDIT}", [Verb.UNDO]),
    "sub-folder": (f"{COMMIT}; {EDIT}", []),
    "unchanged": ("true", []),
    "worktree": (f"{COMMIT}; {EDIT}", []),
    "worktree-killed": (f"{COMMIT}; {EDIT}", []),
    "worktree-undone": (f"{COMMIT}; {EDIT}", [Verb.UNDO]),
    "worktree-merged": (f"{COMMIT}; {EDIT}", [Verb.KEEP]),
    "worktree-merged-undone": (f"{COMMIT}; {EDIT}", [Verb.KEEP, Verb.UNDO]),
}


def play(world, orchard, name, script, verbs):
    bench = Bench(world, orchard)
    bench.owner(LIVED_IN)
    path = orchard.path / "part" if name == "sub-folder" else orchard.path
    world.home.set_project(name, Project(path=path, worktrees=name.startswith("worktree")))
    task = world.context.transact(
        lambda tx: start_task(tx, AT_THE_TERMINAL, name, "fix it", model=None, rings_back=False)
    )
    claim = world.claim(task.key)
    if (child := os.fork()) == 0:
        checkout = Checkout(world.installation, task, to_run=True)
        with checkout.running():
            bench.owner(script, checkout.folder)
            if name.endswith("killed"):
                os._exit(0)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    if not name.endswith("killed"):
        world.finish(claim)
    for verb in verbs:
        review(world.installation, world.task(task.key), verb)
    return {"task": task.id, "diff": bench.do("diff", task.id).detail}


def without_owner(entry):
    is_data = not set(Path(entry.name).parts) & {"run", "logs", "hooks", "ringback.db-shm"}
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False) if is_data else None


def write(root):
    environment = stage_environment(root, os.environ["PATH"], twilio_url=NOWHERE, model_url=NOWHERE)
    orchards = {name: Orchard(root, environment, name) for name in ("orchard", *STORIES)}
    with closing(World(root, environment, None, None)) as world:
        tasks = {name: play(world, orchards[name], name, *STORIES[name]) for name in STORIES}
        world.context.store.scrub()  # Which moves all from the log into the file.
        with tarfile.open(HERE / "machine.tar.xz", "w:xz") as archive:
            for folder in ("home", *orchards):
                archive.add(root / folder, folder, filter=without_owner)
    seen = {"root": str(root), "now": world.now, "tasks": tasks}
    (HERE / "seen.json").write_text(json.dumps(seen, indent=1) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory(prefix="ringback-") as scratch:
        write(Path(scratch).resolve())
