"""What a pull request holds, with the real git and gh, and a stand-in for GitHub."""

import shutil
import subprocess

import pytest

from ringback_local.changes.pull_requests import BranchMoved, WorkflowChanged
from ringback_local.changes.task_changes import TaskChanges
from ringback_local.demo.sample_project import CHECK
from ringback_local.worker.jobs.changes import conflict_instructions
from ringback_runtime.errors import RingbackError
from ringback_runtime.tasks.evidence import Check
from tests.support.github_api import TOKEN

pytestmark = pytest.mark.slow

BRANCH = "ringback/task-1"


def files_in(bench, task=1, base="main"):
    return bench.remote("diff", "--name-only", f"{base}...ringback/task-{task}").split()


def offered(bench):
    return [each.says for each in bench.refused.buttons]


def set_task(bench, number, **fields):
    world = bench.world
    world.context.transact(lambda tx: tx.put(world.task(number).model_copy(update=fields)))


@pytest.mark.parametrize("worktrees", [False, True])
def test_each_holds_only_its_own_change_on_the_remotes_base(github, bench, worktrees):
    bench.set_project(worktrees=worktrees)
    bench.owner("touch mine; git add mine; git commit -qm Mine; echo private >> test_harvest.py")
    bench.task("echo a >> harvest.py; git add -A; git commit -qm 'Add a line'")
    bench.task("touch b.txt")
    bench.colleague("touch theirs")
    before, branches = bench.state(), bench.git("branch", "-v")
    found = bench.do("pull_request")
    assert found.words == 'Pull request 7 is open for task 1, as "Add a line".'
    assert found.detail == "http://github.localhost/me/orchard/pull/7"
    assert bench.do("pull_request", 2).words.endswith('for task 2, as "Add b.txt".')
    assert (files_in(bench, 1), files_in(bench, 2)) == (["harvest.py"], ["b.txt"])
    assert bench.remote("log", "--format=%s", BRANCH) == "Add a line\nTheirs\nCount the crates"
    assert [each["baseRefName"] for each in github.pull_requests] == ["main", "main"]
    assert (bench.state(), bench.git("branch", "-v")) == (before, branches)

    assert bench.do("pull_request").words == "Pull request 7 already has all of task 1."
    assert not bench.update()
    first, says = bench.remote("rev-parse", BRANCH), "<follow-up-commit>Add more</follow-up-commit>"
    bench.task("echo b >> harvest.py", resuming=1, says=says)
    assert bench.do("pull_request").words == 'Pull request 7 has a further commit, "Add more".'
    bench.task("sed -i '/^a$/d' harvest.py; touch c.txt", resuming=1)
    assert bench.update()
    assert bench.remote("rev-parse", f"{BRANCH}~2") == first
    assert bench.remote("show", f"{BRANCH}:harvest.py").endswith("per_crate\nb")
    assert bench.world.task().pull_request.pushed == bench.remote("rev-parse", BRANCH)
    assert (files_in(bench), len(github.pull_requests)) == (["c.txt", "harvest.py"], 2)


def test_one_that_needs_an_earlier_task_says_so_and_can_be_stacked(github, bench):
    bench.task("echo a > a.txt")
    bench.task("touch other.txt")
    bench.task("sed -i s/a/b/ a.txt")
    assert "it builds on task 1's work in a.txt" in bench.refusal("pull_request", 3)
    assert offered(bench) == ["/pr 1", "/pr 3 on 1"]
    assert "task 1 has no open pull request" in bench.refusal("pull_request", 3, on=1)
    assert bench.remote("branch") == "* main"
    bench.do("pull_request")
    assert bench.do("pull_request", 3, on=1).words.endswith("It is stacked on task 1's.")
    assert (github.pull_requests[1]["baseRefName"], files_in(bench, 3, BRANCH)) == (
        BRANCH,
        ["a.txt"],
    )
    assert bench.remote("show", "ringback/task-3:a.txt") == "b"


@pytest.mark.sandbox
def test_one_whose_check_needs_an_earlier_task_is_found_out(github, bench):
    bench.set_project(check=CHECK)
    bench.task("sed -i 's|apples // per_crate|-(-apples // per_crate)|' harvest.py")
    bench.task("touch notes.txt")
    evidence = bench.world.task(2).evidence.model_copy(update={"check": Check(result="passed")})
    set_task(bench, 2, evidence=evidence)
    assert "check fails on main without task 1's work" in bench.refusal("pull_request", 2)
    assert (offered(bench)[-1], "AssertionError" in bench.refused.detail) == ("/pr 2 anyway", True)
    assert bench.do("pull_request", 2, anyway=True).words.endswith("Its check fails there.")
    assert "I ran the tests: 1 of 1 fails." in github.pull_requests[0]["body"]


