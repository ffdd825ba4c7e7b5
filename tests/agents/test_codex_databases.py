"""Clearing deleted text from Codex's databases while a Codex of the owner's has them open."""

import sqlite3
from contextlib import closing

import pytest

from ringback_local.agents.codex import databases
from ringback_runtime.errors import RingbackError


def test_deleted_text_goes_from_an_open_database_and_the_rest_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(databases, "_LONGEST_HOLD_SECONDS", 0.1)
    (folder := tmp_path / "moved").mkdir()
    (home := tmp_path / ".codex").mkdir()
    (home / "config.toml").write_text('sqlite_home = "~/moved"')
    with closing(sqlite3.connect(folder / "state_5.sqlite", isolation_level=None)) as codex:
        codex.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA secure_delete = OFF; CREATE TABLE items (text);
            INSERT INTO items VALUES ('zanzibar'), ('my own'); DELETE FROM items WHERE rowid = 1;
            BEGIN; SELECT * FROM items;
        """)
        with pytest.raises(RingbackError, match="while Codex is using it"):
            databases.scrub(home, tmp_path)
        codex.execute("COMMIT")
        databases.scrub(home, tmp_path)
        codex.execute("INSERT INTO items VALUES ('later')")
        assert codex.execute("SELECT * FROM items").fetchall() == [("my own",), ("later",)]
        assert [each for each in folder.iterdir() if b"zanzibar" in each.read_bytes()] == []
