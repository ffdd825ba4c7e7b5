"""The floor for a webhook: Flask, and one durable write to SQLite."""

import sqlite3
from pathlib import Path

from flask import Flask, request

app = Flask(__name__)
database = sqlite3.connect(Path.home() / "bare.db", isolation_level=None, check_same_thread=False)
database.execute("PRAGMA journal_mode = WAL")
database.execute("PRAGMA synchronous = FULL")
database.execute("CREATE TABLE IF NOT EXISTS events (body BLOB)")


@app.post("/telegram")
def keep():
    database.execute("INSERT INTO events VALUES (?)", [request.get_data()])
    return ""


@app.get("/health")
def health():
    return ""
