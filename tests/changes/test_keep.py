"""Keeping a task's changes: as a commit, a merge or a pull request."""

from subprocess import CalledProcessError

import pytest

from ringback_runtime.errors import RingbackError
from tests.support.github_api import TOKEN

HOOKS = (
    *("pre-commit", "commit-msg", "post-commit", "post-checkout", "post-merge", "pre-push"),
    *("pre-merge-commit", "post-index-change", "reference-transaction"),
)


def test_keep_commits_the_tasks_files_and_no_others(bench):
    bench.owner("echo staged > staged.txt; git add staged.txt; echo mine >> .gitignore")
    before = bench.state()
    bench.task("echo a >> harvest.py; echo b > new.txt; rm test_harvest.py")
    assert bench.do("keep").words == "Task 1 is committed to main."
    assert bench.git("show", "--name-status", "--format=%s").split() == [
        *("Fix", "the", "test", "M", "harvest.py", "A", "new.txt", "D", "test_harvest.py")
    ]
    assert bench.git("status", "--porcelain").split() == ["M", ".gitignore", "A", "staged.txt"]
    assert "already committed" in bench.do("keep").words
    bench.do("undo")
    assert bench.state() == before
    assert "it is undone" in bench.refusal("keep")


def test_keep_owns_up_to_earlier_edits_and_refuses_later_ones(bench):
    bench.owner("echo mine >> harvest.py")
    bench.task("echo a >> harvest.py; touch new.txt")
    assert bench.do("keep").words.endswith("your own earlier edits to harvest.py.")
    bench.task("echo b >> harvest.py")
    bench.owner("echo unchecked >> harvest.py")
    assert "later edits to harvest.py" in bench.refusal("keep", 2)


@pytest.mark.parametrize("meanwhile", ["true", "touch mine; git add mine; git commit -qm Mine"])
def test_a_worktree_is_merged_and_removed_and_the_merge_can_be_undone(bench, meanwhile):
    bench.set_project(worktrees=True)
    bench.owner("echo '# Mine' >> .gitignore")
    untouched = bench.state()
    worktree = bench.task("echo a >> harvest.py; git commit -qam A; touch new.txt").folder
    assert bench.state() == untouched
    bench.owner(meanwhile)
    before = bench.state()
    assert bench.do("keep").words == "Task 1 is merged into main."
    assert ((bench.path / "new.txt").exists(), worktree.exists()) == (True, False)
    assert (bench.git("branch"), bench.git("status", "--porcelain")) == ("* main", "M .gitignore")
    assert "harvest.py and new.txt" in bench.do("diff").words
    bench.do("undo")
    assert bench.state() == before


def test_a_commit_that_changes_the_workspace_is_not_merged(bench):
    bench.set_project(worktrees=True)
    entry = "100644,$(git hash-object -w harvest.py),.metaproject/flows/a.json"
    bench.task(
        f"echo a >> harvest.py; git update-index --add --cacheinfo {entry};"
        " git update-index --skip-worktree .metaproject/flows/a.json; git commit -qam A"
    )
    assert "its commits change .metaproject" in bench.refusal("keep")


def test_nor_is_one_that_drops_what_the_owner_has_added_to_it(bench):
    bench.set_project(worktrees=True)
    bench.task("echo a >> harvest.py; git commit -qam A")
    bench.owner("mkdir .metaproject; touch .metaproject/rule.md; git add .; git commit -qm Rule")
    bench.task("git merge -s ours -m B main", resuming=1)
    assert "its commits change .metaproject" in bench.refusal("keep")


def test_what_the_workspace_gains_during_a_task_is_not_the_tasks(bench):
    bench.task("touch new.txt; mkdir .metaproject; touch .metaproject/note.md")
    assert bench.do("diff").words.startswith("Task 1 changed new.txt.")
    bench.do("undo")
    assert (bench.path / ".metaproject/note.md").exists()


