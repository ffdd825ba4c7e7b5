"""Keeps copies of the data from before each migration, and each import that replaced it."""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import starmap
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ringback_runtime.settings.private_files import create_file

KEPT_SECONDS = 30 * 24 * 3600


def backups_in(data_dir: Path) -> Path:
    """Returns the folder that holds a data folder's backups."""
    return data_dir / "backups"


def backup_of(database: Path, data_format: int) -> Path:
    """Returns the path of the database's backup in this format.

    A later release writes that file and this one restores it, so the name must never change.
    """
    return backups_in(database.parent) / f"format-{data_format}.db"


def copy_database(source: Path, destination: Path) -> None:
    """Copies a SQLite database to a file, which gets its name only once it is whole and on disk.

    It takes no lock, so callers must not run it at the same time.
    """
    draft = destination.with_name(f".{destination.name}")
    try:
        _delete_database(draft)
        create_file(draft, "")
        copy_into(draft, source)
        _delete_journals(destination)  # Those of an earlier copy would be applied to this one.
        draft.replace(destination)
    finally:
        _delete_database(draft)
    for folder in (destination.parent, destination.parent.parent):
        _flush(folder)


def copy_into(database: Path, source: Path) -> None:
    """Overwrites `database` with the contents of `source`.

    It takes one transaction, so other connections to either see all of the copy or none of it.
    """
    with closing(sqlite3.connect(source)) as origin, closing(sqlite3.connect(database)) as target:
        target.execute("PRAGMA synchronous = FULL")
        origin.backup(target)


def list_backups(data_dir: Path) -> list[Path]:
    return list(filter(Path.is_file, backups_in(data_dir).glob("*format-[0-9]*")))


def holds(backup: Path, is_wanted: Callable[[str, str, str], bool]) -> bool:
    """Returns whether `is_wanted` accepts the kind, key and body of any record in a backup.

    One that cannot be read may hold anything.
    """
    try:
        if backup.suffix == ".zip":
            with ZipFile(backup) as archive:
                return any(starmap(is_wanted, _records_in(archive)))
        address = f"{backup.absolute().as_uri()}?mode=rw"  # Read-only would leave journals behind.
        with closing(sqlite3.connect(address, uri=True)) as connection:
            return any(starmap(is_wanted, connection.execute("SELECT kind, key, body FROM items")))
    except (sqlite3.Error, BadZipFile, zlib.error, KeyError, ValueError):
        return True


def delete_backups(data_dir: Path, *, before: float) -> None:
    """Deletes the backups made before this time.

    They may hold things that have since been forgotten.
    """
    for each in list_backups(data_dir):
        if each.stat().st_mtime < before:
            each.unlink(missing_ok=True)


def _records_in(archive: ZipFile) -> Iterator[tuple[str, str, str]]:
    """Yields the kind, key and body of an export's records, and of its tasks' journals' lines."""
    with archive.open("records.jsonl") as lines:
        for each in map(json.loads, lines):
            yield each["kind"], each["key"], each["body"]
    for name in archive.namelist():
        if name.startswith("tasks/") and name.endswith(".jsonl"):
            with archive.open(name) as lines:
                yield from (("journal", name, line.decode()) for line in lines)


def _delete_database(path: Path) -> None:
    """Deletes a SQLite file and its journals, if they exist."""
    if path.parent.is_dir():
        path.unlink(missing_ok=True)
        _delete_journals(path)


def _delete_journals(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _flush(folder: Path) -> None:
    """Makes a folder's entries durable, with fsync."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
