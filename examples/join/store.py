"""The SQLite file that all shards share."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polybolt import Batch, Fatal

VERSION = 1
LOCK_WAIT_SECONDS = 20
SCHEMA = [
    """CREATE TABLE commits (
        shard INTEGER PRIMARY KEY, journal_id TEXT NOT NULL, txid INTEGER NOT NULL,
        emitted TEXT NOT NULL)""",
    """CREATE TABLE waiting (
        shard INTEGER NOT NULL, side TEXT NOT NULL, order_id TEXT NOT NULL, ts INTEGER NOT NULL,
        record TEXT NOT NULL)""",
    "CREATE INDEX waiting_by_key ON waiting (order_id)",
    "CREATE INDEX waiting_by_age ON waiting (shard, ts)",
    f"PRAGMA user_version = {VERSION}",
]


class Store:
    def __init__(self, path: str) -> None:
        self.path = Path(path).resolve()
        try:
            self.database = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
            with self.transaction():
                self._create_tables()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB):
                raise Fatal(f"cannot use {self.path}: {error}") from error
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """IMMEDIATE waits for the write lock at once; a lock that is upgraded later would fail."""
        with self.database:
            self.database.execute("BEGIN IMMEDIATE")
            yield

    def emitted_by(self, batch: Batch) -> str | None:
        """The JSON of what the batch emitted when it was stored, or None if it is new."""
        query = "SELECT journal_id, txid, emitted FROM commits WHERE shard = ?"
        row = self.database.execute(query, [batch.shard]).fetchone()
        journal_id, txid, emitted = row or (None, None, None)
        # Under --local is_new takes any store, and records would pair with the last run's.
        if journal_id not in (None, batch.journal_id):
            raise Fatal(
                f"{self.path} was filled from another journal, as by an earlier run with --local. "
                "To start afresh, delete that file"
            )
        if batch.is_new(journal_id, txid):
            return None
        return emitted if txid == batch.txid else "[]"  # An older batch is a replaced host's.

    def note_commit(self, batch: Batch, emitted: str) -> None:
        row = [batch.shard, batch.journal_id, batch.txid, emitted]
        self.database.execute("REPLACE INTO commits VALUES (?, ?, ?, ?)", row)

    def _create_tables(self) -> None:
        (version,) = self.database.execute("PRAGMA user_version").fetchone()
        if version == 0:
            for statement in SCHEMA:
                self.database.execute(statement)
        elif version != VERSION:
            raise Fatal(f"{self.path} has version {version}, and this program knows only {VERSION}")
