"""Data from a later release is refused untouched, and a migration has a backup or does not run."""

import math
import os
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psutil
import pytest

from ringback_local.machine import releases
from ringback_local.machine.installation import Installation
from ringback_local.machine.single_instance import sole_use_of
from ringback_local.upgrades.rollback import take_data_back
from ringback_local.upgrades.trial import FAILURE
from ringback_local.worker.housekeeping import keep_house
from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.home import Home
from ringback_runtime.settings.private_files import replace_file
from ringback_runtime.store.backups import (
    KEPT_SECONDS,
    backup_of,
    backups_in,
    copy_database,
    delete_backups,
)
from ringback_runtime.store.format import FORMAT, NewerData
from ringback_runtime.store.interface import Unavailable, Write
from ringback_runtime.store.migrator import bring_up_to_date
from ringback_runtime.store.sqlite import SqliteStore, database_in
from ringback_runtime.tasks.chat_posts import withdraw_result
from tests.support.waiting import eventually

LATER = FORMAT + 1


def note(key):
    return Write("put", "note", key, None, "{}", terms="plum")


def next_release(connection):
    connection.execute("ALTER TABLE items ADD COLUMN colour TEXT")


def dump(database):
    with closing(sqlite3.connect(database)) as connection:
        return [*connection.iterdump(), *connection.execute("PRAGMA user_version")]


@pytest.fixture
def installation(environment):
    made = Installation(environment)
    made.store.commit([note("a")])  # It stays open, so this is in the log and not yet in the file.
    return made


@pytest.fixture
def database(installation):
    return database_in(installation.data_dir)


def test_a_migration_first_makes_a_private_copy_of_everything(database):
    before = dump(database)
    bring_up_to_date(database, LATER, next_release)
    [backup] = (folder := backups_in(database.parent)).iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (folder, backup)] == [0o700, 0o600]
    assert (backup.name, dump(backup)) == (f"format-{FORMAT}.db", before)
    assert "colour" in str(dump(database))
    assert SqliteStore(backup).search("note", ["plum"], limit=1) == ["a"]


def test_nothing_is_copied_for_a_new_or_current_store(database):
    SqliteStore(database)
    assert not backups_in(database.parent).exists()


def test_a_store_from_before_formats_had_numbers_is_copied_and_opened(database):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(
            "DROP TABLE search; DROP TABLE indexed; PRAGMA user_version = 0;"
            "DELETE FROM _sqlite_migrations WHERE name = 'm002_search'"
        )
    before, store = dump(database), SqliteStore(database)
    store.commit([note("b")])
    assert (store.get("note", "a").body, store.search("note", ["plum"], limit=5)) == ("{}", ["b"])
    assert dump(backup_of(database, 0)) == before


def test_without_a_copy_there_is_no_migration(database):
    before = dump(database)
    backups_in(database.parent).write_text("in the way")
    with pytest.raises(
        RingbackError, match="was left as it is, since it could not first be copied"
    ):
        bring_up_to_date(database, LATER, next_release)
    assert dump(database) == before


def test_a_copy_that_is_cut_short_leaves_nothing_and_spares_the_last(installation, database):
    installation.store.scrub()
    replace_file(backup := backup_of(database, FORMAT), "the last one")
    before = dump(database)
    program = (
        "import resource, sys, pathlib, ringback_runtime.store.migrator as m;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (32768, 32768));"
        f"m.bring_up_to_date(pathlib.Path(sys.argv[1]), {LATER}, print)"
    )
    done = subprocess.run([sys.executable, "-Bc", program, database], capture_output=True)
    assert (b"could not first be copied" in done.stderr, done.stdout) == (True, b"")
    assert (dump(database), list(backup.parent.iterdir())) == (before, [backup])
    assert backup.read_text() == "the last one"


