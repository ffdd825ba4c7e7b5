"""The store on the owner's machine: one SQLite file, shared by every process.

It uses `sqlite3` directly, and leaves sqlite-utils to the migrations. That library's table calls
cost several times as much for each row, and importing it would slow the start of every command.
"""

import json
import logging
import os
import queue
import secrets
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import ClassVar

from ringback_runtime.errors import RingbackError
from ringback_runtime.settings.private_files import create_file
from ringback_runtime.store.backups import backup_of
from ringback_runtime.store.format import FORMAT, require_known
from ringback_runtime.store.interface import Conflict, Item, Page, Unavailable, Write, check_limits
from ringback_runtime.store.migrator import BUSY_SECONDS, bring_up_to_date, format_of
from ringback_runtime.store.revocations import Address, can_revoke, carried_back, changes_between

log = logging.getLogger(__name__)

# Only a term's newest matches are scored: scoring every use of a common word is most of the cost.
_SCORED_FOR_A_TERM = 1000
_LOG_BYTES = 8 << 20


def database_in(data_dir: Path) -> Path:
    """Returns the path of the SQLite file in a data folder."""
    return data_dir / "ringback.db"


class SqliteStore:
    """The `Store` in one SQLite file, which it creates or migrates on opening. Thread-safe."""

    is_read_at_once: ClassVar[bool] = True

    def __init__(self, path: Path) -> None:
        self.path = path
        # Pooled, not per thread: each model turn runs on a new thread and should not pay to open.
        self._idle: queue.LifoQueue[sqlite3.Connection] = queue.LifoQueue()
        # Threads queue here, which is quicker than SQLite's sleep-and-retry.
        self._write_lock = threading.Lock()
        create_file(path, "")  # SQLite gives its journal files the mode of this one.
        try:
            bring_up_to_date(path)
        except sqlite3.OperationalError as error:  # The data itself may be sound.
            advice = "see that its disk has room and no other program holds it, and try again"
            raise RingbackError(f"{path}: {error}; {advice}") from None
        except sqlite3.DatabaseError as error:
            raise RingbackError(f"{path}: {error}; restore it, or move it away") from None

    def get(self, kind: str, key: str) -> Item | None:
        with self._connection() as connection:
            row = connection.execute(
                "SELECT version, body FROM items WHERE kind = ? AND key = ?", (kind, key)
            ).fetchone()
        return Item(*row) if row else None

    def page(
        self, kind: str, listing: str, *, limit: int, after: str | None, descending: bool
    ) -> Page:
        beyond, order = ("<", "DESC") if descending else (">", "ASC")
        resume = f"AND position {beyond} :after" if after else ""
        with self._connection() as connection:
            rows = connection.execute(
                "SELECT key, position FROM listings WHERE kind = :kind AND listing = :listing"
                f" {resume} ORDER BY position {order} LIMIT :limit",
                {"kind": kind, "listing": listing, "after": after, "limit": limit},
            ).fetchall()
        return Page([key for key, _ in rows], rows[-1][1] if len(rows) == limit else None)

    def keys(self, kind: str, *, limit: int, after: str | None) -> list[str]:
        beyond = ">=" if after is None else ">"
        with self._connection() as connection:
            rows = connection.execute(
                f"SELECT key FROM items WHERE kind = ? AND key {beyond} ? ORDER BY key LIMIT ?",
                (kind, after or "", limit),
            ).fetchall()
        return [key for (key,) in rows]

    def commit(self, writes: Sequence[Write]) -> None:
        check_limits(writes)
        with self._writing() as connection:
            for write in writes:
                _apply(connection, write)
            self._revoke_in_backups(list(filter(can_revoke, writes)))

    def search(self, kind: str, terms: Sequence[str], *, limit: int) -> list[str]:
        phrases = ['"{}"'.format(term.replace('"', '""')) for term in terms] or ['""']
        newest = f"SELECT rowid FROM search(?) ORDER BY rowid DESC LIMIT {_SCORED_FOR_A_TERM}"
        candidates = " UNION ".join([f"SELECT * FROM ({newest})"] * len(phrases))
        with self._connection() as connection:
            rows = connection.execute(
                # The plus keeps SQLite from running the whole search again for each candidate.
                "SELECT key FROM search(?) CROSS JOIN indexed ON id = search.rowid"
                f" WHERE +search.rowid IN ({candidates}) AND kind = ?"
                " ORDER BY bm25(search), id DESC LIMIT ?",
                (" OR ".join(phrases), *phrases, kind, limit),
            ).fetchall()
        return [key for (key,) in rows]

    def scrub(self) -> None:
        with self._writing() as connection:  # Until then, the index only marks a term as deleted.
            connection.execute("INSERT INTO search (search) VALUES ('optimize')")
        with self._connection() as connection:
            is_busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise Unavailable(f"another program is reading {self.path}, so its log was not erased")

    def everything(self) -> Iterator[Write]:
        with self._connection() as connection:
            items = _items(connection)
        yield from items

    def _revoke_in_backups(self, changes: list[Write]) -> None:
        """Makes a commit's revocations in each backup too, just before the commit itself.

        An earlier release goes back to its backup if an upgrade fails, and so may the owner, by
        hand. A backup that cannot be written must not hold up a revocation, so that is only logged.
        """
        for backup in (backup_of(self.path, each) for each in range(FORMAT) if changes):
            try:
                with _changing(backup) as copy:
                    _revoke_in(copy, changes)
            except FileNotFoundError:
                continue
            except (OSError, sqlite3.Error) as error:
                log.warning("%s may now admit someone who has been revoked: %s", backup, error)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """Yields a connection in a write transaction. Raises if the file's format has changed."""
        with self._write_lock, self._connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                require_known(self.path, found := format_of(connection))  # It may have changed.
                if found < FORMAT:
                    raise Unavailable("an earlier release has taken its data back")
                yield connection

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """Lends a connection from the pool, and turns operational errors into `Unavailable`."""
        try:
            connection = self._idle_or_new_connection()
            try:
                yield connection
            finally:
                self._idle.put(connection)
        except sqlite3.OperationalError as error:  # Such as a full disk, or a lock held too long.
            raise Unavailable(str(error)) from error

    def _idle_or_new_connection(self) -> sqlite3.Connection:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            connection = sqlite3.connect(
                self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA secure_delete = ON")
            # Or the log would stay as large as it ever was while a reader held it up.
            connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
            # In KiB. There are a dozen of these, and any other's commit empties each one's cache.
            connection.execute("PRAGMA cache_size = -256")
            return connection


def revoke_in_backup(database: Path, backup: Path) -> None:
    """Makes a backup, if there is one, refuse all that the database does, whatever its format."""
    with (
        suppress(FileNotFoundError),
        _changing(backup) as copy,
        closing(sqlite3.connect(database, timeout=BUSY_SECONDS)) as later,
    ):
        earlier = {(each.kind, each.key): each for each in _items(copy)}
        _revoke_in(copy, changes_between(earlier, _items(later)))


@contextmanager
def _changing(backup: Path) -> Iterator[sqlite3.Connection]:
    """Yields a write transaction on a backup. It keeps the file's time, by which it is deleted."""
    made, address = backup.stat(), f"{backup.absolute().as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, timeout=BUSY_SECONDS, uri=True)) as connection:
        connection.execute("PRAGMA synchronous = FULL")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
    os.utime(backup, ns=(made.st_atime_ns, made.st_mtime_ns))


def _revoke_in(copy: sqlite3.Connection, changes: list[Write]) -> None:
    """Writes to an earlier copy of the store whatever these later changes revoke."""
    for write in carried_back(changes, partial(_item, copy)):
        _apply(copy, write)


def _item(connection: sqlite3.Connection, address: Address) -> Write | None:
    """Returns the write that made one item, or None if there is no such item."""
    return next(iter(_items(connection, "WHERE kind = ? AND key = ?", address)), None)


def _items(
    connection: sqlite3.Connection, where: str = "", values: Sequence[str] = ()
) -> list[Write]:
    """Returns, for each item that matches, the write that made it."""
    rows = connection.execute(
        "SELECT kind, key, version, body, (SELECT json_group_object(listing, position)"
        " FROM listings WHERE kind = items.kind AND key = items.key), (SELECT terms"
        " FROM indexed JOIN search ON search.rowid = id"
        f" WHERE kind = items.kind AND key = items.key) FROM items {where}",
        values,
    )
    items = []
    for kind, key, version, body, positions, terms in rows:
        listings = {n: at.removesuffix(f" {key}") for n, at in json.loads(positions).items()}
        items.append(Write("put", kind, key, version, body, listings, terms or ""))
    return items


def _apply(connection: sqlite3.Connection, write: Write) -> None:
    """Raises `Conflict` if the item's version differs. Otherwise puts or deletes it, if asked."""
    item = (write.kind, write.key)
    row = connection.execute("SELECT version FROM items WHERE kind=? AND key=?", item).fetchone()
    if (row[0] if row else None) != write.expected:
        raise Conflict(f"{write.kind} {write.key}")
    if write.action == "check":
        return
    connection.execute("DELETE FROM listings WHERE kind = ? AND key = ?", item)
    _index(connection, write)
    if write.action == "delete":
        connection.execute("DELETE FROM items WHERE kind = ? AND key = ?", item)
        return
    # A random version cannot come round again when a key is deleted and reused.
    connection.execute(
        "REPLACE INTO items VALUES (?, ?, ?, ?)", (*item, secrets.token_hex(8), write.body)
    )
    connection.executemany(
        "INSERT INTO listings VALUES (?, ?, ?, ?)",
        [(*item, listing, f"{order} {write.key}") for listing, order in write.listings.items()],
    )


def _index(connection: sqlite3.Connection, write: Write) -> None:
    """Replaces an item's entry in the full-text index with the write's terms, if it has any."""
    item = (write.kind, write.key)
    if old := connection.execute("SELECT id FROM indexed WHERE kind=? AND key=?", item).fetchone():
        connection.execute("DELETE FROM search WHERE rowid = ?", old)
        connection.execute("DELETE FROM indexed WHERE id = ?", old)
    if write.terms:
        row = connection.execute("INSERT INTO indexed (kind, key) VALUES (?, ?)", item).lastrowid
        connection.execute("INSERT INTO search (rowid, terms) VALUES (?, ?)", (row, write.terms))
