"""Fetching, pushing, signing and gh, from a copy that has none of the owner's credentials."""

import shutil

import pytest

from ringback_local.machine.github import only_reads

pytestmark = pytest.mark.slow

COMMIT = "echo a >> harvest.py; git commit -qam A"


def on_remote(bench, *words):
    return bench.git("-C", str(bench.orchard.remote), *words)


def test_a_branch_that_is_only_on_the_remote_is_fetched_unasked(either):
    either.owner(
        "git clone -q $(git remote get-url origin) ../other; cd ../other; git switch -qc theirs\n"
        "mkdir .claude; touch .claude/x; git add .; git commit -qm Theirs; git tag -am V v1\n"
        "git push -q --tags origin theirs"
    )
    before = either.state()
    either.task(f"git fetch -q; git switch -q theirs; git describe; {COMMIT}")
    assert (either.output, either.asked, either.state()) == ("v1\n", [], before)
    assert either.git("log", "-2", "--format=%s", "theirs") == "A\nTheirs"
    assert either.do("diff").words.startswith("Task 1 changed harvest.py.")
    either.git("fsck")


def test_a_task_can_pull_and_push_when_it_has_also_fetched_branches_that_it_does_not_use(either):
    either.owner(
        "git clone -q ../orchard-remote.git ../colleague; cd ../colleague\n"
        "echo a > theirs; git add .; git commit -qm Theirs; git push -q\n"
        "git commit -qm Aside --allow-empty; git push -q origin HEAD:aside"
    )
    either.task(f"{COMMIT}; git pull -q --rebase; git push -q")
    assert (either.read("theirs"), either.git("status", "-sb")) == ("a\n", "## main...origin/main")
    assert either.orchard.pushed_commits()[1] == "Theirs"


def test_looking_at_what_a_remote_has_changes_nothing(bench):
    bench.owner(
        "git clone -q ../orchard-remote.git ../colleague; cd ../colleague; git tag v1\n"
        "echo a > theirs; git add .; git commit -qm Theirs; git tag -am Two v2; git push -q --tags"
    )
    said = bench.task("git fetch -q --tags; git switch -q --detach v2; test -e theirs")
    assert (said, bench.standing()) == ("No files changed.", "none")
    assert bench.task("git fetch -q --tags; git tag v3 v2^{}").endswith("It made the tag v3.")


def test_a_push_runs_its_hook_inside_and_then_takes_one_yes(either):
    either.owner(
        "printf '#!/bin/sh\\necho hook; test -e ok' > .git/hooks/pre-push; chmod +x .git/hooks/*"
    )
    either.task(f"{COMMIT}; ! git push -q; touch ok; git push -q; git status -sb")
    assert either.output.split("\n")[:3] == ["hook", "hook", "## main...origin/main"]
    assert (either.asked, on_remote(either, "log", "-1", "--format=%s")) == (
        ["git push origin main"],
        "A",
    )
    assert either.git("status", "-sb").startswith("## main...origin/main\n")
    assert "they were pushed" in either.do("undo").words


@pytest.mark.parametrize(
    ("push", "shown"),
    [
        ("git push origin HEAD:refs/heads/fix", "git push origin main:fix"),
        ("git push --force-with-lease", "git push --force origin main"),
        ("git push origin +main", "git push --force origin main"),
        ("git push origin --delete main", "git push origin :main"),
        ("git tag v1; git push --tags", "git push origin refs/tags/v1"),
    ],
)
def test_the_owner_is_shown_what_a_push_would_really_do_and_a_no_stops_it(bench, push, shown):
    before = on_remote(bench, "show-ref")
    bench.task(f"{COMMIT}; {push} 2>&1 || true", allows=False)
    assert (bench.asked, on_remote(bench, "show-ref")) == ([shown], before)
    assert "The owner said no" in bench.output


def test_a_push_that_holds_the_owners_uncommitted_work_says_so(bench):
    bench.owner("echo private > notes.txt; echo private >> test_harvest.py")
    bench.task("echo a >> harvest.py; git add harvest.py notes.txt; git commit -qm A; git push -q")
    assert bench.asked == ["git push origin main It holds your own uncommitted edits to notes.txt."]


def test_a_push_goes_where_the_owners_settings_say_whatever_the_copys_do(bench, tmp_path):
    bench.git("config", "http.extraHeader", "Authorization: s3cret")
    bench.git("remote", "add", "web", "https://me:s3cret@git.example/orchard")
    bench.task(
        f"! grep -r s3cret .git; git init -q --bare {tmp_path}/elsewhere; {COMMIT}\n"
        f"git remote set-url origin {tmp_path}/elsewhere; git push -q --dry-run; git push -q"
    )
    assert (len(bench.asked), on_remote(bench, "log", "-1", "--format=%s")) == (1, "A")
    assert "s3cret" not in bench.output


def test_a_commit_is_signed_with_a_key_that_the_task_never_has(bench):
    bench.owner(
        "ssh-keygen -qN '' -t ed25519 -f ../key; echo \"* $(cat ../key.pub)\" > ../signers\n"
        "git config gpg.format ssh; git config commit.gpgSign true\n"
        'git config user.signingKey "$PWD/../key"\n'
        'git config gpg.ssh.allowedSignersFile "$PWD/../signers"'
    )
    bench.task(f"{COMMIT}; echo letter > ../letter; ringback-sign -Y sign ../letter 2>&1 || true")
    assert bench.git("log", "-1", "--format=%s %G?") == "A G"
    assert "only commits and tags" in bench.output


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_files_are_in_the_copy_and_go_with_a_push(either):
    either.owner(
        "git lfs install --local; git lfs track '*.bin'; echo old > old.bin; git add .\n"
        "git commit -qm Old\n"
        'git remote set-url origin "file://$(git remote get-url origin)"; git push -q'
    )
    either.task(
        "rm old.bin; git checkout -q .; cat old.bin; echo new > new.bin\n"
        "git add .; git commit -qm New; git push -q"
    )
    assert (either.output, either.git("status", "-s")) == ("old\n", "")
    assert len(list(either.orchard.remote.glob("lfs/objects/*/*/*"))) == 2
    either.owner("rm new.bin; git remote remove origin; git checkout -q .")
    assert either.read("new.bin") == "new\n"


def test_gh_reads_the_repository_with_the_owners_sign_in_and_does_nothing_else(github, bench):
    bench.task("gh repo view --json name --jq .name; gh auth token 2>&1 || true")
    assert bench.output.startswith("orchard\nOnly gh that reads this repository")
    assert bench.world.installation.environment["GH_TOKEN"] not in bench.output


@pytest.mark.parametrize(
    ("words", "is_read"),
    [
        ("pr view 12 --comments", True),
        ("issue list --state=open --json title --jq .[].title", True),
        ("run view 5 --log-failed", True),
        ("api repos/{owner}/{repo}/pulls/3/comments --paginate", True),
        ("api /repos/me/orchard/issues?state=all", True),
        ("pr merge 12", False),
        ("pr view 12 --repo other/secret", False),
        ("pr view https://github.example/other/secret/pull/1", False),
        ("issue view other/secret#1", False),
        ("issue list --search repo:other/secret", False),
        ("repo view other/secret", False),
        ("pr list --json title --jq $ENV.GH_TOKEN", False),
        ("api repos/other/secret/issues", False),
        ("api repos/me/orchard/issues/../../../other/secret", False),
        ("api repos/me/orchard/issues -f title=x", False),
        ("pr view --web", False),
    ],
)
def test_which_gh_commands_only_read(words, is_read):
    assert only_reads(words.split(), "git@github.example:me/orchard.git") == is_read