def test_nothing_of_the_owners_is_published_unasked_and_nothing_in_vain(github, bench, environment):
    bench.owner("echo private >> harvest.py")
    bench.task("sed -i s/private/public/ harvest.py")
    assert "builds on your uncommitted work in harvest.py" in bench.refusal("pull_request")
    assert "commit or keep that first" in bench.refusal("pull_request", with_mine=True)
    bench.owner("git checkout -q .; echo mine > mine; git add mine; git commit -qm Mine")
    bench.task("echo ours > mine")
    assert "builds on your unpushed commits in mine" in bench.refusal("pull_request", 2)
    assert offered(bench) == ["/pr 2 with mine"]
    environment["GH_TOKEN"] = "expired"
    assert "Bad credentials" in bench.refusal("pull_request", 2, with_mine=True)
    environment["GH_TOKEN"] = TOKEN
    assert bench.remote("branch") == "* main"
    assert bench.do("pull_request", 2, with_mine=True).words.endswith("one commit of yours.")
    bench.task("touch new.txt")
    bench.do("keep", 3)
    bench.git("push")
    assert "already on main" in bench.refusal("pull_request", 3)


def test_the_base_is_the_branch_that_the_work_was_done_on_if_the_remote_has_it(github, bench):
    bench.owner(
        "git switch -qc release; touch r; git add r; git commit -qm R; git push -q origin HEAD"
    )
    bench.owner("echo secret.txt > .git/info/exclude")
    bench.task("touch a secret.txt")
    bench.do("ignored")
    assert bench.do("pull_request").words.endswith("It goes into release.")
    bench.owner("git switch -qc local main")
    bench.task(
        "git switch -qc side; touch b c; git add b; git commit -qm B; git push -q origin side"
    )
    assert "Its agent also pushed the branch side" in bench.do("pull_request", 2).words
    assert [each["baseRefName"] for each in github.pull_requests] == ["release", "main"]
    assert (files_in(bench, 1, "release"), files_in(bench, 2)) == (["a"], ["b", "c"])


def test_an_update_stops_at_a_workflow_and_at_someone_elses_commit(github, bench):
    bench.task("touch a")
    bench.do("pull_request")
    bench.task("mkdir -p .github/workflows; touch .github/workflows/ci.yml", resuming=1)
    with pytest.raises(WorkflowChanged) as raised:
        bench.update()
    assert (raised.value.paths, files_in(bench)) == ([".github/workflows/ci.yml"], ["a"])
    assert bench.update(may_change_workflows=True)
    bench.colleague("touch theirs", BRANCH)
    bench.task("touch b", resuming=1)
    with pytest.raises(BranchMoved):
        bench.update()
    assert "their commits stay" in bench.do("pull_request").words
    assert files_in(bench) == [".github/workflows/ci.yml", "a", "b", "theirs"]
    bench.remote("update-ref", f"refs/heads/{BRANCH}", "main")
    assert "someone else has pushed" in bench.refusal("pull_request")


def test_a_conflict_with_the_base_is_settled_by_a_merge_that_leaves_the_owner_alone(github, bench):
    bench.task("echo ours >> harvest.py")
    bench.colleague("echo theirs >> harvest.py; mkdir -p .github/actions; touch .github/actions/x")
    assert bench.do("pull_request").words.endswith("It conflicts with main, which has moved on.")
    first, before = bench.remote("rev-parse", BRANCH), (bench.state(), bench.git("branch"))
    told = conflict_instructions(TaskChanges(bench.world.installation, bench.world.task()))
    steps = "\n".join(line for line in told.splitlines() if line.startswith("    "))
    steps = f"TMPDIR=$(mktemp -d -p {bench.path.parent})\n{steps} || true\n"
    commit = "git commit -q --no-verify -am Merge"
    bench.task(steps + commit, resuming=1)
    with pytest.raises(RingbackError, match=r"conflict markers left in harvest\.py"):
        bench.update()
    bench.task(f"{steps}sed -i '/^[<=>]\\{{7\\}}/d' harvest.py; {commit}", resuming=1)
    assert (bench.update(), bench.update()) == (True, False)
    assert bench.remote("rev-parse", f"{BRANCH}^@").split() == [
        first,
        bench.remote("rev-parse", "main"),
    ]
    assert (bench.state(), bench.git("branch")) == before
    bench.task("sed -i '1i # Crates' harvest.py", resuming=1)
    assert bench.update()
    merged = bench.remote("show", f"{BRANCH}:harvest.py").splitlines()
    assert (merged[0], merged[-2:], files_in(bench)) == (
        "# Crates",
        ["ours", "theirs"],
        ["harvest.py"],
    )


