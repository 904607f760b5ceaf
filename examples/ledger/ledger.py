"""Keeps each account's balance in a SQLite file that all shards share."""

import sqlite3
from collections import Counter
from typing import Any

from polybolt import Batch, Fatal, State, Tuple

VERSION = 1
SCHEMA = [
    "CREATE TABLE commits (shard INTEGER PRIMARY KEY, journal_id TEXT, txid INTEGER)",
    "CREATE TABLE balances (account TEXT PRIMARY KEY, cents INTEGER NOT NULL)",
    f"PRAGMA user_version = {VERSION}",
]
ADD = "INSERT INTO balances VALUES (?, ?) ON CONFLICT DO UPDATE SET cents = cents + excluded.cents"


class Ledger(State):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.database = sqlite3.connect(conf["database"], timeout=20, isolation_level=None)
        with self.database:
            self.database.execute("BEGIN IMMEDIATE")
            (version,) = self.database.execute("PRAGMA user_version").fetchone()
            if version not in (0, VERSION):
                raise Fatal(f"{conf['database']} has version {version}, not {VERSION}")
            for statement in SCHEMA if version == 0 else []:
                self.database.execute(statement)

    def update(self, tuples: list[Tuple]) -> None:
        self.changes: Counter[str] = Counter()
        for tup in tuples:
            self.changes[tup["account"]] += tup["cents"]

    def commit(self, batch: Batch) -> None:
        if not self.changes:
            return
        execute = self.database.execute
        with self.database:
            # The txid is read under the write lock, so a replaced host cannot slip a commit in.
            execute("BEGIN IMMEDIATE")
            stored = execute("SELECT journal_id, txid FROM commits WHERE shard = ?", [batch.shard])
            if batch.is_new(*(stored.fetchone() or (None, None))):
                self.database.executemany(ADD, self.changes.items())
                mark = [batch.shard, batch.journal_id, batch.txid]
                execute("REPLACE INTO commits VALUES (?, ?, ?)", mark)
            # A repeated commit finds the balances as the first left them, and so emits the same.
            for account in self.changes:
                self.emit(execute("SELECT * FROM balances WHERE account = ?", [account]).fetchone())

    def close(self) -> None:
        self.database.close()


if __name__ == "__main__":
    Ledger().run()
