"""Programs as the manual of the first release has them. The argument names the one to run."""

import sqlite3
import sys
from pathlib import Path

from polybolt import Bolt, Fatal, Reject, State


class Check(Bolt):
    def process(self, tup):
        if tup["amount"] < 0 and not Path("mended").exists():
            raise Reject("negative amount")
        self.emit(tup.values)


class Totals(State):
    def initialize(self, conf, context):
        self.db = sqlite3.connect("totals.db", timeout=60)
        self.db.executescript("""
            CREATE TABLE IF NOT EXISTS shards(
                shard INTEGER PRIMARY KEY, journal TEXT, txid INTEGER);
            CREATE TABLE IF NOT EXISTS totals(customer TEXT PRIMARY KEY, amount INTEGER);""")

    def update(self, tuples):
        self.rows = [(tup["customer"], tup["amount"]) for tup in tuples]

    def commit(self, batch):
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            found = self.db.execute(
                "SELECT journal, txid FROM shards WHERE shard = ?", [batch.shard]
            )
            journal, txid = found.fetchone() or (batch.journal_id, 0)
            if journal != batch.journal_id:
                raise Fatal("totals.db belongs to another journal")
            if txid < batch.txid:
                add = "ON CONFLICT DO UPDATE SET amount = amount + excluded.amount"
                self.db.executemany(f"INSERT INTO totals VALUES (?, ?) {add}", self.rows)
                self.db.execute(
                    "REPLACE INTO shards VALUES (?, ?, ?)", [batch.shard, journal, batch.txid]
                )


globals()[sys.argv[1]]().run()
