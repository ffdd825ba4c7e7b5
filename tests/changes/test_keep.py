"""Keeping a task's changes: as a commit or a merge."""

import re

import pytest

COMMITTED = re.compile(r'Task 1 is committed to main, as "[^"]+"\.')
HOOKS = (
    *("pre-commit", "commit-msg", "post-commit", "post-checkout", "post-merge", "pre-push"),
    *("pre-merge-commit", "post-index-change", "reference-transaction"),
)


def test_keep_commits_the_tasks_files_and_no_others(bench):
    bench.owner("echo staged > staged.txt; git add staged.txt; echo mine >> .gitignore")
    before = bench.state()
    bench.task("echo a >> harvest.py; echo b > new.txt; rm test_harvest.py")
    assert bench.do("keep").words == (
        'Task 1 is committed to main, as "Update harvest.py, add new.txt, remove test_harvest.py".'
    )
    assert bench.git("show", "--name-status", "--format=").split() == [
        *("M", "harvest.py", "A", "new.txt", "D", "test_harvest.py")
    ]
    assert bench.git("status", "--porcelain").split() == ["M", ".gitignore", "A", "staged.txt"]
    assert "already committed" in bench.do("keep").words
    bench.do("undo")
    assert bench.state() == before
    assert "it is undone" in bench.refusal("keep")


@pytest.mark.parametrize(
    "script", ["true", "git add harvest.py", "git commit -qm A test_harvest.py"]
)
def test_keep_commits_the_tasks_own_lines_in_a_file_that_the_owner_has_edited(bench, script):
    bench.owner("echo before >> harvest.py")
    bench.task(f"echo a >> harvest.py; echo t >> test_harvest.py; {script}")
    bench.owner("echo after >> harvest.py")
    for resuming, lines in ((None, ["+a"]), (1, ["+b"])):
        if resuming:
            bench.task("echo b >> harvest.py", resuming=1)
        assert COMMITTED.fullmatch(bench.do("keep").words)
        assert bench.git("show", "-U0", "harvest.py").splitlines()[-1:] == lines
    assert bench.read("harvest.py").split()[-4:] == ["before", "a", "after", "b"]
    assert not {"before", "after"} & set(bench.git("show", "HEAD:harvest.py").split())
    assert bench.standing() == "kept"


def test_keep_finishes_a_file_that_the_task_had_partly_committed(bench):
    bench.task("echo a >> harvest.py; git commit -qam A; sed -i s/^a$/b/ harvest.py")
    assert COMMITTED.fullmatch(bench.do("keep").words)
    assert (bench.git("status", "-s"), bench.read("harvest.py")[-2:]) == ("", "b\n")


def test_keep_owns_up_to_lines_that_cannot_be_parted_and_refuses_later_edits_to_its_own(bench):
    bench.owner("echo mine >> harvest.py")
    bench.task("sed -i s/mine/ours/ harvest.py")
    assert bench.do("keep").words.endswith("your own earlier edits to harvest.py.")
    bench.task("echo b >> harvest.py")
    bench.owner("sed -i s/^b$/unchecked/ harvest.py")
    assert "later edits to harvest.py" in bench.refusal("keep", 2)


def test_keep_leaves_alone_a_conflict_that_the_owner_has_yet_to_settle(bench):
    bench.owner(
        "echo a >> harvest.py; git stash -q; echo b >> harvest.py; git commit -qam B\n"
        "git stash pop -q || true"
    )
    bench.task("sed -i 1d harvest.py")
    assert "unsettled conflict in harvest.py" in bench.refusal("keep")


@pytest.mark.parametrize("meanwhile", ["true", "touch mine; git add mine; git commit -qm Mine"])
def test_with_worktrees_a_task_starts_from_the_last_commit_and_waits(either, meanwhile):
    either.set_project(worktrees=True)
    either.owner("echo .venv >> .gitignore; mkdir .venv; touch .venv/python draft")
    untouched = either.state()
    said = either.task(
        "test ! -e draft; test -e .venv/python; echo a >> harvest.py; git commit -qam A"
    )
    assert (either.state(), either.standing()) == (untouched, "waiting")
    assert said.endswith("Its changes wait in its copy, and are not in your folder.")
    either.owner(meanwhile)
    either.task("git log --format=%s | grep -qx A; touch new.txt", resuming=1)
    before = either.state()
    assert either.do("keep").words == 'Task 1 is merged into main, as "Add new.txt".'
    assert either.git("status", "-s").split() == ["M", ".gitignore", "??", "draft"]
    assert "harvest.py and new.txt" in either.do("diff").words
    either.task("true", resuming=1)
    either.do("undo")
    assert (either.state(), either.git("branch")) == (before, "* main")


@pytest.mark.parametrize("then", ["git commit -qam Mine", "true"])
def test_a_merge_that_cannot_be_clean_changes_nothing(bench, then):
    bench.set_project(worktrees=True)
    bench.task("echo a >> harvest.py")
    bench.owner(f"echo mine >> harvest.py; {then}")
    assert "conflicts with changes made meanwhile to harvest.py" in bench.refusal("keep")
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
        bench.do(verb, without_hooks=True)
    bench.do("keep", without_hooks=True)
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


def test_line_endings_that_git_converts_are_not_the_owners_edits(bench):
    bench.owner(
        "echo '*.txt text eol=crlf' > .gitattributes; printf 'a\\r\\n' | tee one.txt > two.txt\n"
        "git add -A; git commit -qm Dos; printf 'mine\\r\\n' >> two.txt"
    )
    bench.task("printf 'b\\r\\n' | tee -a one.txt >> two.txt")
    assert COMMITTED.fullmatch(bench.do("keep").words)
    assert [bench.git("show", f"HEAD:{name}") for name in ("one.txt", "two.txt")] == ["a\nb"] * 2


def test_keep_deletes_nothing_that_a_sparse_checkout_leaves_out(bench):
    bench.owner(
        "mkdir a b; touch a/1 b/2; git add .; git commit -qm Two; git sparse-checkout set a"
    )
    bench.set_project(worktrees=True)
    bench.task("touch a/new")
    bench.do("keep")
    assert bench.git("show", "--name-status", "--format=").split() == ["A", "a/new"]


def test_what_the_owner_commits_between_two_runs_is_not_an_earlier_edit(bench):
    bench.task("touch new.txt")
    bench.owner("echo mine >> harvest.py; git commit -qam Mine")
    bench.task("echo a >> harvest.py", resuming=1)
    assert COMMITTED.fullmatch(bench.do("keep").words)
