"""No change to a file is missed, whatever becomes of the process that shares the stamping."""

import marshal
import subprocess
import sys
import time

import pytest

from ringback_local.copies import mirror, stamper, stamps
from ringback_local.copies.stamper import stamping
from ringback_local.copies.stamps import stamp
from ringback_local.copies.trees import copy_file
from ringback_runtime.tasks.task import State

NAMES = [f"plum {number}\n\N{PEACH}" for number in range(450)]


@pytest.fixture(autouse=True)
def always_shared(monkeypatch):
    monkeypatch.setattr(stamper, "_FEWEST_SHARED", 1)


@pytest.fixture
def process_goes_first(monkeypatch):
    class Finished(subprocess.Popen):
        def __init__(self, words, **options):
            super().__init__(words, **options)
            if stamps.__file__ in words:
                assert self.wait() == 0

    monkeypatch.setattr(subprocess, "Popen", Finished)


@pytest.fixture
def top(tmp_path):
    (top := tmp_path / "top").mkdir()
    for name in NAMES:
        (top / name).touch()
    return top


def true_stamps(top):
    return {each.name: stamp(each.lstat()) for each in top.iterdir()}


@pytest.mark.usefixtures("process_goes_first")
def test_the_process_gives_the_same_stamps_and_spares_the_caller(top, monkeypatch):
    (top / "link").symlink_to("nowhere")
    monkeypatch.setattr(stamper, "stamp_at", None)
    with stamping(top, [*NAMES, "link"]) as stamps_of:
        assert stamps_of([*NAMES, "link"]) == true_stamps(top)


@pytest.mark.usefixtures("process_goes_first")
def test_a_wrong_guess_neither_hides_a_file_nor_invents_one(top):
    with stamping(top, ["gone", "late", *NAMES[100:]]) as stamps_of:
        (top / "late").touch()
        (top / NAMES[-1]).unlink()
        assert stamps_of(["gone", "late", *NAMES[:-1]]) == true_stamps(top)


@pytest.mark.usefixtures("process_goes_first")
@pytest.mark.parametrize("written", [0, 3, 803, 2400])
def test_a_process_that_ends_partway_hides_nothing(top, tmp_path, monkeypatch, written):
    (program := tmp_path / "short.py").write_text(
        f"import os, runpy\nrunpy.run_path({stamps.__file__!r}, run_name='__main__')\n"
        f"os.ftruncate(1, {written})"
    )
    monkeypatch.setattr(stamps, "__file__", str(program))
    with stamping(top, NAMES) as stamps_of:
        assert stamps_of(NAMES) == true_stamps(top)


def test_a_process_that_hangs_is_not_waited_for(top, tmp_path, monkeypatch):
    (program := tmp_path / "slow.py").write_text("import time; time.sleep(60)")
    monkeypatch.setattr(stamps, "__file__", str(program))
    began = time.monotonic()
    with stamping(top, NAMES) as stamps_of:
        assert stamps_of(NAMES) == true_stamps(top)
    assert time.monotonic() - began < 30


def test_a_process_that_cannot_start_hides_nothing(top, monkeypatch):
    monkeypatch.setattr(stamper, "BARE_PYTHON", (str(top / "no python"),))
    with stamping(top, NAMES) as stamps_of:
        assert stamps_of(NAMES) == true_stamps(top)


@pytest.mark.slow
@pytest.mark.usefixtures("process_goes_first")
@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("cp -p src/a ../was; echo b > src/a; touch -r ../was src/a", "It edited src/a."),
        ("echo b > src/a; chmod 0 src", "It edited src/a."),
        ("mv src lib; ln -s lib src", "removed src/a"),
        ("rm src/a; mkfifo src/a", "removed src/a"),
    ],
    ids=["backdated", "locked", "link", "pipe"],
)
def test_a_tasks_change_is_found_and_swept_away(bench, monkeypatch, script, said):
    monkeypatch.setattr(mirror, "_UNSETTLED_NS", 0)
    bench.owner("mkdir src; echo a > src/a")
    assert said in bench.task(script, state=State.FAILED)
    bench.task("test -f src/a; test ! -L src; cat src/a")
    assert bench.output == "a\n"


@pytest.mark.slow
def test_a_new_file_is_copied_again_even_if_an_edit_left_its_stamp_alone(bench, monkeypatch):
    monkeypatch.setattr(mirror, "_UNSETTLED_NS", 3600 * 10**9)
    monkeypatch.setattr(stamper, "_FEWEST_SHARED", sys.maxsize)
    for module in (stamps, mirror):
        monkeypatch.setattr(module, "stamp", lambda status: status.st_ino)
    for word in ("one", "two", "six"):
        bench.owner(f"echo {word} > notes")
        bench.task("cat notes")
        assert bench.output == f"{word}\n"


@pytest.mark.slow
def test_a_manifest_that_does_not_list_its_new_files_is_not_trusted(bench):
    bench.owner("echo mine > notes")
    bench.task("true")
    (file,) = bench.world.installation.copies.glob("*/0/manifest")
    files, folders, *terms, _ = marshal.loads(file.read_bytes())
    file.write_bytes(marshal.dumps((files, folders, time.time_ns(), *terms)))
    file.with_name("tree").joinpath("notes").write_text("lost\n")
    bench.task("cat notes")
    assert bench.output == "mine\n"


def test_a_file_is_copied_by_a_python_that_cannot_share_blocks(tmp_path, monkeypatch):
    monkeypatch.delattr("os.copy_file_range", raising=False)
    (old := tmp_path / "old").write_text("plums")
    copy_file(str(old), str(new := tmp_path / "new"))
    assert new.read_text() == "plums"
    assert new.stat().st_mtime_ns == old.stat().st_mtime_ns
