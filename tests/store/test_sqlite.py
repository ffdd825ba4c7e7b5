"""The SQLite file, and the transactions built on any store."""

import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ringback_local.machine.installation import Installation
from ringback_local.machine.wakeups import Wakeups
from ringback_runtime.errors import RingbackError
from ringback_runtime.store.interface import Conflict, Write
from ringback_runtime.store.records import Prose, Record, Topic
from ringback_runtime.store.sqlite import SqliteStore
from tests.support.world import stored


class Note(Record):
    kind = "note"
    wakes = (Topic.WORKER,)

    count: int = 0
    text: Prose = ""


def test_the_stores_files_are_private(tmp_path):
    store = SqliteStore(tmp_path / "new" / "data" / "ringback.db")
    store.commit([Write("put", "note", "a", None, "{}")])
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    files = {f"ringback.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm")}
    assert modes == {"new": 0o700, "data": 0o700, **files}


def test_processes_may_all_open_a_new_store_at_once(tmp_path):
    program = (
        "import sys, pathlib, ringback_runtime.store.sqlite as s;"
        "print(flush=True); input(); s.SqliteStore(pathlib.Path(sys.argv[1]))"
    )
    command = [sys.executable, "-c", program, tmp_path / "ringback.db"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen(command, **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda process: process.communicate(b"\n"), processes))
    assert [process.returncode for process in processes] == [0] * 4


def test_a_file_that_is_not_a_store_is_named_and_left_alone(tmp_path):
    (path := tmp_path / "ringback.db").write_text("not a database, " * 20)
    with pytest.raises(RingbackError, match=r"ringback\.db"):
        SqliteStore(path)
    assert path.read_text().startswith("not a database")


def test_a_conflict_runs_the_decision_again(environment):
    def count(_):
        def decide(tx):
            note = tx.get(Note, "a") or Note(key="a")
            note.count += 1
            tx.put(note)

        context = Installation(environment).context()
        for _ in range(25):
            context.transact(decide)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(count, range(8)))
    assert Installation(environment).context().read().get(Note, "a").count == 200


def test_a_record_that_was_only_read_is_guarded_too(environment):
    context = Installation(environment).context()
    tx = context.read()
    assert tx.get(Note, "a") is None
    tx.put(Note(key="b"))
    context.transact(lambda other: other.put(Note(key="a")))
    with pytest.raises(Conflict):
        tx.commit()


def test_prose_is_redacted_going_in_and_again_coming_out(environment):
    installation = Installation(environment)
    note = Note(key="a", text=f"{environment['RINGBACK_TWILIO_AUTH_TOKEN']} or damson-jam")
    installation.context().transact(lambda tx: tx.put(note))
    assert "[redacted] or damson-jam" in str(stored(installation))
    later = Installation(environment | {"RINGBACK_TWILIO_AUTH_TOKEN": "damson-jam"}).context()
    assert later.read().get(Note, "a").text == "[redacted] or [redacted]"


@pytest.mark.parametrize("depth", ["d", "d" * 150])
def test_a_commit_wakes_its_topic_over_a_private_socket(environment, tmp_path, depth):
    installation = Installation(environment | {"RINGBACK_DATA_DIR": str(tmp_path / depth)})
    wakeups = Wakeups(tmp_path / depth)
    worker, calls = wakeups.listen(Topic.WORKER), wakeups.listen(Topic.CALLS)
    installation.context().transact(lambda tx: tx.put(Note(key="a")))
    assert (worker.wait(0), worker.wait(0), calls.wait(0)) == (True, False, False)
    assert {stat.S_IMODE(path.stat().st_mode) for path in wakeups.directory.iterdir()} == {0o600}
    worker.close()
    calls.close()
