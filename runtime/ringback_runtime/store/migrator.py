"""Moves a SQLite file from one format to another, and never without a copy of what it held."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import locking
from ringback_runtime.store.backups import backup_of, copy_database, copy_into
from ringback_runtime.store.format import FORMAT, NewerData

BUSY_SECONDS = 10


def format_of(connection: sqlite3.Connection) -> int:
    """Returns a database's format: 0 if it is new, or was written before formats had numbers."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def apply_migrations(connection: sqlite3.Connection) -> None:
    """Runs the schema migrations that this database has not yet had."""
    from sqlite_utils import Database  # Few starts need it.

    from ringback_runtime.store.migrations import migrations

    migrations.apply(Database(connection, execute_plugins=False))


def bring_up_to_date(
    path: Path,
    wanted: int = FORMAT,
    migrate: Callable[[sqlite3.Connection], None] = apply_migrations,
) -> None:
    """Backs up a database and migrates it to the format `wanted`, in one transaction, if older.

    Raises `NewerData` if its format is a later one.
    """
    with _exclusive_connection(path) as connection:
        if (found := format_of(connection)) > wanted:
            raise NewerData(path, found)
        connection.execute("PRAGMA journal_mode = WAL")
        if found == wanted:
            return
        connection.execute("BEGIN IMMEDIATE")  # So that no commit falls between copy and change.
        with connection:
            if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                _back_up(path, backup_of(path, found))
            migrate(connection)
            connection.execute(f"PRAGMA user_version = {wanted}")


def go_back(path: Path) -> Path | None:
    """Undoes a later release's migration, by restoring the backup in this release's format.

    Returns where the later data has been saved, or None if there was nothing to undo or no backup.
    """
    with _exclusive_connection(path) as connection:
        if (found := format_of(connection)) <= FORMAT or not backup_of(path, FORMAT).is_file():
            return None
        _back_up(path, set_aside := backup_of(path, found))
        copy_into(path, backup_of(path, FORMAT))
        return set_aside


def _back_up(path: Path, backup: Path) -> None:
    """Copies the database to `backup`, or raises an error that tells the owner what to do."""
    try:
        copy_database(path, backup)
    except (OSError, sqlite3.Error) as error:
        raise RingbackError(
            f"{path} was left as it is, since it could not first be copied to {backup}: {error};"
            " make room there, and try again"
        ) from None


@contextmanager
def _exclusive_connection(path: Path) -> Iterator[sqlite3.Connection]:
    """Opens the database while holding its folder's lock, so that migrations take turns.

    SQLite's own locks will not do: switching to WAL does not wait for other connections, and a copy
    may take long.
    """
    with (
        locking(path.parent),
        closing(sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)) as connection,
    ):
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")
        yield connection
