"""The SQLite schema. Only ever append, since released databases have run everything above.

A migration runs only when `FORMAT` has risen with it.
"""

from sqlite_utils import Database, Migrations

migrations = Migrations("ringback")


@migrations()
def m001_items_and_listings(db: Database) -> None:
    db.execute(
        "CREATE TABLE items (kind TEXT NOT NULL, key TEXT NOT NULL, version TEXT NOT NULL,"
        " body TEXT NOT NULL, PRIMARY KEY (kind, key))"
    )
    db.execute(
        "CREATE TABLE listings (kind TEXT NOT NULL, key TEXT NOT NULL, listing TEXT NOT NULL,"
        " position TEXT NOT NULL, PRIMARY KEY (kind, key, listing)) WITHOUT ROWID"
    )
    db.execute("CREATE INDEX listings_in_order ON listings (kind, listing, position)")


@migrations()
def m002_search(db: Database) -> None:
    # The index knows a row only by number, and VACUUM may renumber the rows of `items`.
    db.execute(
        "CREATE TABLE indexed (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, key TEXT NOT NULL,"
        " UNIQUE (kind, key))"
    )
    db.execute("CREATE VIRTUAL TABLE search USING fts5(terms, tokenize = 'ascii')")
