"""Tasks and worktrees that the release of format 1 left can be shown, kept, undone and continued.

changes-1/write.py tells how each came to be. Each has a project of its own.
"""

import json
import re
import shutil
import tarfile
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from ringback_local.path_names import name_for
from ringback_local.worker.copy_cleanup import keep_to_cap, recover_changes
from ringback_local.worker.worker import take_up_leftovers
from tests.changes.conftest import Bench
from tests.data.fixture import CONFIG, DATA, HERE
from tests.support.world import World

pytestmark = pytest.mark.slow

SEEN = json.loads((HERE / "changes-1/seen.json").read_text())
BEFORE = {"list": "one\n", "old": "old\n"}
EDITED = {"list": "one\ntask\n", "new": "new\n"}
OWNERS = ["M", "mine", "??", "notes"]


def unpack(root, name):
    """One project's part. All that names the folder where it was written comes to name `root`."""
    before, number = Path(SEEN["root"]), SEEN["tasks"][name]["task"]
    project = f"{name}/part" if name == "sub-folder" else name
    task = f"{number}-{SEEN['now']:.0f}"
    worktree = f"{DATA}-worktrees/{name}-{task}"
    store = f"{DATA}/snapshots/{name_for(before / project)}"
    wanted = (
        name,
        "orchard",
        CONFIG,
        f"{DATA}/ringback.db",
        f"{DATA}/tasks/{task}",
        store,
        worktree,
    )
    with tarfile.open(HERE / "changes-1/machine.tar.xz") as archive:
        members = [e for e in archive if f"{e.name}/".startswith(tuple(f"{w}/" for w in wanted))]
        archive.extractall(root, members, filter="data")
    for folder in (project, worktree):
        old, new = name_for(before / folder), name_for(root / folder)
        for path in sorted((root / DATA).rglob(f"*{old}*"), reverse=True):
            path.rename(path.with_name(path.name.replace(old, new)))
    links = (*root.glob(f"{worktree}/.git"), *root.glob("*/.git/worktrees/*/gitdir"))
    for file in (root / CONFIG / "config.toml", root / name / ".git/config", *links):
        file.write_text(file.read_text().replace(str(before), str(root)))
    return root / worktree


class Upgraded(Bench):
    def __init__(self, world, orchard, name, worktree):
        git = partial(orchard.git, "-C", str(path := orchard.path.with_name(name)))
        super().__init__(world, SimpleNamespace(path=path, git=git))
        self.number, self.worktree = SEEN["tasks"][name]["task"], worktree

    def start(self):
        """As `serve` does, and then it packs the store as tightly as it can."""
        recover_changes(self.world.installation)
        take_up_leftovers(self.world.context)
        self.pack()

    def pack(self):
        self.world.home.set("copies_limit_gb", "0.000001")
        if self.standing() != "kept":  # Its record would be pruned.
            keep_to_cap(self.world.installation)

    def do(self, verb, _=None):
        return super().do(verb, self.number)

    def standing(self):
        return super().standing(self.number)

    def part(self):
        return {each.name: each.read_text() for each in (self.path / "part").iterdir()}

    def subjects(self):
        return self.git("log", "--format=%s").splitlines()[:-2]


@pytest.fixture
def upgraded(name, tmp_path, environment, twilio, model, orchard):
    shutil.rmtree(orchard.path)
    worktree = unpack(tmp_path, name)
    with closing(World(tmp_path, environment, twilio, model, SEEN["now"])) as world:
        yield Upgraded(world, orchard, name, worktree)


def changed_lines(patch):
    return re.findall(r"^[-+]\w.*", patch, re.M)


