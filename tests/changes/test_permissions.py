"""What git does not record comes home too: empty folders, permissions and extended attributes."""

import ctypes
import os
import struct

import pytest

from ringback_runtime.tasks.task import State

pytestmark = pytest.mark.slow

LIVED_IN = """
mkdir empty box; mkdir -m 700 vault; echo a > box/only; echo b > vault/key; echo c > config.yml
chmod 600 vault/key; chmod 666 box/only
printf 'build\\nuploads\\napp.db\\n' >> .gitignore
git add .; git commit -qm More
"""
LOOK = "find . -name .git -prune -o -printf '%p %m\\n' | sort"
# Linux's form of: owner rw, user 1234 rw, group none, mask rw, others none.
ENTRIES = ((1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1))
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in ENTRIES)
SET_SECUREBITS, ROOT_IS_NOT_SPECIAL = 28, 0b101


def look(bench):
    bench.owner(f"{LOOK} > ../seen")
    return bench.read("../seen")


def mode_of(path):
    return f"{path.stat().st_mode & 0o777:o}"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("mkdir -p uploads a/b; mkdir -m 700 own", "made the empty folders a/b, own and uploads."),
        ("rmdir empty; rm -r vault", "It removed vault/key. It removed the empty folder empty."),
        ("rm box/only; echo d > empty/new", "It added empty/new; removed box/only."),
        ("chmod 600 config.yml", "One file changed. It set the permissions of config.yml to 600."),
        ("echo d >> box/only; chmod 644 box/only", "of box/only to 644."),
        ("chmod 755 vault; chmod 644 vault/key", "of vault to 755, and of vault/key to 644."),
        (
            "echo d >> config.yml; chmod 700 config.yml; touch new; chmod 444 new",
            "config.yml to 700",
        ),
        ("rm config.yml; mkdir config.yml; rmdir empty; touch empty", "empty folder config.yml"),
    ],
)
def test_folders_and_permissions_come_home_are_named_and_go_back(bench, script, said):
    bench.owner(LIVED_IN)
    before = look(bench)
    assert said in bench.task(f"{script}; {LOOK}")
    assert look(bench) == bench.output
    bench.do("undo")
    assert look(bench) == before
    bench.do("redo")
    assert look(bench) == bench.output
    bench.do("undo")
    bench.task(LOOK)
    assert bench.output == before


@pytest.fixture(params=["as it is", "ordinary"])
def user(request, bench):
    """For "ordinary", has permissions bind root in this thread and its children."""
    if request.param != "ordinary" or os.geteuid():
        yield
        return
    bench.world.home.set("mount_copies", "False")
    libc, header = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0)
    held = (ctypes.c_uint32 * 6)()
    assert libc.capget(header, held) == 0
    assert libc.prctl(SET_SECUREBITS, ROOT_IS_NOT_SPECIAL, 0, 0, 0) == 0
    assert libc.capset(header, (ctypes.c_uint32 * 6)(0, *held[1:3], 0, *held[4:])) == 0
    yield
    libc.capset(header, held)
    libc.prctl(SET_SECUREBITS, 0, 0, 0, 0)


@pytest.mark.usefixtures("user")
def test_a_read_only_folder_is_seen_and_changed_as_it_really_is(bench):
    bench.owner(LIVED_IN + "mkdir a b c c/d; touch c/old c/d/e; chmod 555 a b c c/d .")
    before = look(bench)
    bench.task(LOOK)
    assert (bench.output, bench.standing()) == (before, "none")
    script = (
        "chmod 750 .; chmod u+w a c c/d; chmod o-rx b; chmod 500 box; rm -r c/old c/d; touch c/new"
    )
    script += "; mkdir made; touch made/file; chmod 555 c made"
    bench.task(f"{script}; {LOOK}", state=State.FAILED)
    left = bench.output
    said = bench.task(LOOK, resuming=2)
    assert "permissions of . to 750, and of a to 755, and of b to 550, and of box to 500." in said
    assert (bench.output, look(bench)) == (left, left)
    bench.do("undo", 2)
    assert look(bench) == before
    bench.task(LOOK)
    assert bench.output == before


@pytest.mark.usefixtures("user")
def test_a_folder_that_cannot_be_entered_is_reported_as_it_arrives(bench):
    bench.owner(LIVED_IN + "mkdir -m 0 shut")
    said = bench.task("stat -c %a shut; echo d > box/only; chmod 0 box")
    assert (
        f"It edited box/only. It set the permissions of box to {mode_of(bench.path / 'box')}."
        in said
    )
    assert (bench.output, mode_of(bench.path / "shut")) == ("0\n", "0")
    bench.do("undo")
    assert (mode_of(bench.path / "box"), bench.read("box/only")) == ("755", "a\n")