def test_a_conflict_that_the_task_settles_in_its_own_files_is_a_merge_too(github, bench):
    bench.set_project(worktrees=True)
    bench.task("echo ours >> harvest.py")
    bench.do("pull_request")
    bench.colleague("echo theirs >> harvest.py; touch theirs")
    bench.task(
        "git commit -qam Ours; git pull -q --no-rebase || true\n"
        "sed -i '/^[<=>]\\{7\\}/d' harvest.py; git commit -qam Merge",
        resuming=1,
    )
    assert bench.update()
    assert bench.remote("rev-parse", f"{BRANCH}^2") == bench.remote("rev-parse", "main")
    assert bench.remote("diff", "-U0", "main", BRANCH).splitlines()[5:] == ["+ours"]


def test_a_push_that_a_kill_left_unrecorded_is_still_ringbacks_own(github, bench):
    bench.task("touch a")
    bench.do("pull_request")
    opened = bench.world.task().pull_request
    bench.task("rm a", resuming=1)
    assert (bench.update(), files_in(bench)) == (True, [])
    set_task(bench, 1, pull_request=opened)
    head = bench.remote("rev-parse", BRANCH)
    assert bench.update()
    assert (bench.world.task().pull_request.pushed, bench.remote("rev-parse", BRANCH)) == (
        head,
        head,
    )


def test_work_after_a_merge_gets_a_pull_request_of_its_own(github, bench):
    bench.task("echo a > a.txt")
    bench.do("pull_request")
    bench.colleague("echo a > a.txt")  # As a squash would.
    github.pull_requests[0]["state"] = "MERGED"
    merged = bench.world.task().pull_request.model_copy(update={"state": "merged"})
    set_task(bench, 1, pull_request=merged)
    assert "already on main" in bench.refusal("pull_request")
    bench.task("touch b.txt", resuming=1)
    assert bench.do("pull_request").words == 'Pull request 8 is open for task 1, as "Add b.txt".'
    assert files_in(bench) == ["b.txt"]


def test_a_branch_pushed_by_an_earlier_release_is_added_to_and_a_strangers_is_not(github, bench):
    bench.task("touch a")
    bench.do("keep")
    bench.git("push", "origin", f"HEAD:refs/heads/{BRANCH}", "HEAD^:refs/heads/ringback/task-2")
    bench.task("touch b", resuming=1)
    bench.do("pull_request")
    assert bench.remote("log", "--format=%s", f"main..{BRANCH}") == "Add b\nAdd a"
    bench.task("touch c")
    assert "that is not this task's" in bench.refusal("pull_request", 2)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_files_go_with_it(github, bench, tmp_path):
    address = f"file://{bench.orchard.remote}"
    bench.owner(
        f"git lfs install; git config lfs.url {address}; git lfs track '*.bin'\n"
        "echo old > old.bin; git add .; git commit -qm Old; git push -q"
    )
    bench.task("echo new > new.bin")
    bench.do("pull_request")
    bench.task("echo newer > old.bin", resuming=1)
    assert bench.update()
    assert bench.remote("show", f"{BRANCH}:new.bin").startswith("version https://git-lfs")
    bench.git("clone", "-b", BRANCH, address, str(clone := tmp_path / "clone"))
    assert [(clone / name).read_text() for name in ("new.bin", "old.bin")] == ["new\n", "newer\n"]


@pytest.mark.parametrize("kind", ["ssh", "gpg"])
def test_commits_are_signed_if_the_owners_are(github, bench, environment, request, kind):
    if kind == "ssh":
        bench.owner(
            "ssh-keygen -qN '' -t ed25519 -f ../key; echo \"* $(cat ../key.pub)\" > ../signers\n"
            'git config gpg.format ssh; git config user.signingKey "$PWD/../key"\n'
            'git config gpg.ssh.allowedSignersFile "$PWD/../signers"'
        )
    elif shutil.which("gpg"):
        stop = ["gpgconf", "--kill", "all"]  # Those of this test's own home folder.
        request.addfinalizer(lambda: subprocess.run(stop, env=environment, check=False))
        who = "'Rehearsal <rehearsal@example.test>'"
        bench.owner(f"gpg -q --batch --passphrase '' --quick-gen-key {who} ed25519 2> /dev/null")
    else:
        pytest.skip("needs gpg")
    bench.git("config", "commit.gpgSign", "true")
    bench.task("touch a")
    bench.colleague("touch theirs")
    before = bench.state()
    bench.do("pull_request")
    bench.do("keep")
    assert bench.git("show", "-s", "--format=%G?", "main") == "G"
    assert bench.git("show", "-s", "--format=%G?", f"origin/{BRANCH}") == "G"
    bench.do("undo")
    bench.task("git switch -qc side; touch b")
    assert bench.git("show", "-s", "--format=%G?", "side") == "G"
    bench.git("config", "user.signingKey", "nobody@example.test")
    bench.task("touch a")
    assert "could not be signed" in bench.refusal("keep", 3)
    assert bench.state() == before