def test_a_question_after_a_merge_does_not_cost_its_undo(bench):
    bench.set_project(worktrees=True)
    before = bench.state()
    bench.task("touch new.txt")
    bench.do("keep")
    assert not bench.task("true", resuming=1).is_worktree
    bench.do("undo")
    assert (bench.state(), bench.git("branch")) == (before, "* main")


@pytest.mark.parametrize(
    ("meanwhile", "why"),
    [
        (
            "echo mine >> harvest.py; git commit -qam Mine",
            "conflicts with later commits, in harvest.py",
        ),
        ("echo mine >> harvest.py", "would be overwritten"),
    ],
)
def test_a_merge_that_cannot_be_clean_changes_nothing(bench, meanwhile, why):
    bench.set_project(worktrees=True)
    bench.task("echo a >> harvest.py")
    bench.owner(meanwhile)
    assert why in bench.refusal("keep")
    assert "+a" in bench.do("diff").detail


@pytest.mark.parametrize("worktrees", [False, True])
def test_ringbacks_own_git_runs_nothing_that_a_task_could_write(github, bench, tmp_path, worktrees):
    ran = tmp_path / "ran"
    (bench.path / ".husky").mkdir()
    for hook in HOOKS:
        (bench.path / ".husky" / hook).write_text(f"#!/bin/sh\necho {hook} >> {ran}\n")
    bench.owner("chmod +x .husky/*; git add .husky; git commit -qm Hooks; git push -q")
    bench.git("config", "core.hooksPath", ".husky")
    bench.set_project(worktrees=worktrees)
    bench.task(
        f"touch new.txt; git init -q inner; git -C inner config core.fsmonitor 'touch {ran}'"
    )
    for verb in ("diff", "undo", "redo", "pull_request"):
        bench.do(verb)
    assert not ran.exists()


def test_a_filter_that_a_task_could_write_stops_keep_but_not_undo(bench, tmp_path):
    bench.git("config", "filter.tidy.clean", "./tidy.sh")
    bench.task(
        f"printf '#!/bin/sh\\ntouch {tmp_path}/ran; cat' > tidy.sh; chmod +x tidy.sh\n"
        "echo '* filter=tidy' > .gitattributes"
    )
    assert "would run a file" in bench.refusal("keep")
    bench.do("undo")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("worktrees", [False, True])
def test_a_pull_request_goes_from_a_branch_of_its_own(github, bench, worktrees):
    bench.set_project(worktrees=worktrees)
    bench.task("echo a >> harvest.py")
    found = bench.do("pull_request")
    assert found.words == "Pull request 7 is open for task 1."
    assert found.detail == "http://github.localhost/me/orchard/pull/7"
    [opened] = github.pull_requests
    assert (opened["baseRefName"], opened["headRefName"]) == ("main", "ringback/task-1")
    assert (opened["title"], "    The plums are ripe." in opened["body"]) == ("Fix the test", True)
    remote = ("-C", str(bench.orchard.remote), "log", "--format=%s")
    assert bench.git(*remote, "ringback/task-1") == "Fix the test\nCount the crates"
    assert bench.git(*remote, "main") == "Count the crates"

    bench.task("echo b >> harvest.py", resuming=1)
    assert (bench.do("pull_request").detail, len(github.pull_requests)) == (found.detail, 1)
    assert len(bench.git(*remote, "ringback/task-1").splitlines()) == 3


def test_nothing_is_published_by_surprise_or_in_vain(github, bench, environment):
    bench.owner("echo private >> harvest.py")
    bench.task("echo a >> harvest.py")
    assert "publish your own edits to harvest.py" in bench.refusal("pull_request")
    bench.do("keep")
    environment["GH_TOKEN"] = "expired"
    assert "Bad credentials" in bench.refusal("pull_request")
    environment["GH_TOKEN"] = TOKEN
    assert "task-1" not in bench.git("ls-remote", "origin")

    bench.task("touch new.txt")
    assert "also holds one other commit" in bench.do("pull_request", 2).words
    bench.git("push")
    assert "already on main" in bench.refusal("pull_request")