@pytest.mark.parametrize(
    ("name", "standing"),
    [
        *((name, "applied") for name in ("applied", "committed", "killed", "switched")),
        *((name, "kept") for name in ("kept", "worktree-merged")),
        *((name, "waiting") for name in ("worktree", "worktree-killed")),
        *((name, "undone") for name in SEEN["tasks"] if name.endswith("undone")),
        ("sub-folder", "applied"),
    ],
)
def test_it_is_shown_continued_and_kept(upgraded, name, standing):
    before = upgraded.state()
    upgraded.start()
    assert (upgraded.standing(), upgraded.state()) == (standing, before)
    lines = changed_lines(upgraded.do("diff").detail)
    assert sorted(lines) == sorted(changed_lines(SEEN["tasks"][name]["diff"])) != []
    if standing == "undone":
        assert upgraded.part() == BEFORE
        upgraded.do("redo")
    upgraded.task("cd part || true; cat new; echo more >> list", resuming=upgraded.number)
    assert upgraded.output == "new\n"
    upgraded.do("keep")
    assert (upgraded.standing(), upgraded.git("status", "-s").split()) == ("kept", OWNERS)
    assert upgraded.part().items() >= {"list": "one\ntask\nmore\n", "new": "new\n"}.items()
    assert upgraded.git("show", "HEAD:mine") == "one"


@pytest.mark.parametrize("name", ["applied", "committed", "kept", "sub-folder", "worktree-merged"])
def test_it_is_undone_and_redone(upgraded):
    upgraded.start()
    before = (upgraded.state(), upgraded.standing())
    upgraded.do("undo")
    assert (upgraded.part(), upgraded.subjects()) == (BEFORE, [])
    assert upgraded.git("status", "-s").split() == OWNERS
    upgraded.pack()
    upgraded.do("redo")
    assert (upgraded.state(), upgraded.standing()) == before


@pytest.mark.parametrize(
    ("name", "standing", "subjects"),
    [
        ("undone", "applied", []),
        ("kept-undone", "kept", ["Fix it"]),
        ("worktree-merged-undone", "kept", ["Fix it", "Done"]),
        ("switched-undone", "applied", []),
    ],
)
def test_redo_brings_back_its_commits_but_not_those_of_another_branch(upgraded, standing, subjects):
    upgraded.start()
    before = upgraded.state()
    upgraded.do("redo")
    assert (upgraded.part(), upgraded.standing(), upgraded.subjects()) == (
        EDITED,
        standing,
        subjects,
    )
    upgraded.do("undo")
    assert upgraded.state() == before


@pytest.mark.parametrize("name", ["switched"])
def test_undo_moves_no_branch_that_it_switched_to_since_that_may_be_the_owners(upgraded):
    upgraded.start()
    refs = upgraded.git("show-ref")
    assert "The commits stay" in upgraded.do("undo").words
    assert (upgraded.part(), upgraded.git("show-ref")) == (BEFORE, refs)


@pytest.mark.parametrize("name", ["killed"])
def test_one_that_was_killed_in_the_owners_folder_is_not_undone(upgraded):
    upgraded.start()
    assert "later edits may be mixed in" in upgraded.refusal("undo")


@pytest.mark.parametrize("name", ["worktree", "worktree-killed"])
def test_a_worktree_is_merged_with_its_commits_and_then_removed(upgraded):
    upgraded.start()
    before = upgraded.state()
    upgraded.do("undo")
    upgraded.do("redo")
    assert (upgraded.state(), upgraded.standing()) == (before, "waiting")
    upgraded.do("keep")
    assert (upgraded.part(), upgraded.subjects()) == (
        EDITED,
        ["Update list, add new, remove old", "Done"],
    )
    assert (upgraded.worktree.exists(), upgraded.git("branch")) == (False, "* main")
    upgraded.do("undo")
    assert upgraded.state() == before


@pytest.mark.parametrize("name", ["worktree"])
@pytest.mark.parametrize(
    "script", ["echo mine > later", "echo KEY=mine > .env", "git commit -q --allow-empty -m Mine"]
)
def test_a_worktree_that_holds_more_than_was_kept_stays(upgraded, script):
    upgraded.start()
    upgraded.owner(script, upgraded.worktree)
    upgraded.do("keep")
    assert upgraded.worktree.exists() or "Mine" in upgraded.git("log", "--all", "--format=%s")


@pytest.mark.parametrize("name", ["undone"])
def test_packing_before_it_has_been_read_loses_nothing(upgraded):
    upgraded.pack()
    upgraded.do("redo")
    upgraded.do("keep")
    assert upgraded.part() == EDITED


@pytest.mark.parametrize("name", ["unchanged"])
def test_one_that_changed_nothing_says_so(upgraded):
    upgraded.start()
    assert (upgraded.standing(), "changed nothing" in upgraded.refusal("undo")) == ("none", True)