def test_they_wait_through_a_follow_up_and_keep_does_not_claim_to_commit_them(either):
    either.owner(LIVED_IN)
    before = look(either)
    either.task("mkdir uploads; chmod 600 config.yml; chmod 750 box", state=State.FAILED)
    assert (either.standing(), look(either)) == ("waiting", before)
    either.task(f"chmod 640 config.yml; {LOOK}", resuming=1, state=State.FAILED)
    assert "./uploads" in either.output
    assert "It made the empty folder uploads." in either.do("diff").words
    assert "Git cannot commit" in either.do("keep").words
    assert look(either) == either.output
    either.do("undo")
    assert look(either) == before


def test_a_private_file_is_not_opened_up_by_being_written_afresh_or_by_an_undo(bench):
    bench.owner(LIVED_IN)
    script = "rm vault/key; echo new > vault/key; echo d >> config.yml; chmod 744 config.yml"
    said = bench.task(script, meanwhile="chmod 600 config.yml")
    assert "I kept vault/key as private as before." in said
    files = (bench.path / "vault/key", bench.path / "config.yml")
    assert list(map(mode_of, files)) == ["600", "700"]
    bench.do("undo")
    assert list(map(mode_of, files)) == ["600", "600"]


def test_the_owners_later_files_stay_in_and_in_place_of_a_folder(bench):
    bench.owner(LIVED_IN)
    said = bench.task("mkdir logs uploads; rmdir empty", meanwhile="touch logs empty/mine")
    assert "I did not make the folder logs" in said
    bench.owner("touch uploads/mine")
    bench.do("undo")
    assert all((bench.path / each).is_file() for each in ("logs", "empty/mine", "uploads/mine"))


def test_a_tools_folders_stay_behind_and_a_dropped_build_is_mentioned(bench):
    bench.owner(LIVED_IN)
    before = look(bench)
    tools = "mkdir -p env/include build/tmp x/__pycache__; echo '*' > env/.gitignore"
    said = bench.task(f"{tools}; touch build/CACHEDIR.TAG build/program x/__pycache__/a")
    assert "What it built in build was not kept" in said
    assert (bench.standing(), look(bench)) == ("none", before)


def test_what_cannot_go_on_another_branch_is_named(bench):
    said = bench.task("git switch -qc other; mkdir logs sub; echo a > sub/a")
    assert "A branch holds no empty folders or permissions, so I left out logs." in said
    assert not any((bench.path / each).exists() for each in ("logs", "sub"))


def test_opening_up_what_runs_as_the_owner_needs_a_yes(bench):
    bench.owner("mkdir .husky; echo true > .husky/pre-commit; git add .; git commit -qm Hook")
    before = look(bench)
    bench.task("chmod 777 .husky; chmod 666 .husky/pre-commit", allows=False)
    assert (bench.asked, look(bench)) == ([".husky/pre-commit\n.husky"], before)


def test_ignored_files_bring_their_permissions(bench):
    bench.owner(LIVED_IN + "touch app.db")
    bench.task("chmod 600 app.db; mkdir build; touch build/key; chmod 600 build/key")
    bench.do("ignored")
    assert [mode_of(bench.path / each) for each in ("app.db", "build/key")] == ["600", "600"]
    bench.do("undo")
    assert (mode_of(bench.path / "app.db"), (bench.path / "build").exists()) == ("644", False)


def test_a_file_keeps_its_attributes_and_acl_and_a_broken_hard_link_is_named(bench):
    bench.owner(LIVED_IN + "ln config.yml ../twin")
    files = (bench.path / "config.yml", bench.path / "box/only")
    attributes = {"user.tag": b"red", "system.posix_acl_access": ACL}
    for file in files:
        for name, value in attributes.items():
            os.setxattr(file, name, value)
    said = bench.task("echo d >> config.yml; rm box/only")
    assert "Other names (hard links) of config.yml keep the old contents." in said
    assert (bench.read("config.yml"), bench.read("../twin")) == ("c\nd\n", "c\n")
    bench.do("undo")
    for file in files:
        assert {name: os.getxattr(file, name) for name in attributes} == attributes


def test_a_file_does_not_take_the_place_of_a_folder_that_the_owner_has_added_to(bench):
    bench.owner(LIVED_IN)
    said = bench.task("rm -r box; touch box", meanwhile="mkdir box/mine")
    assert "conflicts with changes made meanwhile to box" in said
    assert (bench.path / "box/mine").is_dir()