def test_line_endings_that_git_converts_are_not_the_owners_edits(bench):
    bench.owner(
        "echo '*.txt text eol=crlf' > .gitattributes; printf 'a\\r\\n' | tee one.txt > two.txt\n"
        "git add -A; git commit -qm Dos; printf 'mine\\r\\n' >> two.txt"
    )
    bench.task("printf 'b\\r\\n' | tee -a one.txt >> two.txt")
    assert bench.do("keep").words.endswith("your own earlier edits to two.txt.")


def test_the_owners_edits_that_a_task_committed_are_not_published_by_surprise(github, bench):
    bench.owner("echo private > notes.txt; echo private >> harvest.py")
    bench.task("echo a >> harvest.py; touch new.txt; git add -A; git commit -qm All")
    assert "your own edits to harvest.py and notes.txt" in bench.refusal("pull_request")
    assert bench.do("keep").words.endswith("your own earlier edits to harvest.py and notes.txt.")
    assert bench.do("pull_request").words == "Pull request 7 is open for task 1."


def test_a_pull_request_owns_up_to_commits_made_after_its_task(github, bench):
    bench.task("touch new.txt")
    bench.owner("touch mine; git add mine; git commit -qm Mine")
    assert "also holds one other commit" in bench.do("pull_request").words


def test_after_a_kill_what_may_be_the_owners_is_not_published(github, bench):
    checkout = bench.task("true")
    ledger = checkout.ledger()
    ledger.opened = checkout.snapshots.take()
    checkout.save(ledger)
    bench.owner("echo private > notes.txt")
    assert "was killed" in bench.refusal("pull_request")
    assert "was killed" in bench.do("keep").words
    bench.do("pull_request")


def test_keep_deletes_nothing_that_a_sparse_checkout_leaves_out(bench):
    bench.owner(
        "mkdir a b; touch a/1 b/2; git add .; git commit -qm Two; git sparse-checkout set a"
    )
    bench.set_project(worktrees=True)
    bench.task("touch a/new")
    bench.do("keep")
    assert bench.git("show", "--name-status", "--format=").split() == ["A", "a/new"]


def test_a_merge_owns_up_to_the_branch_that_its_task_started_on(bench):
    bench.set_project(worktrees=True)
    bench.owner("git checkout -qb draft; touch draft; git add draft; git commit -qm Draft")
    bench.task("touch new.txt")
    bench.git("checkout", "main")
    assert "brought in one commit that it started from" in bench.do("keep").words


def test_a_worktree_is_not_removed_with_work_that_no_commit_holds(bench):
    bench.set_project(worktrees=True)
    worktree = bench.task("git init -q inner; echo work > inner/file").folder
    assert (worktree / "inner/file").exists()
    bench.task("touch new.txt", resuming=1)
    assert "would lose inner/" in bench.refusal("keep")


def test_a_run_that_fails_leaves_no_empty_worktree(bench):
    bench.set_project(worktrees=True)
    with pytest.raises(CalledProcessError):
        bench.task("false")
    assert bench.git("branch") == "* main"


@pytest.mark.parametrize(("script", "why"), [("true", "top of"), ("git init -q", "a commit")])
def test_a_task_that_cannot_have_its_worktree_does_not_run_in_the_owners_folder(bench, script, why):
    bench.owner(f"mkdir part; cd part; {script}")
    bench.set_project(path=bench.path / "part", worktrees=True)
    with pytest.raises(RingbackError, match=why):
        bench.task("touch new.txt")


def test_what_the_owner_commits_between_two_runs_is_not_an_earlier_edit(bench):
    bench.task("touch new.txt")
    bench.owner("echo mine >> harvest.py; git commit -qam Mine")
    bench.task("echo a >> harvest.py", resuming=1)
    assert bench.do("keep").words == "Task 1 is committed to main."
