"""Snapshots, undo and redo."""

import os

import pytest

from ringback_local.changes.checkout import Checkout
from ringback_local.changes.snapshots import LARGEST_COPIED

IN_PROGRESS = """
echo '# staged' >> harvest.py; git add harvest.py; echo '# unstaged' >> harvest.py
echo idea > notes.txt; chmod 600 notes.txt; printf 'a\\r\\nb\\r\\n' > dos.txt
"""
DIVERGED = """
git checkout -qb other; echo theirs > harvest.py; git commit -qam Theirs
git checkout -q main; echo ours > harvest.py; git commit -qam Ours
"""


def test_a_snapshot_writes_nothing_to_the_owners_repository(bench):
    def everything():
        return {each: each.read_bytes() for each in bench.path.rglob("*") if each.is_file()}

    bench.owner(IN_PROGRESS)
    before = everything()
    bench.task("true")
    assert everything() == before
    assert bench.do("diff").words == "Task 1 changed no files."
    assert "changed nothing" in bench.refusal("undo")


@pytest.mark.parametrize(
    "script",
    [
        "echo more >> harvest.py; echo more >> notes.txt; echo c >> dos.txt; rm test_harvest.py",
        "echo new > new.txt; git add -A; git commit -qm All",
        "git checkout -qb fix; echo new > new.txt; git add new.txt; git commit -qm Fix",
        "git checkout -q --detach; echo new > new.txt; git add new.txt; git commit -qm Fix",
        "git reset -q --hard; git clean -qf -e notes.txt",
        "git mv test_harvest.py moved.py; chmod +x harvest.py; ln -s /etc/hostname link",
        "rm harvest.py; mkdir -p harvest.py/deep; echo x > harvest.py/deep/file",
        "echo '* text eol=lf ident' > .gitattributes; echo c >> dos.txt",
        "echo notes.txt >> .gitignore",
        "touch -- '-rf' '*' 'two\nlines' ':(top)x' \"$(printf 'caf\\351')\"",
    ],
    ids=lambda script: script[:30],
)
def test_undo_gives_back_files_index_and_branch_and_can_itself_be_undone(bench, script):
    bench.owner(IN_PROGRESS)
    before = bench.state()
    bench.task(script)
    after = bench.state()
    assert before != after
    assert bench.do("diff").detail.encode()
    for _ in range(2):
        assert bench.do("undo").words.startswith("Task 1 is undone.")
        assert bench.state() == before
        assert "already undone" in bench.refusal("undo")
        bench.do("redo")
        assert bench.state() == after
        assert "not undone" in bench.refusal("redo")


@pytest.mark.parametrize(
    ("script", "later"),
    [
        ("echo a >> harvest.py; touch other", "echo mine >> harvest.py"),
        ("echo a > harvest.py.new", "echo mine >> harvest.py.new"),
        ("rm harvest.py", "echo mine > harvest.py"),
        ("git rm -q harvest.py", "echo mine > harvest.py; echo harvest.py >> .git/info/exclude"),
        ("echo a >> harvest.py", "rm harvest.py"),
    ],
)
def test_undo_refuses_to_overwrite_a_later_edit(bench, script, later):
    bench.task(script)
    bench.owner(later)
    assert "later edits to harvest.py" in bench.refusal("undo")


