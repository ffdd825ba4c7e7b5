"""An export carries the work that is only in Ringback's folders to another machine."""

import zipfile

from ringback_local.machine.installation import Installation
from ringback_local.worker.copy_cleanup import keep_to_cap, recover_changes
from ringback_local.worker.jobs.changes import review
from ringback_local.worker.journal import Journal
from ringback_runtime.jobs.job import Verb
from ringback_runtime.tasks.task import State


def test_waiting_work_undo_and_journals_move_to_another_machine(
    bench, in_process, environment, tmp_path
):
    world, laptop = bench.world, tmp_path / "laptop"
    bench.owner("echo app.db >> .gitignore; git commit -qam Ignore")
    bench.task("echo first > first; git add first; git commit -qm First")
    work = "echo a > a; git add a; git commit -qm Mine; echo b > b; mkdir logs; touch app.db"
    bench.task(work, state=State.FAILED)
    Journal(world.installation, world.task(2)).add("agent", "I chose plums.")
    said = in_process("export", "all.zip", folder=tmp_path).stdout
    assert "Task 2's changes to ignored files are not in it" in said

    bench.git("clone", "--quiet", ".", str(laptop))
    bench.set_project(path=laptop)
    environment["RINGBACK_DATA_DIR"] = str(tmp_path / "new-data")
    assert in_process("import", "all.zip", folder=tmp_path).returncode == 0
    moved = Installation(environment)
    recover_changes(moved)
    keep_to_cap(moved)
    assert "I chose plums." in in_process("task.export", "2", folder=tmp_path).stdout
    review(moved, world.task(2), Verb.KEEP)
    review(moved, world.task(1), Verb.UNDO)
    assert "Mine" in bench.git("-C", str(laptop), "log")
    assert ((laptop / "b").read_text(), (laptop / "logs").is_dir()) == ("b\n", True)
    assert not (laptop / "first").exists()


def test_an_import_leaves_this_machines_later_record_of_a_task(bench, in_process, tmp_path):
    bench.task("echo b > b", state=State.FAILED)
    in_process("export", "all.zip", folder=tmp_path)
    bench.do("keep")
    assert in_process("import", "all.zip", "--replace", folder=tmp_path).returncode == 0
    recover_changes(bench.world.installation)
    assert bench.standing() == "kept"


def test_an_import_writes_only_in_tasks_folders(bench, in_process, tmp_path):
    bench.world.finished_task()
    name = f"tasks/{bench.world.installation.folder_of(bench.world.task()).name}/git/../../escaped"
    in_process("export", "all.zip", folder=tmp_path)
    with zipfile.ZipFile(tmp_path / "all.zip", "a") as archive:
        archive.writestr(name, "words")
    assert in_process("import", "all.zip", "--replace", folder=tmp_path).returncode == 0
    assert list(tmp_path.rglob("escaped")) == []
