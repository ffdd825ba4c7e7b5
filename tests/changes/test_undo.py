"""Undo and redo."""

import pytest

from ringback_local.worker.copy_cleanup import keep_to_cap

IN_PROGRESS = """
echo '# staged' >> harvest.py; git add harvest.py; echo '# unstaged' >> harvest.py
echo idea > notes.txt; chmod 600 notes.txt; printf 'a\\r\\nb\\r\\n' > dos.txt
"""
DIVERGED = """
git checkout -qb other; echo theirs > harvest.py; git commit -qam Theirs
git checkout -q main; echo ours > harvest.py; git commit -qam Ours
"""


@pytest.mark.parametrize(
    "script",
    [
        "echo more >> harvest.py; echo more >> notes.txt; echo c >> dos.txt; rm test_harvest.py",
        "echo new > new.txt; git add -A; git commit -qm All",
        "git reset -q --hard; git clean -qf",
        "git mv test_harvest.py moved.py; chmod +x harvest.py; ln -s /etc/hostname link",
        "rm harvest.py; mkdir -p harvest.py/deep; echo x > harvest.py/deep/file",
        "echo '* text eol=lf ident' > .gitattributes; echo c >> dos.txt",
        "echo notes.txt >> .gitignore",
        "ln -sf harvest.py notes.txt",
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
    for is_first in (True, False):
        assert bench.do("undo").words.startswith("Task 1 is undone.")
        assert not is_first or "already undone" in bench.refusal("undo")
        assert bench.state() == before
        bench.do("redo")
        assert not is_first or "not undone" in bench.refusal("redo")
        assert bench.state() == after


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
    bench.owner("mkdir docs; echo a > docs/page; echo b > out; echo out/ >> .gitignore")
    bench.task("rm -r docs out")
    bench.owner(f"ln -s {outside} docs")
    bench.refusal("undo")
    bench.owner("rm docs; mkdir out; echo mine > out/kept")
    bench.refusal("undo")
    assert list(outside.iterdir()) == []


def test_undo_removes_nothing_through_a_link(bench, tmp_path):
    bench.task("mkdir docs; echo a > docs/page")
    bench.owner("mv docs ../outside; ln -s ../outside docs")
    bench.do("undo")
    assert (tmp_path / "outside/page").read_text() == "a\n"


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
    bench.do("undo")
    assert bench.git("diff", "--unified=0", "harvest.py").endswith("\n+mine")


def test_undo_takes_the_tasks_lines_out_of_a_file_that_the_owner_has_edited_since(bench):
    bench.owner("seq 20 > list; git add list; git commit -qm List")
    bench.task("sed -i s/^2$/task/ list")
    bench.owner("sed -i s/^19$/mine/ list")
    bench.do("undo")
    assert bench.read("list").split()[1::17] == ["2", "mine"]


def test_an_undo_can_still_be_redone_after_a_follow_up(bench):
    bench.task("echo 1 > first")
    bench.do("undo")
    assert bench.standing() == "undone"
    bench.task("test ! -e first; echo 2 > second", resuming=1)
    assert bench.do("diff").words.startswith("Task 1 changed second.")
    bench.do("redo")
    assert (bench.read("first"), bench.read("second"), bench.standing()) == (
        "1\n",
        "2\n",
        "applied",
    )
    bench.do("keep")
    assert bench.git("show", "--name-only", "--format=").split() == ["first", "second"]


def test_what_the_owner_does_while_a_task_runs_is_never_the_tasks(either):
    mine = "echo mine >> test_harvest.py; touch a b; git add a; git commit -qam Mine"
    either.task("echo a >> harvest.py", meanwhile=mine)
    either.do("keep")
    assert either.git("show", "--name-only", "--format=") == "harvest.py"
    either.do("undo")
    assert (either.git("log", "-1", "--format=%s"), either.git("status", "-s")) == ("Mine", "?? b")


def test_undo_gives_back_a_rewritten_commit_that_git_has_since_pruned(bench):
    bench.owner(
        "echo mine > mine; git add mine; git commit -qm Mine; echo staged > mine; git add mine"
    )
    before = bench.state()
    assert "replaced or dropped one commit" in bench.task("git reset -q --hard HEAD~1")
    bench.owner("git reflog expire --expire=now --all; git gc -q --prune=now")
    bench.do("undo")
    assert (bench.state(), bench.git("show", ":mine")) == (before, "staged")


def test_undo_does_not_claim_to_have_undone_what_is_on_another_branch(bench):
    bench.task("echo a >> harvest.py; git commit -qam A")
    bench.git("switch", "-qc", "old", "HEAD~1")
    assert "its changes are on main" in bench.refusal("undo")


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


def test_an_undo_that_could_take_nothing_back_is_refused(bench):
    bench.task("git switch -qc fix; touch new")
    bench.owner("git switch -q fix; git commit -qm Mine --allow-empty; git switch -q main")
    assert "those have to stay" in bench.refusal("undo")
    assert bench.standing() == "applied"


def test_redo_brings_back_what_the_owner_had_taken_back_before_the_undo(bench):
    bench.task("echo a > new")
    bench.owner("rm new")
    bench.do("undo")
    bench.do("redo")
    assert (bench.read("new"), bench.standing()) == ("a\n", "applied")


def test_a_locked_index_stops_an_undo_before_it_begins(bench):
    bench.task("echo a >> harvest.py; git commit -qam A")
    (bench.path / ".git/index.lock").touch()
    assert "index.lock" in bench.refusal("undo")


def test_a_folder_inside_a_repository_has_undo_for_its_own_files(bench):
    bench.owner("mkdir part; echo a > part/file; git add part; git commit -qm Part")
    bench.set_project(path=bench.path / "part")
    before = bench.state()
    bench.task("echo b >> file")
    assert bench.do("keep").words.startswith("Task 1 is committed to main, as")
    assert bench.git("status", "--porcelain") == ""
    bench.do("undo")
    assert bench.state() == before


def test_a_repository_with_no_commits_has_undo(bench, tmp_path):
    bench.git("init", "-q", str(fresh := tmp_path / "fresh"))
    bench.set_project(path=fresh)
    bench.task("touch first")
    bench.do("undo")
    assert not (fresh / "first").exists()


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


@pytest.mark.parametrize(
    ("work", "script"),
    [
        ("echo mine >> harvest.py; git add .", "git reset -q --hard"),
        (
            "echo mine >> harvest.py; git add .; git show HEAD:harvest.py > harvest.py",
            "git reset -q",
        ),
        ("git commit -qm Mine --allow-empty", "git reset -q --hard HEAD~"),
    ],
)
def test_the_cap_spares_an_undo_whose_work_git_holds_only_until_it_tidies(bench, work, script):
    bench.owner(work)
    before = bench.state()
    bench.task(script)
    bench.world.home.set("copies_limit_gb", "0.000001")
    keep_to_cap(bench.world.installation)
    bench.owner("git reflog expire --expire=now --all; git gc -q --prune=now")
    bench.do("undo")
    assert bench.state() == before


def test_the_diff_shows_an_envrc_without_its_values_and_names_what_it_leaves_out(bench):
    bench.owner("echo A=plum | tee .envrc > .env.test; git add -f .; git commit -qm Settings")
    bench.task("""echo 'export B="ripe pear" C=$(curl x) D=./bin' | tee .envrc > .env.test""")
    diff = bench.do("diff").detail
    assert "-A=[hidden]\n+export B=[hidden] C=$(curl x) D=./bin" in diff
    assert "Not shown, as it is named like a credential: .env.test" in diff
    assert not any(word in diff for word in ("plum", "pear"))
