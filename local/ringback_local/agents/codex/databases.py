"""Clears deleted text out of Codex's SQLite files, where Codex leaves it in unused space.

The files also hold the owner's own sessions. So only SQLite writes to them, under its usual locks,
and no row is changed.
"""

import sqlite3
import time
import tomllib
from contextlib import closing, suppress
from pathlib import Path

from ringback_runtime.errors import RingbackError

_LONGEST_HOLD_SECONDS = 2
"""How long a running Codex may be kept from writing, or be waited for."""
_STEPS_BETWEEN_LOOKS = 1000


def scrub(home: Path, owners_home: Path) -> None:
    """Rebuilds each database of the Codex at `home` and empties its log, or raises with why not."""
    for file in sorted(_folder_of(home, owners_home).glob("*.sqlite")):
        try:
            is_done = _rebuild_alone(file) or _rebuild_beside_codex(file)
        except sqlite3.Error as error:
            raise RingbackError(f"traces are left in {file} ({error})") from None
        if not is_done:
            raise RingbackError(f"traces are left in {file} while Codex is using it")


def _folder_of(home: Path, owners_home: Path) -> Path:
    """Returns the folder of the databases, which Codex's setting `sqlite_home` can move."""
    named = ""
    with suppress(FileNotFoundError, ValueError):
        named = str(
            tomllib.loads((home / "config.toml").read_text("utf-8-sig")).get("sqlite_home", "")
        )
    return owners_home / named[2:] if named.startswith("~/") else home / named


def _rebuild_alone(file: Path) -> bool:
    """Rebuilds a database, however long that takes. Returns False if a program has it open."""
    with closing(sqlite3.connect(file, timeout=0)) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        return _rebuild(database)


def _rebuild_beside_codex(file: Path) -> bool:
    """Rebuilds a database that is open. Returns False if that would hold up its user for long."""
    with closing(sqlite3.connect(file, timeout=_LONGEST_HOLD_SECONDS)) as database:
        deadline = time.monotonic() + _LONGEST_HOLD_SECONDS
        database.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_LOOKS)
        return _rebuild(database)


def _rebuild(database: sqlite3.Connection) -> bool:
    """Writes a database afresh and empties its log. Returns False if it was busy or cut short."""
    try:
        database.execute("VACUUM")
        is_busy, _, _ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_INTERRUPT")):
            return False
        raise
    return not is_busy