def test_a_store_on_a_full_disk_is_not_called_damaged(tmp_path):
    bring_up_to_date(database := tmp_path / "ringback.db")
    program = (
        "import resource, sys, pathlib, ringback_runtime.store.sqlite as s;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0));"
        "s.SqliteStore(pathlib.Path(sys.argv[1]))"
    )
    done = subprocess.run([sys.executable, "-Bc", program, database], capture_output=True)
    assert done.stderr.endswith(b"has room and no other program holds it, and try again\n")


def test_a_damaged_store_is_left_as_it_is(tmp_path):
    (database := tmp_path / "ringback.db").write_text("plums " * 100)
    with pytest.raises(RingbackError, match="not a database; restore it, or move it away"):
        SqliteStore(database)
    assert database.read_text() == "plums " * 100


def test_a_migration_that_fails_changes_nothing(database):
    def stumble(connection):
        next_release(connection)
        connection.execute("DROP TABLE missing")

    before = dump(database)
    with pytest.raises(sqlite3.OperationalError):
        bring_up_to_date(database, LATER, stumble)
    assert dump(database) == before


@pytest.mark.slow
def test_of_several_processes_that_start_at_once_one_migrates(database):
    before = dump(database)
    program = (
        "import sys, pathlib, ringback_runtime.store.migrator as m; print(flush=True); input();"
        f"m.bring_up_to_date(pathlib.Path(sys.argv[1]), {LATER},"
        " lambda db: print(db.execute('CREATE TABLE more (a)') and 'migrated'))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    started = [subprocess.Popen([sys.executable, "-c", program, database], **pipes) for _ in "abcd"]
    for process in started:
        process.stdout.readline()
    with ThreadPoolExecutor(4) as pool:
        said = sorted(pool.map(lambda process: process.communicate(b"\n")[0], started))
    assert (said, {each.returncode for each in started}) == ([b""] * 3 + [b"migrated\n"], {0})
    assert [dump(each) for each in backups_in(database.parent).iterdir()] == [before]


@pytest.mark.parametrize("command", ["task.list", "serve", "export out.zip", "lockdown"])
def test_a_later_releases_store_is_refused_untouched(database, in_process, tmp_path, command):
    bring_up_to_date(database, LATER, next_release)
    before = dump(database)
    done = in_process(*command.split(), folder=tmp_path)
    assert (done.returncode, dump(database)) == (1, before)
    assert done.stderr == (
        f"{database} is from a later Ringback (data format {LATER}, and this one has {FORMAT}),"
        " so it was left as it is; upgrade this one\n"
    )


def test_a_process_that_was_already_running_stops_writing(installation, database):
    bring_up_to_date(database, LATER, lambda _: None)  # Only the records gain fields.
    before = dump(database)
    for change in (lambda: installation.store.commit([note("b")]), installation.store.scrub):
        with pytest.raises(NewerData):
            change()
    assert dump(database) == before


def test_a_release_whose_data_was_taken_back_stops_writing(installation, database):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute(f"PRAGMA user_version = {FORMAT - 1}")
    before = dump(database)
    with pytest.raises(Unavailable):
        installation.store.commit([note("b")])
    assert dump(database) == before


def test_only_its_own_backups_are_deleted(database):
    replace_file(backup_of(database, FORMAT), "ours")
    replace_file(theirs := backups_in(database.parent) / "june" / "export.zip", "the owner's")
    replace_file(theirs.parent.with_suffix(".zip"), "the owner's")
    delete_backups(database.parent, before=math.inf)
    assert {each.name for each in backups_in(database.parent).iterdir()} == {"june", "june.zip"}


def test_the_check_before_an_upgrade_does_not_open_the_store(environment, in_process, tmp_path):
    """A new release runs it while the old one is still up, and must not migrate under that."""
    assert in_process("config.get", "port", folder=tmp_path).returncode == 0
    assert not database_in(Home(environment).settings().data_dir).exists()


@pytest.fixture
def tried(installation, database, tmp_path):
    """What the store held, before a release on trial migrated it and wrote to it."""
    before = dump(database)
    replace_file(releases.trial_file(installation.home), str(tmp_path / "release"))
    bring_up_to_date(database, LATER, next_release)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE items SET colour = 'damson'")
    return before


def test_after_a_failed_trial_the_old_data_is_back_and_the_new_is_kept(
    installation, database, tried
):
    take_data_back(installation.environment)
    told = (releases.on_trial(installation.home) / FAILURE).read_text()
    assert f"set aside in backups/format-{LATER}.db" in told
    assert dump(database) == tried
    assert "damson" in str(dump(backup_of(database, LATER)))
    installation.store.commit([note("b")])
    take_data_back(installation.environment)
    assert installation.store.get("note", "b")


def test_what_a_failed_release_left_running_has_ended_before_the_data_goes_back(
    installation, database, tried, monkeypatch
):
    python = releases.python_in(releases.on_trial(installation.home))
    with subprocess.Popen([python], executable="cat", stdin=subprocess.PIPE) as leftover:
        eventually(psutil.Process(leftover.pid).cmdline)
        alive = []
        monkeypatch.setattr(
            "ringback_local.upgrades.rollback.go_back",
            lambda _: alive.append(psutil.pid_exists(leftover.pid)),
        )
        take_data_back(installation.environment)
    assert alive == [False]


def test_after_a_trial_that_was_cut_short_a_command_says_what_to_run(tried, in_process, tmp_path):
    assert "cut short, run: ringback serve" in in_process("status", folder=tmp_path).stderr


def test_serve_stops_when_a_later_release_takes_its_data(live):
    live.start()
    bring_up_to_date(database_in(live.installation.data_dir), LATER, next_release)
    assert live.server.process.wait(60) == 1  # So that the service starts the later one.
    live.server.stop()
    assert "is from a later Ringback" in live.server.log.read_text()


def test_data_goes_back_only_once_a_trial_has_failed(installation, database, tried):
    migrated = dump(database)
    with sole_use_of(installation.data_dir), pytest.raises(RingbackError, match="already running"):
        take_data_back(installation.environment)
    releases.trial_file(installation.home).unlink()
    take_data_back(installation.environment)
    assert dump(database) == migrated


def test_serve_comes_up_after_a_failed_trial_that_migrated(live, installation, tried):
    live.start(web_workers=1)
    assert live.installation.store.get("note", "a")


def test_a_copy_lasts_a_month_or_until_what_it_holds_is_forgotten(make_world, in_process, tmp_path):
    world, forget = make_world(), partial(in_process, "forget", folder=tmp_path)
    world.finished_task("The medlar\nis soft.", rings_back=False)
    database = database_in(world.installation.data_dir)
    for each in (old := backup_of(database, 0), recent := backup_of(database, FORMAT)):
        copy_database(database, each)
    in_process("export", exported := recent.with_name("home-format-1-today.zip"), folder=tmp_path)
    world.finished_task(rings_back=False)
    for task in (world.task(1), world.task(2)):
        world.context.transact(partial(withdraw_result, task=task))
    os.utime(old, (time.time() - KEPT_SECONDS - 1,) * 2)
    keep_house(world.installation, None, world.context)
    assert forget("--text", "never said").stdout == "Forgot nothing.\n"
    assert "Forgot one task." in forget("--task", "2", "--yes").stdout
    assert set(recent.parent.iterdir()) == {recent, exported}
    for words in (("--task", "1"), ("--text", "medlar is soft")):
        question = forget(*words).stderr
        assert recent.name in question
        assert exported.name in question
    assert recent.name in forget("--task", "1", "--yes").stdout
    assert list(recent.parent.iterdir()) == []
    replace_file(recent, "what only the copy still holds")
    in_process("forget", "--all", "--yes", folder=tmp_path)
    assert not recent.exists()
