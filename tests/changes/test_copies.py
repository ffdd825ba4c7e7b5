"""What a task finds in its copy, and what comes home from it. Most run both mounted and moved."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ringback_local.changes.history import History
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.copies import mirror
from ringback_local.copies.lifecycle import copy_for_run
from ringback_local.copies.mirror import LARGEST_STORED
from ringback_local.copies.slots import abilities
from ringback_local.copies.trees import size_of
from ringback_local.machine.installation import Installation
from ringback_local.worker.copy_cleanup import keep_to_cap, recover_changes
from ringback_local.worker.worker import take_up_leftovers
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.chat_posts import next_steps
from ringback_runtime.tasks.task import State
from ringback_runtime.tasks.wording import result_in_words

pytestmark = pytest.mark.slow

LIVED_IN = """
printf 'app.db\\ndata\\nnode_modules\\n.env\\n' >> .gitignore
git commit -qam Ignore; git branch feature
echo stashed >> harvest.py; git stash -q; echo unstaged >> harvest.py; echo idea > notes.txt
mkdir -p data node_modules/plum; echo rows > app.db; echo 1 > data/precious
echo KEY=s3cret-value > .env
cd node_modules/plum; seq 400 | xargs touch
"""
SUBMODULE = """
git init -q ../lib; cd ../lib; echo one > code; git add .; git commit -qm One; cd ../orchard
git -c protocol.file.allow=always submodule add -q ../lib vendor/lib; git commit -qm Lib
git -C vendor/lib checkout -q --detach
"""


def everything(folder):
    return {each: each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def test_the_copy_is_complete_and_the_owners_folder_is_not_written_to(either):
    either.owner(SUBMODULE + LIVED_IN)
    before = everything(either.path)
    look = "git status -sb; git stash list; git submodule; cat app.db data/*; ls node_modules/plum"
    assert either.task(f"({look}); test ! -e .env") == "No files changed."
    assert everything(either.path) == before
    either.owner(f"({look}) > ../seen")
    assert either.output == (either.path / "../seen").read_text()
    assert "changed nothing" in either.refusal("undo")


def test_a_warm_copy_has_all_the_owners_later_changes_and_none_of_the_last_tasks(either):
    either.owner(LIVED_IN)
    either.task("echo junk | tee app.db junk node_modules/junk; rm -r data", state=State.FAILED)
    either.owner("rm notes.txt; mkdir notes.txt; echo 2 > notes.txt/a; chmod +x harvest.py")
    either.task("cat app.db data/precious notes.txt/a; test -x harvest.py; find . -name junk")
    assert either.output.split() == ["rows", "1", "2"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("rm -rf app.db data", "ignored files stay in its copy: app.db and data."),
        ("git stash drop -q; git branch -qD feature", "It deleted feature in its copy; yours is"),
        ("git stash clear", "It dropped a stash in its copy; yours is untouched."),
        ("rm -rf .git", "It removed .git in its copy; yours is untouched."),
        (
            "printf 'exit 1' > .git/hooks/pre-commit",
            "It changed git's hooks or remotes in its copy",
        ),
        ("rm -r node_modules/plum", "stay in its copy: node_modules."),
        ("echo KEY=mine > .env", "stay in its copy: .env."),
    ],
)
def test_destructive_commands_leave_the_owners_intact_and_are_named(either, script, said):
    either.owner(LIVED_IN)
    before = everything(either.path)
    assert said in either.task(script)
    assert everything(either.path) == before


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_the_hooks_that_git_lfs_writes_by_itself_are_not_put_down_to_the_task(either):
    assert "hooks" not in either.task("git lfs update >/dev/null; ls .git/hooks/pre-push")
    assert either.output.strip() == ".git/hooks/pre-push"


def test_what_git_clean_takes_is_named_and_comes_back_however_large(either):
    either.owner(LIVED_IN)
    with (either.path / "large").open("wb") as large:
        large.truncate(LARGEST_STORED + 1)
    before = either.state()
    assert "It removed large and notes.txt." in either.task("git clean -qfdx || true")
    assert (either.read("app.db"), (either.path / "large").exists()) == ("rows\n", False)
    either.do("undo")
    assert either.state() == before


def test_ignored_files_last_to_a_follow_up_and_come_home_when_asked_for(either):
    either.owner(LIVED_IN)
    before = either.state()
    either.task("echo more >> app.db; rm -r data node_modules/plum; mkdir node_modules/plum")
    either.task("cat app.db; ls node_modules/plum; test ! -e data/precious", resuming=1)
    assert (either.output, either.state()) == ("rows\nmore\n", before)
    assert "app.db, data and node_modules are in your folder" in either.do("ignored").words
    assert (either.read("app.db"), list(either.path.glob("[dn]*/**/1"))) == ("rows\nmore\n", [])
    assert "already committed" in either.do("keep").words
    either.do("undo")
    assert either.state() == before


def test_changes_to_a_folder_that_calls_itself_a_cache_are_dropped_and_named(either):
    either.owner(
        "echo target >> .gitignore; mkdir -p target/a; touch target/CACHEDIR.TAG target/a/b"
    )
    assert (
        either.task("mv target/a target/c")
        == "No files changed. What it built in target was not kept."
    )


@pytest.mark.parametrize(
    ("script", "meanwhile", "shown"),
    [
        ("rm src/a", "echo mine >> src/a", "a\nmine\n"),
        ("rm -r src; echo b > src", "echo mine >> src/a", "a\nmine\n"),
        ("printf '\\0task' > src/a", "printf '\\0mine' > src/a", "\0mine"),
        ("echo task >> src/a", "rm src/a", "The owner has removed this file.\n"),
    ],
)
def test_a_conflict_that_cannot_be_marked_stands_until_the_agent_acts(
    bench, script, meanwhile, shown
):
    bench.owner("mkdir src; echo a > src/a; git add src; git commit -qm Source")
    bench.task(script, meanwhile=meanwhile)
    before = bench.state()
    assert "I applied nothing" in bench.task("cat src--a.owners-version", resuming=1)
    assert (bench.output, bench.state()) == (shown, before)
    assert "settled its conflict" in bench.task("rm *.owners-version", resuming=1)
    bench.do("undo")
    assert bench.state() == before


def test_what_a_task_had_committed_is_staged_for_it_after_a_conflict(bench):
    work = "echo task >> harvest.py; touch new; git add .; git commit -qm Task"
    bench.task(work, meanwhile="echo mine >> harvest.py; git commit -qam Mine")
    bench.task("echo both > harvest.py; git commit -qam Both", resuming=1)
    assert (bench.git("status", "-s"), bench.git("ls-files", "new")) == ("", "new")


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("git reset -q --hard; git clean -qfd", "harvest.py and notes.txt"),
        ("git checkout -q harvest.py; sed -i 1i# harvest.py", "harvest.py"),
        ("rm harvest.py test_harvest.py", "harvest.py"),
        ("echo more >> harvest.py; mv notes.txt ideas.txt; rm test_harvest.py", None),
    ],
)
def test_the_owner_is_told_when_their_uncommitted_work_is_taken_out(bench, script, lost):
    bench.owner("echo mine >> harvest.py; echo idea > notes.txt")
    said = bench.task(script)
    assert said.partition("uncommitted work of yours, in ")[2] == (f"{lost}." if lost else "")


def test_ignored_does_not_overwrite_a_file_that_the_owner_has_swapped_for_an_older_one(bench):
    bench.owner(LIVED_IN)
    bench.task("echo more >> app.db")
    bench.owner("sleep 0.02; echo backup > app.db; touch -d yesterday app.db")
    assert "your own app.db changed" in bench.refusal("ignored")


def test_keep_does_not_claim_changes_that_the_owner_has_taken_back(bench):
    bench.task("echo a >> harvest.py")
    bench.owner("git restore harvest.py")
    assert "changes to harvest.py are no longer in your folder" in bench.refusal("keep")


def test_a_new_file_that_is_private_stays_so(either):
    either.task("umask 077; echo a > key.pem")
    assert (either.path / "key.pem").stat().st_mode & 0o777 == 0o600


def test_the_owner_is_told_if_they_replaced_a_mounted_folder_under_a_task(bench):
    bench.owner(LIVED_IN)
    said = bench.task("true", meanwhile="rm -r node_modules; mkdir node_modules")
    is_mounted = abilities(bench.world.installation.copies, os.environ["PATH"])[1]
    assert ("You replaced node_modules while it ran" in said) == is_mounted


def test_a_moved_copy_has_no_space_in_its_path_although_the_data_folder_has(environment, tmp_path):
    spaced = {"RINGBACK_DATA_DIR": str(tmp_path / "Application Support/ringback")}
    assert " " not in str(Installation(environment | spaced).copies)


def test_a_python_script_still_runs_when_it_is_pointed_at_a_path_with_a_space(tmp_path):
    (folder := tmp_path / "my plums/bin").mkdir(parents=True)
    (folder / "python3").symlink_to(sys.executable)
    (script := folder / "count").write_text("#!/orchard/bin/python3\nprint(3)\n")
    script.chmod(0o700)
    mirror.repoint(script, Path("/orchard"), folder.parent)
    assert subprocess.check_output([script]) == b"3\n"


def test_an_edit_inside_a_submodule_is_counted_kept_and_undone(either):
    either.owner(SUBMODULE)
    before = either.state()
    assert "It edited vendor/lib/code." in either.task("echo two >> vendor/lib/code")
    assert "+two" in either.do("diff").detail
    either.do("keep")
    assert (either.git("status", "-s"), either.git("show", "--name-only", "--format=")) == (
        "",
        "vendor/lib",
    )
    either.do("undo")
    assert (either.state(), either.git("status", "-s")) == (before, "")


def test_a_warm_copy_still_works_after_the_stored_files_are_deleted(bench, monkeypatch):
    monkeypatch.setattr(mirror, "_UNSETTLED_NS", 0)
    bench.task("true")
    shutil.rmtree(bench.world.installation.data_dir / "snapshots")
    before = bench.state()
    bench.task("rm harvest.py")
    bench.do("undo", 2)
    assert bench.state() == before


def test_a_copy_that_would_fill_the_disk_is_given_up(bench, monkeypatch):
    monkeypatch.setattr(mirror, "_SPARE_BYTES", 1 << 60)
    bench.owner("head -c 2000000 /dev/zero > large")
    with pytest.raises(RingbackError, match="no room for a copy"):
        bench.task("true")
    assert list(bench.world.installation.copies.rglob("large")) == []


def test_a_credential_at_the_top_of_a_big_ignored_folder_is_withheld_too(either):
    either.owner(LIVED_IN + "echo KEY=1 > ../.env")
    either.task("test ! -e node_modules/.env; test -e node_modules/plum/400")


def test_so_is_one_deep_in_a_big_ignored_folder_of_the_owners_own(either):
    either.owner(
        "echo .worktrees >> .gitignore; mkdir -p .worktrees/fix/app .worktrees/fix/src\n"
        "cd .worktrees/fix; echo KEY=1 > app/.env; cd src; seq 400 | xargs touch"
    )
    either.task("cd .worktrees/fix; test ! -e app/.env; test -e src/400")


def test_a_script_that_a_task_installs_names_the_folder_that_it_is_in(either):
    either.owner("echo .venv >> .gitignore")
    either.task('mkdir -p .venv/bin; echo "$PWD" > .venv/bin/where')
    either.task('test "$(cat .venv/bin/where)" = "$PWD"', resuming=1)
    either.do("ignored")
    assert either.read(".venv/bin/where") == f"{either.path}\n"


def test_a_sub_folder_has_its_whole_repository_and_can_commit(either):
    either.owner("mkdir part; echo a > part/file; git add part; git commit -qm Part")
    either.set_project(path=either.path / "part")
    said = either.task("echo b | tee -a file >> ../harvest.py; git commit -qam Both")
    assert "It edited ../harvest.py and file." in said
    assert (either.git("log", "-1", "--format=%s"), either.git("status", "-s")) == ("Both", "")


def test_a_folder_that_is_no_repository_has_diff_and_undo(either, tmp_path):
    either.owner("mkdir -p ../plain/node_modules; echo a > ../plain/file")
    either.set_project(path=tmp_path / "plain")
    assert "It edited file." in either.task("echo b >> file; touch node_modules/new")
    assert "no repository to commit to" in either.do("keep").words
    either.do("undo")
    assert everything(tmp_path / "plain") == {tmp_path / "plain/file": b"a\n"}


def test_an_environment_leads_to_the_copy_and_not_the_owners_code(either):
    either.owner(
        "echo .venv >> .gitignore; python3 -m venv --without-pip .venv; echo ripe=1 > plum.py\n"
        'echo "$PWD" > "$(echo .venv/lib/*/site-packages)/orchard.pth"\n'
        'printf "#!$PWD/.venv/bin/python\\nimport plum; print(plum.ripe)" > .venv/bin/taste\n'
        "chmod +x .venv/bin/taste"
    )
    either.task("echo ripe=2 > plum.py; .venv/bin/taste")
    assert either.output == "2\n"


def test_edits_and_commits_on_both_sides_are_merged(either):
    either.owner("seq 20 > list; git add list; git commit -qm List")
    said = either.task(
        "sed -i s/^2$/task/ list; git commit -qam Task",
        meanwhile="sed -i s/^10$/mine/ list; git commit -qam Mine; sed -i s/^19$/draft/ list",
    )
    assert "merged with your later ones on main" in said
    assert [each for each in either.read("list").split() if each.isalpha()] == [
        "task",
        "mine",
        "draft",
    ]
    assert either.git("diff", "HEAD", "-U0").endswith("\n-19\n+draft")
    either.do("undo")
    assert either.git("log", "-1", "--format=%s") == "Mine"


@pytest.mark.parametrize("then", ["true", "git commit -qam Both"])
def test_a_conflict_applies_nothing_and_a_follow_up_settles_it(either, then):
    said = either.task(
        f"echo task >> harvest.py; touch new; {then}", meanwhile=f"echo mine >> harvest.py; {then}"
    )
    assert (
        "I applied nothing, because it conflicts with changes made meanwhile to harvest.py." in said
    )
    assert (either.standing(), (either.path / "new").exists()) == ("waiting", False)
    assert next_steps(either.world.task())[0].label == "Bring up to date"
    assert "I applied nothing" in either.task("grep -q '^<<<<<<<' harvest.py", resuming=1)
    assert "harvest.py" in either.news[-1]
    assert "settled its conflict" in either.task("sed -i '/^[<=>]\\{7\\}/d' harvest.py", resuming=1)
    assert (either.read("harvest.py").split()[-2:], either.standing()) == (
        ["mine", "task"],
        "applied",
    )


def test_a_settled_conflict_that_still_waits_can_be_checked(bench):
    bench.set_project(check="grep -q mine harvest.py && grep -q task harvest.py")
    bench.task("echo task >> harvest.py", meanwhile="echo mine >> harvest.py")
    assert "conflicts with changes made meanwhile to harvest.py" in bench.refusal("check")
    bench.task("sed -i '/^[<=>]\\{7\\}/d' harvest.py", resuming=1, state=State.FAILED)
    assert bench.do("check").check.result == "passed"


def test_work_on_another_branch_lands_there_and_the_owner_stays_on_theirs(either):
    either.owner("echo mine >> harvest.py; echo idea > notes.txt")
    before = either.state()
    said = either.task(
        "git switch -qc fix; touch a; git add a; git commit -qm A; echo b >> harvest.py"
    )
    assert "It edited harvest.py; added a. It switched to fix; your folder did not." in said
    assert either.state() == before
    assert either.git("diff", "-U0", "main", "fix", "--", "harvest.py").endswith("\n+b")
    assert "mine" not in either.git("show", "fix:harvest.py")
    either.git("checkout", "harvest.py")
    either.task("git branch --show-current; git switch -q main; git merge -q fix", resuming=1)
    assert (either.output, either.git("rev-parse", "main")) == (
        "fix\n",
        either.git("rev-parse", "fix"),
    )
    either.do("undo")
    assert (either.git("branch"), either.git("status", "-s")) == ("* main", "?? notes.txt")


def test_changes_wait_if_the_owner_has_switched_branch(bench):
    said = bench.task(
        "touch new; git add new; git commit -qm New", meanwhile="git switch -qc other"
    )
    assert "it worked on main, and you have since switched branch" in said
    assert bench.do("keep").words.startswith("Task 1 is merged into other")


def test_a_stash_of_the_tasks_and_commits_on_no_branch_are_not_lost(bench):
    bench.task(
        "echo a >> harvest.py; git stash -q; git switch -qd; touch b; git add b; git commit -qm B"
    )
    held = bench.git("log", "--branches=ringback/*", "--format=%s", "--no-walk").splitlines()
    assert sorted(each[:3] for each in held) == ["B", "WIP"]


def test_an_unfinished_merge_is_not_applied(bench):
    bench.owner(
        "git switch -qc other; echo theirs > harvest.py; git commit -qam Theirs\n"
        "git switch -q main; echo ours > harvest.py; git commit -qam Ours"
    )
    assert "it left a merge or rebase unfinished" in bench.task("git merge other || true")
    assert "unfinished" in bench.refusal("keep")
    bench.task("echo both > harvest.py", resuming=1)
    assert (bench.read("harvest.py"), "unfinished" in bench.news[0]) == ("both\n", True)


HIDDEN_IN_A_COMMIT = (
    "git update-index --add --cacheinfo 100644,$(git hash-object -w harvest.py),.metaproject/a;"
    " git commit -qm A"
)


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("mkdir .claude; echo {} > .claude/settings.json", ".claude/settings.json"),
        ("ln -s docs .Claude", ".Claude"),
        ("echo true >> hooks/lint", "hooks/lint"),
        (HIDDEN_IN_A_COMMIT, ".metaproject/a"),
    ],
    ids=["settings", "case", "hook", "commit"],
)
def test_files_that_run_as_the_owner_need_a_yes_that_names_them(bench, script, name):
    bench.owner("mkdir hooks; touch hooks/lint; ln -s ../../hooks/lint .git/hooks/pre-push")
    before = bench.state()
    assert f"it changes {name}, which you have not allowed" in bench.task(script, allows=False)
    assert (bench.asked, bench.state()) == ([name], before)
    assert f"it changes {name}, which can run as you" in bench.refusal("keep")
    bench.task("true", resuming=1)
    assert (bench.asked, bench.standing()) == ([name, name], "applied")


def test_ignored_files_that_run_as_the_owner_stay_in_the_copy(bench):
    bench.owner("echo .envrc >> .gitignore")
    bench.task("echo true > .envrc")
    assert ".envrc can run as you" in bench.refusal("ignored")


def test_nothing_comes_home_through_a_link(bench, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    said = bench.task("mkdir docs; touch docs/page", meanwhile=f"ln -s {outside} docs")
    assert (list(outside.iterdir()), "I applied nothing" in said) == ([], True)


def test_nothing_that_a_task_puts_in_its_repository_runs_outside(either, tmp_path):
    either.task(
        f"echo a >> harvest.py; git commit -qam A; ran='touch {tmp_path}/ran; cat'\n"
        'for key in core.fsmonitor filter.x.clean diff.external; do git config $key "$ran"; done\n'
        "echo '* filter=x' > .gitattributes; mkfifo .git/refs/heads/pipe .git/objects/pack/a.idx"
    )
    for verb in ("diff", "keep", "undo", "redo"):
        either.do(verb)
    assert (either.git("log", "-2", "--format=%s"), (tmp_path / "ran").exists()) == (
        "Add .gitattributes\nA",
        False,
    )


def test_a_run_that_stops_short_leaves_its_changes_waiting(either):
    before = either.state()
    assert "wait in its copy" in either.task("echo a >> harvest.py", state=State.INTERRUPTED)
    assert (either.state(), "+a" in either.do("diff").detail) == (before, True)
    either.do("undo")
    assert either.do("redo").words == "Task 1's changes are back, and wait for keep."
    either.task("tail -1 harvest.py", resuming=1)
    assert (either.output, either.read("harvest.py")[-2:]) == ("a\n", "a\n")


def in_a_process_that_is_killed(work):
    if (child := os.fork()) == 0:
        try:
            work(lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL


def test_a_kill_leaves_nothing_in_the_folder_and_loses_nothing_of_the_tasks(either):
    world, before = either.world, everything(either.path)
    world.running_task()

    def work(die):
        with copy_for_run(TaskChanges(world.installation, world.task()), print) as (_, view):
            either.agent(
                "echo a >> harvest.py; git commit -qam A; touch new .git/config.lock", view
            )
            die()

    in_a_process_that_is_killed(work)
    assert (everything(either.path), "+a" in either.do("diff").detail) == (before, True)
    recover_changes(world.installation)
    take_up_leftovers(world.context)
    assert world.task().state == "queued"
    world.limited_task(world.claim("1"))
    assert "Its changes wait in its copy" in result_in_words(world.task())
    either.do("keep")
    assert (either.git("log", "-2", "--format=%s"), either.git("status", "-s")) == (
        "Add new\nA",
        "",
    )


def test_a_kill_while_changes_come_home_is_finished_at_the_next_start(bench):
    bench.task("echo a >> harvest.py; touch new; git add .; git commit -qm A", state=State.FAILED)

    def work(die):
        History.move = die
        bench.do("keep")

    in_a_process_that_is_killed(work)
    assert bench.git("status", "-s").split() == ["M", "harvest.py", "??", "new"]
    recover_changes(bench.world.installation)
    assert (bench.git("log", "-1", "--format=%s"), bench.git("status", "-s")) == ("A", "")
    assert bench.standing() == "applied"


def test_a_file_that_is_being_written_does_not_stop_a_task(bench):
    bench.owner(
        "head -c 10000000 /dev/urandom > live.db\n"
        "(while [ ! -e ../stop ] && [ -e live.db ]; do\n"
        "date +%N | dd of=live.db conv=notrunc; done) >/dev/null 2>&1 &"
    )
    try:
        said = [bench.task(f"touch {name}") for name in "ab"]
    finally:
        (bench.path / "../stop").touch()
    assert said == [f"One file changed. It added {name}." for name in "ab"]


def test_stored_changes_are_packed_and_capped_but_work_that_is_nowhere_else_stays(bench):
    installation = bench.world.installation
    bench.owner("head -c 4000000 /dev/urandom > rows.db; git add .; git commit -qm Rows")
    for _ in range(5):
        bench.task("echo row >> rows.db")
    bench.task("echo a >> harvest.py")
    bench.do("keep", 6)
    bench.task("echo unique > new", state=State.FAILED)
    keep_to_cap(installation)
    assert size_of(installation.data_dir / "snapshots") < 5_000_000
    bench.world.home.set("copies_limit_gb", "0.000001")
    keep_to_cap(installation)
    assert (list(installation.copies.rglob("rows.db")), bench.standing(6)) == ([], "kept")
    assert "was pruned" in bench.refusal("undo", 6)
    bench.do("undo", 5)
    bench.do("keep", 7)
    assert (bench.read("new"), (bench.path / "rows.db").stat().st_size) == ("unique\n", 4_000_016)
