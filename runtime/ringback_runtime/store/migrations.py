"""The SQLite schema. Only ever append, since released databases have run everything above.

A migration runs only when `FORMAT` has risen with it.
"""

from sqlite_utils import Database, Migrations

migrations = Migrations("ringback")


@migrations()
def m001_items_and_listings(db: Database) -> None:
    """Creates the table of items, and the table that orders them in listings."""
    columns = {"kind": str, "key": str, "version": str, "body": str}
    db.create_table("items", columns, pk=("kind", "key"), not_null=set(columns))
    db.execute(  # sqlite-utils cannot make a table without row ids.
        "CREATE TABLE listings (kind TEXT NOT NULL, key TEXT NOT NULL, listing TEXT NOT NULL,"
        " position TEXT NOT NULL, PRIMARY KEY (kind, key, listing)) WITHOUT ROWID"
    )
    db.table("listings").create_index(["kind", "listing", "position"], "listings_in_order")


@migrations()
def m002_search(db: Database) -> None:
    """Creates the full-text index, and the table that maps its rows to items."""
    # The index knows a row only by number, and VACUUM may renumber the rows of `items`.
    columns = {"id": int, "kind": str, "key": str}
    indexed = db.create_table("indexed", columns, pk="id", not_null={"kind", "key"})
    indexed.create_index(["kind", "key"], unique=True)
    db.execute("CREATE VIRTUAL TABLE search USING fts5(terms, tokenize = 'ascii')")
