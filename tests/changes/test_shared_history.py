"""A group's or the API's copy reads only the git objects that its refs lead to."""

import shutil

import pytest

from ringback_runtime.tasks.task import State
from tests.changes.test_confinement import GROUP, SCRIPT

pytestmark = pytest.mark.slow

PRIVATE = """
git commit -q --allow-empty -m 'SECRET dropped'; git rev-parse HEAD > ../dropped; git reset -q HEAD~
echo SECRET stashed >> harvest.py; git stash -q
echo SECRET unstaged > gone; git add gone; git rm -qf gone
git update-ref refs/backup/old $(git commit-tree -m 'SECRET backup' HEAD^{tree})
git worktree add -q --detach ../beside; echo SECRET beside > ../beside/f; git -C ../beside add f
git repack -qadk; echo plainly staged > staged; git add staged
"""
DIG = "git cat-file --batch-all-objects --batch; git fsck --no-dangling >&2; cat .git/*HEAD"


@pytest.mark.parametrize(
    ("caller", "is_mounted"), [(GROUP, True), (SCRIPT, False)], ids=["group", "api"]
)
def test_nothing_private_can_be_dug_out_of_git(bench, caller, is_mounted):
    bench.world.home.set("mount_copies", str(is_mounted))
    bench.task("echo SECRET undone > a; git add a; git commit -qm A; echo SECRET > a; git stash -q")
    bench.do("undo")
    bench.task("echo SECRET set aside >> harvest.py; git stash -q")
    bench.owner(PRIVATE + "git branch soon $(git commit-tree -m 'Regretted' -p HEAD HEAD^{tree})")
    dropped = bench.read("../dropped").strip()
    bench.caller = caller
    bench.task(f"({DIG}) | tr -cd '[:print:]'")
    assert "SECRET" not in bench.output
    assert dropped not in bench.output
    assert "plainly staged" in bench.output
    assert "Regretted" in bench.output
    bench.owner("git branch -qD soon; git commit -qm Later")
    said = bench.task(f"({DIG}) | tr -cd '[:print:]'; echo {dropped} > .git/refs/heads/named")
    assert "Regretted" not in bench.output
    assert "Later" in bench.output
    assert "only its files count" in said


def test_a_shared_copy_can_fetch_rebase_and_push_and_carry_on_from_a_dropped_commit(bench):
    bench.owner(
        "git commit -q --allow-empty -m Theirs; git push -q origin HEAD:theirs\n"
        "git reset -q HEAD~; git branch -qrD origin/theirs; echo a >> harvest.py; git stash -q\n"
        "git branch topic $(git commit-tree -m Base -p HEAD HEAD^{tree})"
    )
    bench.caller = GROUP
    bench.task("git switch -q topic; git commit -q --allow-empty -m Kept", state=State.FAILED)
    bench.owner("git branch -qD topic")
    bench.task("git log -2 --format=%s topic", resuming=1)
    assert bench.output == "Kept\nBase\n"
    bench.task(
        "git blame -s harvest.py >&2; echo b > b; git add b; git commit -qm Mine; git fetch -q\n"
        "git rebase -q origin/theirs; git push -q origin HEAD:theirs"
    )
    for ref in ("HEAD", "origin/theirs"):
        assert bench.git("log", "-2", "--format=%s", ref).split() == ["Mine", "Theirs"]


def test_a_shared_copy_has_an_ignored_clones_files_and_not_its_git_folder(bench):
    bench.owner(
        "printf 'small\\nbig\\n' >> .git/info/exclude; git init -q small; git init -q big/deep\n"
        "touch small/file $(seq -f big/deep/%g 400)"
    )
    look = "ls -d small/file small/.git big/deep/7 big/deep/.git 2> /dev/null || true"
    bench.task(look)
    assert len(bench.output.split()) == 4
    bench.caller = GROUP
    bench.task(look)
    assert bench.output.split() == ["big/deep/7", "small/file"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_shared_copy_has_only_the_large_files_that_its_refs_lead_to(bench):
    bench.owner(
        "git lfs install --local; git lfs track '*.bin'; echo old > old.bin; git add .\n"
        "git commit -qm Old; echo SECRET > old.bin; git stash -q"
    )
    bench.caller = GROUP
    bench.task(
        "rm old.bin; git checkout -q .; cat old.bin\n"
        'cat "$(head -1 .git/objects/info/alternates)"/../lfs/objects/*/*/*'
    )
    assert bench.output == "old\nold\n"


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--filter=tree:0"])
def test_a_shared_copy_of_an_incomplete_clone_works(bench, option):
    bench.owner(
        "echo more >> harvest.py; git commit -qam More; git push -q\n"
        "git -C ../orchard-remote.git config uploadpack.allowFilter true\n"
        f'git clone -q {option} "file://$(git remote get-url origin)" ../part'
    )
    bench.set_project(path=bench.path.with_name("part"))
    bench.caller = SCRIPT
    bench.task("echo b >> harvest.py; git commit -qam Mine; git log -2 --format=%s")
    assert bench.output == "Mine\nMore\n"
    assert bench.git("-C", "../part", "log", "-1", "--format=%s") == "Mine"
