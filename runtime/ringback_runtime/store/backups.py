"""Copies of the data as it was before each migration, one for each format that it has left."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from ringback_runtime.settings.private_files import create_file

KEPT_SECONDS = 30 * 24 * 3600


def backups_in(data_dir: Path) -> Path:
    return data_dir / "backups"


def backup_of(database: Path, data_format: int) -> Path:
    """A later release writes it and this one goes back to it, so the name must never change."""
    return backups_in(database.parent) / f"format-{data_format}.db"


def copy_database(source: Path, destination: Path) -> None:
    """The copy is whole and on the disk before it has its name. Callers must take turns."""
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
    """In one transaction, so other connections to either see all of it or none."""
    with closing(sqlite3.connect(source)) as origin, closing(sqlite3.connect(database)) as target:
        target.execute("PRAGMA synchronous = FULL")
        origin.backup(target)


def list_backups(data_dir: Path) -> list[Path]:
    return list(filter(Path.is_file, backups_in(data_dir).glob("*format-[0-9]*")))


def delete_backups(data_dir: Path, *, before: float) -> int:
    """They hold what has been forgotten since. Returns how many there were."""
    old = [each for each in list_backups(data_dir) if each.stat().st_mtime < before]
    for each in old:
        each.unlink(missing_ok=True)
    return len(old)


def _delete_database(path: Path) -> None:
    if path.parent.is_dir():
        path.unlink(missing_ok=True)
        _delete_journals(path)


def _delete_journals(path: Path) -> None:
    for suffix in ("-wal", "-shm", "-journal"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _flush(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