def test_undo_does_not_write_through_a_link_or_over_an_ignored_file(bench, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    bench.owner("mkdir docs; echo a > docs/page; echo b > __pycache__")
    bench.task("rm -r docs __pycache__")
    bench.owner(f"ln -s {outside} docs")
    bench.refusal("undo")
    bench.owner("rm docs; mkdir __pycache__; echo mine > __pycache__/kept")
    bench.refusal("undo")
    assert list(outside.iterdir()) == []


def test_redo_refuses_too_and_other_files_may_be_edited_freely(bench):
    bench.task("echo a >> harvest.py")
    bench.owner("echo mine >> test_harvest.py")
    bench.do("undo")
    assert bench.git("status", "--porcelain") == "M test_harvest.py"
    bench.owner("echo mine >> harvest.py")
    assert "later edits to harvest.py" in bench.refusal("redo")


def test_what_the_owner_does_between_two_runs_is_not_the_tasks(bench):
    bench.task("echo a >> harvest.py")
    bench.owner("echo mine > notes.txt")
    bench.task("echo b >> harvest.py", resuming=1)
    assert bench.do("diff").words == "Task 1 changed harvest.py. Two lines added, none removed."
    bench.owner("echo mine >> harvest.py")
    bench.task("echo c >> harvest.py", resuming=1)
    assert "later edits to harvest.py" in bench.refusal("undo")


def test_a_task_that_goes_on_after_an_undo_starts_its_changes_over(bench):
    bench.task("touch first")
    bench.do("undo")
    bench.task("true", resuming=1)
    bench.do("redo")
    bench.do("undo")
    bench.task("touch second", resuming=1)
    assert bench.do("diff").words.startswith("Task 1 changed second.")
    assert "not undone" in bench.refusal("redo")


@pytest.mark.parametrize(
    ("then", "why"),
    [("git push -q", "they were pushed"), ("git commit -qm B --allow-empty", "later")],
)
def test_commits_that_others_rely_on_stay(bench, then, why):
    original = (bench.path / "harvest.py").read_text()
    bench.task("echo a >> harvest.py; git commit -qam A")
    bench.owner(then)
    head = bench.git("rev-parse", "HEAD")
    assert why in bench.do("undo").words
    assert (bench.path / "harvest.py").read_text() == original
    assert (bench.git("rev-parse", "HEAD"), bench.git("diff", "--cached")) == (head, "")


def test_files_that_were_never_copied_are_never_removed(bench):
    bench.owner(
        "printf '*.log\\ndata/\\n' >> .gitignore; mkdir data logs; echo 1 > data/precious\n"
        "echo 2 > logs/old.log; echo KEY=3 > .env; git init -q nested; echo 4 > nested/file"
    )
    with (bench.path / "large").open("wb") as large:
        large.truncate(LARGEST_COPIED + 1)
    bench.task(": > .gitignore; echo 5 > logs/readme; echo 6 > large; echo KEY=7 > .env")
    found = bench.do("diff")
    assert found.words.startswith("Task 1 changed .gitignore and logs/readme.")
    bench.do("undo")
    kept = ("data/precious", "logs/old.log", ".env", "nested/file", "large")
    assert [name for name in kept if not (bench.path / name).exists()] == []


def test_after_a_kill_undo_will_not_guess(bench):
    claim = bench.world.running_task()
    killed = Checkout(bench.world.installation, bench.world.task(), to_run=True).running()
    if (child := os.fork()) == 0:
        killed.__enter__()
        os._exit(0)
    os.waitpid(child, 0)
    bench.owner("echo whose >> harvest.py")
    assert "running; wait" in bench.refusal("undo")
    bench.world.finish(claim)
    assert "+whose" in bench.do("diff").detail
    assert "was killed" in bench.refusal("undo")


def test_a_locked_index_stops_an_undo_before_it_begins(bench):
    bench.task("echo a >> harvest.py; git commit -qam A")
    (bench.path / ".git/index.lock").touch()
    assert "index.lock" in bench.refusal("undo")


def test_a_folder_inside_a_repository_has_undo_for_its_own_files(bench):
    bench.owner("mkdir part; echo a > part/file; git add part; git commit -qm Part")
    bench.set_project(path=bench.path / "part")
    before = bench.state()
    bench.task("echo b >> file")
    assert bench.do("keep").words == "Task 1 is committed to main."
    assert bench.git("status", "--porcelain") == ""
    bench.do("undo")
    assert bench.state() == before


def test_a_repository_with_no_commits_has_undo(bench, tmp_path):
    bench.git("init", "-q", str(fresh := tmp_path / "fresh"))
    bench.set_project(path=fresh)
    bench.task("touch first")
    bench.do("undo")
    assert not (fresh / "first").exists()


def test_undo_in_a_folder_spares_a_commit_made_elsewhere_in_its_repository(bench):
    bench.owner("mkdir part; echo a > part/file; git add part; git commit -qm Part")
    bench.set_project(path=bench.path / "part")
    bench.task("echo b >> file; cd ..; echo mine >> harvest.py; git commit -qm Mine harvest.py")
    assert "outside the project" in bench.do("undo").words
    assert (bench.git("log", "-1", "--format=%s"), bench.git("status", "-s")) == ("Mine", "")


def test_undo_leaves_no_merge_half_done(bench):
    bench.owner(DIVERGED)
    bench.task("git merge other || true")
    assert "a merge or rebase is under way" in bench.refusal("undo")
    bench.task("echo both > harvest.py; git commit -qam Merged")
    assert "finish a merge or rebase" in bench.do("undo", 2).words
    assert bench.git("status", "--porcelain") == "M harvest.py"


def test_a_finished_rebase_is_no_obstacle_and_a_paused_one_is(bench):
    bench.owner(f"{DIVERGED}git rev-parse HEAD > .git/REBASE_HEAD")  # git can leave this behind.
    bench.task("touch new.txt")
    assert "is committed" in bench.do("keep").words
    bench.task("touch more.txt")
    bench.owner("git rebase --exec false HEAD~1 || true")
    assert "under way" in bench.refusal("keep", 2)


def test_a_diff_spells_a_name_as_it_is(bench):
    bench.task("echo a > 'café menu.txt'")
    assert "+++ b/café menu.txt" in bench.do("diff").detail
